//! Which namespaces share a quota.

use garboard_api::quota::ClusterResourceQuotaSelector;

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

/// Whether a value, or the lack of one, meets a requirement. Nothing meets a malformed one.
pub(super) fn meets(value: Option<&str>, operator: &str, values: Option<&[String]>) -> bool {
    let values = values.unwrap_or_default();
    let is_listed = values.iter().any(|listed| Some(listed.as_str()) == value);
    match (operator, values) {
        ("In", [_, ..]) => is_listed,
        ("NotIn", [_, ..]) => !is_listed,
        ("Exists", []) => value.is_some(),
        ("DoesNotExist", []) => value.is_none(),
        _ => false,
    }
}
