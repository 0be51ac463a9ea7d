//! The nodes' part of a cluster's status.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use garboard_host::process;
use garboard_host::supervise::State;
use garboard_machines::addressing;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde::Serialize;

use super::cloud::{self, Delay};
use super::{HOPELESS_STARTS, Running, Status};
use crate::Kind;
use crate::networks::ONLY_IPV4;
use crate::roster::Roster;
use crate::snapshot::{NodeState, Snapshot};

/// More nodes than this that are not ready are only counted.
const MOST_NAMED: usize = 5;

/// One local node.
#[derive(Clone, Debug, Serialize)]
pub struct NodeStatus {
    /// The name of its Node.
    pub name: String,
    /// Whether it is real or simulated.
    pub kind: Kind,
    /// Its InternalIP. That of a real node can be reached from the host.
    pub address: Option<Ipv4Addr>,
    /// Whether pods can be scheduled to it and work there.
    pub ready: bool,
    /// Whether it will not become ready until somebody acts.
    pub stuck: bool,
    /// Whether it has been told to stop. The cluster is ready without it.
    pub stopped: bool,
    /// Whether it has done so, and its Node says as much.
    #[serde(skip)]
    is_at_rest: bool,
    #[serde(skip)]
    slot: u32,
}

impl NodeStatus {
    pub(super) fn unready(kind: Kind, slot: u32, roster: &Roster) -> Self {
        let address = match kind {
            Kind::Real => roster.network.map(|network| addressing::real(network, slot)),
            Kind::Simulated => Some(addressing::simulated(slot).0),
        };
        let stopped = kind == Kind::Real && roster.stopped.contains(&slot);
        Self { name: kind.name(slot), kind, address, ready: false, stuck: false, stopped, is_at_rest: false, slot }
    }
}

impl Status {
    /// Whether nothing is left of a node that has been taken off the roster.
    pub fn has_removed(&self, node: &str) -> bool {
        self.leaving.as_ref().is_some_and(|leaving| !leaving.contains(node))
    }

    /// Whether a node that has been told to stop has done so.
    pub fn has_stopped(&self, node: &str) -> bool {
        self.nodes.iter().any(|listed| listed.name == node && listed.is_at_rest)
    }

    pub(super) fn list_node_processes(&mut self, snapshot: &Snapshot) {
        for (slot, NodeState { process: init, report, .. }) in &snapshot.nodes {
            let node = Kind::Real.name(*slot);
            self.processes.extend(Running::of(&node, init));
            let mut states = report.iter().flat_map(|report| report.services.values()).chain([init]);
            if let Some(listed) = self.nodes.iter_mut().find(|listed| listed.name == node) {
                listed.stuck = !listed.stopped && states.any(|state| state.failed_starts >= HOPELESS_STARTS);
                self.stuck |= listed.stuck;
            }
            let grandchildren = init.pid.into_iter().flat_map(process::children).flat_map(process::children);
            let on_host: BTreeMap<_, _> = grandchildren.map(|pid| (process::inner_id(pid), pid)).collect();
            for (service, state) in report.iter().flat_map(|report| &report.services) {
                let pid = state.pid.and_then(|_| on_host.get(&state.pid).copied());
                self.processes
                    .extend(Running::of(&format!("{node}/{}", service.name()), &State { pid, ..state.clone() }));
            }
            let refused = report.iter().flat_map(|report| &report.refused);
            self.warnings
                .extend(refused.map(|(archive, cause)| format!("{node} cannot import node-images/{archive}: {cause}")));
        }
        if !snapshot.nodes.is_empty() {
            self.limits_enforced = Some(snapshot.without_limits.is_none());
            let limits =
                snapshot.without_limits.iter().map(|why| format!("pods' resource limits are not enforced: {why}"));
            let egress =
                snapshot.without_egress.iter().map(|why| format!("pods may not reach beyond this host: {why}"));
            self.warnings.extend(limits.chain(egress).chain(snapshot.without_ipv6.then(|| ONLY_IPV4.into())));
        }
    }

    pub(super) fn judge_nodes(&mut self, snapshot: &Snapshot, objects: &[Node], delay: &Delay) {
        let mut objects: BTreeMap<_, _> = objects.iter().map(|node| (node.name_any(), node)).collect();
        let mut lacks = Vec::new();
        for node in &mut self.nodes {
            let object = objects.remove(&node.name);
            if node.stopped {
                node.is_at_rest = !snapshot.runs(node.slot) && lack(&node.name, None, object).is_some();
                lacks.extend((!node.is_at_rest).then(|| format!("{} is still stopping", node.name)));
                continue;
            }
            let state = (node.kind == Kind::Real).then(|| snapshot.nodes.get(&node.slot).cloned().unwrap_or_default());
            // A cause that will not pass is named first, as the other lacks may follow from it.
            let untended = object.and_then(cloud::taint).map(|taint| {
                format!("{} has the taint {taint}, which the cloud controller removes: {}", node.name, delay.cause)
            });
            let fatal = untended.clone().filter(|_| delay.is_final);
            node.stuck |= fatal.is_some();
            self.stuck |= node.stuck;
            let lack = fatal.or_else(|| lack(&node.name, state.as_ref(), object)).or(untended);
            node.ready = lack.is_none();
            lacks.extend(lack);
        }
        let listed = |slot: &u32| self.nodes.iter().any(|node| (node.kind, node.slot) == (Kind::Real, *slot));
        let leaving = snapshot.nodes.keys().filter(|slot| !listed(slot)).map(|slot| Kind::Real.name(*slot));
        let leaving: BTreeSet<_> = leaving.chain(objects.into_keys()).collect();
        lacks.extend(leaving.iter().map(|name| format!("{name} is still being removed")));
        lacks.extend(snapshot.nodes.values().filter_map(|node| node.unremoved.clone()));
        self.leaving = Some(leaving);

        self.ready &= lacks.is_empty();
        let more = lacks.split_off(lacks.len().min(MOST_NAMED)).len();
        self.waiting_for.extend(lacks.into_iter().chain((more > 0).then(|| format!("{more} more nodes"))));
    }
}

/// The first thing that keeps a node from being ready. Only a real one has a `state`.
fn lack(name: &str, state: Option<&NodeState>, object: Option<&Node>) -> Option<String> {
    let report = state.and_then(|state| state.report.as_ref());
    if let Some(state) = state {
        let lack = report.and_then(|report| report.lack(name)).or_else(|| state.process.complaint(name));
        if lack.is_some() {
            return lack;
        }
    }
    let Some((object, status)) = object.and_then(|object| Some((object, object.status.as_ref()?))) else {
        return Some(format!("{name} has no Node; a kubelet makes one when it starts"));
    };
    // After a restart the Node says what it said before.
    if report.is_some_and(|report| status.node_info.as_ref().is_none_or(|info| info.boot_id != report.boot_id)) {
        return Some(format!("{name} has not reported since it booted"));
    }
    match status.conditions.iter().flatten().find(|condition| condition.type_ == "Ready") {
        Some(ready) if ready.status == "True" => {}
        other => {
            return Some(format!(
                "{name} is not Ready: {}",
                other.and_then(|it| it.message.as_deref()).unwrap_or("no word")
            ));
        }
    }
    let mut taints = object.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
    let taint =
        taints.find(|taint| ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"].contains(&&*taint.key));
    taint.map(|taint| format!("{name} still has the taint {}", taint.key))
}
