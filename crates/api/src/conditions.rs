//! Reading and changing a list of status conditions.

use jiff::Timestamp;
use k8s_openapi::api::core::v1::NodeStatus;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::config::{Condition, ConditionStatus};

/// The condition of that type.
pub fn find<'a>(conditions: &'a [Condition], type_: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.type_ == type_)
}

/// Whether the condition of that type is present and True.
pub fn is_true(conditions: &[Condition], type_: &str) -> bool {
    find(conditions, type_).is_some_and(|condition| condition.status == ConditionStatus::True)
}

/// Whether a Node's Ready condition is present and True.
pub fn is_node_ready(status: &NodeStatus) -> bool {
    status.conditions.iter().flatten().any(|it| it.type_ == "Ready" && it.status == "True")
}

/// `now` as the API server stores it, in whole seconds, so that what was written equals what is read back.
pub fn time(now: Timestamp) -> Time {
    Time(Timestamp::from_second(now.as_second()).unwrap_or(now))
}

impl From<bool> for ConditionStatus {
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

/// Changes conditions in place. A transition time moves only when the status does.
pub struct Editor<'a> {
    conditions: &'a mut Vec<Condition>,
    now: Timestamp,
}

impl<'a> Editor<'a> {
    /// Edits `conditions` at the time `now`.
    pub fn new(conditions: &'a mut Vec<Condition>, now: Timestamp) -> Self {
        Self { conditions, now }
    }

    /// Sets one condition. An empty reason or message is left out.
    pub fn set(&mut self, type_: &str, status: impl Into<ConditionStatus>, reason: &str, message: &str) {
        let status = status.into();
        let unchanged = find(self.conditions, type_).filter(|old| old.status == status);
        let text = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let new = Condition {
            type_: type_.into(),
            status,
            last_transition_time: unchanged.map_or_else(|| time(self.now), |old| old.last_transition_time.clone()),
            reason: text(reason),
            message: text(message),
        };
        match self.conditions.iter_mut().find(|old| old.type_ == type_) {
            Some(old) => *old = new,
            None => self.conditions.push(new),
        }
    }

    /// Removes one condition.
    pub fn remove(&mut self, type_: &str) {
        self.conditions.retain(|condition| condition.type_ != type_);
    }
}
