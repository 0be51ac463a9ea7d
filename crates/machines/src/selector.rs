//! Label selectors, as pools use them.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

/// Whether `labels` meet every requirement. An empty selector matches nothing, and neither does a malformed one.
pub fn selects(selector: &LabelSelector, labels: &BTreeMap<String, String>) -> bool {
    let meets = |LabelSelectorRequirement { key, operator, values }: &LabelSelectorRequirement| {
        let (value, values) = (labels.get(key), values.as_deref().unwrap_or_default());
        match (operator.as_str(), values) {
            ("In", [_, ..]) => value.is_some_and(|value| values.contains(value)),
            ("NotIn", [_, ..]) => value.is_none_or(|value| !values.contains(value)),
            ("Exists", []) => value.is_some(),
            ("DoesNotExist", []) => value.is_none(),
            _ => false,
        }
    };
    let equalities = selector.match_labels.iter().flatten().map(|(key, value)| labels.get(key) == Some(value));
    let mut verdicts = equalities.chain(selector.match_expressions.iter().flatten().map(meets)).peekable();
    verdicts.peek().is_some() && verdicts.all(|is_met| is_met)
}
