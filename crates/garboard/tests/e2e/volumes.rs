//! Local volumes, from claim to removal.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use garboard_node::volumes::{self, NODE_PATH, PROVISIONER};
use serde_json::{Value, json};

use crate::harness::{Cluster, Controller, until};

fn provisioner(cluster: &Cluster) -> Controller {
    let folder = cluster.dir.join("volumes");
    Controller::start(cluster, "system:garboard:volumes", |client| volumes::run(client, folder))
}

fn claim(cluster: &Cluster, name: &str, class: &str, mode: &str) {
    let spec = json!({
        "storageClassName": class,
        "volumeMode": mode,
        "accessModes": ["ReadWriteMany"],
        "resources": { "requests": { "storage": "1Gi" } },
    });
    let kind = "PersistentVolumeClaim";
    cluster.create(&json!({ "apiVersion": "v1", "kind": kind, "metadata": { "name": name }, "spec": spec }));
}

/// Waits for a claim to be bound, and writes to its volume. Returns the volume and its folder.
fn fill(cluster: &Cluster, claim: &str) -> (String, PathBuf) {
    let claim = cluster.await_object(&format!("pvc {claim}"), |claim| claim["status"]["phase"] == "Bound");
    let name = format!("pvc-{}", claim["metadata"]["uid"].as_str().unwrap());
    let (volume, folder) = (format!("pv {name}"), cluster.dir.join("volumes").join(&name));
    assert_eq!(cluster.get(&volume)["spec"]["local"]["path"], format!("{NODE_PATH}/{name}"));
    assert_eq!(folder.metadata().unwrap().permissions().mode() & 0o777, 0o777);
    std::fs::write(folder.join("data"), "").unwrap();
    (volume, folder)
}

#[test]
fn data_lasts_exactly_as_long_as_the_policy_says() {
    let cluster = &Cluster::up(&[]);
    let running = provisioner(cluster);
    for (name, policy, mode) in [("prompt", "Delete", "Immediate"), ("late", "Retain", "WaitForFirstConsumer")] {
        cluster.create(&json!({
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": { "name": name },
            "provisioner": PROVISIONER,
            "reclaimPolicy": policy,
            "volumeBindingMode": mode,
        }));
    }
    claim(cluster, "late", "late", "Filesystem");
    claim(cluster, "block", "prompt", "Block");
    let [plain, volume_first, spared] = ["plain", "volume-first", "spared"].map(|name| {
        claim(cluster, name, "prompt", "Filesystem");
        fill(cluster, name)
    });
    until(|| cluster.oc("get events --field-selector type=Warning,involvedObject.name=block").ok().contains("Block"));
    assert_eq!(cluster.get("pv")["items"].as_array().unwrap().len(), 3);
    // As the scheduler does for the first consumer.
    cluster.oc("annotate pvc late volume.kubernetes.io/selected-node=any").ok();
    let late = fill(cluster, "late");

    cluster.oc(&format!("delete {} --wait=false", volume_first.0)).ok();
    cluster.oc("delete pvc plain").ok();
    cluster.await_object(&plain.0, Value::is_null);
    assert!(!plain.1.exists() && volume_first.1.join("data").exists());

    // The rest happens while the provisioner is away.
    drop(running);
    cluster.patch(&spared.0, json!({ "spec": { "persistentVolumeReclaimPolicy": "Retain" } }));
    cluster.oc("delete pvc --all").ok();
    for (volume, _) in [&volume_first, &spared, &late] {
        cluster.await_object(volume, |volume| volume["status"]["phase"] == "Released");
    }
    cluster.oc("delete pv --all --wait=false").ok();
    let _running = provisioner(cluster);
    cluster.await_object("pv", |list| list["items"] == json!([]));
    assert!(spared.1.join("data").exists() && late.1.join("data").exists());
    assert_eq!(std::fs::read_dir(cluster.dir.join("volumes")).unwrap().count(), 2);
}
