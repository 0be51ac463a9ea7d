//! A real node: a root folder and namespaces of its own, with the kubelet, containerd and kube-proxy in them.
//!
//! ```text
//! supervisor ─▶ init (process 1: network, root, reaping) ─▶ services ─▶ containerd ─▶ runtime ─▶ runc
//!      ▲                                                       │   ├──▶ kubelet
//!      └──────────────────────── Report ◀──────────────────────┘   ├──▶ kube-proxy
//!                                                                  └──▶ agent
//! ```
//!
//! `settings` and `accounts` decide and do no I/O.

mod accounts;
mod agent;
pub(crate) mod control;
pub(crate) mod encryption;
mod guest;
mod images;
mod init;
mod network;
pub(crate) mod paths;
mod policies;
mod report;
mod root;
mod runtime;
mod services;
mod settings;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use garboard_host::{FileError, files};
use garboard_machines::addressing::Addressing;
pub use garboard_machines::local::API_HOST;
use serde::{Deserialize, Serialize};

pub use self::agent::{AGENT, WITHOUT_AGENT};
pub use self::guest::Guesthood;
pub use self::init::{GRACE, init};
pub use self::network::BRIDGE;
pub use self::paths::{AUTHORITY, BOOTSTRAP_KUBECONFIG, DESCRIPTION, PROXY_KUBECONFIG, SEARCH_PATH, SHARED, SOCKET};
pub use self::report::{Report, Service};
pub use self::runtime::runtime;
pub use self::services::services;

/// The tag of the image of a pod's sandbox. Nodes run it by digest.
pub const PAUSE_IMAGE: &str = "garboard.local/busybox:local";

/// Has a Go program collect its garbage sooner, which saves a tenth of a cluster's memory and costs CPU time.
pub const FRUGAL_GO: (&str, &str) = ("GOGC", "35");

/// The port on the hub at which containerd finds the cluster's mirrors.
pub const MIRROR_PORT: u16 = 5000;

/// All that a node is told, in the file [`DESCRIPTION`] of its mailbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Description {
    /// What it is made of.
    #[serde(flatten)]
    pub machine: Machine,
    /// The image of its pods' sandboxes.
    pub sandbox_image: String,
    /// Whether it is an instance of the local cloud.
    pub has_cloud: bool,
}

/// A node's place, programs and folders.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Machine {
    /// Its host name.
    pub name: String,
    /// Its place in `addressing`.
    pub slot: u32,
    /// The cluster's networks.
    pub addressing: Addressing,
    /// The cgroup to make for it. Without one, it enforces no limit.
    pub cgroup: Option<PathBuf>,
    /// The programs that it runs, by file name.
    pub programs: BTreeMap<String, PathBuf>,
    /// The host's folders that it sees.
    pub folders: Folders,
}

/// Folders of the host.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Folders {
    /// Becomes the node's `/`, and is kept across its boots.
    pub root: PathBuf,
    /// The supervisor puts the description and credentials here, and the node its [`SOCKET`].
    pub mailbox: PathBuf,
    /// Gets a log for each [`Service`].
    pub logs: PathBuf,
    /// Archives that the node imports, in the order of their names.
    pub images: PathBuf,
    /// Mirrors and the pull secret.
    pub shared: PathBuf,
    /// The cluster's persistent volumes.
    pub volumes: PathBuf,
    /// The CNI plugins.
    pub cni_plugins: PathBuf,
}

impl Description {
    fn read(mailbox: &Path) -> Result<Self, Error> {
        serde_json::from_slice(&files::read(&mailbox.join(DESCRIPTION), 1 << 20)?)
            .map_err(failed("read its description"))
    }
}

/// A node cannot boot.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or a mount failed.
    #[error(transparent)]
    File(#[from] FileError),
    /// Something else did.
    #[error("the node cannot {0}: {1}")]
    System(&'static str, String),
}

fn failed<E: ToString>(action: &'static str) -> impl Fn(E) -> Error {
    move |cause| Error::System(action, cause.to_string())
}
