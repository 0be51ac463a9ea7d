//! What ClusterOperator `cloud-controller-manager` says.

use std::time::Duration;

use garboard_api::conditions::{self, Editor};
use garboard_api::config::{ClusterOperatorStatus, ObjectReference, OperandVersion};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::object::{Kind, Object};
use crate::{CAPABILITY, Fault, Live, NAMESPACE, OPERATOR};

/// For so long, a request that keeps failing is not reported.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// No controller has more replicas, so further Nodes need not be counted.
pub const ENOUGH_NODES: u32 = 2;

const FINE: &str = "AsExpected";
const SYNCING: &str = "SyncingResources";
const FAILED: &str = "SyncingFailed";

/// How a pass ended.
pub enum Outcome<'a> {
    /// Every object is as planned.
    Applied {
        /// The plan.
        planned: &'a [Object],
        /// The objects after the pass.
        live: &'a Live,
        /// How many Nodes match the [`node_selector`], up to [`ENOUGH_NODES`].
        nodes: u32,
    },
    /// There is no plan.
    Refused(Fault),
    /// A request failed.
    Failed {
        /// Why.
        cause: String,
        /// For how long every pass has failed.
        lasted: Duration,
    },
}

/// The ClusterOperator to create. `oc adm upgrade status` counts only those that name a profile.
pub fn operator() -> Value {
    let annotations = json!({
        "capability.openshift.io/name": CAPABILITY,
        "include.release.openshift.io/self-managed-high-availability": "true",
        "include.release.openshift.io/single-node-developer": "true",
    });
    json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": "ClusterOperator",
        "metadata": { "name": OPERATOR, "annotations": annotations },
        "spec": {},
    })
}

/// The label selector of the Nodes on which the controller may run, unless it may on all.
pub fn node_selector(planned: &[Object]) -> Option<String> {
    let deployment = planned.iter().find(|object| object.kind() == Kind::DEPLOYMENT)?;
    let labels = deployment.body()["spec"]["template"]["spec"]["nodeSelector"].as_object()?;
    let terms = labels.iter().map(|(key, value)| format!("{key}={}", value.as_str().unwrap_or_default()));
    Some(Vec::from_iter(terms).join(","))
}

/// Whether the last plan that was applied had a controller, which may be left to remove.
pub fn has_deployed(status: &ClusterOperatorStatus) -> bool {
    status.related_objects.iter().any(|object| object.resource == Kind::DEPLOYMENT.plural)
}

/// `status` after a pass for the release of that `version`.
pub fn reported(
    mut status: ClusterOperatorStatus,
    outcome: &Outcome<'_>,
    version: &str,
    now: Timestamp,
) -> ClusterOperatorStatus {
    let (is_new, was_available) = (status.conditions.is_empty(), conditions::is_true(&status.conditions, "Available"));
    let state = match outcome {
        Outcome::Applied { planned, live, nodes } => rollout(planned, live, *nodes),
        Outcome::Refused(fault) => State::Stuck(fault.to_string()),
        Outcome::Failed { cause, lasted } if *lasted >= PATIENCE => State::Stuck(cause.clone()),
        Outcome::Failed { cause, .. } if is_new => State::Underway(cause.clone()),
        Outcome::Failed { .. } => return status,
    };
    let mut conditions = Editor::new(&mut status.conditions, now);
    // Pods are recreated at every change, and a fault leaves them running, so neither takes Available back.
    match &state {
        State::Done(message) => conditions.set("Available", true, FINE, message),
        _ if was_available => {}
        State::Underway(message) => conditions.set("Available", false, SYNCING, message),
        State::Stuck(message) => conditions.set("Available", false, FAILED, message),
    }
    match &state {
        State::Underway(message) => conditions.set("Progressing", true, SYNCING, message),
        _ => conditions.set("Progressing", false, FINE, ""),
    }
    match &state {
        State::Stuck(message) => conditions.set("Degraded", true, FAILED, message),
        _ => conditions.set("Degraded", false, FINE, ""),
    }
    match &state {
        // A missing image is mended by an update, so it must not hold one back.
        State::Stuck(message) if !matches!(outcome, Outcome::Refused(Fault::Image(_))) => {
            conditions.set("Upgradeable", false, FAILED, message)
        }
        _ => conditions.set("Upgradeable", true, FINE, ""),
    }
    if matches!(state, State::Done(_)) {
        status.versions = vec![OperandVersion { name: "operator".into(), version: version.into() }];
    }
    match outcome {
        Outcome::Applied { planned, .. } => status.related_objects = related(planned),
        _ if status.related_objects.is_empty() => status.related_objects = related(&[]),
        _ => {}
    }
    status
}

