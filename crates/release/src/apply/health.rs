//! Whether an object that is as written has also had its effect.

use serde_json::Value;

use super::Context;
use crate::graph::Mode;
use crate::{ObjectId, Problem, Reason, Source, Task};

pub(super) fn problem(task: &Task, live: &Value, context: &Context) -> Option<Problem> {
    let id = task.manifest.id();
    if id.is_crd() {
        return crd(id, live);
    }
    match (task.source, id.group_kind()) {
        (Source::Config | Source::Extra, _) => None,
        _ if id.is_cluster_operator() => operator(id, task.manifest.body(), live, context.mode),
        (_, ("apps", "Deployment")) if context.mode != Mode::Initializing => deployment(id, live, context.has_nodes),
        _ => None,
    }
}

fn list<'a>(object: &'a Value, field: &str) -> &'a [Value] {
    object["status"][field].as_array().map_or(&[], Vec::as_slice)
}

/// The condition of that type, or null.
fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    list(object, "conditions").iter().find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

/// `headline`, followed by what `condition` has to say, in one line.
fn explained(headline: String, condition: &Value) -> String {
    match condition["message"].as_str().and_then(|message| message.lines().next()) {
        Some(message) => format!("{headline}: {message}"),
        None => headline,
    }
}

fn crd(id: &ObjectId, live: &Value) -> Option<Problem> {
    let names = condition(live, "NamesAccepted");
    if names["status"] == "False" {
        return Some(Problem::new(id, Reason::Invalid, explained(format!("{id} clashes with another"), names)));
    }
    let is_established = condition(live, "Established")["status"] == "True";
    (!is_established).then(|| Problem::new(id, Reason::Pending, format!("{id} is not established yet")))
}

/// `live` with a harmless change to its status, if it is a CRD whose names are accepted but which is not established.
///
/// An API server that is killed between those two steps takes the second only when the CRD next changes, or after five
/// minutes. It then overwrites the changed message.
pub fn nudged(id: &ObjectId, live: &Value) -> Option<Value> {
    let mut crd = (id.is_crd() && condition(live, "NamesAccepted")["status"] == "True").then(|| live.clone())?;
    let mut conditions = crd.pointer_mut("/status/conditions")?.as_array_mut()?.iter_mut();
    let established =
        conditions.find(|condition| condition["type"] == "Established" && condition["status"] != "True")?;
    established["message"] = format!("still waiting at version {}", live["metadata"]["resourceVersion"]).into();
    Some(crd)
}

fn deployment(id: &ObjectId, live: &Value, has_nodes: bool) -> Option<Problem> {
    let [failure, progressing, available] = ["ReplicaFailure", "Progressing", "Available"].map(|t| condition(live, t));
    let stuck = |condition| explained(format!("{id} cannot roll out"), condition);
    if failure["status"] == "True" {
        return Some(Problem::new(id, Reason::WorkloadNotProgressing, stuck(failure)));
    }
    let (reason, message) = match progressing["status"] == "False" {
        true if progressing["reason"] == "ProgressDeadlineExceeded" => {
            (Reason::WorkloadNotProgressing, stuck(progressing))
        }
        true if available["status"] == "False" => {
            (Reason::WorkloadNotAvailable, explained(format!("{id} is not available"), available))
        }
        _ => return None,
    };
    let note = if has_nodes { "" } else { " (the cluster has no nodes)" };
    Some(Problem { needs_node: !has_nodes, ..Problem::new(id, reason, message + note) })
}

fn operator(id: &ObjectId, manifest: &Value, live: &Value, mode: Mode) -> Option<Problem> {
    let problem = |reason: Reason, state: &str, condition: &Value| {
        Some(Problem::new(id, reason, explained(format!("Cluster operator {} {state}", id.name), condition)))
    };
    let expected = list(manifest, "versions");
    let [available, degraded] = ["Available", "Degraded"].map(|type_| condition(live, type_));
    let is_reported = |wanted: &Value| {
        list(live, "versions").iter().any(|v| v["name"] == wanted["name"] && v["version"] == wanted["version"])
    };
    if expected.is_empty() {
        problem(Reason::OperatorNoVersions, "does not declare expected versions", &Value::Null)
    } else if available["status"] != "True" {
        problem(Reason::OperatorNotAvailable, "is not available", available)
    } else if degraded["status"] != "False" {
        problem(Reason::OperatorDegraded, "is degraded", degraded)
    } else if mode != Mode::Initializing && !expected.iter().all(is_reported) {
        problem(Reason::OperatorUpdating, "is updating versions", &Value::Null)
    } else {
        None
    }
}
