//! Which nodes a cluster should have.

use std::collections::BTreeSet;

use garboard_machines::addressing::MOST_SIMULATED;
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use crate::Error;

/// Whether a node runs its pods.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    /// It does.
    Real,
    /// It only says so.
    Simulated,
}

impl Kind {
    /// The name of the node of this kind in `slot`.
    pub(crate) fn name(self, slot: u32) -> String {
        format!("{}-{}", if self == Self::Real { "node" } else { "simulated" }, u64::from(slot) + 1)
    }

    /// The slot of the node of this kind that has that name.
    pub(crate) fn slot(self, name: &str) -> Option<u32> {
        let slot = name.rsplit_once('-')?.1.parse::<u32>().ok()?.checked_sub(1)?;
        (self.name(slot) == name).then_some(slot)
    }

    fn flag(self) -> &'static str {
        if self == Self::Real { "--nodes" } else { "--simulated-nodes" }
    }
}

/// The name of the node that a hosted cluster has in `slot`.
pub(crate) fn guest_name(slot: u32) -> String {
    format!("guest-{}", u64::from(slot) + 1)
}

/// The slot of the hosted cluster's node of that name.
pub(crate) fn guest_slot(name: &str) -> Option<u32> {
    Kind::Real.slot(&format!("node-{}", name.strip_prefix("guest-")?))
}

/// A change to the nodes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Change {
    /// To have so many of each kind, where a number is given. A new cluster that is given neither gets one real node.
    Total {
        /// `--nodes`.
        real: Option<u32>,
        /// `--simulated-nodes`.
        simulated: Option<u32>,
    },
    /// To have so many more.
    Add(Kind, u32),
    /// To be rid of these.
    Remove(Vec<String>),
    /// To shut these real nodes down, and keep them.
    Stop(Vec<String>),
    /// To boot them again.
    Start(Vec<String>),
}

/// The slots that are taken.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Roster {
    pub real: BTreeSet<u32>,
    pub simulated: BTreeSet<u32>,
    /// The real nodes that are not to run.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub stopped: BTreeSet<u32>,
    /// The real nodes' network, from the first start with one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub network: Option<Ipv4Net>,
}

impl Roster {
    /// The roster of a new cluster, which has room for `most_real` real nodes.
    pub fn first(change: &Change, most_real: u32) -> Result<Self, Error> {
        match change {
            Change::Total { real: None, simulated: None } => {
                Self::default().after(&Change::Add(Kind::Real, 1), most_real)
            }
            _ => Self::default().after(change, most_real),
        }
    }

    pub fn after(&self, change: &Change, most_real: u32) -> Result<Self, Error> {
        let mut next = self.clone();
        match change {
            Change::Add(kind, count) => next.add(*kind, *count, most_real)?,
            Change::Remove(names) => names.iter().try_for_each(|name| next.remove(name, self))?,
            Change::Stop(names) => next.stopped = &self.stopped | &self.real_slots(names)?,
            Change::Start(names) => next.stopped = &self.stopped - &self.real_slots(names)?,
            Change::Total { real, simulated } => {
                for (kind, total) in [(Kind::Real, real), (Kind::Simulated, simulated)] {
                    let present = next.slots(kind).len() as u32;
                    let more = total.unwrap_or(present).checked_sub(present).ok_or_else(|| {
                        Error::Input(format!(
                            "this cluster has {} {present}, and `up` removes none; leave the flag out, or use \
                             `garboard node remove`",
                            kind.flag()
                        ))
                    })?;
                    next.add(kind, more, most_real)?;
                }
            }
        }
        Ok(next)
    }

    /// Whether the cluster needs root and a network for nodes. Once it has, it always does.
    pub fn is_networked(&self) -> bool {
        self.network.is_some() || !self.real.is_empty()
    }

    pub fn nodes(&self) -> impl Iterator<Item = (Kind, u32)> {
        let real = self.real.iter().map(|slot| (Kind::Real, *slot));
        real.chain(self.simulated.iter().map(|slot| (Kind::Simulated, *slot)))
    }

    /// The names of the nodes that `other` lacks.
    pub fn names_beyond(&self, other: &Self) -> Vec<String> {
        let real = self.real.difference(&other.real).map(|slot| Kind::Real.name(*slot));
        real.chain(self.simulated.difference(&other.simulated).map(|slot| Kind::Simulated.name(*slot))).collect()
    }

