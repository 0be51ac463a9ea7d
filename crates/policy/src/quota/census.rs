//! What the leader knows of the objects that quotas count.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::{Footprint, Kind, Reservation, Rule};
use crate::rbac::Key;

/// One object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Observed {
    /// Its UID.
    pub uid: String,
    /// Its resource version.
    pub version: u64,
    /// Shared, since a workload's objects are alike.
    pub footprint: Arc<Footprint>,
    /// When a pod stops counting as running.
    pub overdue_at: Option<Timestamp>,
}

/// What is known of one kind.
#[derive(Clone, Debug)]
pub enum Collection {
    /// The API server does not serve it.
    Absent,
    /// Its objects, by namespace and name, from a consistent list and the watch that followed.
    Ready(BTreeMap<Key, Observed>),
}

/// All that a recount reads, other than namespaces.
#[derive(Clone, Debug, Default)]
pub struct Census {
    /// The rules that the API server has been seen to enforce.
    pub rules_in_force: BTreeSet<Rule>,
    /// A kind is missing until it has been listed or found absent.
    pub kinds: BTreeMap<Kind, Collection>,
    /// The UIDs of objects that were lately seen to be deleted, and when.
    pub deleted: BTreeMap<String, Timestamp>,
    /// The requests that have run out of time, and of which the API server holds nothing.
    pub expired: BTreeSet<String>,
}

impl Census {
    /// The object that is where a reservation's would be.
    pub(super) fn occupant(&self, reservation: &Reservation) -> Option<&Observed> {
        let Some(Collection::Ready(objects)) = self.kinds.get(&reservation.kind) else { return None };
        objects.get(&(reservation.namespace.clone(), reservation.name.clone()))
    }

    /// Whether a count from this census takes in all that a reservation's request will ever bring about.
    pub(super) fn settles(&self, reservation: &Reservation) -> bool {
        self.deleted.contains_key(&reservation.uid)
            || self.occupant(reservation).is_some_and(|object| reservation.is_decided_by(&object.uid, object.version))
    }
}
