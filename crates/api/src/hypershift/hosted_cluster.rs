use k8s_openapi::apimachinery::pkg::{api::resource::Quantity, apis::meta::v1 as meta};
use kube::CustomResource;
use schemars::transform::Transform;
use serde_json::json;

use super::{HostedDns, HostedNetworking, ServicePublishing, label_key, pause, stored};
use crate::config::{Release, UpdateHistory};
use crate::schema::{
    LABEL, both, default, dns_name, each, exactly_when, immutable, items, keyed_by, length, one_of, pattern, require,
    rule, stays, untyped,
};
use crate::{Extra, NameReference};

const AVAILABILITY: &[&str] = &["HighlyAvailable", "SingleReplica"];

fn capabilities() -> impl Transform {
    let names = ["ImageRegistry", "openshift-samples", "Insights", "baremetal", "Console", "NodeTuning", "Ingress"];
    both(items(0, 25), each(one_of(&names)))
}

objects! {
    /// The cluster to host.
    #[derive(Default, CustomResource)]
    #[kube(group = "hypershift.openshift.io", version = "v1beta1", kind = "HostedCluster", namespaced)]
    #[kube(doc = "A cluster whose control plane runs as pods of this one.", shortname = "hc", shortname = "hcs")]
    #[kube(status = "HostedClusterStatus", derive = "Default", derive = "PartialEq")]
    #[kube(printcolumn(name = "Version", type_ = "string",
        json_path = r#".status.version.history[?(@.state=="Completed")].version"#))]
    #[kube(printcolumn(name = "CP Version", type_ = "string",
        json_path = r#".status.controlPlaneVersion.history[?(@.state=="Completed")].version"#))]
    #[kube(printcolumn(name = "KubeConfig", type_ = "string", json_path = ".status.kubeconfig.name"))]
    #[kube(printcolumn(name = "Progress", type_ = "string", json_path = ".status.version.history[0].state"))]
    #[kube(printcolumn(name = "Available", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Available")].status"#))]
    #[kube(printcolumn(name = "Progressing", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Progressing")].status"#))]
    #[kube(printcolumn(name = "Message", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Available")].message"#))]
    #[kube(printcolumn(name = "CP Progress", type_ = "string", priority = 1,
        json_path = ".status.controlPlaneVersion.history[0].state"))]
    #[kube(printcolumn(name = "DP Progress", type_ = "string", priority = 1,
        json_path = ".status.version.history[0].state"))]
    #[schema(require("services"), stays("clusterID"), stays("infraID"))]
    #[schema(stored::monitoring(), stored::operator_configuration())]
    #[schema(rule("size(self.services) > 3 || self.platform.type == 'IBMCloud'",
        "services must cover APIServer, OAuthServer, Konnectivity and Ignition"))]
    pub struct HostedClusterSpec {
        /// The release to run. Changing it updates the control plane.
        pub release: ReleaseImage,
        /// A Secret with `.dockerconfigjson`.
        pub pull_secret: NameReference,
        /// What the nodes run on.
        pub platform: HostedPlatform,
        /// How clients and nodes reach each service of the control plane.
        #[schema(items(3, 6), immutable())]
        pub services: Vec<ServicePublishing>,
        /// A UUID for the cluster; generated if absent.
        #[serde(rename = "clusterID")]
        #[schema(length(36, 36), pattern("^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$"), immutable())]
        pub cluster_id: Option<String>,
        /// Marks the cluster's cloud resources; generated if absent.
        #[serde(rename = "infraID")]
        #[schema(length(1, 253), pattern(format!(r"^{LABEL}(\.{LABEL})*$")), immutable())]
        pub infra_id: Option<String>,
        /// The cluster's domain.
        pub dns: Option<HostedDns>,
        /// Another name for the API server, with a kubeconfig of its own.
        #[serde(rename = "kubeAPIServerDNSName")]
        #[schema(dns_name())]
        pub kube_api_server_dns_name: Option<String>,
        /// Address ranges and the network plugin.
        #[schema(default(json!({
            "networkType": "OVNKubernetes",
            "clusterNetwork": [{"cidr": "10.132.0.0/14"}],
            "serviceNetwork": [{"cidr": "172.31.0.0/16"}],
        })))]
        pub networking: Option<HostedNetworking>,
        /// Where the cluster's objects are stored.
        #[schema(default(json!({
            "managementType": "Managed",
            "managed": {"storage": {"type": "PersistentVolume", "persistentVolume": {"size": "8Gi"}}},
        })))]
        pub etcd: Option<Etcd>,
        /// Whether the control plane has several replicas.
        #[schema(one_of(AVAILABILITY), default("HighlyAvailable"), immutable())]
        pub controller_availability_policy: Option<String>,
        /// Whether platform workloads on the nodes have several replicas.
        #[schema(one_of(AVAILABILITY), default("SingleReplica"))]
        pub infrastructure_availability_policy: Option<String>,
        /// The issuer of service account tokens.
        #[serde(rename = "issuerURL")]
        #[schema(length(1, 255), default("https://kubernetes.default.svc"), immutable())]
        #[schema(rule("isURL(self)", "must be an absolute URL"))]
        pub issuer_url: Option<String>,
        /// Optional components to turn on or off.
        #[schema(default(json!({})), immutable())]
        pub capabilities: Option<HostedCapabilities>,
        /// Which cluster runs the operator catalogs.
        #[schema(one_of(&["management", "guest"]), default("management"), immutable())]
        pub olm_catalog_placement: Option<String>,
        /// Stops reconciliation: `true`, or until an RFC 3339 time.
        #[schema(pause())]
        pub paused_until: Option<String>,
        /// Settings for scaling node pools.
        pub autoscaling: Option<HostedAutoscaling>,
        /// The nodes that the control plane's pods may run on.
        pub node_selector: BTreeMap<String, String>,
        /// Labels for the control plane's pods.
        pub labels: BTreeMap<String, String>,
        ..
    }

    /// A release, by its image.
    #[derive(Default)]
    pub struct ReleaseImage {
        /// The pull spec.
        #[schema(pattern(r"^\S+$"))]
        pub image: String,
        ..
    }

    /// What nodes run on.
    #[derive(Default)]
    pub struct HostedPlatform {
        /// The platform, such as None or Agent.
        #[serde(rename = "type")]
        #[schema(length(1, 100), immutable())]
        pub type_: String,
        ..
    }

    /// Where a hosted cluster's objects are stored.
    #[derive(Default)]
    #[schema(exactly_when("managed", "managementType", "Managed"))]
    #[schema(exactly_when("unmanaged", "managementType", "Unmanaged"))]
    pub struct Etcd {
        /// Whether etcd runs with the control plane, or somebody else runs it.
        #[schema(one_of(&["Managed", "Unmanaged"]), immutable())]
        pub management_type: String,
        /// For Managed.
        pub managed: Option<ManagedEtcd>,
        /// For Unmanaged: its endpoint and client certificate.
        pub unmanaged: Option<Extra>,
        ..
    }

    /// An etcd that runs with the control plane.
    #[derive(Default)]
    #[schema(untyped("shared", json!({
        "type": "boolean", "description": "Garboard only: use a prefix in the etcd that guests share.",
    })))]
    #[schema(rule("self.?shared.orValue(false) == oldSelf.?shared.orValue(false)", "shared cannot be changed"))]
    pub struct ManagedEtcd {
        /// Where its data is.
        pub storage: EtcdStorage,
        ..
    }

    /// Where etcd's data is.
    #[derive(Default)]
    pub struct EtcdStorage {
        /// Always PersistentVolume.
        #[serde(rename = "type")]
        #[schema(one_of(&["PersistentVolume"]), default("PersistentVolume"))]
        pub type_: String,
        /// Each member's volume.
        pub persistent_volume: Option<EtcdVolume>,
        /// A snapshot to start from.
        #[serde(rename = "restoreSnapshotURL")]
        #[schema(items(0, 1), each(length(1, 1024)), immutable())]
        pub restore_snapshot_url: Vec<String>,
        ..
    }

    /// An etcd member's volume.
    #[derive(Default)]
    pub struct EtcdVolume {
        /// Its storage class; the default one if absent.
        pub storage_class_name: Option<String>,
        /// Its size.
        #[schema(default("8Gi"))]
        pub size: Option<Quantity>,
        ..
    }

    /// Departures from the default capabilities.
    #[derive(Default)]
    #[schema(rule("!has(self.enabled) || !has(self.disabled) || !self.disabled.exists(c, c in self.enabled)",
        "a capability is both enabled and disabled"))]
    #[schema(rule("!has(self.disabled) || 'Console' in self.disabled || !('Ingress' in self.disabled)",
        "Console needs Ingress: disable both or keep Ingress"))]
    pub struct HostedCapabilities {
        /// Turned on.
        #[schema(capabilities())]
        pub enabled: Vec<String>,
        /// Turned off.
        #[schema(capabilities())]
        pub disabled: Vec<String>,
        ..
    }

    /// Settings for scaling node pools.
    #[derive(Default)]
    pub struct HostedAutoscaling {
        /// Node labels that do not count when pools are compared.
        #[schema(each(label_key()))]
        pub balancing_ignored_labels: Vec<String>,
        ..
    }

    /// How the hosted cluster is doing, and how to reach it.
    #[derive(Default)]
    pub struct HostedClusterStatus {
        /// Its release and updates.
        pub version: Option<HostedVersion>,
        /// The Secret with the administrator's kubeconfig.
        pub kubeconfig: Option<NameReference>,
        /// Its API server.
        pub control_plane_endpoint: Option<ApiEndpoint>,
        /// Available, Progressing, Degraded and others.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<meta::Condition>,
        ..
    }

    /// A hosted cluster's release and updates.
    #[derive(Default)]
    pub struct HostedVersion {
        /// The release being applied.
        pub desired: Release,
        /// Releases applied so far, newest first.
        pub history: Vec<UpdateHistory>,
        /// The generation of the spec that this status answers.
        pub observed_generation: Option<i64>,
        ..
    }

    /// Where an API server listens.
    #[derive(Default)]
    pub struct ApiEndpoint {
        /// Its name or address.
        pub host: String,
        /// Its port.
        pub port: i32,
        ..
    }
}