    fn slots(&mut self, kind: Kind) -> &mut BTreeSet<u32> {
        if kind == Kind::Real { &mut self.real } else { &mut self.simulated }
    }

    fn add(&mut self, kind: Kind, count: u32, most_real: u32) -> Result<(), Error> {
        let (most, slots) = (if kind == Kind::Real { most_real } else { MOST_SIMULATED }, self.slots(kind));
        let free: Vec<u32> = (0..most).filter(|slot| !slots.contains(slot)).take(count as usize).collect();
        if free.len() < count as usize {
            return Err(Error::Input(format!(
                "this cluster has room for {} {most} at most; ask for fewer",
                kind.flag()
            )));
        }
        slots.extend(free);
        Ok(())
    }

    fn remove(&mut self, name: &str, before: &Self) -> Result<(), Error> {
        let (kind, slot) = before.find(name)?;
        self.slots(kind).remove(&slot);
        self.stopped = &self.stopped & &self.real;
        Ok(())
    }

    fn find(&self, name: &str) -> Result<(Kind, u32), Error> {
        let found = self.nodes().find(|(kind, slot)| kind.slot(name) == Some(*slot));
        found.ok_or_else(|| Error::Input(format!("this cluster has no node {name}; see `garboard node list`")))
    }

    fn real_slots(&self, names: &[String]) -> Result<BTreeSet<u32>, Error> {
        let slot = |name: &String| match self.find(name)? {
            (Kind::Real, slot) => Ok(slot),
            _ => {
                Err(Error::Input(format!("{name} is simulated, so it has nothing to stop or start; name a real node")))
            }
        };
        names.iter().map(slot).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(roster: &Roster) -> String {
        Vec::from_iter(roster.nodes().map(|(kind, slot)| kind.name(slot))).join(" ")
    }

    fn total(real: Option<u32>, simulated: Option<u32>) -> Change {
        Change::Total { real, simulated }
    }

    #[test]
    fn a_new_cluster_gets_one_real_node_unless_it_is_told_otherwise() {
        let first = |real, simulated| names(&Roster::first(&total(real, simulated), 9).unwrap());
        assert_eq!([first(None, None), first(Some(0), None)], ["node-1", ""]);
        assert_eq!([first(None, Some(1)), first(Some(1), Some(1))], ["simulated-1", "node-1 simulated-1"]);
    }

    #[test]
    fn a_node_is_stopped_until_it_is_started_or_removed() {
        let (running, second) = (Roster::first(&total(Some(2), Some(1)), 3).unwrap(), || vec!["node-2".to_owned()]);
        let stopped = running.after(&Change::Stop(second()), 3).unwrap();
        assert_eq!(stopped.after(&total(Some(2), None), 3).unwrap().stopped, [1].into());
        assert_eq!(stopped.after(&Change::Start(second()), 3).unwrap(), running);
        let removed = stopped.after(&Change::Remove(second()), 3).unwrap();
        assert_eq!(removed.after(&Change::Add(Kind::Real, 1), 3).unwrap(), running);
        assert!(running.after(&Change::Stop(vec!["simulated-1".into()]), 3).is_err());
    }

    #[test]
    fn nodes_come_and_go_only_as_asked() {
        let three = Roster::first(&total(Some(3), None), 3).unwrap();
        assert_eq!(three.after(&total(None, None), 3).unwrap(), three);
        let two = three.after(&Change::Remove(vec!["node-2".into(), "node-2".into()]), 3).unwrap();
        assert_eq!(names(&two), "node-1 node-3");
        assert_eq!(two.after(&total(Some(3), None), 3).unwrap(), three);
        for (change, complaint) in [
            (total(Some(1), None), "`up` removes none"),
            (Change::Add(Kind::Real, 2), "room for --nodes 3"),
            (Change::Add(Kind::Simulated, u32::MAX), "room for --simulated-nodes 10000"),
            (Change::Remove(vec!["node-01".into()]), "no node node-01"),
        ] {
            assert!(two.after(&change, 3).unwrap_err().to_string().contains(complaint), "{change:?}");
        }
    }
}
