//! The node agent, `garboard run node`: puts a pool's configuration on one node, under a root that it is given.
//!
//! ```text
//! its Node ─▶ follow ─▶ garboard_machines::agent::next ─┬─▶ disk (files, journal, drift)
//!                                                       └─▶ host (systemd, or a local node's services)
//! ```

mod client;
mod disk;
mod follow;
mod host;

use std::convert::Infallible;
use std::path::{Path, PathBuf};

use garboard_cluster::{Client, ConnectError};

use self::disk::{Disk, Root};
use self::host::{Host, LocalNode, Systemd};
use crate::ipsec::strongswan::StrongSwan;

/// What runs the node's services.
#[derive(Clone, Debug)]
pub enum Manager {
    /// systemd, through this `systemctl`. Without one, whatever needs it fails.
    Systemd(Option<PathBuf>),
    /// Garboard, in the local node that this process is in.
    LocalNode,
}

/// The agent cannot start.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Its kubeconfig is of no use.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// Its root is not.
    #[error("{0}")]
    Root(String),
}

/// Keeps `root` as the annotations of the Node `node_name` ask, for ever.
pub async fn run(root: &Path, node_name: &str, kubeconfig: &Path, manager: Manager) -> Result<Infallible, Error> {
    match manager {
        Manager::Systemd(systemctl) => serve(root, node_name, kubeconfig, Systemd(systemctl, Vec::new())).await,
        Manager::LocalNode => serve(root, node_name, kubeconfig, LocalNode).await,
    }
}

async fn serve(root: &Path, node_name: &str, kubeconfig: &Path, host: impl Host) -> Result<Infallible, Error> {
    // An interrupted change is undone even if the cluster is out of reach.
    let disk = host.open(root).and_then(Disk::open).map_err(Error::Root)?;
    let client = client::renewing(kubeconfig).await?;
    let datapath = StrongSwan::new(client.clone(), node_name, root);
    let encryption = crate::ipsec::follow(client.clone(), node_name, datapath);
    Ok(tokio::join!(follow::follow(client, node_name, disk, host, Path::new("/")), encryption).0)
}

/// The same from a pod, which has its node's `root` mounted. The pod network is somebody else's, so it is not encrypted.
pub async fn run_in_pod(root: &Path, node_name: &str, client: Client) -> Result<Infallible, Error> {
    let systemctl = ["run", "in-root", &root.to_string_lossy(), "systemctl", "--"].map(String::from);
    let host = Systemd(Some(garboard_host::process::own_binary()), systemctl.into());
    let disk = host.open(root).and_then(Disk::open).map_err(Error::Root)?;
    Ok(follow::follow(client, node_name, disk, host, root).await)
}

/// Undoes the change that a crash has interrupted, if there is one. A boot does this before it starts any service.
pub fn recover(root: &Path) -> Result<(), Error> {
    Root::open(root).and_then(Disk::recover).map_err(Error::Root)
}
