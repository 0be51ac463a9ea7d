//! ClusterResourceQuota. Each test has a team: its namespaces' label, the start of their names, and its quota's name.

mod limits;
mod outages;
mod replicas;

use serde_json::{Value, json};

use crate::harness::manifests::object;
use crate::harness::{Cluster, Ran, Run, eventually};

fn create(cluster: &Cluster, object: &Value) -> Ran {
    cluster.client("oc").args(["create", "--validate=false", "-f", "-"]).run_with(&object.to_string())
}

/// Namespaces of a team, each with the service account of its pods.
pub fn add_namespaces(cluster: &Cluster, team: &str, names: &[&str]) {
    let with_account = |name: &&str| {
        [
            object("v1", "Namespace", name, json!({"metadata": {"labels": {"team": team}}})),
            object("v1", "ServiceAccount", &format!("{name}/runner"), json!({})),
        ]
    };
    let items: Value = names.iter().flat_map(with_account).collect();
    create(cluster, &json!({"apiVersion": "v1", "kind": "List", "items": items})).ok();
}

pub fn quota(name: &str, team: &str, limits: Value) -> Value {
    let spec = json!({"selector": {"labels": {"matchLabels": {"team": team}}}, "quota": limits});
    object("quota.openshift.io/v1", "ClusterResourceQuota", name, json!({"spec": spec}))
}

/// A pod that the strictest policy admits and that is never scheduled.
fn pod(path: &str, resources: Value) -> Value {
    let spec = json!({
        "serviceAccountName": "runner", "schedulerName": "none",
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [{
            "name": "c", "image": "none.invalid/c", "resources": resources,
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    });
    object("v1", "Pod", path, json!({"spec": spec}))
}

pub fn plain_pod(path: &str) -> Value {
    pod(path, json!({}))
}

fn status(cluster: &Cluster, quota: &str) -> Value {
    cluster.get(&format!("clusterresourcequota {quota}"))["status"].take()
}

/// The status, once it has exactly this use and no reservation.
#[track_caller]
fn await_used(cluster: &Cluster, quota: &str, used: Value) -> Value {
    eventually(|| status(cluster, quota), |status| status["total"]["used"] == used && status["reservations"].is_null())
}
