//! What creating or updating a project does to its namespace.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::api::rbac::v1::{RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::refusal::Fault;
use super::{
    API_VERSION, DESCRIPTION, DISPLAY_NAME, LAST_APPLIED, Project, ProjectRequest, REQUESTER, Refusal, is_dns_label,
};

const RESERVED: [&str; 3] = ["kube", "kubernetes", "openshift"];
const EDITABLE: [&str; 2] = [DISPLAY_NAME, DESCRIPTION];
const NOT_A_LABEL: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', \
                           must start and end with an alphanumeric character, and must be no more than 63 characters";

type Strings = BTreeMap<String, String>;

/// Reads a body, which has to be of `kind` if it names one.
pub fn decode<T: DeserializeOwned>(kind: &str, body: Value) -> Result<T, Refusal> {
    let is = |field: &str, wanted: &str| body[field].as_str().is_none_or(|given| given.is_empty() || given == wanted);
    if !(body.is_object() && is("kind", kind) && is("apiVersion", API_VERSION)) {
        return Err(Refusal::bad_request(format!("the body must be a {kind} of {API_VERSION}")));
    }
    serde_json::from_value(body).map_err(|error| Refusal::bad_request(format!("cannot read the {kind}: {error}")))
}

/// The namespace for a request, and the binding that makes the requester its admin. Of the request's metadata only
/// the name counts.
pub fn requested(request: ProjectRequest, requester: &str) -> Result<(Namespace, RoleBinding), Refusal> {
    let name = request.metadata.name.unwrap_or_default();
    let faults = name_fault(&name).into_iter().chain(display_name_fault(&request.display_name));
    Refusal::unless_faultless("ProjectRequest", &name, faults.collect())?;
    let stem = name.split('-').next().unwrap_or_default();
    if RESERVED.contains(&stem) {
        let which = if stem == name { format!("with the name {stem:?}") } else { format!("starting with \"{stem}-\"") };
        return Err(Refusal::forbidden("project", &name, &format!("cannot request a project {which}")));
    }

    let annotations =
        [(DISPLAY_NAME, request.display_name), (DESCRIPTION, request.description), (REQUESTER, requester.into())];
    let annotations = Some(annotations.map(|(key, value)| (key.to_owned(), value)).into());
    let binding = RoleBinding {
        metadata: ObjectMeta { name: Some("admin".into()), namespace: Some(name.clone()), ..ObjectMeta::default() },
        role_ref: RoleRef { kind: "ClusterRole".into(), name: "admin".into(), ..RoleRef::default() },
        subjects: Some(vec![Subject { kind: "User".into(), name: requester.into(), ..Subject::default() }]),
    };
    let metadata = ObjectMeta { name: Some(name), annotations, ..ObjectMeta::default() };
    Ok((Namespace { metadata, ..Namespace::default() }, binding))
}

/// The namespace for a Project that is created directly. Labels and annotations can exempt a namespace from policy,
/// so only a cluster admin may bring any beyond the display name and description.
pub fn created(project: Project, is_cluster_admin: bool) -> Result<Namespace, Refusal> {
    let name = project.name();
    let faults = name_fault(name).into_iter().chain(project.annotation(DISPLAY_NAME).and_then(display_name_fault));
    Refusal::unless_faultless("Project", name, faults.collect())?;
    if let (false, Some(Fault { field, .. })) = (is_cluster_admin, fixed_changes(&Project::default(), &project).first())
    {
        return Err(Refusal::forbidden("projects", name, &format!("only a cluster admin may set {field}")));
    }
    let ObjectMeta { name, labels, mut annotations, finalizers, owner_references, .. } = project.metadata;
    annotations.iter_mut().for_each(|annotations| drop(annotations.remove(LAST_APPLIED)));
    let metadata = ObjectMeta { name, labels, annotations, finalizers, owner_references, ..ObjectMeta::default() };
    Ok(Namespace { metadata, ..Namespace::default() })
}

