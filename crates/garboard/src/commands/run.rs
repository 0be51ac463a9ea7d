//! `garboard run`: the long-lived processes.

mod installed;
mod pods;

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Result;
use clap::{Args, Subcommand};
use garboard_cluster::Component;
use garboard_host::log;
use garboard_host::process::{self, Signal};
use garboard_node::agent::{self, Manager};
use garboard_node::{cloud, machine};
use garboard_supervisor::{Folder, Inputs, Process, webhook_callers};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::fmt::MakeWriter;
use tracing_subscriber::prelude::*;

#[derive(Subcommand)]
pub enum Run {
    /// The base process.
    Base(Replica),
    /// The platform process.
    Platform(Replica),
    /// The node agent, which applies machine configuration.
    Node(Agent),
    /// The cloud controller manager for local nodes.
    Cloud(Cloud),
    #[command(flatten)]
    Pod(pods::Pod),
    #[command(flatten)]
    Installed(installed::Installed),
    /// The supervisor of a local cluster.
    #[command(hide = true)]
    Supervisor {
        #[arg(long)]
        dir: PathBuf,
        /// Stop the cluster when this process, the parent, ends.
        #[arg(long)]
        parent: Option<u32>,
    },
    /// Process 1 of a local node.
    #[command(hide = true)]
    Machine { mailbox: PathBuf },
    /// Runs the kubelet, containerd and kube-proxy inside a local node.
    #[command(hide = true)]
    MachineServices,
    /// Becomes runc, inside a local node.
    #[command(hide = true)]
    Runtime { runc: PathBuf, arguments: Vec<OsString> },
    /// Becomes a program that cannot outlive the supervisor.
    #[command(hide = true)]
    Child {
        #[arg(long)]
        parent: u32,
        #[arg(long)]
        roll: PathBuf,
        program: PathBuf,
        arguments: Vec<OsString>,
    },
}

#[derive(Args)]
pub struct Replica {
    /// The folder of the local cluster to serve.
    #[arg(long)]
    dir: PathBuf,
    /// Where to answer /healthz, /readyz and /metrics.
    #[arg(long, value_name = "ADDRESS")]
    health_address: SocketAddr,
    /// Where to answer the API server. Replicas on one machine may share it.
    #[arg(long, value_name = "ADDRESS")]
    serve_address: SocketAddr,
    /// This replica's name in the Lease. No two that run at once may share one.
    #[arg(long, value_name = "NAME")]
    holder: String,
}

impl Replica {
    fn start(self) -> Result<(Folder, Component)> {
        log_to(std::io::stderr);
        let Self { dir, health_address, serve_address, holder } = self;
        Ok((
            Folder::at(&dir)?,
            Component { health_address, serve_address, holder, namespace: garboard_release::NAMESPACE.into() },
        ))
    }
}

#[derive(Args)]
pub struct Agent {
    /// The node's /. Nothing outside it is written.
    #[arg(long, value_name = "DIR")]
    root: PathBuf,
    /// The name of its Node.
    #[arg(long, value_name = "NAME", required_unless_present = "recover_only")]
    node: Option<String>,
    /// The node's own identity, such as its kubelet's.
    #[arg(long, value_name = "FILE", required_unless_present = "recover_only")]
    kubeconfig: Option<PathBuf>,
    /// The program that reaches the node's systemd [default: systemctl, if the root is /].
    #[arg(long, value_name = "PROGRAM")]
    systemctl: Option<PathBuf>,
    /// Only undo a change that a crash has interrupted, and end.
    #[arg(long, conflicts_with_all = ["node", "kubeconfig"])]
    recover_only: bool,
    #[arg(long, hide = true, conflicts_with = "systemctl")]
    local_node: bool,
}

impl Agent {
    async fn run(self) -> Result<()> {
        log_to(std::io::stderr);
        let Self { root, node, kubeconfig, systemctl, local_node, .. } = self;
        let Some((node, kubeconfig)) = node.zip(kubeconfig) else { return Ok(agent::recover(&root)?) };
        // With any other root, a change there would reboot the machine that the agent happens to run on.
        let systemctl = systemctl.or_else(|| (root == Path::new("/")).then(|| "systemctl".into()));
        let manager = if local_node { Manager::LocalNode } else { Manager::Systemd(systemctl) };
        let termination = process::termination()?;
        tokio::select! {
            Err(error) = agent::run(&root, &node, &kubeconfig, manager) => Err(error.into()),
            () = termination => Ok(()),
        }
    }
}

