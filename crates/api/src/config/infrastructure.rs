use kube::CustomResource;

use super::{PLATFORMS, PlatformSpec, PlatformStatus};
use crate::schema::{default, one_of};

objects! {
    /// The administrator's settings for the platform.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "Infrastructure")]
    #[kube(doc = "What the cluster runs on. The one that counts is named `cluster`.")]
    #[kube(status = "InfrastructureStatus", derive = "Default", derive = "PartialEq")]
    pub struct InfrastructureSpec {
        /// The cloud provider's configuration file.
        pub cloud_config: Option<ConfigMapFileReference>,
        /// Settings for one platform.
        pub platform_spec: Option<PlatformSpec>,
        ..
    }

    /// One key of a ConfigMap in `openshift-config`.
    #[derive(Default)]
    pub struct ConfigMapFileReference {
        /// The ConfigMap.
        pub name: Option<String>,
        /// The key.
        pub key: Option<String>,
        ..
    }

    /// What the installer decided. Operators read this, not the spec.
    #[derive(Default)]
    pub struct InfrastructureStatus {
        /// Marks the cloud resources that belong to this cluster.
        pub infrastructure_name: Option<String>,
        /// The older place for `platformStatus.type`.
        #[schema(one_of(PLATFORMS))]
        pub platform: Option<String>,
        /// The platform and its details.
        pub platform_status: Option<PlatformStatus>,
        /// Unused since OpenShift 4.7.
        pub etcd_discovery_domain: Option<String>,
        /// Where users reach the API server.
        #[serde(rename = "apiServerURL")]
        pub api_server_url: Option<String>,
        /// Where nodes reach the API server.
        #[serde(rename = "apiServerInternalURI")]
        pub api_server_internal_uri: Option<String>,
        /// How many replicas of control plane workloads to expect.
        #[schema(one_of(&["HighlyAvailable", "HighlyAvailableArbiter", "SingleReplica", "DualReplica", "External"]))]
        #[schema(default("HighlyAvailable"))]
        pub control_plane_topology: Option<String>,
        /// How many replicas of other platform workloads to expect.
        #[schema(one_of(&["HighlyAvailable", "SingleReplica"]), default("HighlyAvailable"))]
        pub infrastructure_topology: Option<String>,
        /// Whether nodes set CPUs aside for platform workloads.
        #[schema(one_of(&["None", "AllNodes"]), default("None"))]
        pub cpu_partitioning: Option<String>,
        ..
    }
}
