//! No webhook that fails closed stands in the way of its own pods.

use std::collections::BTreeMap;

use garboard_api::selector;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

use crate::examination::Examination;
use crate::field::{self, Path, items, text, texts};
use crate::{Rule, kinds};

const NAME_LABEL: &str = "kubernetes.io/metadata.name";

pub fn check(examination: &mut Examination) {
    let inventory = examination.inventory;
    let mut configurations =
        inventory.of_cluster(kinds::MUTATING).chain(inventory.of_cluster(kinds::VALIDATING)).peekable();
    if configurations.peek().is_none() && !inventory.is_gathered(kinds::MUTATING) {
        examination.has(Rule::WebhookDeadlock, &[kinds::VALIDATING]);
    }
    for object in configurations {
        for (index, webhook) in items(&object.body()["webhooks"]).iter().enumerate() {
            let service = &webhook["clientConfig"]["service"];
            let (namespace, name) = (text(&service["namespace"]), text(&service["name"]));
            match blocks_itself(examination, webhook, namespace, name) {
                Ok(false) => {}
                Err(lack) => examination.skip_object(Rule::WebhookDeadlock, object, lack),
                Ok(true) => {
                    let message = format!(
                        "the webhook {} fails closed, and is asked about the pods of its own Service {namespace}/{name}. \
                         Once they are all down, none can be created again",
                        text(&webhook["name"])
                    );
                    let fix = format!(
                        "give it a namespaceSelector with `{NAME_LABEL} NotIn [{namespace}]`, or set failurePolicy to Ignore"
                    );
                    let field = if webhook["failurePolicy"].is_null() { "name" } else { "failurePolicy" };
                    let path = Path::of("webhooks").index(index).key(field);
                    examination.report(Rule::WebhookDeadlock, object, message, fix).mark(path, "fails closed");
                }
            }
        }
    }
}

/// The error is what would be needed to tell.
fn blocks_itself(
    examination: &Examination,
    webhook: &Value,
    namespace: &str,
    service: &str,
) -> Result<bool, &'static str> {
    let is_served_by_pods = !service.is_empty() && (namespace, service) != ("default", "kubernetes");
    if !is_served_by_pods || webhook["failurePolicy"] == "Ignore" || !items(&webhook["rules"]).iter().any(sees_new_pods)
    {
        return Ok(false);
    }
    let [of_namespaces, of_objects] =
        ["namespaceSelector", "objectSelector"].map(|key| field::selector(&webhook[key]).unwrap_or_default());
    let is_selected = selector::matches(&of_namespaces, &examination.namespace_named(namespace).labels);
    let is_certain = examination.find(kinds::NAMESPACE, "", namespace).is_some() || is_by_name(&of_namespaces);
    if is_certain && !is_selected {
        return Ok(false);
    }
    match backends(examination, namespace, service) {
        Some(pods) if !pods.iter().any(|labels| selector::matches(&of_objects, labels)) => return Ok(false),
        None if !selector::is_empty(&of_objects) => return Err("the input lacks the Service or the pods behind it"),
        _ => {}
    }
    match (is_certain, items(&webhook["matchConditions"])) {
        (false, _) => Err("the input lacks the Namespace of its Service, whose labels decide"),
        (true, [_, ..]) => Err("its matchConditions are not evaluated"),
        (true, []) => Ok(true),
    }
}

fn sees_new_pods(rule: &Value) -> bool {
    let has = |key: &str, wanted: &[&str]| texts(&rule[key]).any(|it| it == "*" || wanted.contains(&it));
    has("operations", &["CREATE"])
        && has("apiGroups", &[""])
        && has("apiVersions", &["v1"])
        && has("resources", &["pods", "pods/*", "*/*"])
        && rule["scope"] != "Cluster"
}

fn is_by_name(selector: &LabelSelector) -> bool {
    let expressions = selector.match_expressions.iter().flatten().map(|expression| &expression.key);
    selector.match_labels.iter().flat_map(BTreeMap::keys).chain(expressions).all(|key| key == NAME_LABEL)
}

/// The labels of the pods behind a Service that need the API server to come back. Nothing if they are not known.
fn backends(examination: &Examination, namespace: &str, service: &str) -> Option<Vec<BTreeMap<String, String>>> {
    let wanted = field::text_map(&examination.find(kinds::SERVICE, namespace, service)?.body()["spec"]["selector"]);
    if wanted.is_empty() {
        return Some(Vec::new());
    }
    let inventory = examination.inventory;
    let neighbours = inventory.everything().filter(|object| examination.namespace_of(object) == namespace);
    let mut found = Vec::new();
    for maker in neighbours.filter_map(|object| inventory.as_maker(object)) {
        let pods = maker.templates().map(|(_, pod)| (field::labels(pod), field::is_mirror(pod)));
        found.extend(pods.filter(|(labels, _)| wanted.iter().all(|(key, value)| labels.get(key) == Some(value))));
    }
    (!found.is_empty())
        .then(|| found.into_iter().filter(|(_, is_static)| !is_static).map(|(labels, _)| labels).collect())
}
