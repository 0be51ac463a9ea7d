//! Bug 2025884, as it happened: OpenStack, and a real payload.

use super::*;
use crate::harness::corpus;

const ENTRY: &str = "openstack-cloud-controller-manager";

#[test]
fn on_openstack_the_payloads_digest_is_what_runs() {
    let Some(samples) = corpus().map(|corpus| corpus.join("samples")) else { return };
    let read = |name: &str| std::fs::read_to_string(samples.join(name)).unwrap();
    let references: Value = serde_json::from_str(&read("payload/release-manifests/image-references")).unwrap();
    let entry = list(&references["spec"]["tags"]).find(|tag| tag["name"] == ENTRY);
    let image = entry.unwrap()["from"]["name"].as_str().unwrap();

    let (cluster, payload) = (&Cluster::place(), samples.join("payload").display().to_string());
    let lean = "capabilities: {baselineCapabilitySet: None, additionalEnabledCapabilities: [CloudControllerManager]}";
    cluster.write("config.yaml", format!("{}\n{lean}\n", read("install-configs/openstack.yaml")));
    cluster.garboard(&["up", "--release", &payload, "--install-config", "config.yaml", "--no-wait"]).run().ok();

    let operator = await_condition(cluster, "Available", "True", "no node to run on");
    assert_eq!(operator["status"]["versions"][0]["version"], references["metadata"]["name"]);
    eventually(|| images(cluster, "pods", "/spec"), |images| *images == [image; 2]);
    assert_images_are_put_back(cluster);

    complete_the_installation(cluster, &payload);
    let shared = cluster.get(&ours("sa,role,rolebinding cloud-controller-manager"));
    let is_garboards = |object: &&Value| object["metadata"]["ownerReferences"].is_null();
    assert_eq!(list(&shared["items"]).filter(is_garboards).count(), 3, "the payload's copies are supplanted");

    let Some(mut team) = Team::new(cluster) else { return };
    let newer = &table('b')[ENTRY];
    team.flags = format!("--offline --allow-missing-images {ENTRY}={newer}");
    cluster.upgrade_to(&team.push(&payload, "4.22.1"), " --force");
    cluster.await_version("4.22.1");
    assert_eq!(images(cluster, "deployments", "/spec/template/spec"), [newer.as_str()]);
    assert_images_are_put_back(cluster);
}

/// No update begins before that. It leaves out the operators that nothing runs, and what needs an absent API.
fn complete_the_installation(cluster: &Cluster, payload: &str) {
    let mut plan = crate::harness::garboard(&["release", "plan", payload, "-o", "json", "--install-config"]);
    let plan = plan.arg(cluster.scratch.join("config.yaml")).run().json();
    let is_impossible = |entry: &&Value| {
        let absent = ["cloudcredential.openshift.io", "monitoring.coreos.com", "migration.k8s.io"];
        absent.iter().any(|group| entry["group"] == *group)
            || entry["namespace"] == "openshift-monitoring"
            || entry["kind"] == "ClusterOperator"
    };
    let unmanaged = |entry: &Value| {
        let [group, kind, namespace, name] = ["group", "kind", "namespace", "name"].map(|part| &entry[part]);
        json!({"group": group, "kind": kind, "namespace": namespace, "name": name, "unmanaged": true})
    };
    let overrides = Value::from_iter(list(&plan["included"]).filter(is_impossible).map(unmanaged));
    cluster.patch("clusterversion version", json!({"spec": {"overrides": overrides}}));
    cluster.await_version("4.22.0");
}