/// The merge patch that makes `current`'s namespace what is `proposed`, unless it is so already. A proposed spec and
/// status are ignored, as upstream ignores them.
pub fn updated(current: &Project, proposed: &Project) -> Result<Option<Value>, Refusal> {
    let name = current.name();
    if proposed.name() != name {
        let given = proposed.name();
        return Err(Refusal::bad_request(format!("the name of the object ({given}) does not match the URL ({name})")));
    }
    let is_other =
        |given: &Option<String>, live: &Option<String>| given.iter().any(|text| !text.is_empty()) && given != live;
    let (old, new) = (&current.metadata, &proposed.metadata);
    if is_other(&new.resource_version, &old.resource_version) || is_other(&new.uid, &old.uid) {
        return Err(Refusal::conflict(name));
    }
    let mut faults = fixed_changes(current, proposed);
    faults.extend(proposed.annotation(DISPLAY_NAME).and_then(display_name_fault));
    Refusal::unless_faultless("Project", name, faults)?;

    let changed = EDITABLE.into_iter().filter(|key| current.annotation(key) != proposed.annotation(key));
    let annotations: Map<_, _> = changed.map(|key| (key.into(), json!(proposed.annotation(key)))).collect();
    Ok((!annotations.is_empty())
        .then(|| json!({ "metadata": { "resourceVersion": current.version(), "annotations": annotations } })))
}

/// The two kinds of patch that there are for a project. What may change is in a map, where a strategic merge and a
/// server-side apply come to the same as a plain merge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchKind {
    /// RFC 6902.
    Json,
    /// RFC 7386.
    Merge,
}

/// What a patch proposes.
pub fn patched(current: &Project, kind: PatchKind, patch: &Value) -> Result<Project, Refusal> {
    let mut object = current.to_json();
    match kind {
        PatchKind::Merge => json_patch::merge(&mut object, patch),
        PatchKind::Json => {
            let steps: json_patch::Patch = serde_json::from_value(patch.clone())
                .map_err(|error| Refusal::bad_request(format!("cannot read the patch: {error}")))?;
            // Each copy can double the object, so a short patch could fill the memory.
            if steps.iter().filter(|step| matches!(step, json_patch::PatchOperation::Copy(_))).count() > 2 {
                return Err(Refusal::new(413, "RequestEntityTooLarge", "a patch may have two copy operations at most"));
            }
            if steps.len() > 100 {
                return Err(Refusal::new(413, "RequestEntityTooLarge", "a patch may have 100 operations at most"));
            }
            json_patch::patch(&mut object, &steps)
                .map_err(|error| Refusal::new(422, "Invalid", format!("cannot apply the patch: {error}")))?;
        }
    }
    decode("Project", object)
}

fn name_fault(name: &str) -> Option<Fault> {
    let why = match name {
        _ if name.len() < 2 => "must be at least 2 characters long",
        _ if !is_dns_label(name) => NOT_A_LABEL,
        _ => return None,
    };
    Some(Fault { field: "metadata.name".into(), value: name.into(), why })
}

fn display_name_fault(text: &str) -> Option<Fault> {
    text.contains(['\n', '\t']).then(|| Fault {
        field: format!("metadata.annotations[{DISPLAY_NAME}]"),
        value: text.into(),
        why: "may not contain a new line or tab",
    })
}

/// Each difference in the metadata that only a write to the namespace may make.
fn fixed_changes(Project { metadata: old, .. }: &Project, Project { metadata: new, .. }: &Project) -> Vec<Fault> {
    let is_fixed = |(key, _): &(String, String)| !EDITABLE.contains(&key.as_str()) && key != LAST_APPLIED;
    let labels = differences(&old.labels, &new.labels).map(|(key, value)| (format!("labels[{key}]"), value));
    let annotations = differences(&old.annotations, &new.annotations).filter(is_fixed);
    let annotations = annotations.map(|(key, value)| (format!("annotations[{key}]"), value));
    // A project shows neither of these, so any that is given is new.
    let finalizers = new.finalizers.iter().flatten().map(|name| ("finalizers".into(), name.clone()));
    let owners = new.owner_references.iter().flatten().map(|owner| ("ownerReferences".into(), owner.name.clone()));
    let why = "field is immutable, try updating the namespace";
    let fault = |(field, value): (String, String)| Fault { field: format!("metadata.{field}"), value, why };
    labels.chain(annotations).chain(finalizers).chain(owners).map(fault).collect()
}

/// The keys that differ, each with its new value, or its old one if it has none.
fn differences<'a>(old: &'a Option<Strings>, new: &'a Option<Strings>) -> impl Iterator<Item = (String, String)> + 'a {
    let keys: BTreeSet<&String> = old.iter().chain(new).flat_map(Strings::keys).collect();
    keys.into_iter().filter_map(move |key| {
        let [old, new] = [old, new].map(|map| map.as_ref()?.get(key));
        Some((key.clone(), new.or(old).filter(|_| old != new)?.clone()))
    })
}
