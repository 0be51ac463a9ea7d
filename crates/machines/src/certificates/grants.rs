//! The first client certificates that have been approved. A join has one, and a further request is a replay.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::hosts::Name;

/// A kubelet that dies before it has stored its certificate asks anew, with another key, every 15 minutes. One that
/// has its certificate has long joined by this time, which closes the join.
const GIVEN_UP: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Grant {
    pub created: Timestamp,
    /// Unknown until the approval has been seen.
    pub approved: Option<Timestamp>,
}

/// By node, and then by the name of the request.
#[derive(Debug, Default)]
pub(super) struct Grants(BTreeMap<Name, BTreeMap<String, Grant>>);

impl Grants {
    /// Returns whether that made a difference.
    pub fn set(&mut self, node: &Name, request: &str, grant: Option<Grant>) -> bool {
        let mut grants = self.0.remove(node).unwrap_or_default();
        let former = match grant {
            Some(grant) => grants.insert(request.into(), grant),
            None => grants.remove(request),
        };
        self.0.extend((!grants.is_empty()).then(|| (node.clone(), grants)));
        former != grant
    }

    pub fn count(&self, node: &Name) -> usize {
        self.0.get(node).map_or(0, BTreeMap::len)
    }

    /// The approved request that makes a replay of one `created` for the join that began at `since`.
    pub fn standing(&self, node: &Name, created: Timestamp, since: Timestamp) -> Option<&str> {
        // What was asked for before the join belongs to an earlier one. Creation is known to the second only.
        let is_early = |created: Timestamp| created.as_second() < since.as_second();
        let is_void = |grant: &Grant| {
            (is_early(grant.created) && !is_early(created))
                || grant.approved.is_some_and(|approved| created.duration_since(approved) >= GIVEN_UP)
        };
        self.0.get(node)?.iter().find(|(_, grant)| !is_void(grant)).map(|(request, _)| request.as_str())
    }
}
