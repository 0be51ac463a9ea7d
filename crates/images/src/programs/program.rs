//! The programs that callers ask for by name.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::tool::Tool;

/// A program that every cluster or its user needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Program {
    /// The store behind the API server.
    Etcd,
    /// Kubernetes' API server.
    KubeApiserver,
    /// Kubernetes' built-in controllers.
    KubeControllerManager,
    /// Kubernetes' scheduler.
    KubeScheduler,
    /// Kubernetes' client.
    Kubectl,
    /// OpenShift's client.
    Oc,
}

impl Program {
    /// Every program, in the order of declaration.
    pub const ALL: [Self; 6] =
        [Self::Etcd, Self::KubeApiserver, Self::KubeControllerManager, Self::KubeScheduler, Self::Kubectl, Self::Oc];

    /// The name of its file.
    pub fn name(self) -> &'static str {
        Tool::from(self).name()
    }
}

impl From<Program> for Tool {
    fn from(program: Program) -> Self {
        match program {
            Program::Etcd => Self::Etcd,
            Program::KubeApiserver => Self::KubeApiserver,
            Program::KubeControllerManager => Self::KubeControllerManager,
            Program::KubeScheduler => Self::KubeScheduler,
            Program::Kubectl => Self::Kubectl,
            Program::Oc => Self::Oc,
        }
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// A program that only real nodes need.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NodeProgram {
    /// Kubernetes' node agent.
    Kubelet,
    /// Implements Services.
    KubeProxy,
    /// The cluster's DNS server.
    Coredns,
    /// The container runtime that the kubelet talks to.
    Containerd,
    /// containerd's client.
    Ctr,
    /// containerd's keeper of one pod.
    #[serde(rename = "containerd-shim-runc-v2")]
    Shim,
    /// Starts containers.
    Runc,
    /// A shell and small tools, for system images.
    Busybox,
    /// nftables' command.
    Nft,
    /// The older firewall command.
    Iptables,
}

impl NodeProgram {
    /// Every program, in the order of declaration.
    pub const ALL: [Self; 10] = [
        Self::Kubelet,
        Self::KubeProxy,
        Self::Coredns,
        Self::Containerd,
        Self::Ctr,
        Self::Shim,
        Self::Runc,
        Self::Busybox,
        Self::Nft,
        Self::Iptables,
    ];

    /// The name of its file.
    pub fn name(self) -> &'static str {
        match self {
            Self::Kubelet => Tool::Kubelet.name(),
            Self::KubeProxy => Tool::KubeProxy.name(),
            Self::Coredns => Tool::Coredns.name(),
            Self::Containerd => "containerd",
            Self::Ctr => "ctr",
            Self::Shim => "containerd-shim-runc-v2",
            Self::Runc => "runc",
            Self::Busybox => "busybox",
            Self::Nft => "nft",
            Self::Iptables => "iptables",
        }
    }

    /// `None` for those that come from the distribution.
    pub(super) fn downloadable(self) -> Option<Tool> {
        match self {
            Self::Kubelet => Some(Tool::Kubelet),
            Self::KubeProxy => Some(Tool::KubeProxy),
            Self::Coredns => Some(Tool::Coredns),
            Self::Containerd | Self::Ctr | Self::Shim | Self::Runc | Self::Busybox | Self::Nft | Self::Iptables => None,
        }
    }
}

impl fmt::Display for NodeProgram {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_program_is_its_own_index_and_is_stored_under_its_name() {
        for (index, program) in Program::ALL.into_iter().enumerate() {
            assert_eq!((program as usize, json!(program)), (index, json!(program.name())));
        }
        for (index, program) in NodeProgram::ALL.into_iter().enumerate() {
            assert_eq!((program as usize, json!(program)), (index, json!(program.name())));
        }
    }
}
