//! What goes when features, or all of Garboard, are taken off a cluster.

use garboard_policy::namespace::{MCS, SUPPLEMENTAL_GROUPS, UID_RANGE};
use garboard_policy::pod_security;
use garboard_release::NAMESPACE;
use serde_json::{Map, Value, json};

use crate::{Feature, LABEL};

/// An API version and a kind.
pub type Type = (&'static str, &'static str);

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
const RBAC: &str = "rbac.authorization.k8s.io/v1";
const FLOW: &str = "flowcontrol.apiserver.k8s.io/v1";

/// What the pods make for the API server to call them by. Left behind, it would stop pods or namespaces' deletion.
pub const HOOKS: [(Feature, Type, &str); 4] = [
    (Feature::Policy, (ADMISSION, "ValidatingWebhookConfiguration"), "0000-garboard-scc"),
    (Feature::Policy, (ADMISSION, "MutatingWebhookConfiguration"), "0000-garboard-scc"),
    (Feature::Policy, (ADMISSION, "ValidatingWebhookConfiguration"), "garboard-quota"),
    (Feature::Projects, ("apiregistration.k8s.io/v1", "APIService"), "v1.project.openshift.io"),
];

/// What else they make.
pub const BY_PRODUCTS: [(Feature, Type, &str); 3] = [
    (Feature::Policy, ("v1", "Secret"), "base-authority"),
    (Feature::Projects, ("v1", "Secret"), "projects-authority"),
    (Feature::Machines, ("config.openshift.io/v1", "ClusterOperator"), "machine-config"),
];

/// These go first of the labelled objects: without them no pod can put a hook back.
pub const BINDINGS: [Type; 2] = [(RBAC, "ClusterRoleBinding"), (RBAC, "RoleBinding")];

/// The other labelled kinds that hold nothing of users', in the order in which they go. The settings are last.
pub const MACHINERY: [Type; 15] = [
    ("apps/v1", "Deployment"),
    ("apps/v1", "DaemonSet"),
    (ADMISSION, "ValidatingAdmissionPolicyBinding"),
    (ADMISSION, "ValidatingAdmissionPolicy"),
    ("policy/v1", "PodDisruptionBudget"),
    ("v1", "Service"),
    (RBAC, "ClusterRole"),
    (RBAC, "Role"),
    ("v1", "Secret"),
    ("v1", "ServiceAccount"),
    (FLOW, "FlowSchema"),
    (FLOW, "PriorityLevelConfiguration"),
    ("scheduling.k8s.io/v1", "PriorityClass"),
    ("config.openshift.io/v1", "ClusterOperator"),
    ("v1", "ConfigMap"),
];

/// One of Garboard's namespaces stays if it holds any of these that [is a user's](is_users).
pub const CONTENT: [Type; 12] = [
    ("v1", "Pod"),
    ("v1", "Service"),
    (RBAC, "RoleBinding"),
    ("networking.k8s.io/v1", "NetworkPolicy"),
    ("batch/v1", "Job"),
    ("v1", "ConfigMap"),
    ("v1", "Secret"),
    ("v1", "PersistentVolumeClaim"),
    ("apps/v1", "Deployment"),
    ("apps/v1", "DaemonSet"),
    ("apps/v1", "StatefulSet"),
    ("batch/v1", "CronJob"),
];

/// Whether an installation made it.
pub fn is_owned(object: &Value) -> bool {
    object["metadata"]["labels"][LABEL] == crate::manifests::stamp(object)
}

/// Whether neither an installation nor Kubernetes made it.
pub fn is_users(object: &Value) -> bool {
    let is_own_pod = object["metadata"]["labels"][crate::workloads::PROCESS_LABEL].is_string();
    !is_owned(object) && !is_own_pod && object["metadata"]["name"] != "kube-root-ca.crt"
}

/// On a namespace that was there before the installation, which therefore never deletes it.
pub const ADOPTED: &str = "install.garboard.internal/adopted";

/// Whether an object with the name of one of the [`HOOKS`] is Garboard's, and not a namesake.
pub fn is_own_hook(object: &Value) -> bool {
    // A cluster that `up` runs has the same names, and its webhooks have URLs.
    let is_anothers = |hook: &Value| hook["clientConfig"]["service"]["namespace"] != NAMESPACE;
    !object["webhooks"].as_array().is_some_and(|hooks| hooks.iter().any(is_anothers))
        && (object["kind"] != "APIService" || object["spec"]["service"]["namespace"] == NAMESPACE)
}

/// Whether `base` set a key of a namespace's `labels` or `annotations`.
pub fn is_set_by_base(namespace: &Value, field: &str, key: &str) -> bool {
    let entries = namespace["metadata"]["managedFields"].as_array().into_iter().flatten();
    let mut own = entries.filter(|entry| entry["manager"] == "garboard-base");
    own.any(|entry| entry["fieldsV1"]["f:metadata"][format!("f:{field}")].get(format!("f:{key}")).is_some())
}

/// The merge patch that takes off a namespace the labels which `base` set, and with `purge` its ranges too.
///
/// Those labels rely on the defaults that SCCs give, so left behind they would refuse most pods.
pub fn unlabelled(namespace: &Value, purge: bool) -> Option<Value> {
    let is_own = |field: &str, key: &str| is_set_by_base(namespace, field, key);
    let gone = |field: &str, keys: Vec<&str>| {
        Map::from_iter(keys.into_iter().filter(|key| is_own(field, key)).map(|key| (key.to_owned(), Value::Null)))
    };
    let labels = gone("labels", pod_security::labels().collect());
    let ranges = [UID_RANGE, SUPPLEMENTAL_GROUPS, MCS].into_iter().filter(|_| purge);
    let annotations = gone("annotations", ranges.chain([pod_security::ANNOTATION]).collect());
    let is_needed = !labels.is_empty() || !annotations.is_empty();
    is_needed.then(|| json!({ "metadata": { "labels": labels, "annotations": annotations } }))
}
