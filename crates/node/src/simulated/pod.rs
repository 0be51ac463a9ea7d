//! What a kubelet would do for a pod whose containers always behave.

mod containers;
#[cfg(test)]
pub(super) mod tests;

use std::net::Ipv4Addr;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Pod, PodSpec, PodStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::{Value, json};

use self::containers::Statuses;

/// What is kept of a pod. Of a settled one, that is little more than its address.
#[derive(Debug)]
pub(super) struct Seen {
    pub uid: String,
    pub node: String,
    pub is_on_host_network: bool,
    pub has_ended: bool,
    /// Whether it has been deleted with no grace, so that only finalizers keep it.
    pub is_removed: bool,
    pub address: Option<Ipv4Addr>,
    /// What it needs if its node is simulated.
    pub need: Option<Need>,
}

#[derive(Debug)]
pub(super) enum Need {
    Report(Box<Report>),
    Removal,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Running,
    Succeeded,
    Failed,
}

impl Phase {
    fn name(self) -> &'static str {
        match self {
            Self::Running => "Running",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
        }
    }
}

/// A condition's type, and the reason if it is false.
type Condition = (&'static str, Option<&'static str>);

/// A status to write, but for its addresses.
#[derive(Debug)]
pub(super) struct Report {
    version: Option<String>,
    at: Time,
    started: Time,
    phase: Phase,
    /// Only those that change.
    conditions: Vec<Condition>,
    containers: Statuses,
}

impl Report {
    /// A strategic merge patch, which leaves other people's conditions alone.
    pub(super) fn patch(&self, host: Ipv4Addr, address: Ipv4Addr) -> Value {
        let conditions = self.conditions.iter().map(|(type_, reason)| {
            let status = if reason.is_none() { "True" } else { "False" };
            json!({ "type": type_, "status": status, "reason": reason, "message": null, "lastTransitionTime": self.at })
        });
        let only = |ip| json!([{ "ip": ip }, { "$patch": "replace" }]);
        json!({
            "metadata": { "resourceVersion": self.version },
            "status": {
                "phase": self.phase.name(),
                "startTime": self.started,
                "hostIP": host,
                "hostIPs": only(host),
                "podIP": address,
                "podIPs": only(address),
                "conditions": conditions.collect::<Value>(),
                "initContainerStatuses": self.containers.init,
                "containerStatuses": self.containers.ordinary,
                "ephemeralContainerStatuses": self.containers.ephemeral,
            },
        })
    }
}

/// Nothing, unless the pod is bound to a node.
pub(super) fn see(pod: &Pod, now: Timestamp) -> Option<Seen> {
    let (spec, blank) = (pod.spec.as_ref()?, PodStatus::default());
    let status = pod.status.as_ref().unwrap_or(&blank);
    let has_ended = matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"));
    let is_deleting = pod.metadata.deletion_timestamp.is_some();
    let is_removed = is_deleting && pod.metadata.deletion_grace_period_seconds == Some(0);
    let enter = |phase| report(pod, spec, status, phase, Time(now)).map(|report| Need::Report(Box::new(report)));
    let need = match (is_deleting, has_ended) {
        // Whoever holds a finalizer, as a Job does, may be waiting to see how the pod ended.
        (true, false) if !pod.finalizers().is_empty() => enter(Phase::Failed),
        (true, _) => (!is_removed).then_some(Need::Removal),
        (false, true) => None,
        (false, false) => enter(if is_meant_to_end(pod, spec) { Phase::Succeeded } else { Phase::Running }),
    };
    Some(Seen {
        uid: pod.uid()?,
        node: spec.node_name.clone()?,
        is_on_host_network: spec.host_network == Some(true),
        has_ended,
        is_removed,
        address: status.pod_ip.as_ref().and_then(|address| address.parse().ok()),
        need,
    })
}

fn is_meant_to_end(pod: &Pod, spec: &PodSpec) -> bool {
    match spec.restart_policy.as_deref() {
        Some("Never") => true,
        Some("OnFailure") => pod.owner_references().iter().any(|owner| owner.kind == "Job"),
        _ => false,
    }
}

/// Nothing, if the status already says it all.
fn report(pod: &Pod, spec: &PodSpec, status: &PodStatus, phase: Phase, at: Time) -> Option<Report> {
    let live = |type_: &str| status.conditions.iter().flatten().find(|condition| condition.type_ == type_);
    let is_true = |type_: &str| live(type_).is_some_and(|condition| condition.status == "True");
    let ending = match phase {
        Phase::Running => None,
        Phase::Succeeded => Some("PodCompleted"),
        Phase::Failed => Some("PodFailed"),
    };
    let is_gated = spec.readiness_gates.iter().flatten().any(|gate| !is_true(&gate.condition_type));
    let mut conditions = vec![
        ("PodScheduled", None),
        ("PodReadyToStartContainers", ending),
        ("Initialized", None),
        ("ContainersReady", ending),
        ("Ready", ending.or(is_gated.then_some("ReadinessGatesNotReady"))),
    ];
    conditions.retain(|(type_, reason)| match reason {
        None => !is_true(type_),
        Some(_) => is_true(type_) || live(type_).is_none_or(|live| live.reason.as_deref() != *reason),
    });
    let containers = Statuses::wanted(pod.metadata.uid.as_deref()?, spec, status, phase, &at);
    let is_settled = conditions.is_empty()
        && status.phase.as_deref() == Some(phase.name())
        && status.pod_ip.is_some()
        && containers.are_in(status);
    let started = status.start_time.clone().unwrap_or_else(|| at.clone());
    (!is_settled).then(|| Report { version: pod.resource_version(), at, started, phase, conditions, containers })
}
