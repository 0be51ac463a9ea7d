//! ClusterResourceQuota: what objects use, whether one more fits, and what a quota's status should say.
//!
//! ```text
//! request ── Quota::admit ──▶ reservations ┐
//!                                          ├─ one Ledger, written by compare-and-swap
//! Census ── Quota::recount ──▶ used        ┘
//! ```
//!
//! Whatever has been admitted is at all times in `used` or in a reservation, so the two together never fall short of
//! what exists, however many replicas admit and however far a cache lags.

mod admit;
mod census;
mod directory;
mod footprint;
mod headings;
mod kinds;
mod ledger;
mod pod;
mod recount;
mod roll;
mod scope;
mod selector;
mod usage;

use std::collections::BTreeSet;

pub use admit::{Refusal, Request};
pub use census::{Census, Collection, Observed};
pub use directory::Directory;
pub use footprint::Footprint;
use garboard_api::quota::{ClusterResourceQuotaSelector, ClusterResourceQuotaSpec};
pub use kinds::{Action, Kind, Rule};
pub use ledger::{Ledger, Reservation};
pub use pod::overdue_at;
pub use recount::Recount;
pub use roll::Roll;
pub use usage::Usage;

use crate::namespace::{Namespace, Pair};
use scope::Scopes;

/// A ClusterResourceQuota, as far as decisions read it.
#[derive(Clone, Debug)]
pub struct Quota {
    /// Its name.
    pub name: String,
    /// Its status.
    pub ledger: Ledger,
    generation: i64,
    selector: ClusterResourceQuotaSelector,
    hard: Usage,
    scopes: Scopes,
}

impl Quota {
    /// The quota with this spec and status.
    pub fn new(name: String, generation: i64, spec: ClusterResourceQuotaSpec, ledger: Ledger) -> Self {
        let (hard, scopes) = (Usage::read(spec.quota.hard.iter().flatten()), Scopes::of(&spec.quota));
        Self { name, ledger, generation, selector: spec.selector, hard, scopes }
    }

    /// Whether the namespace shares this quota.
    pub fn selects(&self, namespace: &Namespace) -> bool {
        selector::selects(&self.selector, namespace)
    }

    /// The labels and annotations that every namespace which it selects has.
    pub fn required_pairs(&self) -> Vec<Pair> {
        selector::requirements(&self.selector).filter_map(|it| Some(Pair::new(it.key, it.choices()?))).collect()
    }

    /// The requests that admission has to see for this quota to hold.
    pub fn rules(&self) -> BTreeSet<Rule> {
        self.hard.names().flat_map(|name| kinds::rules(name, &self.scopes)).collect()
    }

    /// The names of its limits on one kind.
    fn limits_on<'a>(&'a self, kind: &'a Kind) -> impl Iterator<Item = &'a str> {
        self.hard.names().filter(move |name| Kind::limited_by(name).as_ref() == Some(kind))
    }
}

#[cfg(test)]
mod tests;
