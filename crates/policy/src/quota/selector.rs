//! Which namespaces share a quota.

use garboard_api::quota::ClusterResourceQuotaSelector;
use garboard_api::selector::meets;

use crate::namespace::Namespace;

/// Every requirement must be met, and there must be one.
pub(super) fn selects(selector: &ClusterResourceQuotaSelector, namespace: &Namespace) -> bool {
    let labels = selector.labels.iter().flat_map(|labels| labels.match_labels.iter().flatten());
    let expressions = selector.labels.iter().flat_map(|labels| labels.match_expressions.iter().flatten());
    let mut verdicts = (labels.map(|(key, value)| namespace.label(key) == Some(value)))
        .chain(selector.annotations.iter().map(|(key, value)| namespace.annotation(key) == Some(value)))
        .chain(expressions.map(|it| meets(namespace.label(&it.key), &it.operator, it.values.as_deref())))
        .peekable();
    verdicts.peek().is_some() && verdicts.all(|is_met| is_met)
}
