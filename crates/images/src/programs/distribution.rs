//! Runs the distribution's package manager.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use tokio::process::Command;

use super::needs::Need;
use super::packages::{Manager, Order};
use super::search::executables;
use super::settings::Settings;
use super::{Error, Progress, probe};

const LINES_OF_FAILURE: usize = 8;

pub(super) struct Distribution {
    pub manager: Manager,
    program: PathBuf,
    query_program: Option<PathBuf>,
    /// dpkg refuses to work without the `sbin` folders.
    path: OsString,
}

impl Distribution {
    /// The first package manager on `PATH`.
    pub fn detect(settings: &Settings) -> Option<Self> {
        let find = |name| executables(&settings.path, name).next();
        let (manager, program) =
            Manager::ALL.into_iter().find_map(|manager| Some((manager, find(manager.program())?)))?;
        let path = std::env::join_paths(settings.path.iter().chain(&settings.sbin)).ok()?;
        Some(Self { manager, program, query_program: find(manager.query().0), path })
    }

    /// Should the query fail, the manager's own options still keep installed packages in place.
    pub async fn order(&self, missing: &[Need]) -> Order {
        self.manager.order(missing, &Manager::installed(&self.listing().await))
    }

    /// For [`Manager::installed`].
    pub async fn listing(&self) -> String {
        match &self.query_program {
            Some(program) => self.run(program, self.manager.query().1).await.unwrap_or_default(),
            None => String::new(),
        }
    }

    pub async fn install(&self, packages: &BTreeSet<&'static str>, progress: &dyn Progress) -> Result<(), Error> {
        let name = self.manager.program();
        progress.note(&format!("installing {} with {name}", Vec::from_iter(packages.iter().copied()).join(", ")));
        // One unreachable repository fails the refresh, though the packages may well come from another.
        if let Some(arguments) = self.manager.refresh_arguments()
            && let Err(problem) = self.run(&self.program, arguments).await
        {
            progress.note(&format!("carrying on, although refreshing {name}'s lists {problem}"));
        }
        let arguments = [self.manager.waiting_arguments(), &self.manager.install_arguments(packages)].concat();
        match self.run(&self.program, &arguments).await {
            Ok(_) => Ok(()),
            Err(problem) => Err(Error::PackageManager { name, problem, command: self.manager.command_line(packages) }),
        }
    }

    /// What the program printed or, as the rest of a sentence, how it failed.
    pub async fn run(&self, program: &Path, arguments: &[&str]) -> Result<String, String> {
        let attempt = async {
            // A file and not a pipe, so that an installation runs to its end even if Garboard does not.
            let mut log = tempfile::tempfile()?;
            let mut command = Command::new(program);
            command.args(arguments).env("PATH", &self.path).env("DEBIAN_FRONTEND", "noninteractive");
            // Ubuntu would otherwise restart whichever services use an outdated library.
            command.env("NEEDRESTART_SUSPEND", "1");
            command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?);
            let status = probe::spawn(&mut command).await?.wait().await?;
            let mut output = Vec::new();
            log.rewind()?;
            log.read_to_end(&mut output)?;
            io::Result::Ok((status, String::from_utf8_lossy(&output).into_owned()))
        };
        let (status, output) = attempt.await.map_err(|cause| format!("could not be run: {cause}"))?;
        if status.success() {
            return Ok(output);
        }
        let lines: Vec<_> = output.lines().map(|line| format!("\n  {line}")).collect();
        Err(format!("failed ({status}){}", lines[lines.len().saturating_sub(LINES_OF_FAILURE)..].concat()))
    }
}

impl Distribution {
    /// Installs `packages`, and leaves their `service` neither running nor enabled.
    pub(super) async fn install_idle(
        &self,
        (packages, service): (&std::collections::BTreeSet<&'static str>, &str),
        systemctl: Option<&std::path::Path>,
        progress: &dyn Progress,
    ) -> Result<(), Error> {
        // These fail where systemd does not run, and then nothing starts the service either.
        let tell_systemd = async |arguments: &[&str]| {
            if let Some(systemctl) = systemctl {
                drop(self.run(systemctl, &[arguments, &[service]].concat()).await);
            }
        };
        tell_systemd(&["mask", "--runtime"]).await;
        let outcome = self.install(packages, progress).await;
        for arguments in [&["unmask", "--runtime"][..], &["disable"], &["stop"]] {
            tell_systemd(arguments).await;
        }
        outcome
    }
}
