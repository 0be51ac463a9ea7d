//! Finds the quotas that a namespace may bear on, without a look at every quota.

use std::collections::{BTreeMap, BTreeSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::Quota;
use crate::namespace::Namespace;

/// Something that is true of a namespace.
#[derive(Hash)]
enum Trait<'a> {
    Exists,
    Name(&'a str),
    Label(&'a str, &'a str),
    Annotation(&'a str, &'a str),
}

impl Trait<'_> {
    /// Two traits with one heading cost a needless look, and no more.
    fn heading(self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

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
        let mut headings = requirements(quota).min_by_key(crowd).unwrap_or_else(|| vec![Trait::Exists.heading()]);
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
        let traits = namespace.into_iter().flat_map(|Namespace { labels, annotations, .. }| {
            (labels.iter().map(|(key, value)| Trait::Label(key, value)))
                .chain(annotations.iter().map(|(key, value)| Trait::Annotation(key, value)))
                .chain([Trait::Exists])
        });
        let found = traits.chain([Trait::Name(name)]).filter_map(|it| self.names.get(&it.heading()));
        found.flatten().map(|name| &**name).collect()
    }
}

/// For each requirement that names values, the headings of which a selected namespace has one.
fn requirements(Quota { selector, .. }: &Quota) -> impl Iterator<Item = Vec<u64>> {
    let labels = selector.labels.iter().flat_map(|labels| labels.match_labels.iter().flatten());
    let expressions = selector.labels.iter().flat_map(|labels| labels.match_expressions.iter().flatten());
    let choices = expressions.filter(|it| it.operator == "In");
    (labels.map(|(key, value)| vec![Trait::Label(key, value).heading()]))
        .chain(selector.annotations.iter().map(|(key, value)| vec![Trait::Annotation(key, value).heading()]))
        .chain(
            choices.map(|it| it.values.iter().flatten().map(|value| Trait::Label(&it.key, value).heading()).collect()),
        )
}
