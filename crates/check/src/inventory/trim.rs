//! Drops what no rule reads: most of a must-gather's bulk, and every place where a secret could be.

use garboard_policy::scc::RECORDED_SCC;
use serde_json::{Map, Value};

use crate::field::{self, Path};
use crate::kinds::*;
use crate::rules::{capabilities, hosted, network};
use crate::template;

/// The starts of the annotations that rules read on any object.
const ANNOTATIONS: [&str; 10] = [
    "capability.openshift.io/",
    "check.garboard.internal/",
    "container.seccomp.",
    "include.release.openshift.io/self-managed",
    "kubernetes.io/config.mirror",
    "machineconfiguration.openshift.io/",
    "openshift.io/required-scc",
    RECORDED_SCC,
    "seccomp.",
    "volume.beta.kubernetes.io/storage-class",
];

/// Cuts `body` down. Returns whether the object is worth keeping.
pub fn trim(kind: &str, (namespace, name): (&str, &str), is_stored: bool, body: &mut Value) -> bool {
    let templates = template::paths(kind, body);
    let is_read = !templates.is_empty() || LISTED.iter().any(|listed| listed.kind == kind);
    if is_stored && !is_read && !capabilities::may_concern(kind, body) {
        return false;
    }
    match kind {
        _ if !templates.is_empty() => workload(kind, is_stored, &templates, body),
        CONFIG_MAP if READ_CONFIG_MAPS.contains(&(namespace, name)) => only(body, &["metadata", "data"]),
        NODE => {
            at(body, "status", |status| only(status, &["addresses", "conditions", "daemonEndpoints"]));
            each(body, "status.conditions", |it| only(it, &["type", "status", "reason", "message"]));
        }
        OPERATOR => at(body, "status", |status| only(status, &["conditions", "versions"])),
        MACHINE_CONFIG => spec_only(body, &["extensions"]),
        CRD => spec_only(body, &["group", "names"]),
        MACHINE | CLUSTER_API_MACHINE => only(body, &["metadata", "status"]),
        SERVICE_ACCOUNT => only(body, &["metadata", "automountServiceAccountToken"]),
        ROUTE => network::judge_route(body),
        ROLE | CLUSTER_ROLE | NETWORK_POLICY if !is_stored => {}
        ROLE | CLUSTER_ROLE => at(body, "rules", keep_rules_about_sccs),
        MUTATING | VALIDATING => each(body, "webhooks", |it| at(it, "clientConfig", |to| only(to, &["service"]))),
        NAMESPACE | QUOTA | CLUSTER_QUOTA | SERVICE | CLAIM | BUDGET | SCC | BINDING | CLUSTER_BINDING | CSR
        | VERSION | FEATURE_GATE | NETWORK | POOL => {}
        _ => only(body, &["metadata"]),
    }
    without(body, &["apiVersion", "kind"]);
    at(body, "metadata", |metadata| self::metadata(kind, metadata));
    without_nulls(body);
    true
}

fn metadata(kind: &str, metadata: &mut Value) {
    let own: &[&str] = match kind {
        POD => &["deletionTimestamp", "deletionGracePeriodSeconds"],
        CSR | MACHINE | CLUSTER_API_MACHINE => &["name", "creationTimestamp"],
        SCC | POOL | NAMESPACE | CLUSTER_QUOTA => &["name", "deletionTimestamp", "generation"],
        _ => &[],
    };
    let is_kept = |key: &str| own.contains(&key) || ["annotations", "labels", "ownerReferences"].contains(&key);
    retain(metadata, |key, _| is_kept(key));
    // A quota may select a namespace by any annotation.
    let is_read = |key: &str| ANNOTATIONS.iter().any(|start| key.starts_with(start));
    let is_wanted = |key: &str| is_read(key) || kind == NAMESPACE && !key.starts_with("kubectl.kubernetes.io/");
    at(metadata, "annotations", |annotations| retain(annotations, |key, _| is_wanted(key)));
    at(metadata, "ownerReferences", |owners| {
        owners.as_array_mut().into_iter().for_each(|owners| owners.retain(|owner| owner["controller"] == true));
    });
    each(metadata, "ownerReferences", |owner| only(owner, &["kind", "name", "controller"]));
    // As in the API server, a label without a value is an empty one.
    let labels = metadata.get_mut("labels").and_then(Value::as_object_mut);
    labels.into_iter().flat_map(Map::values_mut).filter(|value| value.is_null()).for_each(|value| *value = "".into());
    retain(metadata, |_, value| value.as_object().is_none_or(|map| !map.is_empty()));
}

