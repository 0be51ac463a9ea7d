//! The objects that OpenShift's installer would write, with the status that its operators would add.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::platform::Kind;
use super::{ClusterIdentity, Settings, infrastructure, proxy};

const CONFIG_NAMESPACE: &str = "openshift-config";

pub(super) fn all(settings: &Settings, stored: &str, identity: &ClusterIdentity) -> Vec<Value> {
    let features = &settings.features;
    let version = json!({"spec": {"clusterID": identity.cluster_id, "capabilities": features.capabilities}});
    let always = [
        config("ClusterVersion", "version", version),
        config("FeatureGate", "cluster", json!({"spec": features.feature_gate_spec()})),
        config("Infrastructure", "cluster", infrastructure::content(settings, identity)),
        config("Network", "cluster", network(settings)),
        config("Ingress", "cluster", ingress(settings)),
        config("DNS", "cluster", json!({"spec": {"baseDomain": settings.domain.cluster()}})),
        config("Proxy", "cluster", proxy::content(settings, identity)),
        config_map("kube-system", "cluster-config-v1", "install-config", stored),
    ];
    let trust_bundle = |bundle| config_map(CONFIG_NAMESPACE, proxy::TRUST_BUNDLE_NAME, "ca-bundle.crt", bundle);
    always
        .into_iter()
        .chain(mirror_set(settings))
        .chain(settings.networks.ipsec_mode.as_deref().map(ipsec))
        .chain(settings.pull_secret.as_deref().map(pull_secret))
        .chain(settings.trust_bundle.as_deref().map(trust_bundle))
        .map(without_blanks)
        .collect()
}

fn network(Settings { networks, .. }: &Settings) -> Value {
    let status = json!({
        "clusterNetwork": networks.cluster,
        "networkType": networks.network_type,
        "serviceNetwork": networks.service,
    });
    let mut spec = status.clone();
    // An empty policy forbids external IPs on Services.
    spec["externalIP"] = json!({"policy": {}});
    json!({"spec": spec, "status": status})
}

/// The platform release's default, which has no mode, is laid over this.
fn ipsec(mode: &str) -> Value {
    json!({
        "apiVersion": "operator.openshift.io/v1",
        "kind": "Network",
        "metadata": {"name": "cluster"},
        "spec": {"defaultNetwork": {"ovnKubernetesConfig": {"ipsecConfig": {"mode": mode}}}},
    })
}

fn ingress(Settings { domain, platform, pools, .. }: &Settings) -> Value {
    let load_balancer = (platform.kind == Kind::Aws).then(
        || json!({"platform": {"type": "AWS", "aws": {"type": platform.section.lb_type.as_deref().unwrap_or("Classic")}}}),
    );
    // A single node without a platform has no load balancer, so the router stays where DNS points.
    let placement = if platform.kind == Kind::None && pools.control_plane == 1 { "ControlPlane" } else { "Workers" };
    json!({
        "spec": {"domain": format!("apps.{}", domain.cluster()), "loadBalancer": load_balancer},
        "status": {"defaultPlacement": placement},
    })
}

fn mirror_set(Settings { mirrors, .. }: &Settings) -> Option<Value> {
    let entries = mirrors.iter().map(
        |entry| json!({"source": entry.source, "mirrors": entry.mirrors, "mirrorSourcePolicy": entry.source_policy}),
    );
    let content = json!({"spec": {"imageDigestMirrors": Vec::from_iter(entries)}});
    (!mirrors.is_empty()).then(|| config("ImageDigestMirrorSet", "image-digest-mirror", content))
}

fn pull_secret(json: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"namespace": CONFIG_NAMESPACE, "name": "pull-secret"},
        "type": "kubernetes.io/dockerconfigjson",
        "data": {".dockerconfigjson": BASE64_STANDARD.encode(json)},
    })
}

fn config(kind: &str, name: &str, content: Value) -> Value {
    json!({
        "apiVersion": "config.openshift.io/v1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": content["spec"],
        "status": content["status"],
    })
}

fn config_map(namespace: &str, name: &str, key: &str, text: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"namespace": namespace, "name": name},
        "data": {key: text},
    })
}

/// Leaves out fields that are null or empty lists, as Go's `omitempty` does.
pub(super) fn without_blanks(value: Value) -> Value {
    let is_blank = |value: &Value| value.is_null() || value.as_array().is_some_and(Vec::is_empty);
    match value {
        Value::Array(items) => items.into_iter().map(without_blanks).collect(),
        Value::Object(entries) => {
            let filled = entries.into_iter().filter(|(_, entry)| !is_blank(entry));
            filled.map(|(key, entry)| (key, without_blanks(entry))).collect()
        }
        scalar => scalar,
    }
}
