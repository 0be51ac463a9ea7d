//! How an API server, hosted or local, shows `base` who is calling.

use serde_json::{Value, json};

/// The kubeconfig that has it present these files to the webhooks at `address`, and to no others.
pub fn kubeconfig(address: &str, certificate: &str, key: &str) -> Value {
    let user = json!({ "client-certificate": certificate, "client-key": key });
    json!({ "apiVersion": "v1", "kind": "Config", "users": [{ "name": address, "user": user }] })
}

/// The admission configuration that names the file of that [`kubeconfig`].
pub fn admission(file: &str) -> Value {
    let version = "apiserver.config.k8s.io/v1";
    let webhooks = json!({ "apiVersion": version, "kind": "WebhookAdmissionConfiguration", "kubeConfigFile": file });
    let plugins = ["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"]
        .map(|name| json!({ "name": name, "configuration": webhooks }));
    json!({ "apiVersion": version, "kind": "AdmissionConfiguration", "plugins": plugins })
}
