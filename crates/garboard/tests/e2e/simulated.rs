//! Simulated nodes under Kubernetes' own controllers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::harness::{Cluster, Run, condition, eventually, until};

fn items(cluster: &Cluster, what: &str) -> Vec<Value> {
    cluster.get(what)["items"].as_array().unwrap().clone()
}

fn is_ready(object: &Value) -> bool {
    condition(object, "Ready")["status"] == "True" && object["metadata"]["deletionTimestamp"].is_null()
}

/// Waits for just so many Ready objects, and returns them by name.
#[track_caller]
fn await_ready(cluster: &Cluster, what: &str, count: usize) -> BTreeMap<String, Value> {
    let all = eventually(|| items(cluster, what), |all| all.len() == count && all.iter().all(is_ready));
    all.into_iter().map(|object| (object["metadata"]["name"].as_str().unwrap().into(), object)).collect()
}

fn workload(kind: &str, mut spec: Value) -> Value {
    let (name, container) = (kind.to_lowercase(), |name| json!({ "name": name, "image": "example.invalid/app" }));
    let mut sidecar = container("sidecar");
    sidecar["restartPolicy"] = json!("Always");
    spec["selector"] = json!({ "matchLabels": { "app": name } });
    spec["template"] = json!({
        "metadata": { "labels": { "app": name } },
        "spec": { "initContainers": [container("init"), sidecar], "containers": [container("main")] },
    });
    json!({ "apiVersion": "apps/v1", "kind": kind, "metadata": { "name": name }, "spec": spec })
}

#[test]
fn workloads_run_through_restarts_drains_and_removals() {
    let cluster = &Cluster::up(&["--simulated-nodes", "2"]);
    cluster.garboard(&["node", "add", "--simulated"]).run().ok();
    let nodes = items(cluster, "nodes -l node.garboard.internal/kind=simulated");
    assert_eq!(nodes.iter().filter(|node| is_ready(node)).count(), 3);
    let nodes: Vec<&str> = nodes.iter().map(|node| node["metadata"]["name"].as_str().unwrap()).collect();
    cluster.create(&workload("Deployment", json!({ "replicas": 4 })));
    cluster.create(&workload("StatefulSet", json!({ "replicas": 2 })));
    cluster.create(&workload("DaemonSet", json!({})));
    cluster.oc("create job job --image=example.invalid/app").ok();
    cluster.oc(r#"run elsewhere --image=example.invalid/app --overrides={"spec":{"nodeName":"other"}}"#).ok();
    cluster.await_object("job job", |job| condition(job, "Complete")["status"] == "True");
    let before = await_ready(cluster, "pods -l app", 9);
    assert_eq!(cluster.get("pod elsewhere")["status"]["phase"], "Pending");
    cluster.oc("delete pod elsewhere --force").ok();

    // Over a settled cluster, a new simulator renews leases and writes nothing else.
    let renewals = |cluster: &Cluster| -> Vec<Value> {
        let leases = items(cluster, "leases -n kube-node-lease");
        leases.iter().map(|lease| lease["spec"]["renewTime"].clone()).collect()
    };
    let writes = |cluster: &Cluster| {
        let by_simulator = |event: &&Value| event.to_string().contains(r#""username":"system:garboard:simulator""#);
        cluster.writes().iter().filter(by_simulator).count()
    };
    let (renewed, written) = (renewals(cluster), writes(cluster));
    cluster.garboard(&["down"]).run().ok();
    cluster.garboard(&["up"]).run().ok();
    eventually(|| renewals(cluster), |now| now.len() == 3 && now.iter().all(|time| !renewed.contains(time)));
    cluster.oc("set image pod/statefulset-0 main=example.invalid/new").ok();
    cluster.await_object("pod statefulset-0", |pod| pod["status"]["containerStatuses"][0]["restartCount"] == 1);
    assert_eq!(eventually(|| writes(cluster), |now| *now > written), written + 1);

    // What the node controller does after a silence is undone, and so is a deletion.
    for (object, status) in [(format!("node/{}", nodes[0]), "Unknown"), ("pod/statefulset-1".into(), "False")] {
        let patch = json!({ "status": { "conditions": [{ "type": "Ready", "status": status }] } });
        cluster.oc(&format!("patch {object} --subresource=status -p {patch}")).ok();
    }
    cluster.oc(&format!("delete node {} --wait=false", nodes[1])).ok();
    await_ready(cluster, "nodes", 3);
    cluster.oc("scale deployment deployment --replicas=7").ok();
    let after = await_ready(cluster, "pods -l app", 12);
    let address = |pod: &Value| pod["status"]["podIP"].as_str().unwrap().to_owned();
    assert_eq!(address(&before["statefulset-1"]), address(&after["statefulset-1"]));
    assert_eq!(after.values().map(address).collect::<BTreeSet<_>>().len(), 12);

    cluster.oc(&format!("adm drain {} --ignore-daemonsets --timeout=60s", nodes[0])).ok();
    cluster.garboard(&["node", "remove", nodes[2]]).run().ok();
    assert_eq!(items(cluster, "nodes").len(), 2);
    await_ready(cluster, &format!("pods -l app --field-selector spec.nodeName={}", nodes[1]), 10);
    until(|| items(cluster, &format!("pods --field-selector spec.nodeName={}", nodes[2])).is_empty());
    until(|| renewals(cluster).len() == 2);
}
