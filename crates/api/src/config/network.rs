use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use kube::CustomResource;

use crate::Extra;
use crate::schema::{at_least, keyed_by, one_of, pattern, rule};

/// A number from 0 to 65535.
const PORT: &str = r"(\d{1,4}|[1-5]\d{4}|6([0-4]\d{3}|5([0-4]\d\d|5([0-2]\d|3[0-5]))))";

/// Network has a status but no status subresource, which kube's derive cannot say.
pub(crate) fn network_crd() -> CustomResourceDefinition {
    let mut crd = crate::schema::crd::<Network>();
    crd.spec.versions.iter_mut().for_each(|version| version.subresources = None);
    crd
}

objects! {
    /// The address ranges and network plugin that the administrator wants.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "Network")]
    #[kube(doc = "The cluster's address ranges, named `cluster`. Its status is written with the object itself.")]
    #[kube(status = "NetworkStatus", derive = "Default", derive = "PartialEq")]
    pub struct NetworkSpec {
        /// The ranges that pods get addresses from.
        pub cluster_network: Vec<ClusterNetworkEntry>,
        /// The ranges that Services get addresses from.
        pub service_network: Vec<String>,
        /// The network plugin.
        pub network_type: Option<String>,
        /// The ports for NodePort Services, as `first-last`.
        #[schema(pattern(format!("^{PORT}-{PORT}$")))]
        pub service_node_port_range: Option<String>,
        /// Connectivity checks.
        pub network_diagnostics: Option<NetworkDiagnostics>,
        ..
    }

    /// A range of pod addresses.
    #[derive(Default)]
    pub struct ClusterNetworkEntry {
        /// The whole range.
        pub cidr: Option<String>,
        /// The prefix length of each node's share.
        #[schema(at_least(0))]
        pub host_prefix: Option<i32>,
        ..
    }

    /// Whether and where connectivity checks run.
    #[derive(Default)]
    #[schema(rule("!(has(self.sourcePlacement) || has(self.targetPlacement)) || self.?mode.orValue('') != 'Disabled'",
        "disabled diagnostics take no placement"))]
    pub struct NetworkDiagnostics {
        /// All or Disabled.
        #[schema(one_of(&["", "All", "Disabled"]))]
        pub mode: Option<String>,
        /// The nodes that send.
        pub source_placement: Option<Extra>,
        /// The nodes that answer.
        pub target_placement: Option<Extra>,
        ..
    }

    /// The network as deployed.
    #[derive(Default)]
    pub struct NetworkStatus {
        /// The ranges that pods get addresses from.
        pub cluster_network: Vec<ClusterNetworkEntry>,
        /// The ranges that Services get addresses from.
        pub service_network: Vec<String>,
        /// The network plugin.
        pub network_type: Option<String>,
        /// The MTU between pods.
        #[serde(rename = "clusterNetworkMTU")]
        pub cluster_network_mtu: Option<i64>,
        /// The state of migrations and diagnostics.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<meta::Condition>,
        ..
    }
}
