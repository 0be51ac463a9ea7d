use k8s_openapi::api::core::v1::ObjectReference;
use k8s_openapi::apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString};
use kube::CustomResource;

use crate::NameReference;
use crate::config::Condition;
use crate::schema::{at_least, atomic, items, keyed_by, one_of, rule};

objects! {
    /// The nodes, their configs, and the pace of rollouts.
    #[derive(Default, CustomResource)]
    #[kube(group = "machineconfiguration.openshift.io", version = "v1", kind = "MachineConfigPool", shortname = "mcp")]
    #[kube(doc = "Nodes that share one configuration.")]
    #[kube(status = "MachineConfigPoolStatus", derive = "Default", derive = "PartialEq")]
    #[kube(printcolumn(name = "Config", type_ = "string", json_path = ".status.configuration.name"))]
    #[kube(printcolumn(name = "Updated", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Updated")].status"#))]
    #[kube(printcolumn(name = "Updating", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Updating")].status"#))]
    #[kube(printcolumn(name = "Degraded", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Degraded")].status"#))]
    #[kube(printcolumn(name = "MachineCount", type_ = "number", json_path = ".status.machineCount"))]
    #[kube(printcolumn(name = "ReadyMachineCount", type_ = "number", json_path = ".status.readyMachineCount"))]
    #[kube(printcolumn(name = "UpdatedMachineCount", type_ = "number", json_path = ".status.updatedMachineCount"))]
    #[kube(printcolumn(name = "DegradedMachineCount", type_ = "number", json_path = ".status.degradedMachineCount"))]
    #[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
    pub struct MachineConfigPoolSpec {
        /// The MachineConfigs to merge.
        #[schema(atomic())]
        pub machine_config_selector: Option<LabelSelector>,
        /// The nodes.
        #[schema(atomic())]
        pub node_selector: Option<LabelSelector>,
        /// Stops further nodes from being updated.
        pub paused: Option<bool>,
        /// How many nodes may be unavailable at once, as a number or a percentage; 1 if absent.
        #[schema(rule("type(self) == string || (self >= -2147483648 && self <= 2147483647)", "must fit 32 bits"))]
        pub max_unavailable: Option<IntOrString>,
        /// The rendered config that nodes are moving to.
        pub configuration: Option<PoolConfiguration>,
        /// PinnedImageSets whose images the nodes keep.
        #[schema(items(0, 100), keyed_by(&["name"]))]
        pub pinned_image_sets: Vec<NameReference>,
        ..
    }

    /// A rendered config and its inputs.
    #[derive(Default)]
    #[schema(atomic())]
    pub struct PoolConfiguration {
        /// The rendered MachineConfig.
        pub name: Option<String>,
        /// The MachineConfigs that went into it.
        pub source: Vec<ObjectReference>,
        ..
    }

    /// How far the pool's nodes are.
    #[derive(Default)]
    pub struct MachineConfigPoolStatus {
        /// The generation of the spec that this status answers.
        pub observed_generation: Option<i64>,
        /// The last rendered config that every node reached.
        pub configuration: Option<PoolConfiguration>,
        /// Nodes in the pool.
        pub machine_count: Option<i32>,
        /// Nodes on the target config.
        pub updated_machine_count: Option<i32>,
        /// Nodes on the target config that are also ready.
        pub ready_machine_count: Option<i32>,
        /// Nodes that are not ready, or in mid-update.
        pub unavailable_machine_count: Option<i32>,
        /// Nodes that failed to apply a config.
        pub degraded_machine_count: Option<i32>,
        /// Updated, Updating, Degraded and others.
        pub conditions: Vec<Condition>,
        /// The progress of rollouts other than the config's.
        #[schema(keyed_by(&["poolSynchronizerType"]))]
        pub pool_synchronizers_status: Vec<PoolSynchronizerStatus>,
        ..
    }

    /// The progress of a rollout other than the config's.
    #[derive(Default)]
    #[schema(rule("[self.updatedMachineCount, self.availableMachineCount, self.unavailableMachineCount]\
        .all(n, n <= self.machineCount)", "no count can be above machineCount"))]
    #[schema(rule("self.readyMachineCount <= self.availableMachineCount", "a ready machine is also available"))]
    pub struct PoolSynchronizerStatus {
        /// What is rolled out.
        #[schema(one_of(&["PinnedImageSets"]))]
        pub pool_synchronizer_type: String,
        /// The generation of the spec that this status answers.
        #[schema(at_least(0), rule("oldSelf <= self || self == 0", "can only grow, or start again from 0"))]
        pub observed_generation: Option<i64>,
        /// Nodes concerned.
        #[schema(at_least(0))]
        pub machine_count: i64,
        /// Nodes that are done.
        #[schema(at_least(0))]
        pub updated_machine_count: i64,
        /// Nodes that are ready.
        #[schema(at_least(0))]
        pub ready_machine_count: i64,
        /// Nodes that are available.
        #[schema(at_least(0))]
        pub available_machine_count: i64,
        /// Nodes that are not.
        #[schema(at_least(0))]
        pub unavailable_machine_count: i64,
        ..
    }
}
