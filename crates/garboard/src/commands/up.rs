//! `garboard up`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use clap::Args;
use garboard_images::programs::KubernetesVersion;
use garboard_supervisor::{Folder, Inputs, Inspector, Session, Status, Wishes};
use jiff::SignedDuration;

use crate::output::{self, Output};
use crate::place::Which;
use crate::{BadInput, progress};

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    which: Which,
    /// An OpenShift install-config: platform, networking, feature set and capabilities.
    #[arg(long, value_name = "FILE")]
    install_config: Option<PathBuf>,
    /// The cluster release: a folder in OpenShift's payload layout.
    #[arg(long, value_name = "DIR")]
    release: Option<PathBuf>,
    /// Further manifests, each created once, if and when the cluster's capabilities select it.
    #[arg(long, value_name = "DIR")]
    manifests: Option<PathBuf>,
    /// How many nodes to start. This version starts none.
    #[arg(long, value_name = "N", default_value_t = 0)]
    nodes: u32,
    /// The version of Kubernetes: 1.33 or 1.34 [default: the one at hand, else 1.34].
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<KubernetesVersion>,
    /// The API server's port on 127.0.0.1 [default: the cluster's own, else a free one].
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    api_port: Option<u16>,
    /// Install missing system packages. A cluster without nodes needs none.
    #[arg(long)]
    with_deps: bool,
    /// Wait for the platform release alone; the cluster release goes on being applied.
    #[arg(long)]
    no_wait: bool,
    /// How long to wait, such as 90s or 10m. Past it the cluster is left running.
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    timeout: Duration,
    /// Stay until interrupted, and then stop the cluster.
    #[arg(long)]
    foreground: bool,
    #[command(flatten)]
    output: Output,
}

fn duration(text: &str) -> Result<Duration, &'static str> {
    let with_unit = || text.parse::<SignedDuration>().ok()?.try_into().ok();
    text.parse().ok().map(Duration::from_secs).or_else(with_unit).ok_or("write a time such as 90s or 10m")
}

impl Up {
    pub async fn run(self) -> Result<()> {
        if self.nodes != 0 {
            bail!(BadInput::because("this version of Garboard starts no nodes; use --nodes 0"));
        }
        let folder = self.which.folder()?;
        let inputs = Inputs::read(self.install_config.as_deref(), self.release.as_deref(), self.manifests.as_deref())?;
        inputs.check()?.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        let wishes = Wishes { inputs, kubernetes: self.kubernetes, api_port: self.api_port };
        let programs = super::programs::ensure(wishes.kubernetes_for(&folder)?).await?;
        let session = Session::open(folder.clone(), &wishes, programs)?;
        if !self.foreground {
            return self.bring_up(session, &folder).await;
        }

        let interrupted = garboard_host::process::termination()?;
        let stay = async {
            self.bring_up(session, &folder).await?;
            output::note("Press Ctrl-C to stop the cluster.");
            anyhow::Ok(garboard_supervisor::await_stop(&folder).await?)
        };
        tokio::select! {
            outcome = stay => outcome,
            () = interrupted => Ok(garboard_supervisor::stop(&folder).await.map(drop)?),
        }
    }

    async fn bring_up(&self, mut session: Session, folder: &Folder) -> Result<()> {
        let began = Instant::now();
        session.start(self.foreground).await?;
        if session.has_started() {
            let verb = if session.is_new() { "Creating" } else { "Resuming" };
            output::note(format_args!("{verb} cluster {} in {}", folder.name(), folder.path().display()));
        }
        let status = self.wait(&mut session, folder, began).await?;
        self.output.print(&status, |status| {
            let state = if status.ready { "is ready" } else { "serves, and its release is still being applied," };
            let headline = format!(
                "Cluster {} {state} after {:.1} s: version {}, Kubernetes {}, {}",
                status.name,
                began.elapsed().as_secs_f32(),
                status.version.as_deref().unwrap_or_default(),
                status.kubernetes,
                status.api_url,
            );
            let next = format!("  eval \"$(garboard env{})\"\n  oc get clusterversion,co\n", self.which.flag());
            format!("{}\n{}\n{next}", output::inert(&headline), output::list("Warnings", &status.warnings))
        })
    }

    async fn wait(&self, session: &mut Session, folder: &Folder, began: Instant) -> Result<Status> {
        let (mut inspector, spinner) = (Inspector::new(folder.clone())?, progress::spinner());
        let mut has_seen_supervisor = session.has_started();
        loop {
            let status = inspector.status().await?;
            if status.ready || (self.no_wait && status.serving) {
                return Ok(status);
            }
            match session.check_supervisor() {
                // The supervisor that seemed to be running was on its way out.
                Err(_) if !has_seen_supervisor => session.start(self.foreground).await?,
                other => other?,
            }
            has_seen_supervisor |= session.has_started() || status.processes.len() > 1;
            if status.stuck || began.elapsed() >= self.timeout {
                bail!(self.explain(&status));
            }
            spinner.set_message(output::inert(status.waiting_for.first().map_or("", String::as_str)));
            let pause = (began.elapsed() / 100).clamp(Duration::from_millis(20), Duration::from_millis(500));
            tokio::time::sleep(pause).await;
        }
    }

    fn explain(&self, status: &Status) -> String {
        let flag = self.which.flag();
        let headline = match status.stuck {
            true => "the cluster cannot become ready".into(),
            false => format!(
                "the cluster is not ready after {:#}",
                SignedDuration::try_from(self.timeout).unwrap_or_default()
            ),
        };
        let next = match self.foreground {
            true => "Without --foreground it would be left running, for you to look into.".into(),
            false => format!("It is left running: see `garboard status{flag}`, or stop it with `garboard down{flag}`."),
        };
        let again = format!(
            "If one of your files is at fault, correct it and begin again with `garboard down --delete{flag}`."
        );
        format!("{headline}\n{}\n{next}\n{again}", output::list("Waiting for", &status.waiting_for))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_people_write_them() {
        assert_eq!(["90", "90s", "1m30s", "1.5m"].map(duration), [Ok(Duration::from_secs(90)); 4]);
        assert!(["-1s", "soon", ""].map(duration).iter().all(Result::is_err));
    }
}
