//! The agent in a real node, under a pool of its own.

use std::fs;

use super::*;
use crate::harness::until;

const PREFIX: &str = "machineconfiguration.openshift.io/";
const FILE: &str = "/etc/garboard-agent-test/file";
const PROGRAM: &str = "/usr/local/bin/garboard-agent-test";

fn machine_config(name: &str, paths: &[&str]) -> Value {
    let files = Vec::from_iter(paths.iter().map(|path| json!({"path": path, "contents": {"source": "data:,right"}})));
    let config = json!({"ignition": {"version": "3.5.0"}, "storage": {"files": files}});
    let mut object = object(&format!("{PREFIX}v1"), "MachineConfig", name, json!({"spec": {"config": config}}));
    object["metadata"]["labels"][format!("{PREFIX}role")] = "agent".into();
    object
}

fn said<'a>(node: &'a Value, key: &str) -> &'a str {
    node["metadata"]["annotations"][format!("{PREFIX}{key}")].as_str().unwrap_or_default()
}

#[test]
fn a_config_stays_in_its_node_and_drift_is_reported_until_a_forced_reboot() {
    let Some(world) = super::world::world_alone() else { return };
    let cluster = &world.cluster;
    let added = cluster.garboard(&["node", "add", "-o", "json"]).run().json();
    let name = added["nodes"][0]["name"].as_str().unwrap();
    configure(cluster, name);
    is_confined_to_its_node(cluster, name);
    cluster.garboard(&["node", "remove", name]).run().ok();
    cluster.oc("delete machineconfigpool/agent machineconfig/50-agent").ok();
}

fn configure(cluster: &Cluster, name: &str) {
    let (node, root) = (format!("node {name}"), cluster.dir.join("nodes").join(name));
    let await_state = |state: &str, reason: &str| {
        cluster.await_object(&node, |node| said(node, "state") == state && said(node, "reason").contains(reason))
    };
    let boot = await_state("Done", "")["status"]["nodeInfo"]["bootID"].clone();
    let kubelet = cluster.pids()[&format!("{name}/kubelet")];

    let restart = json!({"type": "Restart", "restart": {"serviceName": "kubelet.service"}});
    let policy = json!({
        "files": [{"path": FILE, "actions": [restart]}, {"path": PROGRAM, "actions": [{"type": "None"}]}],
        "units": [{"name": "test.service", "actions": [{"type": "DaemonReload"}]}],
    });
    cluster.patch("machineconfiguration cluster", json!({"spec": {"nodeDisruptionPolicy": policy}}));
    let mut config = machine_config("50-agent", &[FILE, PROGRAM]);
    config["spec"]["config"]["systemd"]["units"] = json!([{"name": "test.service", "contents": "[Service]"}]);
    cluster.create(&config);
    let roles = json!({"key": format!("{PREFIX}role"), "operator": "In", "values": ["worker", "agent"]});
    let spec = json!({
        "machineConfigSelector": {"matchExpressions": [roles]},
        "nodeSelector": {"matchLabels": {"kubernetes.io/hostname": name}},
    });
    cluster.create(&object(&format!("{PREFIX}v1"), "MachineConfigPool", "agent", json!({"spec": spec})));
    let updated = cluster.await_object(&node, |node| said(node, "currentConfig").starts_with("rendered-agent-"));
    assert_eq!(updated["status"]["nodeInfo"]["bootID"], boot);
    until(|| cluster.pids().get(&format!("{name}/kubelet")).is_some_and(|pid| *pid != kubelet));
    for path in [FILE, PROGRAM] {
        assert_eq!(fs::read_to_string(format!("/proc/{}/root{path}", cluster.pids()[name])).unwrap(), "right");
        assert!(!std::path::Path::new(path).exists(), "{path} is on the host");
    }
    assert!(cluster.log(&format!("{name}/agent")).contains("wrote rendered-agent-"));

    // The first is a mount of the cluster's folder, and the second would be lost at the next boot.
    for (path, reason) in [("/var/log/garboard/stray", "lent by the host"), ("/etc/hosts", "at every boot")] {
        cluster.create(&machine_config("60-agent", &[path]));
        await_state("Unreconcilable", reason);
        cluster.oc("delete machineconfig 60-agent").ok();
    }
    await_state("Done", "");
    assert!(!cluster.dir.join("logs").join(name).join("stray").exists());

    fs::write(root.join(&FILE[1..]), "wrong").unwrap();
    await_state("Degraded", &format!("content mismatch for file {FILE:?}"));
    let events = cluster.oc(&format!("get events -n default --field-selector involvedObject.name={name}")).ok();
    assert!(events.contains("ConfigDriftDetected") && events.contains("written and not run"), "{events}");
    fs::write(format!("/proc/{}/root/run/machine-config-daemon-force", cluster.pids()[name]), "").unwrap();
    let rebooted = await_state("Done", "");
    assert_ne!(rebooted["status"]["nodeInfo"]["bootID"], boot);
    assert_eq!(fs::read_to_string(root.join(&FILE[1..])).unwrap(), "right");
}

fn is_confined_to_its_node(cluster: &Cluster, name: &str) {
    let identity = cluster.dir.join(format!("nodes/{name}/var/lib/kubelet/pki"));
    let current = fs::read_link(identity.join("kubelet-client-current.pem")).unwrap();
    fs::copy(identity.join(current.file_name().unwrap()), cluster.scratch.join("agent.pem")).unwrap();
    let script = r#"cp "$KUBECONFIG" agent.kubeconfig; export KUBECONFIG=agent.kubeconfig
        oc config set-credentials agent --client-certificate=agent.pem --client-key=agent.pem
        oc config set-context --current --user=agent"#;
    cluster.sh(script).ok();
    let annotate = |node: &str| cluster.oc(&format!("--kubeconfig=agent.kubeconfig annotate node {node} a=b"));
    annotate(name).ok();
    annotate("node-1").fails(1, &format!("system:node:{name}"));
}
