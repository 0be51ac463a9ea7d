//! Small releases, written by the tests that use them.

use serde_json::{Value, json};

use super::Cluster;

pub const PROFILE: &str = "include.release.openshift.io/self-managed-high-availability";
pub const CAPABILITY: &str = "capability.openshift.io/name";

/// An install-config that asks for no capability.
pub const NO_CAPABILITIES: &str = r#"
apiVersion: v1
baseDomain: example.com
metadata: {name: lean}
platform: {none: {}}
capabilities: {baselineCapabilitySet: None}
pullSecret: '{"auths":{"example.invalid":{"auth":"c3dvcmRmaXNo"}}}'
"#;

/// An object for the default profile. `path` is `namespace/name` or a name.
pub fn object(api_version: &str, kind: &str, path: &str, mut fields: Value) -> Value {
    fields["apiVersion"] = api_version.into();
    fields["kind"] = kind.into();
    fields["metadata"]["name"] = path.rsplit('/').next().into();
    if let Some((namespace, _)) = path.split_once('/') {
        fields["metadata"]["namespace"] = namespace.into();
    }
    annotated(fields, PROFILE, "true")
}

pub fn annotated(mut object: Value, key: &str, value: &str) -> Value {
    object["metadata"]["annotations"][key] = value.into();
    object
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}))
}

pub fn config_map(path: &str, value: &str) -> Value {
    object("v1", "ConfigMap", path, json!({"data": {"key": value}}))
}

/// A pod whose one container has this security context.
pub fn pod(path: &str, context: Value) -> Value {
    let container = json!({"name": "c", "image": "example.invalid/c", "securityContext": context});
    object("v1", "Pod", path, json!({"spec": {"containers": [container]}}))
}

/// The CRD of a cluster-scoped kind.
pub fn crd(group: &str, kind: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let versions = json!([{"name": "v1", "served": true, "storage": true, "schema": schema}]);
    let spec =
        json!({"group": group, "scope": "Cluster", "names": {"kind": kind, "plural": plural}, "versions": versions});
    object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("{plural}.{group}"), json!({"spec": spec}))
}

pub fn operator(name: &str, version: &str) -> Value {
    let status = json!({"versions": [{"name": "operator", "version": version}]});
    object("config.openshift.io/v1", "ClusterOperator", name, json!({"spec": {}, "status": status}))
}

/// The files of a release. Each object comes with its level and component, such as `50_widgets`.
pub fn release(version: &str, objects: &[(&str, Value)]) -> Vec<(String, String)> {
    let records = [
        ("release-metadata".into(), json!({"kind": "cincinnati-metadata-v0", "version": version})),
        (
            "image-references".into(),
            json!({"kind": "ImageStream", "metadata": {"name": version}, "spec": {"tags": []}}),
        ),
    ];
    let files = objects
        .iter()
        .enumerate()
        .map(|(index, (place, object))| (format!("0000_{place}_{index:02}.yaml"), object.clone()));
    files
        .chain(records)
        .map(|(name, content)| (format!("release/release-manifests/{name}"), content.to_string()))
        .collect()
}

impl Cluster {
    /// Writes a release into the scratch folder's `release/`.
    pub fn write_release(&self, version: &str, objects: &[(&str, Value)]) {
        release(version, objects).iter().for_each(|(name, content)| self.write(name, content));
    }

    /// A namespace's `uid-range` annotation, once it has one.
    pub fn uid_range(&self, name: &str) -> String {
        let range = |namespace: &Value| {
            namespace["metadata"]["annotations"]["openshift.io/sa.scc.uid-range"].as_str().map(String::from)
        };
        range(&self.await_object(&format!("namespace {name}"), |namespace| range(namespace).is_some())).unwrap()
    }

    /// Plays an operator that reports.
    pub fn report_operator(&self, name: &str, version: &str, degraded: bool) {
        let condition = |type_: &str, holds: bool| json!({"type": type_, "status": if holds { "True" } else { "False" }, "lastTransitionTime": "2026-01-01T00:00:00Z"});
        let conditions = [condition("Available", true), condition("Degraded", degraded)];
        let status = json!({"conditions": conditions, "versions": [{"name": "operator", "version": version}]});
        self.await_object(&format!("co {name}"), Value::is_object);
        self.patch(&format!("co {name} --subresource=status"), json!({"status": status}));
    }

    /// Adds capabilities to ClusterVersion's spec, in place of those that it had.
    pub fn enable(&self, capabilities: &[&str]) {
        self.patch(
            "clusterversion version",
            json!({"spec": {"capabilities": {"additionalEnabledCapabilities": capabilities}}}),
        );
    }
}
