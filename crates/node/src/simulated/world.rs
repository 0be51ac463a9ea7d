//! What the simulator knows, and what follows from it.

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use garboard_cluster::cache::{Change, Key};
use garboard_machines::protocol::Exchange;
use jiff::Timestamp;
use serde_json::Value;

use super::pod::Need;
use super::update::{self, Updates};
use super::{Simulated, node, pod};

/// For so long, pods that are bound to a node that has left are deleted. Later the name may be somebody else's.
const MOURNING: Duration = Duration::from_secs(60);

/// What a change bears on.
#[derive(Debug, Default)]
pub(super) struct Touched {
    pub nodes: Vec<String>,
    pub leases: Vec<String>,
    pub pods: Vec<Key>,
}

#[derive(Debug, PartialEq)]
pub(super) enum NodeStep {
    Object(node::Step),
    Say { version: String, say: Exchange },
    Fetch(String),
    Wait(Duration),
}

#[derive(Debug, PartialEq)]
pub(super) enum LeaseStep {
    Renew { node_uid: String },
    Delete,
}

#[derive(Debug, PartialEq)]
pub(super) enum PodStep {
    /// Patch the status.
    Report(Value),
    Remove {
        uid: String,
    },
    /// Its node's subnet is full.
    AwaitAddress,
}

#[derive(Default)]
pub(super) struct World {
    kubelet_version: String,
    listed: BTreeMap<String, Simulated>,
    nodes: BTreeMap<String, node::Seen>,
    has_seen_nodes: bool,
    /// When each unlisted simulated Node went.
    departed: BTreeMap<String, Instant>,
    pods: BTreeMap<Key, pod::Seen>,
    pods_by_node: BTreeMap<String, BTreeSet<Key>>,
    pub updates: Updates,
}

impl World {
    pub(super) fn new(kubelet_version: String) -> Self {
        Self { kubelet_version, ..Self::default() }
    }

    pub(super) fn list(&mut self, listed: Vec<Simulated>) -> Touched {
        let listed = listed.into_iter().map(|node| (node.name.clone(), node)).collect();
        let old = std::mem::replace(&mut self.listed, listed);
        let names: BTreeSet<&String> = old.keys().chain(self.listed.keys()).collect();
        let mut touched = Touched::default();
        for name in names.into_iter().filter(|name| old.get(*name) != self.listed.get(*name)) {
            self.departed.remove(name);
            self.touch(name, true, &mut touched);
        }
        touched
    }

    pub(super) fn see_nodes(&mut self, change: Change<node::Seen>, now: Instant) -> Touched {
        self.has_seen_nodes = true;
        let changes = match change {
            Change::One((_, name), seen) => BTreeMap::from([(name, seen)]),
            Change::All(all) => {
                let absent = self.nodes.keys().chain(self.listed.keys()).map(|name| (name.clone(), None));
                absent.chain(all.into_iter().map(|((_, name), seen)| (name, Some(seen)))).collect()
            }
        };
        self.departed.retain(|_, since| now < *since + MOURNING);
        let mut touched = Touched::default();
        for (name, seen) in changes {
            let old = self.nodes.remove(&name);
            let (is_listed, was_simulated) =
                (self.listed.contains_key(&name), old.as_ref().is_some_and(|old| old.is_simulated));
            let standing =
                |seen: &node::Seen| (seen.uid.clone(), seen.is_simulated, seen.is_healthy(), seen.is_unreachable);
            if is_listed || was_simulated || seen.as_ref().is_some_and(|seen| seen.is_simulated) {
                self.touch(&name, old.as_ref().map(standing) != seen.as_ref().map(standing), &mut touched);
            }
            if let Some(seen) = seen {
                self.departed.remove(&name);
                self.nodes.insert(name, seen);
            } else if was_simulated && !is_listed {
                self.departed.insert(name, now);
            }
        }
        touched
    }

    fn touch(&self, name: &str, with_lease_and_pods: bool, touched: &mut Touched) {
        touched.nodes.push(name.into());
        if with_lease_and_pods {
            touched.leases.push(name.into());
            touched.pods.extend(self.pods_by_node.get(name).into_iter().flatten().cloned());
        }
    }

    pub(super) fn see_pods(&mut self, change: Change<pod::Seen>) -> Touched {
        let changes = match change {
            Change::One(key, seen) => BTreeMap::from([(key, seen)]),
            Change::All(all) => {
                let absent = self.pods.keys().map(|key| (key.clone(), None));
                absent.chain(all.into_iter().map(|(key, seen)| (key, Some(seen)))).collect()
            }
        };
        let mut touched = Touched::default();
        for (key, seen) in changes {
            let old = self.forget_pod(&key);
            let Some(mut seen) = seen else { continue };
            // The report of its address may be on its way.
            seen.address = seen.address.or(old.filter(|old| old.uid == seen.uid).and_then(|old| old.address));
            self.pods_by_node.entry(seen.node.clone()).or_default().insert(key.clone());
            self.pods.insert(key.clone(), seen);
            touched.pods.push(key);
        }
        touched
    }

