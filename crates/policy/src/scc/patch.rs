//! Writes defaults as a JSON patch that touches nothing else.

use json_patch::jsonptr::PointerBuf;
use json_patch::{AddOperation, Patch, PatchOperation, RemoveOperation};
use serde_json::{Map, Value, json};

use super::trial::{Holder, Setting};
use super::{RECORDED_SCC, SUBJECT_TYPE, seccomp};

/// Fills in `defaults`, and records which SCC they came from and who could use it.
pub(super) fn admitted(pod: &Value, defaults: &[(Holder, Setting)], scc: &str, subject_type: &str) -> Patch {
    let mut operations = Vec::new();
    let mut annotations = json!({RECORDED_SCC: scc, SUBJECT_TYPE: subject_type});
    let place = |holder: &Holder| holder.map(|container| container.place);
    for settings in defaults.chunk_by(|(first, _), (second, _)| place(first) == place(second)) {
        let mut context = Map::new();
        for (_, setting) in settings {
            let (field, value) = match setting {
                Setting::SeccompAnnotation(profile) => {
                    annotations[seccomp::POD_ANNOTATION] = json!(profile);
                    continue;
                }
                Setting::SeccompField(profile) => ("seccompProfile", profile.map_or(Value::Null, seccomp::field)),
                Setting::FsGroup(group) => ("fsGroup", json!(group)),
                Setting::SupplementalGroup(group) => ("supplementalGroups", json!([group])),
                Setting::SeLinux(label) => {
                    ("seLinuxOptions", label.parts().into_iter().filter(|(_, part)| !part.is_empty()).collect())
                }
                Setting::RunAsUser(uid) => ("runAsUser", json!(uid)),
                Setting::RunAsNonRoot => ("runAsNonRoot", json!(true)),
                Setting::Capabilities { add, drop } => {
                    let lists = [("add", add), ("drop", drop)].into_iter().filter(|(_, names)| !names.is_empty());
                    ("capabilities", lists.map(|(list, names)| (list, json!(names))).collect())
                }
                Setting::ReadOnlyRoot => ("readOnlyRootFilesystem", json!(true)),
                Setting::AllowEscalation(allowed) => ("allowPrivilegeEscalation", json!(allowed)),
            };
            context.insert(field.into(), value);
        }
        let (mut path, mut holder) = (PointerBuf::from_tokens(["spec"]), &pod["spec"]);
        if let Some(place) = settings.first().and_then(|(holder, _)| place(holder)) {
            path.push_back(place.list);
            path.push_back(place.index);
            holder = &holder[place.list][place.index];
        }
        merge(&mut operations, &path, holder, "securityContext", Value::Object(context));
    }
    annotate(&mut operations, pod, annotations);
    Patch(operations)
}

/// Removes the annotations that record an SCC.
pub(super) fn unrecorded(pod: &Value) -> Patch {
    let mut operations = Vec::new();
    annotate(&mut operations, pod, json!({RECORDED_SCC: null, SUBJECT_TYPE: null}));
    Patch(operations)
}

fn annotate(operations: &mut Vec<PatchOperation>, pod: &Value, annotations: Value) {
    merge(operations, &PointerBuf::new(), pod, "metadata", Value::from_iter([("annotations", annotations)]));
}

/// Adds the operations that do to `parent[key]` what `wanted` would as a merge patch, in which null removes.
fn merge(operations: &mut Vec<PatchOperation>, parent_path: &PointerBuf, parent: &Value, key: &str, wanted: Value) {
    let present = &parent[key];
    if *present == wanted {
        return;
    }
    let path = parent_path.with_trailing_token(key);
    match wanted {
        Value::Null => operations.push(PatchOperation::Remove(RemoveOperation { path })),
        Value::Object(fields) if present.is_object() => {
            fields.into_iter().for_each(|(key, wanted)| merge(operations, &path, present, &key, wanted));
        }
        mut value => {
            remove_nulls(&mut value);
            operations.push(PatchOperation::Add(AddOperation { path, value }));
        }
    }
}

fn remove_nulls(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| !field.is_null());
        fields.values_mut().for_each(remove_nulls);
    }
}
