//! Finds the quotas that a namespace may bear on, without a look at every quota.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::Quota;
use super::headings::{Trait, choices, of_namespace};
use crate::namespace::Namespace;

/// Quotas' names, each under one requirement of its selector and under the namespaces in its status.
#[derive(Debug, Default)]
pub struct Directory {
    names: BTreeMap<u64, BTreeSet<Arc<str>>>,
    headings: BTreeMap<Arc<str>, Vec<u64>>,
}

impl Directory {
    /// Files a quota, in place of any earlier version.
    pub fn insert(&mut self, quota: &Quota) {
        self.remove(&quota.name);
        let crowd = |headings: &Vec<u64>| -> usize {
            headings.iter().filter_map(|heading| self.names.get(heading)).map(BTreeSet::len).sum()
        };
        let mut headings = choices(quota).min_by_key(crowd).unwrap_or_else(|| vec![Trait::Exists.heading()]);
        let held = quota.ledger.reservations.iter().map(|reservation| &reservation.namespace);
        headings.extend(quota.ledger.namespaces.keys().chain(held).map(|name| Trait::Name(name).heading()));
        let name = Arc::<str>::from(&*quota.name);
        for heading in &headings {
            self.names.entry(*heading).or_default().insert(name.clone());
        }
        self.headings.insert(name, headings);
    }

    /// Forgets a quota.
    pub fn remove(&mut self, name: &str) {
        for heading in self.headings.remove(name).into_iter().flatten() {
            if self.names.get_mut(&heading).is_some_and(|names| names.remove(name) && names.is_empty()) {
                self.names.remove(&heading);
            }
        }
    }

    /// Every quota that selects the `namespace`, if that exists, or whose status names it; and perhaps others.
    pub fn candidates(&self, name: &str, namespace: Option<&Namespace>) -> BTreeSet<&str> {
        let headings = namespace.into_iter().flat_map(of_namespace).chain([Trait::Name(name).heading()]);
        let found = headings.filter_map(|heading| self.names.get(&heading));
        found.flatten().map(|name| &**name).collect()
    }
}
