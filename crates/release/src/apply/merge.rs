//! Which parts of a live object are the release's, kind by kind.

use serde_json::{Map, Value, json};

use super::desired::is_cluster_version;
use crate::ObjectId;

/// How one field of the manifest bears on the live object.
#[derive(Clone, Copy)]
enum Rule {
    /// It becomes the manifest's, and goes back to its default if the manifest has none.
    Exact,
    /// It becomes the manifest's if the manifest has one.
    IfGiven,
    /// The manifest's keys win, and other keys survive.
    Keys,
    /// The manifest's items are added, and other items survive.
    Items,
    /// It is not the release's.
    Live,
    /// Each named field has its rule; the second rule is for the rest.
    Fields(&'static [(&'static str, Rule)], &'static Rule),
}

use Rule::{Exact, Fields, IfGiven, Items, Keys, Live};

const METADATA: Rule = Fields(&[("annotations", Keys), ("labels", Keys)], &Live);

const POD: Rule = Fields(
    &[
        ("automountServiceAccountToken", Exact),
        ("containers", Exact),
        ("dnsPolicy", Exact),
        ("hostIPC", Exact),
        ("hostNetwork", Exact),
        ("hostPID", Exact),
        ("hostUsers", Exact),
        ("initContainers", Exact),
        ("nodeSelector", Keys),
        ("securityContext", Exact),
        ("shareProcessNamespace", Exact),
        ("terminationGracePeriodSeconds", Exact),
        ("tolerations", Items),
        ("volumes", Exact),
    ],
    &IfGiven,
);
const TEMPLATE: (&str, Rule) = ("template", Fields(&[("metadata", METADATA), ("spec", POD)], &Live));
const ROLLOUT: Rule = Fields(
    &[("minReadySeconds", Exact), ("paused", Exact), ("replicas", Exact), ("strategy", Exact), TEMPLATE],
    &IfGiven,
);
const JOB: Rule = Fields(&[("suspend", Exact), TEMPLATE], &IfGiven);
const CRON_JOB: Rule = Fields(&[("jobTemplate", Fields(&[("metadata", METADATA), ("spec", JOB)], &Live))], &Exact);
const SERVICE: Rule = Fields(&[("externalName", Exact), ("ports", Exact), ("selector", Exact), ("type", Exact)], &Live);

/// The rule for the fields beside `metadata` and `status`, or nothing for a kind that has no rules of its own.
fn content_rule(id: &ObjectId, desired: &Value) -> Option<Rule> {
    const RBAC: &str = "rbac.authorization.k8s.io";
    Some(match id.group_kind() {
        ("", "ConfigMap") => Fields(&[("binaryData", Keys), ("data", Keys)], &IfGiven),
        ("", "Namespace") => Live,
        ("", "PersistentVolumeClaim") => Fields(&[("spec", Keys)], &Live),
        ("", "Service") => Fields(&[("spec", SERVICE)], &Live),
        ("", "ServiceAccount") => Fields(&[("automountServiceAccountToken", Exact)], &Items),
        ("apps", "Deployment" | "DaemonSet") => Fields(&[("spec", ROLLOUT)], &Live),
        ("batch", "Job") => Fields(&[("spec", JOB)], &Live),
        ("batch", "CronJob") => Fields(&[("spec", CRON_JOB)], &Live),
        (RBAC, "ClusterRole") if desired["aggregationRule"].is_object() => Fields(&[("rules", Live)], &Exact),
        (RBAC, _) => Fields(&[], &Exact),
        _ if id.is_crd() || is_webhook_configuration(id) => Fields(&[], &Exact),
        _ => return None,
    })
}

/// `live` with the release's parts made what `desired` says.
pub(super) fn merged(id: &ObjectId, desired: &Value, live: &Value) -> Value {
    let (content, metadata) = match content_rule(id, desired) {
        Some(rule) => (rule, METADATA),
        None => (Fields(&[], &IfGiven), Fields(&[("annotations", Exact), ("labels", Exact)], &Live)),
    };
    let mut object = apply(content, desired, live);
    let Some(fields) = object.as_object_mut() else { return object };
    let mut metadata = apply(metadata, &desired["metadata"], &live["metadata"]);
    merge_owners(&mut metadata, &desired["metadata"]);
    fields.insert("metadata".into(), metadata);
    fields.extend(live.get("status").map(|status| ("status".into(), status.clone())));
    keep_injected_bundles(id, &mut object, live);
    object
}

/// Where `live` differs from its [`merged`] self: the path, the live value and the merged one.
pub(super) fn differences(id: &ObjectId, desired: &Value, live: &Value) -> Vec<Value> {
    let mut merged = merged(id, desired, live);
    // For a kind without rules of its own, metadata alone is no reason to write.
    if let (None, Some(metadata)) = (content_rule(id, desired), merged.get_mut("metadata")) {
        metadata.clone_from(&live["metadata"]);
    }
    let mut found = Vec::new();
    compare("", live, &merged, &mut found);
    found
}

