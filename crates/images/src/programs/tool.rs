//! The table of what Garboard can download: what each is called, how it tells its version, and who ships it.

use std::fmt;

use super::probe::Question;

/// A program that is downloaded if the machine lacks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Tool {
    Etcd,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    Kubectl,
    Oc,
    Kubelet,
    KubeProxy,
    Coredns,
    Helm,
}

/// Programs of one family share a version rule, a version command and a maker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Etcd,
    /// Must have the cluster's Kubernetes version.
    KubernetesServer,
    /// May be one minor version off.
    KubernetesClient,
    OpenshiftClient,
    Coredns,
    Helm,
}

struct Row {
    name: &'static str,
    family: Family,
    conda_package: &'static str,
}

impl Tool {
    /// What every cluster needs.
    pub const FOR_CLUSTERS: [Self; 6] =
        [Self::Etcd, Self::KubeApiserver, Self::KubeControllerManager, Self::KubeScheduler, Self::Kubectl, Self::Oc];
    pub const FOR_NODES: [Self; 3] = [Self::Kubelet, Self::KubeProxy, Self::Coredns];

    fn row(self) -> Row {
        let (name, family, conda_package) = match self {
            Self::Etcd => ("etcd", Family::Etcd, "etcd"),
            Self::KubeApiserver => ("kube-apiserver", Family::KubernetesServer, "kubernetes-server"),
            Self::KubeControllerManager => ("kube-controller-manager", Family::KubernetesServer, "kubernetes-server"),
            Self::KubeScheduler => ("kube-scheduler", Family::KubernetesServer, "kubernetes-server"),
            Self::Kubectl => ("kubectl", Family::KubernetesClient, "kubernetes-client"),
            Self::Oc => ("oc", Family::OpenshiftClient, "openshift-cli"),
            Self::Kubelet => ("kubelet", Family::KubernetesServer, "kubernetes-node"),
            Self::KubeProxy => ("kube-proxy", Family::KubernetesServer, "kubernetes-node"),
            Self::Coredns => ("coredns", Family::Coredns, "coredns"),
            Self::Helm => ("helm", Family::Helm, "kubernetes-helm"),
        };
        Row { name, family, conda_package }
    }

    /// The name of its file.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub fn family(self) -> Family {
        self.row().family
    }

    /// Programs that are put beside it, if its package has them.
    pub fn companions(self) -> &'static [&'static str] {
        if self == Self::Etcd { &super::ETCD_TOOLS } else { &[] }
    }

    pub fn conda_package(self) -> &'static str {
        self.row().conda_package
    }

    pub fn question(self) -> Question {
        let (arguments, label): (&[&str], _) = match self.family() {
            Family::Etcd => (&["--version"], "etcd Version:"),
            Family::KubernetesServer => (&["--version"], "Kubernetes"),
            Family::KubernetesClient | Family::OpenshiftClient => (&["version", "--client"], "Client Version:"),
            Family::Coredns => (&["-version"], "CoreDNS-"),
            Family::Helm => (&["version", "--short"], "v"),
        };
        Question { name: self.name(), arguments, label }
    }
}

impl fmt::Display for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Family {
    pub fn is_kubernetes(self) -> bool {
        matches!(self, Self::KubernetesServer | Self::KubernetesClient)
    }
}
