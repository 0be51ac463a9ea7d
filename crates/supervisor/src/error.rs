//! What can go wrong with a local cluster. Each message names the cause and the next step.

use std::path::PathBuf;

use garboard_host::{FileError, pki};

/// An operation on a local cluster failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Error {
    #[error("{0}")]
    Input(String),
    #[error("there is no cluster at {}; create one with `garboard up`", .0.display())]
    NoCluster(PathBuf),
    #[error("{} is not a Garboard cluster, so it is left alone; name a cluster's folder, or a new or empty one", .0.display())]
    Foreign(PathBuf),
    #[error("{} has format {found}, and this Garboard reads up to {known}; use a newer Garboard", path.display())]
    NewerFormat { path: PathBuf, found: u32, known: u32 },
    #[error("{} is damaged: {cause}; restore it, or start afresh after `garboard down --delete`", path.display())]
    Damaged { path: PathBuf, cause: String },
    #[error(
        "this cluster was created with {0}, which cannot be changed; leave the flag out to resume it, or start afresh \
         after `garboard down --delete`"
    )]
    Unchangeable(String),
    #[error("another garboard command{} is already working on this cluster; wait for it to finish", by(*.0))]
    Busy(Option<u32>),
    #[error("the cluster is running; run `garboard down` before changing {0}")]
    Running(&'static str),
    #[error("{0} needs root")]
    NeedsRoot(&'static str),
    #[error(
        "real nodes need namespaces of their own, which this process may not make ({0}); in a container, run it \
         privileged, or else use --nodes 0"
    )]
    NoNamespaces(std::io::Error),
    #[error(
        "this host routes all of the networks that nodes could use; disconnect the VPN, or `garboard node remove` the real nodes"
    )]
    NoFreeNetwork,
    #[error(transparent)]
    Image(#[from] garboard_images::oci::Error),
    #[error("the API server's port {port} cannot be used: {cause}; free it, or move the cluster with --api-port")]
    PortTaken { port: u16, cause: std::io::Error },
    #[error("there is no free port on 127.0.0.1 between {0} and {1}; is the loopback interface up?")]
    NoFreePort(u16, u16),
    #[error(
        "the disk of {} is full: {free_mib} MiB are free, and etcd needs {needed_mib}; free some space and try again",
        path.display()
    )]
    DiskFull { path: PathBuf, free_mib: u64, needed_mib: u64 },
    #[error("etcd {found} cannot open data that etcd {wrote} wrote; put that version or the next in GARBOARD_PROGRAMS")]
    OtherEtcd { found: semver::Version, wrote: semver::Version },
    #[error("the supervisor has stopped: {0}; run `garboard up` to start it again")]
    SupervisorStopped(String),
    #[error("processes of this cluster do not end; look for them with `fuser -v {}`", .0.display())]
    Lingering(PathBuf),
    #[error("cannot {action}: {cause}")]
    System { action: &'static str, cause: String },
    #[error(transparent)]
    File(#[from] FileError),
    #[error(transparent)]
    Pki(#[from] pki::Error),
}

impl Error {
    /// Whether the command was wrong or its input unreadable, as against an operation that failed.
    pub fn is_bad_input(&self) -> bool {
        use Error::*;
        matches!(self, Input(_) | NoCluster(_) | Foreign(_) | NewerFormat { .. } | Damaged { .. } | Unchangeable(_))
            || matches!(self, Image(error) if error.is_bad_input())
    }

    pub(crate) fn system<E: ToString>(action: &'static str) -> impl Fn(E) -> Self {
        move |cause| Self::System { action, cause: cause.to_string() }
    }
}

fn by(pid: Option<u32>) -> String {
    pid.map(|pid| format!(" (pid {pid})")).unwrap_or_default()
}
