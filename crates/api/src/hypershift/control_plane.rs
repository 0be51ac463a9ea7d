use kube::CustomResource;

use super::{ApiEndpoint, HostedVersion};
use crate::config::Condition;
use crate::schema::keyed_by;

objects! {
    /// The part of a HostedCluster that its pods run. It is written from that, and edits are put back.
    #[derive(Default, CustomResource)]
    #[kube(group = "hypershift.openshift.io", version = "v1beta1", kind = "HostedControlPlane", namespaced)]
    #[kube(doc = "The control plane in this namespace.", shortname = "hcp", shortname = "hcps")]
    #[kube(status = "HostedControlPlaneStatus", derive = "Default", derive = "PartialEq")]
    pub struct HostedControlPlaneSpec {
        /// The release, pinned.
        pub release_image: String,
        /// The HostedCluster's.
        pub paused_until: Option<String>,
        ..
    }

    /// How a control plane is doing.
    #[derive(Default)]
    pub struct HostedControlPlaneStatus {
        /// Whether it is available.
        pub ready: Option<bool>,
        /// Its API server.
        pub control_plane_endpoint: Option<ApiEndpoint>,
        /// Its release and updates.
        pub version_status: Option<HostedVersion>,
        /// Those of its HostedCluster.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<Condition>,
        /// What the guest says of itself.
        pub guest: Option<GuestReport>,
        ..
    }

    /// What a guest says of itself.
    #[derive(Default)]
    pub struct GuestReport {
        /// The release that its ClusterVersion is applying.
        pub release_image: Option<String>,
        /// Whether all of that has been applied.
        pub is_applied: Option<bool>,
        /// Whether Garboard's processes serve it.
        pub is_served: Option<bool>,
        /// Its ClusterVersion's.
        pub conditions: Vec<Condition>,
        /// The NodePools that have a Ready node.
        pub pools: Vec<PoolReport>,
        /// How many nodes are Ready.
        pub ready_nodes: Option<i32>,
        /// Why the API server cannot reach one of them, if it cannot.
        pub unreached_node: Option<String>,
    }

    /// What a guest says of one NodePool.
    pub struct PoolReport {
        /// Its name.
        pub name: String,
        /// How many of its nodes are Ready.
        pub ready_nodes: i32,
    }
}
