use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use kube::CustomResource;
use schemars::transform::Transform;

use super::{MANAGEMENT_STATES, log_level};
use crate::Extra;
use crate::schema::{at, both, exactly_when, items, keyed_by, length, one_of, pattern, require, rule};

const ACTIONS: &[&str] = &["None", "Drain", "Reload", "Restart", "DaemonReload", "Reboot"];

fn unit_name() -> impl Transform {
    let types = "automount|device|mount|path|scope|service|slice|snapshot|socket|swap|target|timer";
    both(length(1, 255), pattern(format!(r"^[-:.\\\w]+\.({types})$")))
}

fn actions() -> impl Transform {
    let alone = "size(self) == 1 || !self.exists(a, a.type in ['None', 'Reboot'])";
    both(items(0, 10), rule(alone, "None and Reboot cannot be combined with other actions"))
}

/// The spec is narrower than the status, which also holds the defaults and their action Special.
fn written_by_users() -> impl Transform {
    let limits = both(at("/properties/files", items(0, 50)), at("/properties/units", items(0, 50)));
    let files = at("/properties/files/items/properties/actions/items/properties/type", one_of(ACTIONS));
    let units = at("/properties/units/items/properties/actions/items/properties/type", one_of(ACTIONS));
    let sshkey = at("/properties/sshkey/properties/actions/items/properties/type", one_of(ACTIONS));
    both(both(limits, files), both(units, sshkey))
}

objects! {
    /// How machine configuration is applied.
    #[derive(Default, CustomResource)]
    #[kube(group = "operator.openshift.io", version = "v1", kind = "MachineConfiguration")]
    #[kube(doc = "The machine config operator's settings. The one that counts is named `cluster`.")]
    #[kube(status = "MachineConfigurationStatus", derive = "Default", derive = "PartialEq")]
    pub struct MachineConfigurationSpec {
        /// Whether the operator acts.
        #[schema(one_of(MANAGEMENT_STATES))]
        pub management_state: Option<String>,
        /// How much the operands log.
        #[schema(log_level())]
        pub log_level: Option<String>,
        /// How much the operator logs.
        #[schema(log_level())]
        pub operator_log_level: Option<String>,
        /// Changes that need less than a reboot.
        #[schema(written_by_users())]
        pub node_disruption_policy: Option<NodeDisruptionPolicy>,
        /// The machine sets whose boot images follow the release.
        pub managed_boot_images: Option<ManagedBootImages>,
        ..
    }

    /// What a node does after each kind of change.
    #[derive(Default)]
    pub struct NodeDisruptionPolicy {
        /// For files.
        #[schema(items(0, 100), keyed_by(&["path"]))]
        pub files: Vec<FilePolicy>,
        /// For systemd units.
        #[schema(items(0, 100), keyed_by(&["name"]))]
        pub units: Vec<UnitPolicy>,
        /// For SSH keys.
        pub sshkey: Option<SshKeyPolicy>,
        ..
    }

    /// What follows a change to a file.
    #[derive(Default)]
    #[schema(require("actions"))]
    pub struct FilePolicy {
        /// The file, or a directory above it.
        pub path: String,
        /// The actions, in order.
        #[schema(actions())]
        pub actions: Vec<DisruptionAction>,
        ..
    }

    /// What follows a change to a unit.
    #[derive(Default)]
    #[schema(require("actions"))]
    pub struct UnitPolicy {
        /// The unit.
        #[schema(unit_name())]
        pub name: String,
        /// The actions, in order.
        #[schema(actions())]
        pub actions: Vec<DisruptionAction>,
        ..
    }

    /// What follows a change to SSH keys.
    #[derive(Default)]
    #[schema(require("actions"))]
    pub struct SshKeyPolicy {
        /// The actions, in order.
        #[schema(actions())]
        pub actions: Vec<DisruptionAction>,
        ..
    }

    /// One thing that a node does after a change.
    #[derive(Default)]
    #[schema(exactly_when("reload", "type", "Reload"), exactly_when("restart", "type", "Restart"))]
    pub struct DisruptionAction {
        /// The action.
        #[serde(rename = "type")]
        #[schema(one_of(&[ACTIONS, &["Special"]].concat()))]
        pub type_: String,
        /// For Reload.
        pub reload: Option<ServiceTarget>,
        /// For Restart.
        pub restart: Option<ServiceTarget>,
        ..
    }

    /// The unit to reload or restart.
    #[derive(Default)]
    pub struct ServiceTarget {
        /// Its name, with its type.
        #[schema(unit_name())]
        pub service_name: String,
        ..
    }

    /// The machine sets whose boot images follow the release.
    #[derive(Default)]
    pub struct ManagedBootImages {
        /// One entry for each resource.
        #[schema(items(0, 5), keyed_by(&["resource", "apiGroup"]))]
        pub machine_managers: Vec<MachineManager>,
        ..
    }

    /// Which objects of one resource get new boot images.
    #[derive(Default)]
    #[schema(rule("self.resource == 'machinesets' || self.selection.mode != 'Partial'",
        "only machinesets can be selected in part"))]
    pub struct MachineManager {
        /// The resource.
        #[schema(one_of(&["machinesets", "controlplanemachinesets"]))]
        pub resource: String,
        /// Its API group.
        #[schema(one_of(&["machine.openshift.io"]))]
        pub api_group: String,
        /// The objects.
        pub selection: MachineManagerSelection,
        ..
    }

    /// All objects, some, or none.
    #[derive(Default)]
    #[schema(exactly_when("partial", "mode", "Partial"))]
    pub struct MachineManagerSelection {
        /// Which of the three.
        #[schema(one_of(&["All", "Partial", "None"]))]
        pub mode: String,
        /// The selector, for Partial.
        pub partial: Option<Extra>,
        ..
    }

    /// The settings in effect.
    #[derive(Default)]
    pub struct MachineConfigurationStatus {
        /// The generation of the spec that this status answers.
        pub observed_generation: Option<i64>,
        /// Problems in applying the spec.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<meta::Condition>,
        /// The disruption policy that nodes follow.
        pub node_disruption_policy_status: Option<NodeDisruptionPolicyStatus>,
        ..
    }

    /// The disruption policy that nodes follow.
    #[derive(Default)]
    pub struct NodeDisruptionPolicyStatus {
        /// The defaults, with the spec's entries over them.
        pub cluster_policies: Option<NodeDisruptionPolicy>,
        ..
    }
}
