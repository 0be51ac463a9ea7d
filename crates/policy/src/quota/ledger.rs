//! A quota's status: what has been counted, and what is held for requests under way.

use std::collections::BTreeMap;

use garboard_api::quota::{ClusterResourceQuotaStatus, NamespaceQuotaStatus, QuotaReservation};
use k8s_openapi::api::core::v1::ResourceQuotaStatus;

use super::{Kind, Usage};

/// A quota's status.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Ledger {
    /// The namespaces that have been counted, and what each uses.
    pub namespaces: BTreeMap<String, Usage>,
    /// In the order of their admission.
    pub reservations: Vec<Reservation>,
    /// Of the spec by which it was counted.
    pub(super) generation: Option<i64>,
    pub(super) hard: Usage,
    /// A name is missing while its use is unknown.
    pub(super) used: Usage,
}

/// Room that is held for one admitted request.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservation {
    /// The UID of the admission request.
    pub request: String,
    /// The object's kind.
    pub kind: Kind,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    pub(super) uid: String,
    /// For an update, the resource version that it replaces.
    pub(super) replaces: Option<u64>,
    pub(super) usage: Usage,
    /// What `used` holds for the object of this name. All reservations for one name agree on it.
    pub(super) counted: Usage,
}

impl Reservation {
    /// Whether an object with this UID and resource version shows that the request is over.
    ///
    /// An update lands only on the version that it was admitted against, so any later one decides it. Its usage alone
    /// would not: a cache may still show a large old version while a small one is being grown again.
    pub fn is_decided_by(&self, uid: &str, version: u64) -> bool {
        self.uid == uid && self.replaces.is_none_or(|replaced| version > replaced)
    }

    /// Only one object can be here at a time.
    pub(super) fn place(&self) -> (&Kind, &str, &str) {
        (&self.kind, &self.namespace, &self.name)
    }
}

impl Ledger {
    /// Drops the reservation of a request that was refused after all. Returns whether there was one.
    pub fn give_back(&mut self, request: &str) -> bool {
        self.reservations.extract_if(.., |reservation| reservation.request == request).count() > 0
    }

    /// `used`, and for each name the most that its reservations would add.
    pub(super) fn committed(&self) -> Usage {
        let mut outstanding = BTreeMap::<_, Usage>::new();
        for reservation in &self.reservations {
            let excess = reservation.usage.beyond(&reservation.counted);
            outstanding.entry(reservation.place()).or_default().raise_to(&excess);
        }
        let mut committed = self.used.clone();
        outstanding.values().for_each(|excess| committed.add(excess));
        committed
    }
}

impl From<ClusterResourceQuotaStatus> for Ledger {
    fn from(status: ClusterResourceQuotaStatus) -> Self {
        let used = |status: &ResourceQuotaStatus| Usage::read(status.used.iter().flatten());
        let reservation = |stored: QuotaReservation| Reservation {
            request: stored.request,
            kind: Kind(stored.resource),
            namespace: stored.namespace,
            name: stored.name,
            uid: stored.uid,
            replaces: stored.replaces.map(|version| version.parse().unwrap_or(u64::MAX)),
            usage: Usage::read(&stored.usage),
            counted: Usage::read(&stored.counted),
        };
        Self {
            generation: status.observed_generation,
            hard: Usage::read(status.total.hard.iter().flatten()),
            used: used(&status.total),
            namespaces: status.namespaces.into_iter().map(|part| (part.namespace, used(&part.status))).collect(),
            reservations: status.reservations.into_iter().map(reservation).collect(),
        }
    }
}

impl From<&Ledger> for ClusterResourceQuotaStatus {
    fn from(ledger: &Ledger) -> Self {
        let status = |used: &Usage| ResourceQuotaStatus { hard: Some(ledger.hard.write()), used: Some(used.write()) };
        let part = |(name, used): (&String, &Usage)| NamespaceQuotaStatus {
            namespace: name.clone(),
            status: status(used),
            ..Default::default()
        };
        let stored = |reservation: &Reservation| QuotaReservation {
            request: reservation.request.clone(),
            resource: reservation.kind.to_string(),
            namespace: reservation.namespace.clone(),
            name: reservation.name.clone(),
            uid: reservation.uid.clone(),
            replaces: reservation.replaces.map(|version| version.to_string()),
            usage: reservation.usage.write(),
            counted: reservation.counted.write(),
        };
        Self {
            total: status(&ledger.used),
            namespaces: ledger.namespaces.iter().map(part).collect(),
            observed_generation: ledger.generation,
            reservations: ledger.reservations.iter().map(stored).collect(),
            ..Default::default()
        }
    }
}
