//! Kinds that charts create without needing an answer. Garboard stores them, checks nothing, and acts on none.

use serde_json::{Value, json};

/// On their CRDs.
pub const LABEL: &str = "garboard.internal/only-stored";

const MONITORING: [&str; 3] = ["PodMonitor", "PrometheusRule", "ServiceMonitor"];
const CONSOLE: [&str; 8] = [
    "ConsoleCLIDownload",
    "ConsoleExternalLogLink",
    "ConsoleLink",
    "ConsoleNotification",
    "ConsolePlugin",
    "ConsoleQuickStart",
    "ConsoleSample",
    "ConsoleYAMLSample",
];

/// Their CRDs. The console's come with its capability.
pub fn crds() -> Vec<Value> {
    let console = CONSOLE.map(|kind| {
        let mut crd = crd("console.openshift.io", kind, "Cluster");
        crd["metadata"]["annotations"]["capability.openshift.io/name"] = "Console".into();
        crd
    });
    MONITORING.map(|kind| crd("monitoring.coreos.com", kind, "Namespaced")).into_iter().chain(console).collect()
}

fn crd(group: &str, kind: &str, scope: &str) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let description = "Garboard only stores this kind: nothing checks it or acts on it.";
    let schema = json!({ "type": "object", "description": description, "x-kubernetes-preserve-unknown-fields": true });
    let version = json!({ "name": "v1", "served": true, "storage": true, "schema": { "openAPIV3Schema": schema } });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": { "name": format!("{plural}.{group}"), "labels": { LABEL: "true" } },
        "spec": { "group": group, "scope": scope, "names": { "kind": kind, "plural": plural }, "versions": [version] },
    })
}
