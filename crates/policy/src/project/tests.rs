use k8s_openapi::api::rbac::v1::RoleRef;
use serde_json::from_value;

use super::change::{PatchKind, created, decode, patched, requested, updated};
use super::form::{Form, RowObject};
use super::view::{Shown, Sight};
use super::*;
use crate::rbac::{Binding, Names, Rbac, User};

const UID: &str = "6c1d0b5e-2f7a-4c55-9d3e-0a1b2c3d4e5f";

fn project(name: &str, version: &str) -> Project {
    let metadata = json!({
        "name": name, "uid": UID, "resourceVersion": version, "labels": {"team": "a"}, "finalizers": ["orphan"],
        "annotations": {DISPLAY_NAME: "Old", "openshift.io/sa.scc.mcs": "s0:c1,c0", LAST_APPLIED: "{}"},
    });
    from_value::<Namespace>(json!({"metadata": metadata, "status": {"phase": "Active"}})).unwrap().into()
}

fn request(body: Value) -> Result<Namespace, u16> {
    let request = decode("ProjectRequest", body).map_err(|refusal| refusal.code())?;
    requested(request, "ann").map(|(namespace, _)| namespace).map_err(|refusal| refusal.code())
}

fn patch(kind: PatchKind, patch: Value) -> Result<Option<Value>, u16> {
    let current = project("demo", "7");
    patched(&current, kind, &patch).and_then(|proposed| updated(&current, &proposed)).map_err(|refusal| refusal.code())
}

#[test]
fn the_garbage_collector_cannot_take_a_project_for_its_namespace() {
    let metadata = project("demo", "1").metadata;
    assert_ne!(metadata.uid.as_deref(), Some(UID));
    assert_eq!((twin_uid(&metadata.uid.unwrap()).as_str(), metadata.finalizers), (UID, None));
}

#[test]
fn invalid_and_reserved_names_are_refused() {
    let refusal = |name: &str| request(json!({"metadata": {"name": name}})).err();
    assert_eq!(["", "a", "Ab", "a.b", "-ab", "ab-", "a/b", &"a".repeat(64)].map(refusal), [Some(422); 8]);
    assert_eq!(["kube", "kube-x", "kubernetes-x", "openshift", "openshift-a-b"].map(refusal), [Some(403); 5]);
    assert_eq!(["ab", "kubed", "my-openshift", &"a".repeat(63)].map(refusal), [None; 4]);
    assert_eq!(request(json!({"metadata": {"name": "ab"}, "displayName": "a\tb"})), Err(422));
    assert_eq!(
        [json!([]), json!({"kind": "Pod"}), json!({"metadata": 1})].map(|body| request(body).err()),
        [Some(400); 3]
    );
}

#[test]
fn a_request_presets_nothing_but_display_name_and_description() {
    let metadata = json!({"name": "demo", "labels": {"a": "b"}, "annotations": {REQUESTER: "bob", "c": "d"}});
    let namespace = request(json!({"metadata": metadata, "displayName": "D", "description": "E"})).unwrap();
    let annotations = json!({DISPLAY_NAME: "D", DESCRIPTION: "E", REQUESTER: "ann"});
    assert_eq!(json!(namespace.metadata), json!({"name": "demo", "annotations": annotations}));
}

#[test]
fn only_a_cluster_admin_presets_more_on_a_project() {
    let create = |mut metadata: Value, is_admin| {
        metadata["name"] = "demo".into();
        created(decode("Project", json!({"metadata": metadata})).unwrap(), is_admin).err().map(|refusal| refusal.code())
    };
    for metadata in [json!({"labels": {"a": ""}}), json!({"annotations": {"a": "b"}}), json!({"finalizers": ["a/b"]})] {
        assert_eq!([create(metadata.clone(), false), create(metadata, true)], [Some(403), None]);
    }
    assert_eq!(create(json!({"annotations": {DISPLAY_NAME: "D", LAST_APPLIED: "{}"}}), false), None);
}

