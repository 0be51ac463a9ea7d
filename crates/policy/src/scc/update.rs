//! What an update changes, as far as SCCs care.

use serde_json::Value;

use super::pod::annotation;
use super::{RECORDED_SCC, seccomp};

/// The garbage collector's fields, then those that the API server sets whatever the client sent.
const IGNORED_METADATA: [&str; 8] = [
    "ownerReferences",
    "finalizers",
    "managedFields",
    "creationTimestamp",
    "generation",
    "resourceVersion",
    "selfLink",
    "uid",
];
const IGNORED_ANNOTATION: &str = "k8s.ovn.org/pod-networks";

/// Whether the update is housekeeping, which controllers do to pods that they could not create.
pub(super) fn is_ignorable(old: &Value, new: &Value) -> bool {
    same_spec(old, new)
        && same(&old["metadata"], &new["metadata"], |key| key != "annotations" && !IGNORED_METADATA.contains(&key))
        && same_annotations(old, new, |key| key != IGNORED_ANNOTATION)
}

/// Whether it changes only the metadata of a pod that began before SCCs applied to it.
///
/// Such a pod never got an SCC's defaults and cannot get them now, so to demand them would freeze its labels.
pub(super) fn relabels_unadmitted_pod(old: &Value, new: &Value) -> bool {
    let overrides_spec =
        |key: &str| key == seccomp::POD_ANNOTATION || key.starts_with(seccomp::CONTAINER_ANNOTATION_PREFIX);
    annotation(old, RECORDED_SCC).is_none() && same_spec(old, new) && same_annotations(old, new, overrides_spec)
}

fn same_spec(old: &Value, new: &Value) -> bool {
    new["spec"].is_object() && same(&old["spec"], &new["spec"], |key| key != "schedulingGates")
}

fn same_annotations(old: &Value, new: &Value, counts: impl Fn(&str) -> bool) -> bool {
    same(&old["metadata"]["annotations"], &new["metadata"]["annotations"], counts)
}

/// Whether two objects, either of which may be absent, agree on the keys that count.
fn same(old: &Value, new: &Value, counts: impl Fn(&str) -> bool) -> bool {
    let within = |first: &Value, second: &Value| match first {
        Value::Object(fields) => fields.iter().all(|(key, value)| !counts(key) || second[key] == *value),
        other => other.is_null(),
    };
    within(old, new) && within(new, old)
}
