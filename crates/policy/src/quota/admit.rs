//! Whether one more request fits.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::quantity::Quantity;
use garboard_api::quota::ClusterResourceQuotaSpec;
use k8s_openapi::api::core::v1::{ResourceQuota, ResourceQuotaSpec};
use serde_json::Value;

use super::{Footprint, Kind, Ledger, Quota, Reservation, Usage, pod};
use crate::namespace::Namespace;

/// A request to create or update an object.
#[derive(Clone, Debug)]
pub struct Request {
    /// The UID of the admission request.
    pub id: String,
    /// Whether it is only to be checked.
    pub is_dry_run: bool,
    kind: Kind,
    namespace: String,
    name: String,
    uid: String,
    footprint: Footprint,
    /// For an update, the stored object's resource version and footprint.
    replaced: Option<(u64, Footprint)>,
    unspecified: BTreeMap<&'static str, BTreeSet<String>>,
}

impl Request {
    /// `object` is as validation sees it, with its UID and name. `old` is null for a creation.
    pub fn new(id: String, kind: Kind, object: &Value, old: &Value) -> Self {
        let field = |name: &str| object["metadata"][name].as_str().unwrap_or_default().to_owned();
        // No version comes after the largest, so such a reservation can only expire.
        let version = old["metadata"]["resourceVersion"].as_str().and_then(|it| it.parse().ok()).unwrap_or(u64::MAX);
        Self {
            id,
            is_dry_run: false,
            namespace: field("namespace"),
            name: field("name"),
            uid: field("uid"),
            footprint: Footprint::of(&kind, object),
            replaced: old.is_object().then(|| (version, Footprint::of(&kind, old))),
            unspecified: if kind.0 == super::kinds::PODS { pod::unspecified(object) } else { BTreeMap::new() },
            kind,
        }
    }

    /// The refusal that a creation is going to get from one of its namespace's own quotas, if that is certain.
    pub fn check_resource_quota(&self, local: ResourceQuota) -> Result<(), Refusal> {
        let (Some(spec), Some(status), None) = (local.spec, local.status, &self.replaced) else { return Ok(()) };
        let spec =
            ClusterResourceQuotaSpec { quota: ResourceQuotaSpec { hard: status.hard, ..spec }, ..Default::default() };
        let ledger = Ledger { used: Usage::read(status.used.iter().flatten()), ..Default::default() };
        let quota = Quota::new(local.metadata.name.unwrap_or_default(), 0, spec, ledger);
        if !quota.concerns(self) {
            return Ok(());
        }
        quota.check_specified(self)?;
        quota.check_room(&quota.reservation_for(self).1)
    }
}

/// Why a request does not fit, in Kubernetes' words.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// A container does not say how much it wants of something that is limited.
    #[error("failed quota: {quota}: must specify {missing}")]
    #[allow(missing_docs)]
    Unspecified { quota: String, missing: String },
    /// The use has not been counted yet. Waiting may help.
    #[error("status unknown for quota: {quota}, resources: {resources}")]
    #[allow(missing_docs)]
    Uncounted { quota: String, resources: String },
    /// There is no room. `used` includes what is reserved.
    #[error("exceeded quota: {quota}, requested: {requested}, used: {used}, limited: {limited}")]
    #[allow(missing_docs)]
    Exceeded { quota: String, requested: Usage, used: Usage, limited: Usage },
}

impl Quota {
    /// Whether the quota has a say in a request, if it is made in one of its namespaces.
    pub fn concerns(&self, request: &Request) -> bool {
        let (new, old) = (&request.footprint, self.replaced_usage(request));
        let matters = |name| old.is_none_or(|old| new.usage.amount(name) > old.amount(name));
        self.scopes.include(&new.traits) && self.limits_on(&request.kind).any(matters)
    }

    /// Whether requests in the namespace are subject to the quota. Its status may know better than a cache does.
    pub fn governs(&self, namespace: &Namespace) -> bool {
        self.selects(namespace) || self.ledger.namespaces.contains_key(&namespace.name)
    }

    /// Whether the status can decide the request: it is of the present spec, and covers the namespace and the kind.
    pub fn has_counted(&self, request: &Request) -> bool {
        self.ledger.generation == Some(self.generation)
            && self.ledger.namespaces.contains_key(&request.namespace)
            && self.limits_on(&request.kind).all(|name| self.ledger.used.get(name).is_some())
    }

    /// Reserves room for a request in a namespace that it governs. Returns whether the ledger changed, in which case
    /// the request is admitted only once that is stored.
    pub fn admit(&mut self, request: &Request) -> Result<bool, Refusal> {
        if !self.concerns(request) || self.ledger.reservations.iter().any(|held| held.request == request.id) {
            return Ok(false);
        }
        self.check_specified(request)?;
        if !self.has_counted(request) {
            let resources = self.limits_on(&request.kind).collect::<Vec<_>>().join(",");
            return Err(Refusal::Uncounted { quota: self.name.clone(), resources });
        }
        let (reservation, requested) = self.reservation_for(request);
        self.check_room(&requested)?;
        if !request.is_dry_run {
            self.ledger.reservations.push(reservation);
        }
        Ok(!request.is_dry_run)
    }

    /// What the stored object uses, if there is one and it is in scope.
    fn replaced_usage<'a>(&self, request: &'a Request) -> Option<&'a Usage> {
        request.replaced.as_ref().filter(|(_, old)| self.scopes.include(&old.traits)).map(|(_, old)| &old.usage)
    }

    fn check_specified(&self, request: &Request) -> Result<(), Refusal> {
        let describe = |(name, containers): (&&str, &BTreeSet<String>)| {
            format!("{name} for: {}", containers.iter().map(String::as_str).collect::<Vec<_>>().join(","))
        };
        let missing: Vec<_> =
            request.unspecified.iter().filter(|(name, _)| self.hard.get(name).is_some()).map(describe).collect();
        if missing.is_empty() {
            return Ok(());
        }
        Err(Refusal::Unspecified { quota: self.name.clone(), missing: missing.join("; ") })
    }

    /// The reservation, and how much more it holds than is held for its name already.
    fn reservation_for(&self, request: &Request) -> (Reservation, Usage) {
        let mut reservation = Reservation {
            request: request.id.clone(),
            kind: request.kind.clone(),
            namespace: request.namespace.clone(),
            name: request.name.clone(),
            uid: request.uid.clone(),
            replaces: request.replaced.as_ref().map(|(version, _)| *version),
            usage: request.footprint.usage.clone(),
            counted: Usage::default(),
        };
        let rivals: Vec<_> = self.ledger.reservations.iter().filter(|it| it.place() == reservation.place()).collect();
        // With no reservation for the name, all its growth so far has been counted.
        let counted = rivals.first().map(|rival| &rival.counted).or(self.replaced_usage(request));
        reservation.counted = counted.cloned().unwrap_or_default();
        let mut held = reservation.counted.clone();
        rivals.iter().for_each(|rival| held.raise_to(&rival.usage));
        let requested = reservation.usage.beyond(&held);
        (reservation, requested)
    }

    fn check_room(&self, requested: &Usage) -> Result<(), Refusal> {
        let committed = self.ledger.committed();
        let overflows = |(name, amount): &(&str, Quantity)| {
            self.hard.get(name).is_some_and(|limit| committed.amount(name) + *amount > limit)
        };
        let requested: Usage = requested.iter().filter(overflows).collect();
        if requested == Usage::default() {
            return Ok(());
        }
        let (used, limited) = (committed.only(requested.names()), self.hard.only(requested.names()));
        Err(Refusal::Exceeded { quota: self.name.clone(), requested, used, limited })
    }
}