#[derive(Args)]
pub struct Cloud {
    /// The one cluster to serve.
    #[arg(long, value_name = "FILE")]
    kubeconfig: PathBuf,
    /// The address of the instance API, and that cluster's credential for it.
    #[arg(long, value_name = "FILE")]
    cloud_config: PathBuf,
    /// Where to serve /healthz and /metrics over HTTPS. It needs the four flags below.
    #[arg(long, value_name = "PORT")]
    #[arg(requires_all = ["tls_cert_file", "tls_private_key_file", "authentication_kubeconfig", "authorization_kubeconfig"])]
    secure_port: Option<u16>,
    /// The serving certificate.
    #[arg(long, value_name = "FILE", requires = "secure_port")]
    tls_cert_file: Option<PathBuf>,
    /// Its key.
    #[arg(long, value_name = "FILE", requires = "secure_port")]
    tls_private_key_file: Option<PathBuf>,
    /// The cluster that says who a caller is.
    #[arg(long, value_name = "FILE", requires = "secure_port")]
    authentication_kubeconfig: Option<PathBuf>,
    /// The cluster that says what a caller may do.
    #[arg(long, value_name = "FILE", requires = "secure_port")]
    authorization_kubeconfig: Option<PathBuf>,
}

impl Cloud {
    fn serving(&self) -> Option<cloud::Serving> {
        Some(cloud::Serving {
            port: self.secure_port?,
            certificate: self.tls_cert_file.clone()?,
            key: self.tls_private_key_file.clone()?,
            authentication: self.authentication_kubeconfig.clone()?,
            authorization: self.authorization_kubeconfig.clone()?,
        })
    }

    async fn run(self) -> Result<()> {
        match self.serving() {
            Some(serving) => Ok(cloud::run_serving(&self.kubeconfig, &self.cloud_config, &serving).await?),
            None => Ok(cloud::run(&self.kubeconfig, &self.cloud_config).await?),
        }
    }
}

/// Does `work` until it ends or is asked to. Process 1 of a container gets no signal that it does not handle.
async fn in_container(work: impl Future<Output = Result<()>>) -> Result<()> {
    log_to(std::io::stderr);
    let termination = process::termination()?;
    tokio::select! {
        ended = work => ended,
        () = termination => Ok(()),
    }
}

impl Run {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Base(replica) => {
                let (folder, component) = replica.start()?;
                Ok(garboard_base::run(&component, &folder.credentials(), webhook_callers(&folder)?).await?)
            }
            Self::Platform(replica) => {
                let (folder, component) = replica.start()?;
                let sources = Inputs::stored(&folder)?.sources(&folder.record()?)?;
                Ok(garboard_platform::run(&component, &folder.credentials(), folder.releases(sources)).await?)
            }
            Self::Node(agent) => agent.run().await,
            Self::Cloud(cloud) => in_container(cloud.run()).await,
            Self::Pod(pod) => pod.run().await,
            Self::Installed(process) => process.run().await,
            Self::Supervisor { dir, parent } => {
                process::detach();
                parent.map(|parent| process::die_with(parent, Signal::TERM)).transpose()?;
                let folder = Folder::at(&dir)?;
                log_to(Mutex::new(log::Writer::new(folder.log(Process::SUPERVISOR))));
                Ok(garboard_supervisor::supervise(folder).await.inspect_err(|error| tracing::error!("{error}"))?)
            }
            Self::Machine { mailbox } => Ok(machine::init(&mailbox).await?),
            Self::MachineServices => {
                log_to(std::io::stderr);
                Ok(machine::services().await?)
            }
            Self::Runtime { runc, arguments } => Err(machine::runtime(&runc, &arguments).into()),
            Self::Child { parent, roll, program, arguments } => {
                Err(process::become_child(parent, &roll, &program, &arguments).into())
            }
        }
    }
}

/// Only Garboard's own lines: the libraries' would repeat every failed request that is already reported once.
fn log_to(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let level = std::env::var("GARBOARD_LOG").ok().and_then(|level| level.parse().ok()).unwrap_or(Level::INFO);
    let lines = tracing_subscriber::fmt::layer().with_target(false).with_writer(writer);
    let is_json = std::env::var_os("GARBOARD_LOG_FORMAT").is_some_and(|format| format == "json");
    let lines = if is_json { lines.json().flatten_event(true).with_target(true).boxed() } else { lines.boxed() };
    tracing_subscriber::registry().with(lines.with_filter(Targets::new().with_target("garboard", level))).init();
}