fn workload(kind: &str, is_stored: bool, templates: &[Path], body: &mut Value) {
    let is_admitted = is_stored && template::is_past_admission(kind, body);
    for template in templates {
        if let Some(pod) = template.get_mut(body) {
            self::pod(pod, is_admitted);
            if kind != POD {
                at(pod, "metadata", |metadata| self::metadata(POD, metadata));
            }
        }
    }
    match kind {
        POD => at(body, "status", pod_status),
        POD_TEMPLATE => only(body, &["metadata", "template"]),
        BUNDLE => spec_only(body, &["install"]),
        _ => {
            only(body, &["metadata", "spec", "status"]);
            at(body, "spec", |spec| only(spec, &["template", "jobTemplate", "replicas", "volumeClaimTemplates"]));
            each(body, "status.conditions", |it| only(it, &["type", "status"]));
        }
    }
}

/// What SCC admission might read stays unless it is known not to, so that a new field cannot be lost here.
fn pod(pod: &mut Value, is_admitted: bool) {
    let is_hosted = hosted::may_be_a_component(pod);
    let Some(spec) = pod.get_mut("spec") else { return };
    without(spec, &["tolerations", "topologySpreadConstraints", "nodeSelector", "imagePullSecrets", "dnsConfig"]);
    at(spec, "affinity", |affinity| without(affinity, &["nodeAffinity"]));
    if is_admitted && !is_hosted {
        let for_quotas = ["activeDeadlineSeconds", "affinity", "overhead", "priorityClassName", "resources"];
        retain(spec, |key, _| key == "nodeName" || for_quotas.contains(&key) || template::CONTAINERS.contains(&key));
    }
    for list in template::CONTAINERS {
        each(spec, list, |container| {
            without(container, &["env", "envFrom", "lifecycle", "livenessProbe", "readinessProbe", "startupProbe"]);
            if is_hosted {
                at(container, "command", flag_names);
                at(container, "args", flag_names);
            } else if is_admitted {
                only(container, &["name", "image", "resources", "restartPolicy"]);
            } else {
                without(container, &["command", "args"]);
            }
        });
    }
}

/// Leaves the names of the flags in a command line, also in one that a shell is given, and none of their values.
fn flag_names(words: &mut Value) {
    let flags = field::texts(words).flat_map(str::split_whitespace).filter_map(|word| word.strip_prefix("--"));
    *words = flags.filter_map(|flag| flag.split('=').next()).collect();
}

fn pod_status(status: &mut Value) {
    const STATUSES: [&str; 2] = ["containerStatuses", "initContainerStatuses"];
    retain(status, |key, _| key == "phase" || key == "conditions" || STATUSES.contains(&key));
    let conditions = status.get_mut("conditions").and_then(Value::as_array_mut);
    conditions.into_iter().for_each(|all| all.retain(|condition| condition["type"] == "Ready"));
    each(status, "conditions", |condition| only(condition, &["type", "status"]));
    for list in STATUSES {
        each(status, list, |container| only(container, &["name", "resources", "allocatedResources"]));
    }
    // Only a container that tells its resources can differ from its spec.
    retain(status, |key, all| {
        !STATUSES.contains(&key) || field::items(all).iter().any(|it| it["resources"].is_object())
    });
}

fn keep_rules_about_sccs(rules: &mut Value) {
    let is_about_sccs =
        |rule: &Value| field::texts(&rule["resources"]).any(|it| it == "*" || it.starts_with("securitycontext"));
    rules.as_array_mut().into_iter().for_each(|rules| rules.retain(is_about_sccs));
}

fn spec_only(body: &mut Value, keys: &[&str]) {
    only(body, &["metadata", "spec"]);
    at(body, "spec", |spec| only(spec, keys));
}

/// A null field means what an absent one does.
fn without_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.retain(|_, field| {
            without_nulls(field);
            !field.is_null()
        }),
        Value::Array(items) => items.iter_mut().for_each(without_nulls),
        _ => {}
    }
}

fn retain(value: &mut Value, is_kept: impl Fn(&str, &Value) -> bool) {
    value.as_object_mut().into_iter().for_each(|fields| fields.retain(|key, field| is_kept(key, field)));
}

fn only(value: &mut Value, keys: &[&str]) {
    retain(value, |key, _| keys.contains(&key));
}

fn without(value: &mut Value, keys: &[&str]) {
    retain(value, |key, _| !keys.contains(&key));
}

fn at(value: &mut Value, keys: &str, change: impl FnOnce(&mut Value)) {
    if let Some(inner) = keys.split('.').try_fold(value, |value, key| value.get_mut(key)) {
        change(inner);
    }
}

fn each(value: &mut Value, keys: &str, change: impl FnMut(&mut Value)) {
    at(value, keys, |list| list.as_array_mut().into_iter().flatten().for_each(change));
}
