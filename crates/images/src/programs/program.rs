//! The table of programs: what each is called, how it tells its version, and who ships it.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A program that a cluster or its user needs.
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

/// Programs of one family share a version rule, a version command and a maker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Etcd,
    /// Must have the cluster's Kubernetes version.
    KubernetesServer,
    /// May be one minor version off.
    KubernetesClient,
    OpenshiftClient,
}

struct Row {
    name: &'static str,
    family: Family,
    conda_package: &'static str,
}

impl Program {
    /// Every program, in the order of declaration.
    pub const ALL: [Self; 6] =
        [Self::Etcd, Self::KubeApiserver, Self::KubeControllerManager, Self::KubeScheduler, Self::Kubectl, Self::Oc];

    fn row(self) -> Row {
        let (name, family, conda_package) = match self {
            Self::Etcd => ("etcd", Family::Etcd, "etcd"),
            Self::KubeApiserver => ("kube-apiserver", Family::KubernetesServer, "kubernetes-server"),
            Self::KubeControllerManager => ("kube-controller-manager", Family::KubernetesServer, "kubernetes-server"),
            Self::KubeScheduler => ("kube-scheduler", Family::KubernetesServer, "kubernetes-server"),
            Self::Kubectl => ("kubectl", Family::KubernetesClient, "kubernetes-client"),
            Self::Oc => ("oc", Family::OpenshiftClient, "openshift-cli"),
        };
        Row { name, family, conda_package }
    }

    /// The name of its file.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    pub(super) fn family(self) -> Family {
        self.row().family
    }

    pub(super) fn conda_package(self) -> &'static str {
        self.row().conda_package
    }
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Family {
    pub(super) fn is_kubernetes(self) -> bool {
        matches!(self, Self::KubernetesServer | Self::KubernetesClient)
    }

    /// Arguments that print the version without contacting a server.
    pub(super) fn version_arguments(self) -> &'static [&'static str] {
        match self {
            Self::Etcd | Self::KubernetesServer => &["--version"],
            Self::KubernetesClient | Self::OpenshiftClient => &["version", "--client"],
        }
    }

    /// How the line that holds the version begins.
    pub(super) fn version_label(self) -> &'static str {
        match self {
            Self::Etcd => "etcd Version:",
            Self::KubernetesServer => "Kubernetes",
            Self::KubernetesClient | Self::OpenshiftClient => "Client Version:",
        }
    }
}

#[cfg(test)]
mod tests {
    use serde::de::value::{Error, StrDeserializer};

    use super::*;

    #[test]
    fn a_program_is_its_own_index_and_is_stored_under_its_name() {
        for (index, program) in Program::ALL.into_iter().enumerate() {
            assert_eq!(program as usize, index);
            assert_eq!(Program::deserialize(StrDeserializer::<Error>::new(program.name())), Ok(program));
        }
    }
}
