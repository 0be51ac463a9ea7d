//! Label selectors, as pools use them.

use std::collections::BTreeMap;

use garboard_api::selector;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

/// Whether `labels` meet every requirement. An empty selector matches nothing, and neither does a malformed one.
pub fn selects(selector: &LabelSelector, labels: &BTreeMap<String, String>) -> bool {
    !selector::is_empty(selector) && selector::matches(selector, labels)
}
