//! A node's MachineConfigNode.

use std::borrow::Cow;

use garboard_api::conditions::{self, Editor};
use garboard_api::config::ConditionStatus;
use garboard_api::machine_config::{ConfigVersions, DesiredConfigVersion, MachineConfigNode};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use super::drain::{self, Progress};
use super::node::Node;
use super::{Snapshot, Write, status};

/// A condition's type, status, reason and message. Nearly every pass only compares these, so they allocate little.
type Statement<'a> = (&'static str, ConditionStatus, &'static str, Cow<'a, str>);

/// The next write towards a true MachineConfigNode for a node of `pool`.
pub(super) fn next(node: &Node, pool: &str, snapshot: &Snapshot) -> Option<Write> {
    let (desired, current) = (&node.exchange.desired_config, &node.exchange.current_config);
    if desired.is_empty() {
        return None;
    }
    let is_true = |report: &&MachineConfigNode| {
        let (spec, mut owners) = (&report.spec, report.metadata.owner_references.iter().flatten());
        (&spec.node.name, &*spec.pool.name, &spec.config_version.desired) == (&node.name, pool, desired)
            && owners.any(|owner| owner.uid == node.uid)
    };
    let held = snapshot.node_reports.get(&node.name);
    let Some(report) = held.filter(is_true) else { return Some(Write::NodeReport(specified(held, node, pool).into())) };

    let (statements, current) = (statements(node, snapshot), Some(current).filter(|name| !name.is_empty()));
    let is_said = report.status.as_ref().is_some_and(|status| {
        let is_stated = |(type_, state, reason, message): &Statement| {
            conditions::find(&status.conditions, type_).is_some_and(|it| {
                (it.status, it.reason.as_deref(), it.message.as_deref().unwrap_or_default())
                    == (*state, Some(*reason), &**message)
            })
        };
        status.observed_generation == report.metadata.generation
            && status.config_version.as_ref().is_some_and(|it| (it.current.as_ref(), &it.desired) == (current, desired))
            && statements.iter().all(is_stated)
    });
    if is_said {
        return None;
    }
    let mut report = report.clone();
    let status = report.status.get_or_insert_default();
    status.observed_generation = report.metadata.generation;
    status.config_version = Some(ConfigVersions { current: current.cloned(), desired: desired.clone() });
    let mut conditions = Editor::new(&mut status.conditions, snapshot.now);
    statements.iter().for_each(|(type_, state, reason, message)| conditions.set(type_, *state, reason, message));
    Some(Write::NodeReportStatus(report.into()))
}

fn specified(held: Option<&MachineConfigNode>, node: &Node, pool: &str) -> MachineConfigNode {
    let mut report = held.cloned().unwrap_or_default();
    report.metadata.name = Some(node.name.clone());
    report.metadata.owner_references = Some(vec![OwnerReference {
        api_version: "v1".into(),
        kind: "Node".into(),
        name: node.name.clone(),
        uid: node.uid.clone(),
        ..OwnerReference::default()
    }]);
    report.spec.node.name.clone_from(&node.name);
    report.spec.pool.name = pool.into();
    report.spec.config_version = DesiredConfigVersion { desired: node.exchange.desired_config.clone() };
    report
}

fn statements<'a>(node: &'a Node, snapshot: &Snapshot<'a>) -> [Statement<'a>; 4] {
    use ConditionStatus::{False, True, Unknown};
    let updated = match node.is_done() {
        true => (True, "Updated", "The node has its desired config"),
        false => (False, "NotUpdated", "The node has not confirmed its desired config"),
    };
    let cordoned = match node.claims_cordon {
        true => (True, "Cordoned", "The node is cordoned for its update"),
        false => (False, "NotCordoned", "No update has the node cordoned"),
    };
    let drained = match (drain::is_pending(node), snapshot.drains.get(&node.name)) {
        (true, Some(Progress::Held(cause))) => (Unknown, "DrainHeld", cause.as_str()),
        (true, _) => (Unknown, "Draining", "Its pods are being evicted"),
        _ if drain::is_asked(node) && node.is_cordoned => (True, "Drained", "Its pods have been evicted"),
        _ => (False, "NotDrained", "No update has the node drained"),
    };
    let stated = |type_, (state, reason, message): (_, _, &'a str)| (type_, state, reason, Cow::Borrowed(message));
    let degraded = match status::ailment(node, snapshot) {
        Some(cause) => ("NodeDegraded", True, "NodeDegraded", cause.into()),
        None => stated("NodeDegraded", (False, "AsExpected", "The node reports no failure")),
    };
    [stated("Updated", updated), stated("Cordoned", cordoned), stated("Drained", drained), degraded]
}
