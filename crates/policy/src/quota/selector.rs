//! Which namespaces share a quota.

use garboard_api::quota::ClusterResourceQuotaSelector;
use garboard_api::selector::meets;

use crate::namespace::Namespace;

/// The part of a namespace that a requirement is about.
#[derive(Clone, Copy, Hash)]
pub(super) enum Field {
    Label,
    Annotation,
}

/// One thing that a selector asks of a namespace.
pub(super) struct Requirement<'a> {
    pub field: Field,
    pub key: &'a str,
    operator: &'a str,
    values: &'a [String],
}

impl<'a> Requirement<'a> {
    fn is_met_by(&self, namespace: &Namespace) -> bool {
        let value = match self.field {
            Field::Label => namespace.label(self.key),
            Field::Annotation => namespace.annotation(self.key),
        };
        meets(value, self.operator, Some(self.values))
    }

    /// The values of which a namespace must have one, if it names such.
    pub(super) fn choices(&self) -> Option<&'a [String]> {
        (self.operator == "In").then_some(self.values)
    }
}

pub(super) fn requirements(selector: &ClusterResourceQuotaSelector) -> impl Iterator<Item = Requirement<'_>> {
    fn equal<'a>(field: Field, (key, value): (&'a String, &'a String)) -> Requirement<'a> {
        Requirement { field, key, operator: "In", values: std::slice::from_ref(value) }
    }
    let labels = selector.labels.iter().flat_map(|labels| labels.match_labels.iter().flatten());
    let expressions = selector.labels.iter().flat_map(|labels| labels.match_expressions.iter().flatten());
    (labels.map(|pair| equal(Field::Label, pair)))
        .chain(selector.annotations.iter().map(|pair| equal(Field::Annotation, pair)))
        .chain(expressions.map(|it| Requirement {
            field: Field::Label,
            key: &it.key,
            operator: &it.operator,
            values: it.values.as_deref().unwrap_or_default(),
        }))
}

/// Every requirement must be met, and there must be one.
pub(super) fn selects(selector: &ClusterResourceQuotaSelector, namespace: &Namespace) -> bool {
    let mut requirements = requirements(selector).peekable();
    requirements.peek().is_some() && requirements.all(|it| it.is_met_by(namespace))
}