    fn forget_pod(&mut self, key: &Key) -> Option<pod::Seen> {
        let old = self.pods.remove(key)?;
        if let Some(neighbours) = self.pods_by_node.get_mut(&old.node) {
            neighbours.remove(key);
            if neighbours.is_empty() {
                self.pods_by_node.remove(&old.node);
            }
        }
        Some(old)
    }

    /// The node of this name, if it is listed and the Node is its own.
    fn simulated(&self, name: &str) -> Option<(&Simulated, &node::Seen)> {
        self.listed.get(name).zip(self.nodes.get(name)).filter(|(wanted, seen)| seen.stands_for(wanted))
    }

    fn has_departed(&self, name: &str, now: Instant) -> bool {
        self.departed.get(name).is_some_and(|since| now < *since + MOURNING)
    }

    pub(super) fn node_step(&mut self, name: &str, now: Timestamp, instant: Instant) -> Option<NodeStep> {
        let (wanted, seen, kubelet) = (self.listed.get(name), self.nodes.get(name), &self.kubelet_version);
        let upkeep = node::step(wanted, seen, kubelet, now).filter(|_| self.has_seen_nodes).map(NodeStep::Object);
        let Some((wanted, seen)) = wanted.zip(seen).filter(|(wanted, seen)| seen.stands_for(wanted)) else {
            self.updates.forget(name);
            return upkeep;
        };
        if seen.is_unreachable || (upkeep.is_some() && !self.updates.is_rebooting(name)) {
            return upkeep;
        }
        Some(match self.updates.step(name, seen, instant)? {
            update::Step::Fetch(config) => NodeStep::Fetch(config),
            update::Step::Say(say) => NodeStep::Say { version: seen.version.clone(), say },
            update::Step::GoDown => NodeStep::Object(node::go_down(seen, now)),
            update::Step::ComeUp => NodeStep::Object(node::come_up(wanted, seen, kubelet, now)),
            update::Step::Wait(pause) => NodeStep::Wait(pause),
        })
    }

    pub(super) fn lease_step(&self, name: &str, now: Instant) -> Option<LeaseStep> {
        let reachable = self.simulated(name).filter(|(_, seen)| !seen.is_unreachable);
        let renewal = reachable.map(|(_, seen)| LeaseStep::Renew { node_uid: seen.uid.clone() });
        renewal.or(self.has_departed(name, now).then_some(LeaseStep::Delete))
    }

    /// Also sets aside the address that the step reports.
    pub(super) fn pod_step(&mut self, key: &Key, now: Instant) -> Option<PodStep> {
        let pod = self.pods.get(key)?;
        let removal = || (!pod.is_removed).then(|| PodStep::Remove { uid: pod.uid.clone() });
        // Pods go after their Node, or a DaemonSet would replace them.
        if self.has_departed(&pod.node, now) {
            return removal();
        }
        // While the Node is unhealthy, the node controller would undo any report.
        let (node, _) = self.simulated(&pod.node).filter(|(_, seen)| seen.is_healthy())?;
        let fits =
            |address| if pod.is_on_host_network { address == node.address } else { node.pods.contains(&address) };
        if !pod.address.is_none_or(fits) {
            // It ran on an earlier node of this name.
            return removal();
        }
        let Need::Report(report) = pod.need.as_ref()? else { return removal() };
        let address = pod.address.or(pod.is_on_host_network.then_some(node.address));
        let Some(address) = address.or_else(|| self.free_address(node)) else { return Some(PodStep::AwaitAddress) };
        let step = PodStep::Report(report.patch(node.address, address));
        self.pods.get_mut(key)?.address = Some(address);
        Some(step)
    }

    /// Pods that have ended still show their addresses, so those are used last.
    fn free_address(&self, node: &Simulated) -> Option<Ipv4Addr> {
        let neighbours = self.pods_by_node.get(&node.name)?.iter().filter_map(|key| self.pods.get(key));
        [true, false].into_iter().find_map(|spare_ended| {
            let holders = neighbours.clone().filter(|pod| spare_ended || !pod.has_ended);
            let taken: BTreeSet<_> = holders.filter_map(|pod| pod.address).chain([node.address]).collect();
            // The first is the gateway's.
            node.pods.hosts().skip(1).find(|address| !taken.contains(address))
        })
    }
}
