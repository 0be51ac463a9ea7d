//! Kubernetes' label selectors.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

/// Whether `labels` meet every requirement. An empty selector matches everything, and a malformed one nothing.
pub fn matches(selector: &LabelSelector, labels: &BTreeMap<String, String>) -> bool {
    let value = |key: &String| labels.get(key).map(String::as_str);
    let mut expressions = selector.match_expressions.iter().flatten();
    selector.match_labels.iter().flatten().all(|(key, wanted)| value(key) == Some(wanted))
        && expressions.all(|it| meets(value(&it.key), &it.operator, it.values.as_deref()))
}

/// Whether the selector has no requirement.
pub fn is_empty(selector: &LabelSelector) -> bool {
    selector.match_labels.iter().all(BTreeMap::is_empty) && selector.match_expressions.iter().all(Vec::is_empty)
}

/// Whether a value, or the lack of one, meets a requirement. Nothing meets a malformed one.
pub fn meets(value: Option<&str>, operator: &str, values: Option<&[String]>) -> bool {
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
