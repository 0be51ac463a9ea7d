//! The next step towards making one live object what its manifest says.

mod desired;
mod health;
mod merge;

use serde_json::{Value, json};

pub use self::desired::{Owner, ProxySettings};
pub use self::health::nudged;
use crate::graph::Mode;
use crate::{Problem, Reason, Source, Task, digest};

/// The facts about a cluster that bear on every task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Context {
    /// What the engine is doing.
    pub mode: Mode,
    /// The ClusterVersion that owns the cluster release's objects.
    pub owner: Option<Owner>,
    /// For workloads that ask for the proxy variables.
    pub proxy: ProxySettings,
    /// Whether any Node exists.
    pub has_nodes: bool,
}

/// What to do about an object.
#[derive(Debug, PartialEq)]
pub enum Step {
    /// Create it like this.
    Create(Value),
    /// Replace it with this, which carries the live resource version.
    Update(Value),
    /// Replace its status with that of this object.
    WriteStatus(Value),
    /// Delete it, without waiting.
    Delete,
    /// Nothing, until it changes. The task is done unless there is a problem.
    Rest(Option<Problem>),
}

/// Decides the next step for `task`. `known_residue` is the [`residue`] noted after the last write.
pub fn next(task: &Task, live: Option<&Value>, known_residue: Option<&str>, context: &Context) -> Step {
    let manifest = &task.manifest;
    let invalid = |cause: &str| Step::Rest(Some(Problem::unapplied(manifest, Reason::Invalid, cause)));
    let is_leaving = live.is_some_and(|live| !live["metadata"]["deletionTimestamp"].is_null());
    match manifest.deletion() {
        Some("true") if live.is_some() && !is_leaving && context.mode == Mode::Updating => return Step::Delete,
        Some("true") => return Step::Rest(None),
        Some(other) => return invalid(&format!("release.openshift.io/delete is {other:?}; it can only be \"true\"")),
        None => {}
    }
    let desired = match desired::object(task, context) {
        Ok(desired) => desired,
        Err(cause) => return invalid(&cause),
    };
    let Some(live) = live else { return Step::Create(desired) };
    if is_leaving {
        let message = format!("{} is being deleted, and is created again afterwards", manifest.id());
        return Step::Rest(Some(Problem::new(manifest.id(), Reason::Pending, message)));
    }
    if let Some(status) = missing_status(task, live).or_else(|| moved_status(task, live)) {
        let mut object = live.clone();
        object["status"] = status;
        return Step::WriteStatus(object);
    }
    if is_enforced(task) && residue_of(task, &desired, live).is_some_and(|residue| Some(&*residue) != known_residue) {
        return Step::Update(merge::merged(manifest.id(), &desired, live));
    }
    Step::Rest(health::problem(task, live, context))
}

/// Whether [`next`] can say something else of `task` in another [`Context`]. Of most of the platform release it cannot.
pub fn minds_context(task: &Task) -> bool {
    let (manifest, id) = (&task.manifest, task.manifest.id());
    task.source == Source::Cluster
        || id.is_cluster_operator()
        || id.group_kind() == ("apps", "Deployment")
        || manifest.deletion().is_some()
        || manifest.annotation(desired::INJECT_PROXY).is_some()
}

/// A digest of how `live` differs from what the merge rules would make of it, or nothing if it does not.
///
/// The API server stores objects otherwise than they are written: it adds defaults, respells quantities and runs
/// webhooks. Taken straight after a write, the residue is exactly that difference. For as long as it stays the same the
/// object has not drifted, which spares the engine from knowing any default of any kind.
pub fn residue(task: &Task, live: &Value, context: &Context) -> Option<String> {
    residue_of(task, &desired::object(task, context).ok().filter(|_| is_enforced(task))?, live)
}

fn residue_of(task: &Task, desired: &Value, live: &Value) -> Option<String> {
    let differences = merge::differences(task.manifest.id(), desired, live);
    // The UID salts the digest, since the differences may be a Secret's.
    (!differences.is_empty()).then(|| digest::short(&json!([live["metadata"]["uid"], differences])))
}

fn is_enforced(task: &Task) -> bool {
    let manifest = &task.manifest;
    matches!(task.source, Source::Platform | Source::Cluster)
        && !manifest.is_create_only()
        && !manifest.id().is_cluster_operator()
}

/// The status that the engine writes if the object has none. An operator's conditions are never the engine's to write.
fn missing_status(task: &Task, live: &Value) -> Option<Value> {
    let is_empty = |status: &Value| status.as_object().is_none_or(|fields| fields.values().all(Value::is_null));
    let status = &task.manifest.body()["status"];
    let status = match task.source {
        Source::Config | Source::Extra => status.clone(),
        _ if task.manifest.id().is_cluster_operator() => json!({ "relatedObjects": status["relatedObjects"] }),
        _ => return None,
    };
    (is_empty(&live["status"]) && !is_empty(&status)).then_some(status)
}

/// Infrastructure's status with the API server's address corrected, if a local cluster has moved to another port.
fn moved_status(task: &Task, live: &Value) -> Option<Value> {
    if task.source != Source::Config || task.manifest.id().kind != "Infrastructure" {
        return None;
    }
    let mut status = live["status"].clone();
    for field in ["apiServerURL", "apiServerInternalURI"] {
        let is_local = |url: &&mut Value| url.as_str().is_some_and(|url| url.starts_with("https://127.0.0.1:"));
        if let Some(url) = status.get_mut(field).filter(is_local) {
            url.clone_from(&task.manifest.body()["status"][field]);
        }
    }
    (status != live["status"]).then_some(status)
}

#[cfg(test)]
mod tests;
