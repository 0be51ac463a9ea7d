//! The processes of a local cluster, and their order.

use serde::{Deserialize, Serialize};

/// A process that the supervisor keeps running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each is the program of its name")]
pub enum Process {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    Base,
    Platform,
}

impl Process {
    /// In the order in which they start.
    pub const ALL: [Self; 6] =
        [Self::Etcd, Self::KubeApiserver, Self::KubeControllerManager, Self::KubeScheduler, Self::Base, Self::Platform];

    /// The name of the supervisor itself in `status` and `logs`.
    pub const SUPERVISOR: &str = "supervisor";

    /// The name of the API server's audit log in `logs`.
    pub const AUDIT: &str = "audit";

    /// Its name in `status` and `logs`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Etcd => "etcd",
            Self::KubeApiserver => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::KubeScheduler => "kube-scheduler",
            Self::Base => "base",
            Self::Platform => "platform",
        }
    }

    /// The names of all logs.
    pub fn logs() -> impl Iterator<Item = &'static str> {
        [Self::SUPERVISOR].into_iter().chain(Self::ALL.map(Self::name)).chain([crate::nodes::ROUTER_NAME, Self::AUDIT])
    }

    /// The process that starts before this one and stops after it.
    pub(crate) fn needs(self) -> Option<Self> {
        match self {
            Self::Etcd => None,
            Self::KubeApiserver => Some(Self::Etcd),
            _ => Some(Self::KubeApiserver),
        }
    }

    /// Whether it is this binary.
    pub(crate) fn is_garboard(self) -> bool {
        matches!(self, Self::Base | Self::Platform)
    }
}