fn compare(path: &str, live: &Value, merged: &Value, found: &mut Vec<Value>) {
    match (live, merged) {
        _ if live == merged => {}
        (Value::Object(old), Value::Object(new)) => {
            for key in old.keys().chain(new.keys().filter(|key| !old.contains_key(*key))) {
                compare(&format!("{path}/{key}"), &live[key], &merged[key], found);
            }
        }
        (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
            for (index, (old, new)) in old.iter().zip(new).enumerate() {
                compare(&format!("{path}/{index}"), old, new, found);
            }
        }
        _ => found.push(json!([path, live, merged])),
    }
}

/// Null stands for an absent field throughout.
fn apply(rule: Rule, desired: &Value, live: &Value) -> Value {
    match (rule, desired) {
        (Live, _) | (IfGiven | Keys | Items, Value::Null) => live.clone(),
        (Keys, Value::Object(_)) => apply(Fields(&[], &IfGiven), desired, live),
        (Items, Value::Array(wanted)) => {
            let present = live.as_array().map_or(&[][..], Vec::as_slice);
            let missing = wanted.iter().filter(|item| !present.iter().any(|other| is_same_item(item, other)));
            present.iter().chain(missing).cloned().collect()
        }
        (Fields(rules, rest), Value::Object(_) | Value::Null) => {
            let keys = [live, desired].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
            let keys: std::collections::BTreeSet<&String> = keys.collect();
            let field = |key: &String| {
                let rule = rules.iter().find(|(name, _)| name == key).map_or(*rest, |(_, rule)| *rule);
                Some((key.clone(), apply(rule, &desired[key], &live[key]))).filter(|(_, value)| !value.is_null())
            };
            let fields: Map<String, Value> = keys.into_iter().filter_map(field).collect();
            if fields.is_empty() && live.is_null() { Value::Null } else { fields.into() }
        }
        // A value of the wrong shape goes through as it is, for the API server to refuse.
        (Exact | IfGiven | Keys | Items | Fields(..), _) => desired.clone(),
    }
}

/// The API server drops empty fields, and an item that never matched would be added again on every pass.
fn is_same_item(one: &Value, other: &Value) -> bool {
    let filled = |item: &Value| {
        let mut fields = item.as_object()?.clone();
        fields.retain(|_, value| !value.is_null() && value != "");
        Some(fields)
    };
    one == other || filled(one).is_some_and(|fields| Some(fields) == filled(other))
}

/// Other owners survive; an earlier ClusterVersion does not.
fn merge_owners(metadata: &mut Value, desired: &Value) {
    let list = |metadata: &Value| metadata["ownerReferences"].as_array().cloned().unwrap_or_default();
    let (mut owners, wanted) = (list(metadata), list(desired));
    let before = owners.clone();
    owners.retain(|owner| !is_cluster_version(owner) || wanted.iter().any(|other| other["uid"] == owner["uid"]));
    for mut owner in wanted {
        if !owners.iter().any(|other| other["uid"] == owner["uid"]) {
            // An object can have one controller only.
            if owners.iter().any(|other| other["controller"] == true) {
                json_patch::merge(&mut owner, &json!({ "controller": null }));
            }
            owners.push(owner);
        }
    }
    if let (true, Some(metadata)) = (owners != before, metadata.as_object_mut()) {
        metadata.insert("ownerReferences".into(), owners.into());
    }
}

fn is_webhook_configuration(id: &ObjectId) -> bool {
    id.group == "admissionregistration.k8s.io" && id.kind.ends_with("WebhookConfiguration")
}

/// A CA bundle that the service CA injected is that controller's, not the release's.
fn keep_injected_bundles(id: &ObjectId, object: &mut Value, live: &Value) {
    let annotations = &object["metadata"]["annotations"];
    if annotations["service.beta.openshift.io/inject-cabundle"] != "true" {
        return;
    }
    let keep = |holder: Option<&mut Value>, live_holder: Option<&Value>| {
        if let (Some(Value::Object(holder)), Some(bundle)) = (holder, live_holder.and_then(|h| h.get("caBundle"))) {
            holder.insert("caBundle".into(), bundle.clone());
        }
    };
    if is_webhook_configuration(id) {
        for webhook in object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten() {
            let live_webhook = live["webhooks"].as_array().into_iter().flatten().find(|w| w["name"] == webhook["name"]);
            keep(webhook.get_mut("clientConfig"), live_webhook.map(|webhook| &webhook["clientConfig"]));
        }
    } else if id.is_crd() {
        let pointer = "/spec/conversion/webhook/clientConfig";
        keep(object.pointer_mut(pointer), live.pointer(pointer));
    } else if id.group_kind() == ("apiregistration.k8s.io", "APIService") {
        keep(object.get_mut("spec"), live.get("spec"));
    }
}
