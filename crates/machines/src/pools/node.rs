//! What decisions read of a Node, and what they change of it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{self as core, Taint};
use serde_json::{Value, json};

use crate::protocol::{DESIRED_CONFIG, Exchange, LAST_APPLIED_DRAIN, State};

/// Keeps new pods off a node that is waiting for its turn, where they would only be moved again.
pub const UPDATE_TAINT: &str = "UpdateInProgress";

/// Tells the controller's cordon from an administrator's.
const OWN_CORDON: &str = "machineconfiguration.garboard.internal/cordoned";
/// So that a drain's time runs on through a restart of the controller.
const DRAIN_BEGAN: &str = "machineconfiguration.garboard.internal/drain-began";
/// A node writes its own reason, and it is copied into shared objects.
const MOST_REASON_CHARACTERS: usize = 1000;

/// What decisions read of a Node. A heartbeat changes none of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub(super) name: String,
    pub(super) uid: String,
    pub(super) created: Timestamp,
    pub(super) labels: BTreeMap<String, String>,
    pub(super) exchange: Exchange,
    pub(super) is_cordoned: bool,
    pub(super) claims_cordon: bool,
    pub(super) drain_began: Option<Timestamp>,
    is_healthy: bool,
    taints: Vec<Taint>,
}

impl From<core::Node> for Node {
    fn from(core::Node { metadata, spec, status }: core::Node) -> Self {
        let (annotations, spec) = (metadata.annotations.unwrap_or_default(), spec.unwrap_or_default());
        let conditions = status.and_then(|status| status.conditions).unwrap_or_default();
        let state = |type_: &str| conditions.iter().find(|it| it.type_ == type_).map(|it| it.status.as_str());
        let is_spared = |ailment| state(ailment).is_none_or(|status| status == "False");
        let mut exchange = Exchange::of(&annotations);
        exchange.reason = exchange.reason.chars().take(MOST_REASON_CHARACTERS).collect();
        Self {
            name: metadata.name.unwrap_or_default(),
            uid: metadata.uid.unwrap_or_default(),
            created: metadata.creation_timestamp.map(|time| time.0).unwrap_or_default(),
            labels: metadata.labels.unwrap_or_default(),
            exchange,
            is_cordoned: spec.unschedulable == Some(true),
            claims_cordon: annotations.contains_key(OWN_CORDON),
            drain_began: annotations.get(DRAIN_BEGAN).and_then(|time| time.parse().ok()),
            is_healthy: state("Ready") == Some("True") && is_spared("DiskPressure") && is_spared("NetworkUnavailable"),
            taints: spec.taints.unwrap_or_default(),
        }
    }
}

impl Node {
    pub(super) fn is_ready(&self) -> bool {
        self.is_healthy && !self.is_cordoned
    }

    pub(super) fn is_done(&self) -> bool {
        let Exchange { current_config, desired_config, state, .. } = &self.exchange;
        *state == Some(State::Done) && current_config == desired_config && !current_config.is_empty()
    }

    pub(super) fn is_degraded(&self) -> bool {
        matches!(self.exchange.state, Some(State::Degraded | State::Unreconcilable))
    }

    pub(super) fn is_failing(&self) -> bool {
        self.is_degraded() && self.exchange.current_config != self.exchange.desired_config
    }

    pub(super) fn is_unavailable(&self) -> bool {
        !self.is_ready() || !(self.is_done() || self.is_failing())
    }

    pub(super) fn is_tainted(&self) -> bool {
        self.taints.iter().any(is_update_taint)
    }

    pub(super) fn zone(&self) -> Option<&str> {
        self.labels.get("topology.kubernetes.io/zone").map(String::as_str)
    }
}

fn is_update_taint(taint: &Taint) -> bool {
    taint.key == UPDATE_TAINT && taint.effect == "PreferNoSchedule"
}

/// All that one pass changes of a Node, in one write. What is absent stays as it is.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Edit<'a> {
    pub desired_config: Option<&'a str>,
    pub last_applied_drain: Option<&'a str>,
    pub drain_began: Option<Option<Timestamp>>,
    /// Both the cordon and the claim to it.
    pub cordon: Option<bool>,
    pub taint: Option<bool>,
}

impl Edit<'_> {
    /// Whether anything waits for it.
    pub(super) fn is_urgent(&self) -> bool {
        Self { taint: None, ..*self } != Self::default()
    }

    /// A merge patch, which is right only for the version of the Node that `node` was read from.
    pub(super) fn patch(&self, node: &Node) -> Value {
        let annotations = [
            (DESIRED_CONFIG, self.desired_config.map(Value::from)),
            (LAST_APPLIED_DRAIN, self.last_applied_drain.map(Value::from)),
            (DRAIN_BEGAN, self.drain_began.map(|time| json!(time.map(|time| time.to_string())))),
            (OWN_CORDON, self.cordon.map(|is_set| json!(is_set.then_some("true")))),
        ];
        let annotations = annotations.into_iter().filter_map(|(key, value)| Some((key, value?)));
        let mut patch = json!({ "metadata": { "annotations": Value::from_iter(annotations) } });
        if let Some(is_set) = self.cordon {
            patch["spec"]["unschedulable"] = json!(is_set.then_some(true));
        }
        if let Some(is_set) = self.taint {
            let others = node.taints.iter().filter(|taint| !is_update_taint(taint)).map(|taint| json!(taint));
            let own = is_set.then(|| json!({ "key": UPDATE_TAINT, "effect": "PreferNoSchedule" }));
            patch["spec"]["taints"] = others.chain(own).collect();
        }
        patch
    }
}
