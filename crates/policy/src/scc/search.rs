//! Looks for the first usable SCC that admits a pod, and explains why there is none.

use std::collections::BTreeSet;

use serde_json::Value;

use super::constraint::Constraint;
use super::message::Entries;
use super::pod::{EPHEMERAL, Pod, annotation};
use super::rules::{Allocation, Rules};
use super::trial::{Holder, Trial};
use super::{Constraints, REQUIRED_SCC, Refusal, Request, hint};

/// The part of a pod that an SCC's defaults may still change.
pub(super) enum Open<'a> {
    Everything,
    /// The ephemeral containers that have none of these names.
    NewEphemeralContainers(BTreeSet<&'a str>),
    Nothing,
}

impl<'a> Open<'a> {
    pub fn new_ephemeral_containers(stored: &'a Value) -> Self {
        let containers = stored["spec"][EPHEMERAL].as_array().into_iter().flatten();
        Self::NewEphemeralContainers(containers.filter_map(|container| container["name"].as_str()).collect())
    }

    pub fn includes(&self, holder: Holder) -> bool {
        match self {
            Self::Everything => true,
            Self::Nothing => false,
            Self::NewEphemeralContainers(stored) => {
                holder.is_some_and(|container| container.place.list == EPHEMERAL && !stored.contains(container.name))
            }
        }
    }
}

pub(super) struct Search<'a> {
    pub constraints: &'a Constraints,
    pub request: &'a Request<'a>,
    pub allocation: &'a Allocation<'a>,
    pub pod: &'a Pod<'a>,
    pub open: Open<'a>,
    /// Whether the requester could change what is open, and try again.
    pub editable: bool,
    pub required: Option<&'a str>,
    /// Every SCC, or just the required one.
    pub candidates: Vec<Rules<'a>>,
}

impl Constraints {
    /// Calls `decide` with a search, unless the pod, its namespace or the SCCs are in no state for one.
    pub(super) fn search<T>(
        &self,
        request: &Request,
        open: Open,
        decide: impl FnOnce(&mut Search) -> Result<T, Refusal>,
    ) -> Result<T, Refusal> {
        let pod = &Pod::read(request.pod)?;
        if !self.is_complete() {
            let missing = self.missing().join(", ");
            let message = format!("securitycontextconstraints.security.openshift.io cache is missing {missing}");
            return Err(Refusal::new(message, "try again, or have a cluster admin restore the default SCCs"));
        }
        let allocation = &Allocation::of(request.namespace)?;
        let required = annotation(request.pod, REQUIRED_SCC);
        let candidates = Vec::with_capacity(self.ordered.len());
        let editable = !matches!(open, Open::Nothing);
        let mut search = Search { constraints: self, request, allocation, pod, open, editable, required, candidates };

        let (mut faults, mut first_hint) = (Entries::default(), None);
        for scc in self.ordered.iter().filter(|scc| required.is_none_or(|name| name == scc.name)) {
            match allocation.resolve(scc) {
                Ok(rules) => search.candidates.push(rules),
                Err(fault) => {
                    faults.push(fault.message);
                    first_hint = first_hint.or(fault.hint);
                }
            }
        }
        // To skip a broken SCC could hand the pod a looser one.
        if let Some(hint) = first_hint {
            return Err(Refusal::new(faults.aggregate(), hint));
        }
        if let (Some(name), []) = (required, search.candidates.as_slice()) {
            let message = format!(
                "failed to retrieve the required SCC {name:?}: \
                 securitycontextconstraints.security.openshift.io {name:?} not found"
            );
            return Err(Refusal::new(message, hint::hint(&search, &[], &[])));
        }
        decide(&mut search)
    }
}

impl<'a> Search<'a> {
    /// Who may use the SCC, in the words of the annotation that records it.
    pub fn subject_type(&self, scc: &Constraint) -> Option<&'static str> {
        let Request { service_account, requester, may_use, .. } = *self.request;
        if !service_account.name.is_empty() && scc.is_usable_by(service_account, may_use) {
            Some("serviceaccount")
        } else {
            scc.is_usable_by(requester, may_use).then_some("user")
        }
    }

    /// Whether the SCC's defaults stay within what may still change.
    pub fn can_default(&self, trial: &Trial) -> bool {
        trial.defaults.iter().all(|(holder, _)| self.open.includes(*holder))
    }

    pub fn passes(&self, trial: &Trial) -> bool {
        trial.violations.is_empty() && self.can_default(trial)
    }

    /// Moves an SCC to the front, and returns it.
    pub fn prefer(&mut self, name: &str) -> Option<Rules<'a>> {
        let rules = self.candidates.remove(self.candidates.iter().position(|rules| rules.scc.name == name)?);
        self.candidates.insert(0, rules);
        Some(rules)
    }

    /// The first usable SCC that the pod passes, and who may use it.
    pub fn first(&self) -> Option<(Trial<'a>, &'static str)> {
        self.candidates.iter().find_map(|rules| {
            let subject_type = self.subject_type(rules.scc)?;
            let trial = Trial::run(*rules, self.pod);
            self.passes(&trial).then_some((trial, subject_type))
        })
    }

    /// Why there is no first. Upstream's two passes differ in how they `join` the reasons.
    pub fn refusal(&self, join: fn(Entries) -> String) -> Refusal {
        let mut entries = Entries::default();
        let (mut usable, mut admitters) = (Vec::new(), Vec::new());
        let mut restricted_would_do = false;
        for rules in &self.candidates {
            let trial = Trial::run(*rules, self.pod);
            if self.subject_type(rules.scc).is_some() {
                entries.push_violations(&trial);
                usable.push(trial);
            } else {
                entries.push_unusable(rules.scc);
                restricted_would_do |= rules.scc.name == "restricted" && trial.violations.is_empty();
                admitters.extend(self.passes(&trial).then_some(rules.scc));
            }
        }
        if restricted_would_do && self.required.is_none() {
            entries.push_restricted_would_do();
        }
        Refusal {
            message: format!("unable to validate against any security context constraint: {}", join(entries)),
            hint: Some(hint::hint(self, &usable, &admitters)),
            unusable_admitters: admitters.iter().map(|scc| scc.name.clone()).collect(),
        }
    }
}
