//! A manifest as it is sent to the API server.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_api::config::ProxyStatus;
use serde_json::{Value, json};

use super::Context;
use crate::{Manifest, Source, Task};

pub(super) const INJECT_PROXY: &str = "config.openshift.io/inject-proxy";

/// Metadata that describes one stored copy. People paste it in with objects taken from other clusters.
const SERVER_METADATA: [&str; 7] =
    ["creationTimestamp", "deletionTimestamp", "generation", "managedFields", "resourceVersion", "selfLink", "uid"];

/// The ClusterVersion that owns a release's objects.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Owner {
    /// Its UID.
    pub uid: String,
}

/// The status of Proxy `cluster`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ProxySettings {
    http_proxy: String,
    https_proxy: String,
    no_proxy: String,
}

impl From<ProxyStatus> for ProxySettings {
    fn from(status: ProxyStatus) -> Self {
        let [http_proxy, https_proxy, no_proxy] =
            [status.http_proxy, status.https_proxy, status.no_proxy].map(Option::unwrap_or_default);
        Self { http_proxy, https_proxy, no_proxy }
    }
}

/// The object to create, or to merge into the live one. The error is the cause.
pub(super) fn object(task: &Task, context: &Context) -> Result<Value, String> {
    let manifest = &task.manifest;
    let id = manifest.id();
    let mut object = manifest.body().clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.retain(|key, value| !value.is_null() && !SERVER_METADATA.contains(&key.as_str()));
    }
    if let (Source::Platform | Source::Cluster, Some(fields)) = (task.source, object.as_object_mut()) {
        fields.remove("status");
    }
    if id.is_cluster_operator() && !object["spec"].is_object() {
        object["spec"] = json!({});
    }
    if let Some(annotations) = object["metadata"].get_mut("annotations").and_then(Value::as_object_mut) {
        // It comes along with an exported Deployment, and is the controller manager's to count.
        annotations.remove("deployment.kubernetes.io/revision");
    }
    let may_be_owned = task.source == Source::Cluster && !holds_users_data(manifest);
    set_owner(&mut object["metadata"], context.owner.as_ref().filter(|_| may_be_owned));
    if id.group_kind() == ("", "Secret") {
        fold_string_data(&mut object);
    }
    if let Some(containers) = manifest.annotation(INJECT_PROXY) {
        inject_proxy(&mut object, containers, &context.proxy)?;
    }
    Ok(object)
}

/// Deleting ClusterVersion must not take these along.
fn holds_users_data(manifest: &Manifest) -> bool {
    let id = manifest.id();
    let is_storage =
        matches!(id.group_kind(), ("", "PersistentVolume" | "PersistentVolumeClaim") | ("apps", "StatefulSet"));
    id.is_crd() || id.is_namespace() || is_storage || manifest.is_create_only()
}

pub(super) fn is_cluster_version(reference: &Value) -> bool {
    reference["kind"] == "ClusterVersion" && reference["apiVersion"] == "config.openshift.io/v1"
}

/// Names `owner`, unless the manifest names an owner of its own.
fn set_owner(metadata: &mut Value, owner: Option<&Owner>) {
    let Some(metadata) = metadata.as_object_mut() else { return };
    let named = metadata.remove("ownerReferences");
    let mut owners: Vec<Value> = named.iter().filter_map(Value::as_array).flatten().cloned().collect();
    owners.retain(|reference| !is_cluster_version(reference));
    if let (true, Some(Owner { uid })) = (owners.is_empty(), owner) {
        owners.push(json!({
            "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "name": "version", "uid": uid,
            "controller": true,
        }));
    }
    if !owners.is_empty() {
        metadata.insert("ownerReferences".into(), owners.into());
    }
}

/// The API server never gives `stringData` back, so only `data` can be compared.
fn fold_string_data(secret: &mut Value) {
    let texts = secret["stringData"].as_object().into_iter().flatten();
    let encoded: Option<Value> =
        texts.map(|(key, text)| Some((key.clone(), STANDARD.encode(text.as_str()?)))).collect();
    // A value that is not text stays where it is, for the API server to refuse.
    if let Some(encoded) = encoded.filter(|_| secret["stringData"].is_object()) {
        json_patch::merge(secret, &json!({ "stringData": null, "data": encoded }));
    }
}

fn inject_proxy(workload: &mut Value, names: &str, proxy: &ProxySettings) -> Result<(), String> {
    let variables =
        [("HTTP_PROXY", &proxy.http_proxy), ("HTTPS_PROXY", &proxy.https_proxy), ("NO_PROXY", &proxy.no_proxy)];
    let pod = ["/spec/template/spec", "/spec/jobTemplate/spec/template/spec"];
    let pod = pod.into_iter().find(|pointer| workload.pointer(pointer).is_some());
    let pod = pod.and_then(|pointer| workload.pointer_mut(pointer)?.as_object_mut());
    let Some(pod) = pod.filter(|_| *proxy != ProxySettings::default()) else { return Ok(()) };

    for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
        let lists = pod.iter_mut().filter(|(key, _)| matches!(key.as_str(), "containers" | "initContainers"));
        let container = lists.filter_map(|(_, list)| list.as_array_mut()).flatten().find(|c| c["name"] == name);
        let missing = || format!("config.openshift.io/inject-proxy names container {name:?}, which it does not have");
        let container = container.ok_or_else(missing)?;
        let mut env = container["env"].as_array().cloned().unwrap_or_default();
        env.retain(|entry| variables.iter().all(|(name, _)| entry["name"] != *name));
        env.extend(variables.iter().map(|(name, value)| json!({ "name": name, "value": value })));
        container["env"] = env.into();
    }
    Ok(())
}
