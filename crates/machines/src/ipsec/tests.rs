//! A cluster in memory, on which the planner and the nodes take turns.

mod formats;
mod joining;
mod losses;
mod phases;

use std::collections::BTreeSet;

use garboard_api::machine_config::MachineConfigPool;
use serde_json::json;

use super::wanted::{Phase, Wanted};
use super::*;
use crate::addressing;

pub const WITH_HOST_PART: &str = "rendered-with-ipsec";

/// The pools of OCPBUGS-37205.
const FIELD: &[(&str, usize)] = &[("master", 3), ("infra", 3), ("worker", 24), ("workload", 0)];

pub fn pool(name: &str) -> MachineConfigPool {
    let selector = json!({"matchLabels": {format!("node-role.kubernetes.io/{name}"): ""}});
    serde_json::from_value(json!({"metadata": {"name": name}, "spec": {"nodeSelector": selector}})).unwrap()
}

pub fn node(pool: &str, slot: usize) -> Node {
    let (address, pods) = addressing::simulated(slot.try_into().unwrap());
    Node {
        name: format!("{pool}-{slot}"),
        uid: format!("uid-{slot}"),
        labels: [(format!("node-role.kubernetes.io/{pool}"), String::new())].into(),
        address: Some(address),
        pods: Some(pods),
        is_ready: true,
        ..Node::default()
    }
}

#[derive(Clone, Default)]
pub struct Cluster {
    pub request: Option<Request>,
    pub directive: Option<Directive>,
    pub record: Option<Record>,
    pub nodes: Vec<Node>,
    pub pools: Vec<MachineConfigPool>,
    has_host_part: bool,
}

impl Cluster {
    pub fn of(pools: &[(&str, usize)]) -> Self {
        let roles = pools.iter().flat_map(|(name, count)| std::iter::repeat_n(name, *count));
        let nodes = roles.enumerate().map(|(slot, role)| node(role, slot)).collect();
        Self { nodes, pools: pools.iter().map(|(name, _)| pool(name)).collect(), ..Self::default() }
    }

    fn at_full(pools: &[(&str, usize)]) -> Self {
        let mut cluster = Self::of(pools);
        cluster.ask(Mode::Full);
        assert_eq!(cluster.settle().record.in_effect, Some(Mode::Full));
        cluster
    }

    pub fn pool(&mut self, name: &str) -> &mut MachineConfigPool {
        self.pools.iter_mut().find(|pool| pool.metadata.name.as_deref() == Some(name)).unwrap()
    }

    pub fn plan(&self) -> Plan {
        plan(&Snapshot {
            request: self.request.as_ref(),
            directive: self.directive.as_ref(),
            record: self.record.as_ref(),
            nodes: &Vec::from_iter(&self.nodes),
            pools: &self.pools,
            configs_with_host_part: &BTreeSet::from([WITH_HOST_PART.into()]),
        })
    }

    fn ask(&mut self, mode: Mode) {
        self.request.get_or_insert_with(|| Request { source: "first".into(), ..Request::default() }).mode = mode;
    }

    fn phase(&self) -> Phase {
        self.directive.as_ref().map_or(Phase::Off, |directive| directive.head.phase)
    }

    /// Carries out one plan.
    fn pass(&mut self) -> Plan {
        let plan = self.plan();
        self.record = Some(plan.report.record.clone());
        if let Some((restored, request)) = plan.restored_request.as_ref().zip(self.request.as_mut()) {
            (request.mode, request.encapsulates) = (restored.mode, restored.encapsulates);
        }
        self.has_host_part = plan.has_host_part;
        for (name, _, is_due) in &plan.taints {
            self.nodes.iter_mut().find(|node| node.name == *name).unwrap().is_tainted = *is_due;
        }
        self.directive = plan.directive.clone().or(self.directive.take());
        plan
    }

    /// The nodes of pools that are not paused take up the host part, or drop it.
    fn configure(&mut self) {
        for node in &mut self.nodes {
            if crate::pools::owner(&node.labels, &self.pools).is_ok_and(|pool| pool.spec.paused != Some(true)) {
                node.config = if self.has_host_part { WITH_HOST_PART.into() } else { "rendered-plain".into() };
            }
        }
    }

    /// Each Ready node carries out the directive, with tunnels to the others that are Ready. Returns how many wrote.
    fn follow(&mut self) -> usize {
        let Some(directive) = self.directive.as_ref().filter(|directive| directive.supersedes(None)) else { return 0 };
        let tunnels = Ok(self.nodes.iter().filter(|node| node.is_ready).map(|node| node.name.clone()).collect());
        let write = |node: &mut Node| {
            let wanted = directive.wanted(&node.name, Some(&node.uid));
            let evidence = Evidence::after(&directive.head, &wanted, &tunnels, node.evidence.as_ref());
            usize::from(node.evidence.replace(evidence.clone()) != Some(evidence))
        };
        self.nodes.iter_mut().filter(|node| node.is_ready).map(write).sum()
    }

    /// Lets all take turns until nothing is left that they can do.
    fn settle(&mut self) -> Report {
        for _ in 0..10 {
            self.pass();
            self.configure();
            self.follow();
        }
        let (record, last) = (self.record.clone(), self.pass());
        assert!(last.directive.is_none() && last.taints.is_empty() && !last.needs_fresh_list, "{last:#?}");
        assert_eq!(record, self.record);
        last.report
    }

    fn wanted(&self, index: usize) -> Wanted {
        self.directive.as_ref().unwrap().wanted(&self.nodes[index].name, Some(&self.nodes[index].uid))
    }
}

#[track_caller]
fn assert_says(report: &Report, reason: &str, parts: &[&str]) {
    let says = |(found, message): &(&str, String)| *found == reason && parts.iter().all(|part| message.contains(part));
    assert!(report.progress.as_ref().is_some_and(says), "wanted {reason} and {parts:?}: {report:#?}");
}