#[test]
fn an_update_changes_display_name_and_description_only() {
    let merge = |metadata: Value| patch(PatchKind::Merge, json!({"metadata": metadata}));
    let annotations = json!({DISPLAY_NAME: null, DESCRIPTION: "New"});
    let written = json!({"metadata": {"resourceVersion": "7", "annotations": annotations}});
    assert_eq!(merge(json!({"annotations": annotations})), Ok(Some(written)));
    assert_eq!(merge(json!({"annotations": {LAST_APPLIED: "{}"}})), Ok(None));
    for (metadata, code) in [
        (json!({"labels": {"openshift.io/run-level": "0"}}), 422),
        (json!({"labels": null}), 422),
        (json!({"annotations": {"openshift.io/sa.scc.mcs": null}}), 422),
        (json!({"annotations": {"new": ""}}), 422),
        (json!({"annotations": {DISPLAY_NAME: "a\nb"}}), 422),
        (json!({"finalizers": ["a/b"]}), 422),
        (json!({"resourceVersion": "6"}), 409),
        (json!({"uid": UID}), 409),
        (json!({"name": "other"}), 400),
    ] {
        assert_eq!(merge(metadata.clone()), Err(code), "{metadata}");
    }
}

#[test]
fn a_json_patch_is_bounded_and_held_to_the_same_rules() {
    let steps = |step: Value, count| patch(PatchKind::Json, vec![step; count].into());
    assert!(steps(json!({"op": "remove", "path": "/metadata/annotations/openshift.io~1display-name"}), 1).is_ok());
    assert_eq!(steps(json!({"op": "remove", "path": "/metadata/labels/team"}), 1), Err(422));
    assert_eq!(steps(json!({"op": "copy", "from": "/metadata", "path": "/spec"}), 3), Err(413));
    assert_eq!(steps(json!({"op": "add", "path": "/a", "value": 1}), 101), Err(413));
    assert_eq!(steps(json!({"op": "explode"}), 1), Err(400));
}

#[test]
fn the_first_form_that_json_can_give_is_chosen() {
    let form = |accept| Form::negotiate(accept, "").map_err(|refusal| refusal.code());
    let metadata = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,\
                    application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json";
    assert_eq!([form(""), form(metadata), form("text/html")], [Ok(Form::Whole), Ok(Form::Metadata), Err(406)]);
    assert_eq!(form("application/json;as=Table;v=v1;g=meta.k8s.io, */*"), Ok(Form::Table(RowObject::Metadata)));
    let table = Form::Table(RowObject::None).one(&project("demo", "1"));
    assert_eq!(table["rows"], json!([{"cells": ["demo", "Old", "Active"], "object": null}]));
}

#[test]
fn a_binding_shows_its_own_namespace_only() {
    let role = RoleRef { kind: "ClusterRole".into(), name: "view".into(), ..RoleRef::default() };
    let binding = Binding::new("a", role, vec![from_value(json!({"kind": "User", "name": "ann"})).unwrap()]);
    let rbac = Rbac {
        roles: [((String::new(), "view".into()), Names::All)].into(),
        bindings: [(("a".into(), "view".into()), binding)].into(),
    };
    let ann = User { name: "ann".into(), groups: Vec::new() };
    let sight = Sight::new(&rbac, &ann);
    assert_eq!([sight.sees("a"), sight.sees("b"), sight.is_total()], [true, false, false]);
}

#[test]
fn catching_up_tells_each_difference_once() {
    let mut reborn = project("reborn", "8");
    reborn.metadata.uid = Some("another".into());
    let mut shown = Shown::from_iter(["edited", "gone", "reborn", "same"].map(|name| project(name, "1")));
    let wanted = Shown::from_iter([project("edited", "5"), project("new", "6"), reborn, project("same", "1")]);
    let events = shown.catch_up(wanted.clone(), "9");
    let events: Vec<_> = events.iter().map(|(type_, it)| format!("{type_} {} {}", it.name(), it.version())).collect();
    assert_eq!(events, ["DELETED gone 9", "DELETED reborn 9", "MODIFIED edited 5", "ADDED new 6", "ADDED reborn 8"]);
    assert_eq!(shown.catch_up(wanted, "10"), []);
}

#[test]
fn a_list_of_packed_projects_reads_as_one_of_whole_ones() {
    use super::form::{Form, RowObject};
    let project = |name: &str| {
        let metadata = serde_json::json!({"name": name, "annotations": {"quoted": "\"}]"}, "creationTimestamp": "2026-01-01T00:00:00Z"});
        serde_json::from_value::<Project>(serde_json::json!({"metadata": metadata, "status": {"phase": "Active"}}))
            .unwrap()
    };
    for form in [Form::Whole, Form::Metadata, Form::Table(RowObject::Whole)] {
        for projects in [Vec::new(), Vec::from(["a", "b"].map(project))] {
            let shown = Shown::from_iter(projects.clone());
            let text = form.list_as_text(shown.unpacked(), "7");
            assert_eq!(serde_json::from_str::<serde_json::Value>(&text).unwrap(), form.list(&projects, "7"));
            assert!(shown.projects().eq(&projects));
        }
    }
}
