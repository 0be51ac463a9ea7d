//! The quotas as the watch shows them, by name and by the namespaces that they bear on.

use std::collections::BTreeMap;
use std::sync::Arc;

use garboard_cluster::cache::Change;
use garboard_policy::namespace::Namespace;
use garboard_policy::quota::{Directory, Quota};

use super::store::Stored;

#[derive(Default)]
pub(super) struct Register {
    by_name: BTreeMap<String, Arc<Stored>>,
    directory: Directory,
}

impl Register {
    /// Returns whether that may have made a difference.
    pub(super) fn apply(&mut self, change: Change<Arc<Stored>>) -> bool {
        match change {
            Change::One((_, name), stored) if self.get(&name) == stored.as_ref() => return false,
            Change::One(_, Some(stored)) => self.insert(stored),
            Change::One((_, name), None) => {
                self.directory.remove(&name);
                self.by_name.remove(&name);
            }
            Change::All(all) => {
                *self = Self::default();
                all.into_values().for_each(|stored| self.insert(stored));
            }
        }
        true
    }

    fn insert(&mut self, stored: Arc<Stored>) {
        self.directory.insert(&stored.quota);
        self.by_name.insert(stored.quota.name.clone(), stored);
    }

    pub(super) fn get(&self, name: &str) -> Option<&Arc<Stored>> {
        self.by_name.get(name)
    }

    pub(super) fn all(&self) -> impl ExactSizeIterator<Item = &Quota> {
        self.by_name.values().map(|stored| &stored.quota)
    }

    /// In the order of their names, all that a namespace bears on, and perhaps others.
    pub(super) fn near(&self, name: &str, namespace: Option<&Namespace>) -> impl Iterator<Item = &Quota> {
        self.directory.candidates(name, namespace).into_iter().filter_map(|name| Some(&self.get(name)?.quota))
    }
}
