//! Machines, and whether their API is there.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::Value;

use super::hosts::{Addressed, Host, Hosts, Name};

/// An API group that may have the kind Machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MachineApi {
    /// OpenShift's.
    OpenShift,
    /// Cluster API's.
    ClusterApi,
}

impl MachineApi {
    /// Both.
    pub const ALL: [Self; 2] = [Self::OpenShift, Self::ClusterApi];

    /// The group's name.
    pub fn group(self) -> &'static str {
        match self {
            Self::OpenShift => "machine.openshift.io",
            Self::ClusterApi => "cluster.x-k8s.io",
        }
    }

    /// The version in which to read the kind of this CRD, if any. The stored one needs no conversion webhook.
    pub fn version_to_read(crd: &Value) -> Option<String> {
        let mut conditions = crd["status"]["conditions"].as_array()?.iter();
        conditions.find(|condition| condition["type"] == "Established" && condition["status"] == "True")?;
        let served = crd["spec"]["versions"].as_array()?.iter().filter(|version| version["served"] == true);
        Some(served.min_by_key(|version| version["storage"] != true)?["name"].as_str()?.into())
    }
}

/// A Machine's namespace and name.
pub type MachineId = (String, String);

/// How much is known of one API's Machines.
#[derive(Debug)]
pub enum Availability {
    /// The kind is not served, though its group may be.
    Absent,
    /// The kind is served, or may be, but has not been listed.
    Unsynced,
    /// These are all of them.
    Ready(BTreeMap<MachineId, Machine>),
}

/// What is read of a Machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub(super) created: Timestamp,
    pub(super) node: Option<Name>,
    /// Those under which its node may join.
    pub(super) internal_names: BTreeSet<Name>,
    pub(super) hosts: Hosts,
}

impl Machine {
    /// Reads the `status` of either API's Machine. An address that cannot be read is left out.
    pub fn read(created: Timestamp, status: &Value) -> Self {
        let addresses = status["addresses"].as_array().into_iter().flatten();
        let addresses = addresses.filter_map(|entry| entry["type"].as_str().zip(entry["address"].as_str()));
        let internal = addresses.clone().filter(|(type_, _)| *type_ == "InternalDNS");
        Self {
            created,
            node: status["nodeRef"].is_object().then(|| Name::new(status["nodeRef"]["name"].as_str().unwrap_or(""))),
            internal_names: internal.map(|(_, name)| Name::new(name)).collect(),
            hosts: addresses.filter_map(|(type_, address)| Host::of_address(type_, address)).collect(),
        }
    }

    /// Whether `node` is its node, or could become it.
    pub(super) fn is_for(&self, node: &Name) -> bool {
        self.node.as_ref() == Some(node) || self.internal_names.contains(node)
    }
}

impl Addressed for Machine {
    fn known_as(&self) -> Hosts {
        self.hosts.iter().cloned().chain(self.node.iter().map(Name::host)).collect()
    }
}