fn related(planned: &[Object]) -> Vec<ObjectReference> {
    let reference = |kind: Kind, name: &str| ObjectReference {
        group: kind.group.into(),
        resource: kind.plural.into(),
        namespace: kind.namespaced.then(|| NAMESPACE.into()),
        name: name.into(),
    };
    let always = [
        reference(Kind::global("config.openshift.io", "ClusterOperator", "clusteroperators"), OPERATOR),
        reference(Kind::global("", "Namespace", "namespaces"), NAMESPACE),
    ];
    always.into_iter().chain(planned.iter().map(|object| reference(object.kind(), &object.id().name))).collect()
}

/// Each with a sentence for people, the worst first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum State {
    Stuck(String),
    Underway(String),
    Done(String),
}

fn rollout(planned: &[Object], live: &Live, nodes: u32) -> State {
    if planned.is_empty() {
        return State::Done("This platform has no cloud controller manager to deploy".into());
    }
    if nodes == 0 {
        return State::Done("The cloud controller manager is deployed, and has no node to run on".into());
    }
    let unfinished = planned.iter().filter_map(|object| unfinished(object, live, nodes.into()));
    unfinished.min().unwrap_or_else(|| State::Done("The cloud controller manager is rolled out".into()))
}

fn unfinished(object: &Object, live: &Live, nodes: u64) -> Option<State> {
    let workload = live.get(object.id())?;
    let status = &workload["status"];
    let count = |field: &str| status[field].as_u64().unwrap_or(0);
    let condition = |type_: &str| {
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        conditions.find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
    };
    let (progress, failure) = (&condition("Progressing")["reason"], &condition("ReplicaFailure")["message"]);
    let has_ended = match object.kind() {
        Kind::DEPLOYMENT => {
            let replicas = workload["spec"]["replicas"].as_u64().unwrap_or(1);
            // A node holds one replica. Once a rollout has ended, the loss of one does not begin another.
            let needed = if progress == "NewReplicaSetAvailable" { 1 } else { replicas.min(nodes) };
            count("updatedReplicas") == replicas
                && count("replicas") == replicas
                && count("availableReplicas") >= needed
        }
        // Nodes that join or reboot are no rollout.
        Kind::DAEMON_SET => {
            let scheduled = count("currentNumberScheduled");
            count("updatedNumberScheduled") >= scheduled && (scheduled > 0 || count("desiredNumberScheduled") == 0)
        }
        _ => return None,
    };
    let is_observed = Some(count("observedGeneration")) >= workload["metadata"]["generation"].as_u64();
    let cause = || failure.as_str().map(String::from).or_else(|| missing_secret(object, live));
    let message =
        |state: &str| format!("{} {state}; {}", object.id(), cause().unwrap_or_else(|| "see its pods".into()));
    match (is_observed, has_ended) {
        (true, true) => None,
        (true, false) if progress == "ProgressDeadlineExceeded" => Some(State::Stuck(message("cannot roll out"))),
        _ => Some(State::Underway(message("is rolling out"))),
    }
}

/// Nothing in Garboard makes a cloud's credentials, so this is the likeliest reason for a pod not to start.
fn missing_secret(workload: &Object, live: &Live) -> Option<String> {
    let volumes = workload.body()["spec"]["template"]["spec"]["volumes"].as_array()?;
    let mut secrets =
        volumes.iter().filter_map(|volume| Some(Kind::SECRET.id(volume["secret"]["secretName"].as_str()?)));
    secrets.find(|id| !live.contains_key(id)).map(|id| format!("create {id}, which it needs"))
}

#[cfg(test)]
mod tests;
