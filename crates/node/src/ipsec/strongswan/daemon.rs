//! Starts and stops charon, which is meant to outlive the agent.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use garboard_host::files::{self, Doing};
use garboard_host::process::{self, Signal};
use garboard_host::{FileError, log};
use garboard_machines::tunnel::{self, Engine};
use rustix::net::{AddressFamily, sockopt};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open, setpriority_process};
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio::time::{Instant, sleep};

use super::control::Control;
use super::installation;

const FOLDER: &str = "run/garboard-ipsec";
const LOG: &str = "var/log/garboard/charon.log";
const SETTINGS: &str = "strongswan.conf";
/// Has the daemon's [`process::identity`].
const IDENTITY: &str = "daemon";
const PATIENCE: Duration = Duration::from_secs(15);
const GLANCE: Duration = Duration::from_millis(20);
const NICENESS: i32 = -10;
const RECEIVE_BUFFER: usize = 8 << 20;

pub(super) struct Daemon {
    root: PathBuf,
    folder: PathBuf,
    log: PathBuf,
}

impl Daemon {
    pub fn under(root: &Path) -> Self {
        Self { root: root.into(), folder: root.join(FOLDER), log: root.join(LOG) }
    }

    fn pid(&self) -> Option<u32> {
        let identity = fs::read_to_string(self.folder.join(IDENTITY)).ok().filter(|it| process::is_still_alive(it))?;
        identity.split(' ').next()?.parse().ok()
    }

    pub fn is_running(&self) -> bool {
        self.pid().is_some()
    }

    pub async fn start(&self, engine: Engine) -> Result<(), String> {
        // An agent that was killed just as it started one has left no note of it.
        let control = UnixStream::connect(self.folder.join(tunnel::SOCKET)).await;
        let pid = match control.and_then(|control| control.peer_cred()).ok().and_then(|peer| peer.pid()) {
            Some(pid) => Some(pid.unsigned_abs()),
            None => self.spawn(&installation::daemon(&self.root)?, engine).map_err(|error| error.to_string())?,
        };
        let identity = pid.and_then(process::identity).unwrap_or_default();
        files::write(&self.folder.join(IDENTITY), identity.as_bytes()).map_err(|error| error.to_string())
    }

    fn spawn(&self, program: &Path, engine: Engine) -> Result<Option<u32>, FileError> {
        tracing::info!("starting strongSwan, with {engine:?} ESP");
        [Some(&*self.folder), self.log.parent()].into_iter().flatten().try_for_each(files::create_folder)?;
        files::write(&self.folder.join(SETTINGS), tunnel::settings(engine).as_bytes())?;
        let log = File::options().create(true).append(true).open(&self.log).doing("open", &self.log)?;
        let mut command = Command::new(program);
        command.env_clear().env("STRONGSWAN_CONF", SETTINGS).current_dir(&self.folder).process_group(0);
        Ok(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log).spawn().doing("run", program)?.id())
    }

    /// A connection to it, once it is listening.
    pub async fn await_control(&self) -> Result<Control, String> {
        self.bound_log();
        let began = Instant::now();
        loop {
            match UnixStream::connect(self.folder.join(tunnel::SOCKET)).await {
                Ok(stream) => return Control::open(stream).await,
                Err(_) if self.is_running() && began.elapsed() < PATIENCE => sleep(GLANCE).await,
                Err(_) => return Err(format!("strongSwan does not run; see {} on the node", self.log.display())),
            }
        }
    }

    /// It writes to the file itself, so that it can go on without the agent.
    fn bound_log(&self) {
        if fs::metadata(&self.log).is_ok_and(|about| about.len() > log::FILE_BYTES) {
            drop(fs::copy(&self.log, log::previous(&self.log)).and_then(|_| File::create(&self.log)));
        }
    }

    /// Every packet passes through it, so on a busy machine it needs the CPU first, and room for what arrives meanwhile.
    /// It has no setting for either. Without them it still works.
    pub fn favour(&self) {
        let Some(pid) = self.pid() else { return };
        let numbers = |folder: &str| {
            let names = files::names(Path::new(&format!("/proc/{pid}/{folder}"))).unwrap_or_default();
            names.into_iter().filter_map(|name| name.parse::<i32>().ok())
        };
        let attempt = || {
            let process =
                pidfd_open(Pid::from_raw(pid.cast_signed()).ok_or(io::ErrorKind::NotFound)?, PidfdFlags::empty())?;
            for file in numbers("fd").filter_map(|fd| pidfd_getfd(&process, fd, PidfdGetfdFlags::empty()).ok()) {
                if sockopt::socket_domain(&file) == Ok(AddressFamily::INET) {
                    sockopt::set_socket_recv_buffer_size_force(&file, RECEIVE_BUFFER)?;
                }
            }
            let mut threads = numbers("task").filter_map(Pid::from_raw);
            io::Result::Ok(threads.try_for_each(|thread| setpriority_process(Some(thread), NICENESS))?)
        };
        if let Err(error) = attempt() {
            tracing::debug!("cannot favour strongSwan: {error}");
        }
    }

    /// It takes leave of its peers first, unless it hangs.
    pub async fn stop(&self) -> Result<(), String> {
        let began = Instant::now();
        self.signal(Signal::TERM)?;
        while self.is_running() && began.elapsed() < PATIENCE {
            sleep(GLANCE).await;
        }
        self.signal(Signal::KILL)?;
        files::remove(&self.folder).map_err(|error| error.to_string())
    }

    fn signal(&self, signal: Signal) -> Result<(), String> {
        let sent = self.pid().map_or(Ok(()), |pid| process::signal(pid, signal));
        sent.map_err(|error| format!("cannot stop strongSwan: {error}; run the node agent as root"))
    }
}
