//! `garboard up`.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use garboard_images::programs::KubernetesVersion;
use garboard_supervisor::{Change, Folder, Inputs, Session, Wishes};

use super::starting::{self, Goal, Starting};
use crate::output::{self, Output};
use crate::registries::Registries;

#[derive(Args)]
pub struct Up {
    #[command(flatten)]
    starting: Starting,
    /// An OpenShift install-config: platform, networking, feature set and capabilities.
    #[arg(long, value_name = "FILE")]
    install_config: Option<PathBuf>,
    /// The cluster release: an image, or a folder in OpenShift's payload layout.
    #[arg(long, value_name = "RELEASE")]
    release: Option<PathBuf>,
    /// Further manifests, each created once, if and when the cluster's capabilities select it.
    #[arg(long, value_name = "DIR")]
    manifests: Option<PathBuf>,
    /// Create Kubernetes alone, without any of Garboard's APIs, as a place to try `install`.
    #[arg(long, conflicts_with_all = ["install_config", "release", "manifests"])]
    stock: bool,
    /// How many real nodes to have. They need root [default: 1, or 0 beside --simulated-nodes].
    #[arg(long, value_name = "N")]
    nodes: Option<u32>,
    /// How many nodes to have that run their pods in name only. They need no root.
    #[arg(long, value_name = "N")]
    simulated_nodes: Option<u32>,
    /// The version of Kubernetes: 1.33 or 1.34 [default: the one at hand, else 1.34].
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<KubernetesVersion>,
    /// The API server's port on 127.0.0.1 [default: the cluster's own, else a free one].
    #[arg(long, value_name = "PORT", value_parser = clap::value_parser!(u16).range(1..))]
    api_port: Option<u16>,
    /// The longest life of the certificates that kubelets and others ask for, such as 10m [default: a year].
    #[arg(long, value_name = "TIME", value_parser = lifetime)]
    certificate_lifetime: Option<Duration>,
    /// Install the system packages that real nodes need, if any is missing.
    #[arg(long)]
    with_deps: bool,
    /// Wait for the platform release alone, and not for the cluster release or the nodes.
    #[arg(long)]
    no_wait: bool,
    /// Stay until interrupted, and then stop the cluster.
    #[arg(long)]
    foreground: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    registries: Registries,
}

fn lifetime(text: &str) -> Result<Duration, &'static str> {
    let is_sensible = |time: &Duration| (60..=10 * 365 * 24 * 3600).contains(&time.as_secs());
    Some(starting::duration(text)?).filter(is_sensible).ok_or("write a time from a minute to ten years")
}

impl Up {
    pub async fn run(self) -> Result<()> {
        let folder = self.starting.which.folder()?;
        let install_config = self.install_config.as_deref();
        let mut inputs =
            if self.stock { Inputs::stock() } else { Inputs::read(install_config, None, self.manifests.as_deref())? };
        if let Some(name) = &self.release {
            inputs = inputs.with_release(self.registries.release(name, install_config).await?);
        }
        inputs.check()?.iter().for_each(output::warn);
        let wishes = Wishes {
            inputs,
            kubernetes: self.kubernetes,
            api_port: self.api_port,
            certificate_lifetime: self.certificate_lifetime,
            nodes: Change::Total { real: self.nodes, simulated: self.simulated_nodes },
        };
        let session = starting::open(&folder, &wishes, self.with_deps).await?;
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
        let goal = if self.no_wait { Goal::Serving } else { Goal::Ready };
        let status = self.starting.wait(&mut session, self.foreground, goal).await?;
        self.output.print(&status, |status| {
            let state = if status.ready { "is ready" } else { "serves, and is not ready yet," };
            let headline = format!(
                "Cluster {} {state} after {:.1} s: {}Kubernetes {}, {}",
                status.name,
                began.elapsed().as_secs_f32(),
                status.version.as_ref().map(|version| format!("version {version}, ")).unwrap_or_default(),
                status.kubernetes,
                status.api_url,
            );
            let kinds = if status.version.is_some() { "clusterversion,co" } else { "nodes" };
            let next = format!("  eval \"$(garboard env{})\"\n  oc get {kinds}\n", self.starting.which.flag());
            format!(
                "{}\n{}{}\n{next}",
                output::inert(&headline),
                super::status::routes(status).map(|routes| format!("Routes are at {routes}\n")).unwrap_or_default(),
                output::list("Warnings", &status.warnings)
            )
        })
    }
}
