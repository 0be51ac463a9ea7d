//! The answers to a node's requests to be drained and uncordoned, and the pace of a drain.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use super::node::{Edit, Node};

const ATTEMPT: SignedDuration = SignedDuration::from_secs(90);
const SHORT_REST: SignedDuration = SignedDuration::from_mins(1);
const LONG_REST: SignedDuration = SignedDuration::from_mins(5);
const LONG_RESTS_AFTER: SignedDuration = SignedDuration::from_mins(10);
const OVERDUE_AFTER: SignedDuration = SignedDuration::from_hours(1);

/// What the evictions have come to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// This is in the way: a pod and the refusal of its eviction, or a failed request.
    Held(String),
    /// Every pod that has to go is gone.
    Empty,
}

/// What a drain does at some time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It evicts, for so much longer.
    Attempt(SignedDuration),
    /// It waits, for so much longer.
    Rest(SignedDuration),
}

/// The stage of a drain that has `lasted` so long. Attempts never end for good.
pub fn stage(lasted: SignedDuration) -> Stage {
    let mut end = ATTEMPT;
    while lasted >= end {
        let next = end.saturating_add(if end < LONG_RESTS_AFTER { SHORT_REST } else { LONG_REST });
        if lasted < next {
            return Stage::Rest(next - lasted);
        }
        end = next.saturating_add(ATTEMPT);
    }
    Stage::Attempt(end.saturating_sub(lasted).min(ATTEMPT))
}

/// Whether a drain evicts this pod. A DaemonSet's would come straight back, and a static pod is not the API's to end.
pub fn must_leave(pod: &ObjectMeta) -> bool {
    let mut owners = pod.owner_references.iter().flatten();
    let is_static = pod.annotations.as_ref().is_some_and(|it| it.contains_key("kubernetes.io/config.mirror"));
    !is_static && !owners.any(|owner| owner.controller == Some(true) && owner.kind == "DaemonSet")
}

pub(super) fn is_asked(node: &Node) -> bool {
    node.exchange.desired_drain.starts_with("drain-")
}

pub(super) fn is_pending(node: &Node) -> bool {
    is_asked(node) && node.exchange.desired_drain != node.exchange.last_applied_drain
}

/// From when on the node's pending drain degrades its pool.
pub(super) fn deadline(node: &Node) -> Option<Timestamp> {
    node.drain_began.filter(|_| is_pending(node))?.checked_add(OVERDUE_AFTER).ok()
}

/// What is to be said of a drain that is past its [`deadline`].
pub(super) fn failure(node: &Node, progress: Option<&Progress>, now: Timestamp) -> Option<String> {
    deadline(node).filter(|deadline| *deadline <= now)?;
    let cause = match progress {
        Some(Progress::Held(cause)) => cause,
        _ => "its pods have not ended",
    };
    Some(format!("failed to drain node: {} after 1 hour: {cause}; move or delete what is in the way", node.name))
}

/// When the drain began, if pods are to be evicted from the node now.
pub(super) fn evicting_since(node: &Node) -> Option<Timestamp> {
    node.drain_began.filter(|_| is_pending(node) && node.is_cordoned)
}

/// The next step towards what `node` asks for. The only node of a cluster has nowhere to send its pods.
pub(super) fn answer<'a>(node: &'a Node, is_alone: bool, progress: Option<&Progress>, now: Timestamp) -> Edit<'a> {
    let request = node.exchange.desired_drain.as_str();
    // Pods may have come back since somebody lifted the cordon, so the answer no longer holds.
    if is_asked(node) && !is_pending(node) && !is_alone && !node.is_cordoned {
        return Edit { last_applied_drain: Some(""), ..Edit::default() };
    }
    let is_empty = evicting_since(node).is_some() && progress == Some(&Progress::Empty);
    if is_pending(node) && !is_alone && !is_empty {
        let (cordon, drain_began) =
            ((!node.is_cordoned).then_some(true), node.drain_began.is_none().then_some(Some(now)));
        return Edit { cordon, drain_began, ..Edit::default() };
    }
    let is_known = is_asked(node) || request.starts_with("uncordon-");
    Edit {
        last_applied_drain: (is_known && request != node.exchange.last_applied_drain).then_some(request),
        drain_began: node.drain_began.map(|_| None),
        // Even if the request looks fulfilled, as it does when a node turns back in mid-drain.
        cordon: (node.claims_cordon && !(is_asked(node) && node.is_cordoned)).then_some(false),
        ..Edit::default()
    }
}
