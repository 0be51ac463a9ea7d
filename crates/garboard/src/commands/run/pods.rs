//! The processes in a hosted control plane's pods. The controller writes their command lines.

use std::fs::File;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use clap::{Args, Subcommand};
use garboard_cluster::{ClientTrust, Component, Credentials, Guest, Management, Name};
use garboard_host::files;
use garboard_hosted::guest::Charter;
use garboard_images::registry::Trust;
use garboard_images::release::unparcel;
use garboard_images::web::Server;
use garboard_platform::guest::{self, Given};
use garboard_platform::steward::{self, Gateway};

use super::in_container;

#[derive(Subcommand)]
pub enum Pod {
    /// A guest's base process.
    #[command(hide = true)]
    GuestBase {
        #[command(flatten)]
        replica: Replica,
        /// The authority that vouches for the API server's calls.
        #[arg(long)]
        callers: PathBuf,
    },
    /// A guest's platform process.
    #[command(hide = true)]
    GuestPlatform {
        #[command(flatten)]
        replica: Replica,
        #[command(flatten)]
        inputs: Inputs,
    },
    /// Looks after the tenants of the shared etcd.
    #[command(hide = true)]
    EtcdSteward {
        #[arg(long)]
        management_kubeconfig: PathBuf,
        #[arg(long)]
        authority: PathBuf,
        /// A folder with tls.crt and tls.key.
        #[arg(long)]
        identity: PathBuf,
        #[arg(long)]
        password: PathBuf,
    },
    /// Downloads the snapshot that a new etcd member starts from.
    #[command(hide = true)]
    EtcdSnapshot {
        #[arg(long)]
        url: String,
        #[arg(long)]
        to: PathBuf,
        /// The member's data. If that exists, nothing is done.
        #[arg(long)]
        unless: PathBuf,
        /// Authorities beside the system's. The file may be empty.
        #[arg(long)]
        trust: PathBuf,
    },
}

#[derive(Args)]
#[group(id = "pod-replica")]
pub struct Replica {
    /// A folder with a kubeconfig for each controller.
    #[arg(long)]
    credentials: PathBuf,
    #[arg(long)]
    health_address: SocketAddr,
    #[arg(long)]
    serve_address: SocketAddr,
    #[arg(long)]
    holder: String,
}

#[derive(Args)]
pub struct Inputs {
    #[arg(long)]
    charter: PathBuf,
    /// A folder with the parts of the release's files, by number.
    #[arg(long)]
    release: PathBuf,
    #[arg(long)]
    pull_secret: PathBuf,
    #[arg(long)]
    management_kubeconfig: PathBuf,
}

/// No Secret or ConfigMap holds more.
fn read(path: &Path) -> Result<Vec<u8>> {
    Ok(files::read(path, 1 << 20)?)
}

fn text(path: &Path) -> Result<String> {
    Ok(String::from_utf8_lossy(&read(path)?).into_owned())
}

impl Replica {
    /// Runs `work`, and then hands the lease on, since the pod that replaces this one has another name.
    async fn run(
        self,
        name: Name,
        work: impl AsyncFnOnce(&Component, &Credentials, &Guest) -> Result<()>,
    ) -> Result<()> {
        let Self { credentials, health_address, serve_address, holder } = self;
        let component =
            Component { health_address, serve_address, holder, namespace: garboard_release::NAMESPACE.into() };
        let credentials = Credentials(credentials);
        let own = Guest::connect(&credentials.path(name.operator().trim_start_matches("garboard-"))).await?;
        in_container(work(&component, &credentials, &own)).await?;
        component.resign(name, own.client()).await;
        Ok(())
    }
}

impl Inputs {
    async fn read(&self) -> Result<Given> {
        let charter =
            Charter::read(&read(&self.charter)?).map_err(|cause| anyhow!("{}: {cause}", self.charter.display()))?;
        let parts = (0..charter.release.parts).map(|index| read(&self.release.join(index.to_string())));
        let parcel = parts.collect::<Result<Vec<_>>>()?.concat();
        let damaged = "the release's files are damaged; delete the Secrets release-* to have them read again";
        let payload = (!parcel.is_empty()).then(|| unparcel(&parcel).context(damaged)).transpose()?;
        let address = guest::address_of(&charter.endpoint.host).await;
        Ok(Given {
            sources: charter.sources(payload.as_ref(), address).map_err(|error| anyhow!("{error}"))?,
            pull_secret: read(&self.pull_secret)?,
            management: Management::connect(&self.management_kubeconfig).await?,
            address,
            charter,
        })
    }
}

impl Pod {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::GuestBase { replica, callers } => {
                let callers =
                    ClientTrust::new(&text(&callers)?, Vec::new()).context("--callers holds no certificate")?;
                let work = async |component: &Component, credentials: &Credentials, own: &Guest| {
                    guest::until_bootstrapped(own).await;
                    Ok(garboard_base::run_behind("base", component, credentials, callers).await?)
                };
                replica.run(Name::Base, work).await
            }
            Self::GuestPlatform { replica, inputs } => {
                let work = async |component: &Component, credentials: &Credentials, _: &Guest| {
                    Ok(guest::run(component, credentials, inputs.read().await?).await?)
                };
                replica.run(Name::Platform, work).await
            }
            Self::EtcdSteward { management_kubeconfig, authority, identity, password } => {
                let identity = [read(&identity.join("tls.crt"))?, read(&identity.join("tls.key"))?].concat();
                let etcd = Gateway::new(&read(&authority)?, &identity, text(&password)?)?;
                let management = Management::connect(&management_kubeconfig).await?;
                in_container(async {
                    steward::run(&management, &etcd).await;
                    Ok(())
                })
                .await
            }
            Self::EtcdSnapshot { unless, .. } if unless.exists() => Ok(()),
            Self::EtcdSnapshot { url, to, trust, .. } => {
                let (bundle, mut trust) = (text(&trust)?, Trust::default());
                if !trust.add(&bundle) {
                    crate::output::warn("some or all of the certificate authorities cannot be read");
                }
                let download = async {
                    Ok::<_, anyhow::Error>(Server::at(&url, &trust).await?.copy_to(&mut File::create(&to)?).await?)
                };
                download.await.map_err(|error| anyhow!("cannot download the snapshot: {error}"))
            }
        }
    }
}
