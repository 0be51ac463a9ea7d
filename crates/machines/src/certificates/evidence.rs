//! All that requests are judged against.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::hosts::{Addressed, Directory, Host, Hosts, Name};
use super::machine::{Availability, Machine, MachineApi, MachineId};
use super::node::{Dial, Node};
use super::policy::Settings;
use crate::local::LocalNode;

/// News for the evidence.
#[derive(Debug)]
pub enum Fact {
    /// These are all the Nodes.
    Nodes(BTreeMap<String, Node>),
    /// A Node is now this, or is gone.
    Node(String, Option<Node>),
    /// A Machine API has come, gone or been listed.
    Machines(MachineApi, Availability),
    /// A Machine is now this, or is gone.
    Machine(MachineApi, MachineId, Option<Machine>),
    /// The data of the supervisor's [record](crate::local).
    LocalNodes(BTreeMap<String, String>),
    /// The administrator's settings.
    Settings(Settings),
    /// The authorities that sign kubelets' certificates, in PEM.
    SignerAuthorities(Option<String>),
    /// The cluster's own, which stand in when those are not published.
    RootAuthorities(Option<String>),
}

/// An entry of the supervisor's record. One that cannot be read still keeps other evidence away from its name.
#[derive(Debug, PartialEq)]
pub(super) struct Local {
    pub hosts: Hosts,
    pub node: Result<LocalNode, String>,
}

impl Addressed for Local {
    fn known_as(&self) -> Hosts {
        self.hosts.clone()
    }
}

/// What is known, indexed by names and addresses.
#[derive(Debug, Default)]
pub struct Evidence {
    pub(super) nodes: Directory<Name, Node>,
    pub(super) local: Directory<Name, Local>,
    pub(super) settings: Settings,
    machines: BTreeMap<MachineApi, Directory<MachineId, Machine>>,
    /// An API that is neither here nor in `machines` is unsynced.
    absent: BTreeSet<MachineApi>,
    signer_authorities: Option<Arc<str>>,
    root_authorities: Option<Arc<str>>,
}

impl Evidence {
    /// The Machine APIs whose Machines, if there are any, are not known.
    pub fn unsynced(&self) -> impl Iterator<Item = MachineApi> {
        MachineApi::ALL.into_iter().filter(|api| !self.absent.contains(api) && !self.machines.contains_key(api))
    }

    /// Returns the names and addresses about which something has changed, or nothing if that may be any.
    pub(super) fn learn(&mut self, fact: Fact) -> Option<Hosts> {
        let authorities = |pem: Option<String>| pem.filter(|pem| !pem.trim().is_empty()).map(Arc::from);
        match fact {
            Fact::Node(name, node) => return Some(self.nodes.set(Name::new(&name), node)),
            Fact::Machine(api, id, machine) => {
                return Some(self.machines.get_mut(&api).map(|all| all.set(id, machine)).unwrap_or_default());
            }
            Fact::Nodes(all) => self.nodes = all.into_iter().map(|(name, node)| (Name::new(&name), node)).collect(),
            Fact::Machines(api, availability) => {
                self.absent.remove(&api);
                self.machines.remove(&api);
                match availability {
                    Availability::Absent => self.absent.extend([api]),
                    Availability::Unsynced => {}
                    Availability::Ready(all) => self.machines.extend([(api, all.into_iter().collect())]),
                }
            }
            Fact::LocalNodes(data) => self.local = data.iter().map(|(name, text)| read_local(name, text)).collect(),
            Fact::Settings(settings) => self.settings = settings,
            Fact::SignerAuthorities(pem) => self.signer_authorities = authorities(pem),
            Fact::RootAuthorities(pem) => self.root_authorities = authorities(pem),
        }
        None
    }

    /// The Machines that are or could become that of `node`, each with what to call it.
    pub(super) fn machines_for(&self, node: &Name) -> Vec<(String, &Machine)> {
        let found = self.machines_known_as(&node.host()).into_iter().filter(|(_, machine)| machine.is_for(node));
        found.map(|(id, machine)| (title(id), machine)).collect()
    }

    fn machines_known_as(&self, host: &Host) -> Vec<(&MachineId, &Machine)> {
        let found = self.machines.values().flat_map(|machines| machines.find(host));
        found.filter(|((namespace, _), _)| self.settings.counts_machines_in(namespace)).collect()
    }

    /// Who, other than `node`, is known to have `host` or says so.
    pub(super) fn other_owner(&self, node: &Name, host: &Host) -> Option<String> {
        let mut nodes = self.local.find(host).map(|(name, _)| name).chain(self.nodes.find(host).map(|(name, _)| name));
        let machine = || self.machines_known_as(host).first().map(|(id, _)| title(id));
        nodes.find(|name| *name != node).map(|name| format!("node {name}")).or_else(machine)
    }

    pub(super) fn dial(&self, node: &Name) -> Option<Dial> {
        let authorities = self.signer_authorities.as_ref().or(self.root_authorities.as_ref())?.clone();
        Some(Dial { address: self.nodes.get(node)?.kubelet?, authorities })
    }
}

fn title((namespace, name): &MachineId) -> String {
    format!("Machine {namespace}/{name}")
}

fn read_local(name: &str, text: &str) -> (Name, Local) {
    let (name, node) = (Name::new(name), serde_json::from_str::<LocalNode>(text).map_err(|error| error.to_string()));
    let addresses = node.iter().flat_map(|node| &node.addresses).map(|address| Host::ip(*address));
    (name.clone(), Local { hosts: addresses.chain([name.host()]).collect(), node })
}
