//! Finds the namespaces that a quota may select, without a look at every namespace.

use std::collections::BTreeSet;

use super::Quota;
use super::headings::{Trait, choices, of_namespace};
use crate::namespace::Namespace;

/// Namespaces' names, each under every label and annotation that it has had. Nothing is taken out.
#[derive(Debug, Default)]
pub struct Roll {
    names: Vec<Box<str>>,
    /// A heading, and a place in `names`.
    entries: BTreeSet<(u64, usize)>,
}

impl Roll {
    /// Files one version of a namespace.
    pub fn insert(&mut self, namespace: &Namespace) {
        self.entries.extend(of_namespace(namespace).map(|heading| (heading, self.names.len())));
        self.names.push(namespace.name.as_str().into());
    }

    /// How many versions have been filed.
    pub fn versions(&self) -> usize {
        self.names.len()
    }

    /// Every namespace that the quota selects, and perhaps others.
    pub fn candidates(&self, quota: &Quota) -> BTreeSet<&str> {
        let choices = Vec::from_iter(choices(quota).chain([vec![Trait::Exists.heading()]]));
        // Counting in full what a common label brings would cost as much as a look at every namespace.
        let mut limits = std::iter::successors(Some(16_usize), |limit| limit.checked_mul(4));
        let narrow = limits.find_map(|limit| choices.iter().find(|it| self.under(it).nth(limit).is_none()));
        narrow.into_iter().flat_map(|headings| self.under(headings)).collect()
    }

    fn under<'a>(&'a self, headings: &[u64]) -> impl Iterator<Item = &'a str> {
        let entries = headings.iter().flat_map(|heading| self.entries.range((*heading, 0)..=(*heading, usize::MAX)));
        entries.filter_map(|(_, place)| Some(&**self.names.get(*place)?))
    }
}
