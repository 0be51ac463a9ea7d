use kube::CustomResource;

use super::{HostedPlatform, LABEL_NAME, ReleaseImage, label_key, pause};
use crate::config::Condition;
use crate::schema::{at_least, default, immutable, items, keyed_by, length, one_of, only_when, pattern, rule};
use crate::{Extra, NameReference};

objects! {
    /// The nodes to run.
    #[derive(Default, CustomResource)]
    #[kube(group = "hypershift.openshift.io", version = "v1beta1", kind = "NodePool", namespaced)]
    #[kube(doc = "A set of like nodes for a hosted cluster.", shortname = "np", shortname = "nps")]
    #[kube(status = "NodePoolStatus", derive = "Default", derive = "PartialEq")]
    #[kube(scale(spec_replicas_path = ".spec.replicas", status_replicas_path = ".status.replicas"))]
    #[kube(printcolumn(name = "Cluster", type_ = "string", json_path = ".spec.clusterName"))]
    #[kube(printcolumn(name = "Desired Nodes", type_ = "integer", json_path = ".spec.replicas"))]
    #[kube(printcolumn(name = "Current Nodes", type_ = "integer", json_path = ".status.replicas"))]
    #[kube(printcolumn(name = "Autoscaling", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="AutoscalingEnabled")].status"#))]
    #[kube(printcolumn(name = "Autorepair", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="AutorepairEnabled")].status"#))]
    #[kube(printcolumn(name = "Version", type_ = "string", json_path = ".status.version"))]
    #[kube(printcolumn(name = "UpdatingVersion", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="UpdatingVersion")].status"#))]
    #[kube(printcolumn(name = "UpdatingConfig", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="UpdatingConfig")].status"#))]
    #[kube(printcolumn(name = "Message", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Ready")].message"#))]
    #[schema(rule("!(has(self.autoScaling) && has(self.replicas))", "give replicas or autoScaling, not both"))]
    #[schema(rule("self.platform.type == 'AWS' || !has(self.autoScaling) || self.autoScaling.min > 0",
        "autoScaling.min must be above 0 on this platform"))]
    pub struct NodePoolSpec {
        /// The HostedCluster, in the same namespace.
        #[schema(length(1, 253), immutable())]
        pub cluster_name: String,
        /// The release that the nodes run.
        pub release: ReleaseImage,
        /// What the nodes run on.
        pub platform: HostedPlatform,
        /// How nodes are updated and repaired.
        pub management: NodePoolManagement,
        /// A fixed number of nodes.
        pub replicas: Option<i32>,
        /// Bounds on a number of nodes that follows demand.
        pub auto_scaling: Option<NodePoolAutoScaling>,
        /// The nodes' processor architecture.
        #[schema(one_of(&["amd64", "arm64", "ppc64le", "s390x"]), default("amd64"), immutable())]
        pub arch: Option<String>,
        /// ConfigMaps with machine configuration.
        pub config: Vec<NameReference>,
        /// Labels for the nodes.
        pub node_labels: BTreeMap<String, String>,
        /// Taints for the nodes.
        #[schema(items(0, 50))]
        pub taints: Vec<NodePoolTaint>,
        /// Stops reconciliation: `true`, or until an RFC 3339 time.
        #[schema(pause())]
        pub paused_until: Option<String>,
        ..
    }

    /// How nodes are updated and repaired.
    #[derive(Default)]
    #[schema(only_when("inPlace", "upgradeType", "InPlace"))]
    pub struct NodePoolManagement {
        /// Whether an update makes new nodes or changes the existing ones.
        #[schema(one_of(&["Replace", "InPlace"]), immutable())]
        pub upgrade_type: String,
        /// For Replace.
        pub replace: Option<ReplaceUpgrade>,
        /// For InPlace.
        pub in_place: Option<Extra>,
        /// Replaces unhealthy nodes.
        #[schema(default(false))]
        pub auto_repair: bool,
        ..
    }

    /// How nodes are replaced.
    #[derive(Default)]
    #[schema(only_when("rollingUpdate", "strategy", "RollingUpdate"))]
    pub struct ReplaceUpgrade {
        /// A few at a time, or each when it is deleted.
        #[schema(one_of(&["RollingUpdate", "OnDelete"]))]
        pub strategy: Option<String>,
        /// The pace, for RollingUpdate.
        pub rolling_update: Option<Extra>,
        ..
    }

    /// Bounds on the number of nodes.
    #[derive(Default)]
    #[schema(rule("self.min <= self.max", "min cannot be above max"))]
    pub struct NodePoolAutoScaling {
        /// The fewest.
        #[schema(at_least(0))]
        pub min: i32,
        /// The most.
        #[schema(at_least(1))]
        pub max: i32,
        ..
    }

    /// A taint for every node of a pool.
    #[derive(Default)]
    pub struct NodePoolTaint {
        /// Its key.
        #[schema(label_key())]
        pub key: String,
        /// Its value.
        #[schema(pattern(format!("^({LABEL_NAME})?$")))]
        pub value: Option<String>,
        /// What it does to pods that do not tolerate it.
        #[schema(one_of(&["NoSchedule", "PreferNoSchedule", "NoExecute"]))]
        pub effect: String,
        ..
    }

    /// How the pool is doing.
    #[derive(Default)]
    pub struct NodePoolStatus {
        /// Nodes that are available.
        pub replicas: Option<i32>,
        /// The version that has finished rolling out.
        pub version: Option<String>,
        /// Ready, UpdatingVersion, UpdatingConfig and others.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<Condition>,
        ..
    }
}
