//! What quotas and namespaces are filed under, so that each finds the other.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Quota;
use super::selector::{Field, requirements};
use crate::namespace::Namespace;

/// Something that is true of a namespace.
#[derive(Hash)]
pub(super) enum Trait<'a> {
    Exists,
    Name(&'a str),
    Has(Field, &'a str, &'a str),
}

impl Trait<'_> {
    /// Two traits with one heading cost a needless look, and no more.
    pub(super) fn heading(self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

/// Those of a namespace's labels and annotations, and the one that all have.
pub(super) fn of_namespace(Namespace { labels, annotations, .. }: &Namespace) -> impl Iterator<Item = u64> {
    (labels.iter().map(|(key, value)| Trait::Has(Field::Label, key, value)))
        .chain(annotations.iter().map(|(key, value)| Trait::Has(Field::Annotation, key, value)))
        .chain([Trait::Exists])
        .map(Trait::heading)
}

/// For each requirement that names values, the headings of which a selected namespace has one.
pub(super) fn choices(quota: &Quota) -> impl Iterator<Item = Vec<u64>> {
    requirements(&quota.selector).filter_map(|it| {
        Some(it.choices()?.iter().map(|value| Trait::Has(it.field, it.key, value).heading()).collect())
    })
}
