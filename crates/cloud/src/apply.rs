//! The next step towards making a live object what the plan says.
//!
//! The API server adds defaults, so the two rarely match. Straight after a write, the object is annotated with a digest
//! of what was asked for and what was stored. For as long as that digest holds, neither has changed. So the operator
//! knows no kind's defaults, and a pass over a settled cluster writes nothing, even after a restart.

use garboard_release::ObjectId;
use serde_json::{Map, Value, json};

use crate::Live;
use crate::object::{Kind, LABEL, Object, digest, mark};

const SETTLED: &str = "cloud.garboard.internal/settled";
const RESTARTED: &str = "kubectl.kubernetes.io/restartedAt";

/// What to do about an object.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Create it.
    Create,
    /// Replace it with this, which carries the live resource version.
    Update(Value),
    /// Delete it, since it differs in what no update can change.
    Delete,
    /// Wait until it is gone.
    Wait,
    /// Nothing.
    Rest,
}

/// Decides the next step for `wanted`.
pub fn next(wanted: &Object, live: Option<&Value>) -> Step {
    next_for(wanted.body(), live)
}

/// The same, for the `body` of any object.
pub fn next_for(body: &Value, live: Option<&Value>) -> Step {
    let Some(live) = live else { return Step::Create };
    if !live["metadata"]["deletionTimestamp"].is_null() {
        return Step::Wait;
    }
    let is_workload = body["apiVersion"] == "apps/v1";
    let is_reselected = is_workload && live["spec"]["selector"] != body["spec"]["selector"];
    if is_reselected || live["immutable"] == true || live["roleRef"] != body["roleRef"] {
        return Step::Delete;
    }
    let mut metadata = live["metadata"].clone();
    for (key, value) in body["metadata"]["labels"].as_object().into_iter().flatten() {
        metadata["labels"][key] = value.clone();
    }
    if metadata == live["metadata"] && receipt_for(body, live).is_none() {
        return Step::Rest;
    }
    let mut object = restarted_like(body, live);
    object["metadata"] = metadata;
    Step::Update(object)
}

/// The merge patch to send when a write of `wanted` has been answered with `stored`, if any is needed.
///
/// It needs no precondition: what it says stays true whoever writes in between.
pub fn receipt(wanted: &Object, stored: &Value) -> Option<Value> {
    receipt_for(wanted.body(), stored)
}

/// The same, for the `body` of any object.
pub fn receipt_for(body: &Value, stored: &Value) -> Option<Value> {
    let (asked, kept) = (content(&restarted_like(body, stored)), content(stored));
    let settled = digest(&json!([asked, kept]));
    (asked != kept && stored["metadata"]["annotations"][SETTLED] != settled)
        .then(|| json!({ "metadata": { "annotations": { SETTLED: settled } } }))
}

/// The operator's objects that the plan no longer has.
pub fn stale<'a>(planned: &'a [Object], live: &'a Live) -> impl Iterator<Item = (Kind, &'a ObjectId, &'a Value)> {
    live.iter().filter_map(|(id, object)| {
        let kind = Kind::WRITTEN.into_iter().find(|kind| kind.id(&id.name) == *id)?;
        let metadata = &object["metadata"];
        let is_ours = metadata["labels"][LABEL] == mark(&id.name) && metadata["deletionTimestamp"].is_null();
        (is_ours && planned.iter().all(|wanted| wanted.id() != id)).then_some((kind, id, object))
    })
}

fn content(object: &Value) -> Map<String, Value> {
    let fields = object.as_object().into_iter().flatten();
    let content = fields.filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata" | "status"));
    content.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// `oc rollout restart` is no edit to put back: that would restart the pods again, or stop the restart.
fn restarted_like(wanted: &Value, live: &Value) -> Value {
    let mut object = wanted.clone();
    if let Some(time) = live["spec"]["template"]["metadata"]["annotations"].get(RESTARTED) {
        object["spec"]["template"]["metadata"]["annotations"][RESTARTED] = time.clone();
    }
    object
}

#[cfg(test)]
mod tests;
