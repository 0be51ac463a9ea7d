use kube::CustomResource;

use crate::NameReference;
use crate::config::Condition;
use crate::schema::keyed_by;

objects! {
    /// A node, its pool, and the config that it is to have.
    #[derive(Default, CustomResource)]
    #[kube(group = "machineconfiguration.openshift.io", version = "v1", kind = "MachineConfigNode")]
    #[kube(doc = "How far one node's configuration is. It has the node's name.")]
    #[kube(status = "MachineConfigNodeStatus", derive = "Default", derive = "PartialEq")]
    #[kube(printcolumn(name = "PoolName", type_ = "string", json_path = ".spec.pool.name"))]
    #[kube(printcolumn(name = "DesiredConfig", type_ = "string", json_path = ".spec.configVersion.desired"))]
    #[kube(printcolumn(name = "CurrentConfig", type_ = "string", json_path = ".status.configVersion.current"))]
    #[kube(printcolumn(name = "Updated", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Updated")].status"#))]
    #[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
    pub struct MachineConfigNodeSpec {
        /// The node.
        pub node: NameReference,
        /// The pool that owns it.
        pub pool: NameReference,
        /// The config that it is to have.
        pub config_version: DesiredConfigVersion,
        ..
    }

    /// The config that a node is to have.
    #[derive(Default)]
    pub struct DesiredConfigVersion {
        /// The rendered MachineConfig.
        pub desired: String,
    }

    /// What the node has reported.
    #[derive(Default)]
    pub struct MachineConfigNodeStatus {
        /// The generation of the spec that this status answers.
        pub observed_generation: Option<i64>,
        /// The config that it has, and the one that it is moving to.
        pub config_version: Option<ConfigVersions>,
        /// Updated, Cordoned, Drained and NodeDegraded.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<Condition>,
        ..
    }

    /// Two rendered MachineConfigs.
    #[derive(Default)]
    pub struct ConfigVersions {
        /// The one that the node has. Absent until it has applied its first.
        pub current: Option<String>,
        /// The one that it is to have.
        pub desired: String,
    }
}
