//! The processes in the pods of an installation, which writes their command lines.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use garboard_cluster::{Component, Replica, Reports, RunError, ServiceAccount};
use garboard_host::process;
use garboard_install::workloads::{HEALTH_PORT, HOST_ROOT, SERVE_PORT};
use garboard_install::{Feature, Features};
use garboard_node::agent;

use super::{in_container, log_to};

#[derive(Subcommand)]
pub enum Installed {
    #[command(hide = true, name = "installed-base")]
    Base(Server),
    #[command(hide = true, name = "installed-platform")]
    Platform {
        #[command(flatten)]
        server: Server,
        /// A folder for the releases that are fetched.
        #[arg(long)]
        releases: Option<PathBuf>,
    },
    #[command(hide = true, name = "installed-node-agent")]
    Agent {
        #[command(flatten)]
        account: Account,
        #[arg(long)]
        node: String,
    },
    /// Becomes a program of the node whose root is mounted there.
    #[command(hide = true)]
    InRoot { root: PathBuf, program: String, arguments: Vec<String> },
}

#[derive(Args)]
pub struct Account {
    /// A folder with token and ca.crt.
    #[arg(long)]
    service_account: PathBuf,
    #[arg(long)]
    api_host: String,
    #[arg(long)]
    api_port: u16,
}

impl Account {
    fn get(&self) -> ServiceAccount {
        ServiceAccount { folder: self.service_account.clone(), host: self.api_host.clone(), port: self.api_port }
    }
}

#[derive(Args)]
pub struct Server {
    #[command(flatten)]
    account: Account,
    #[arg(long)]
    features: Features,
    #[arg(long)]
    holder: String,
    /// The pod's. All addresses of that family are served, so that a port can be forwarded too.
    #[arg(long)]
    address: IpAddr,
}

impl Server {
    /// Asked to end, it goes on until that fails no request.
    async fn run(&self, work: impl AsyncFnOnce(&Replica) -> Result<(), RunError>) -> Result<()> {
        log_to(std::io::stderr);
        let any =
            if self.address.is_ipv4() { IpAddr::from(Ipv4Addr::UNSPECIFIED) } else { Ipv6Addr::UNSPECIFIED.into() };
        let component = Component {
            health_address: (any, HEALTH_PORT).into(),
            serve_address: (any, SERVE_PORT).into(),
            namespace: garboard_release::NAMESPACE.into(),
            holder: self.holder.clone(),
        };
        let reports = match (self.features.has_operators(), self.features.has(Feature::Policy)) {
            (false, _) => Reports::Nowhere,
            (true, false) => Reports::Own,
            (true, true) => Reports::Both,
        };
        let (replica, termination) = (Replica::in_pod(component, self.account.get(), reports), process::termination()?);
        let end = async {
            termination.await;
            replica.end();
            std::future::pending().await
        };
        tokio::select! {
            ran = work(&replica) => Ok(ran?),
            never = end => never,
        }
    }
}

impl Installed {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Base(server) => server.run(garboard_base::run_installed).await,
            Self::Platform { server, releases } => {
                let (features, api_url) = (&server.features, server.account.get().url());
                let store = releases.as_deref();
                server
                    .run(async |replica| garboard_platform::installed::run(replica, features, store, &api_url).await)
                    .await
            }
            Self::Agent { account, node } => {
                in_container(async {
                    let client = account.get().client(None).await?;
                    match agent::run_in_pod(Path::new(HOST_ROOT), &node, client).await? {}
                })
                .await
            }
            Self::InRoot { root, program, arguments } => {
                std::os::unix::fs::chroot(&root).with_context(|| format!("cannot enter {}", root.display()))?;
                let mut command = std::process::Command::new(&program);
                let error = command.args(arguments).current_dir("/").env("SYSTEMD_IGNORE_CHROOT", "1").exec();
                Err(anyhow::anyhow!("cannot run the node's {program}: {error}"))
            }
        }
    }
}
