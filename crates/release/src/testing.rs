//! Builders that the tests of this crate share.

use std::path::PathBuf;

use garboard_api::config::{ClusterVersion, FeatureGate};
use serde_json::{Value, json};

use crate::selection::Request;
use crate::{Bundle, File, Manifest, Payload, Profile, Release, Selection, Source, Sources, Task};

pub(crate) const PROFILE: &str = "include.release.openshift.io/self-managed-high-availability";
pub(crate) const CAPABILITY: &str = "capability.openshift.io/name";

/// The folder of upstream's samples, if there is one.
pub(crate) fn corpus() -> Option<PathBuf> {
    let corpus = std::env::var_os("GARBOARD_CORPUS").map(PathBuf::from);
    if corpus.is_none() {
        eprintln!("skipped: GARBOARD_CORPUS is not set");
    }
    corpus
}

pub(crate) fn file(name: &str, text: &str) -> File {
    File { name: name.into(), bytes: text.into() }
}

/// An object for the default profile.
pub(crate) fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    let metadata = json!({"name": name, "namespace": namespace, "annotations": {PROFILE: "true"}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})
}

pub(crate) fn with(mut object: Value, patch: Value) -> Value {
    json_patch::merge(&mut object, &patch);
    object
}

pub(crate) fn annotated(object: Value, key: &str, value: &str) -> Value {
    with(object, json!({"metadata": {"annotations": {key: value}}}))
}

fn files(objects: &[Value]) -> impl Iterator<Item = File> {
    objects
        .iter()
        .enumerate()
        .map(|(index, object)| file(&format!("0000_50_test_{index:02}.json"), &object.to_string()))
}

pub(crate) fn payload(version: &str, objects: &[Value]) -> Payload {
    let records = [
        file("release-metadata", &json!({"kind": "cincinnati-metadata-v0", "version": version}).to_string()),
        file("image-references", &json!({"metadata": {"name": version}}).to_string()),
    ];
    Payload { templates: Vec::new(), files: records.into_iter().chain(files(objects)).collect() }
}

pub(crate) fn release(version: &str, objects: &[Value]) -> Release {
    Release::load(&payload(version, objects), Profile::default()).unwrap()
}

/// The default selection, changed by `adjust`.
pub(crate) fn selection(release: &Release, adjust: impl FnOnce(&mut Request)) -> Selection {
    let mut request = Request::of_cluster(&ClusterVersion::default(), &FeatureGate::default());
    adjust(&mut request);
    Selection::new(request, release).unwrap()
}

/// A ClusterVersion that asks for no capability but `additional`.
pub(crate) fn cluster_version(additional: &[&str]) -> Value {
    let capabilities = json!({"baselineCapabilitySet": "None", "additionalEnabledCapabilities": additional});
    let spec = json!({"clusterID": "6c1d0b5e-2f7a-4c55-9d3e-0a1b2c3d4e5f", "capabilities": capabilities});
    with(object("config.openshift.io/v1", "ClusterVersion", "", "version"), json!({"spec": spec}))
}

/// The sources of a cluster whose install-config asks for no capability.
pub(crate) fn sources(release: Release, extra: &[Value]) -> Sources {
    let features = with(object("config.openshift.io/v1", "FeatureGate", "", "cluster"), json!({"spec": {}}));
    let extra = Bundle::load(&files(extra).collect::<Vec<_>>()).unwrap();
    Sources::new(release, vec![cluster_version(&[]), features], extra).unwrap()
}

pub(crate) fn task_in(source: Source, file: &str, body: Value) -> Task {
    Task { source, manifest: Manifest::new(file, body).unwrap().into() }
}
