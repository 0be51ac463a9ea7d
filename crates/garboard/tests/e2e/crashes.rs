//! `kill -9` during a first start.

use std::process::{Child, Stdio};

use serde_json::Value;

use crate::harness::manifests::{NO_CAPABILITIES, config_map, namespace};
use crate::harness::{Cluster, Ran, Run, condition, eventually, is_alive, kill, until};

const UP: &[&str] = &["up", "--install-config", "config.yaml", "--release", "release", "--manifests", "manifests"];

fn prepared() -> Cluster {
    let cluster = Cluster::place();
    cluster.write("config.yaml", NO_CAPABILITIES);
    cluster.write_release("1.0.0", &[("10_a", namespace("demo")), ("50_a", config_map("demo/released", "1"))]);
    cluster.write("manifests/extra.json", config_map("demo/extra", "2").to_string());
    cluster
}

fn spawn_up(cluster: &Cluster) -> Child {
    cluster.garboard(UP).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn assert_whole(cluster: &Cluster) {
    let version = cluster.get("clusterversion version");
    assert_eq!(condition(&version, "Available")["message"], "Done applying 1.0.0");
    assert_eq!(version["status"]["history"].as_array().unwrap().len(), 1);
    assert_eq!(version["status"]["capabilities"]["enabledCapabilities"], Value::from(["Ingress"]));
    assert_eq!(cluster.get("infrastructure cluster")["status"]["platformStatus"]["type"], "None");
    assert_eq!(
        ["released", "extra"].map(|name| cluster.get(&format!("cm {name} -n demo"))["data"]["key"].clone()),
        ["1", "2"]
    );
}

#[test]
fn killing_each_process_as_it_starts_does_not_stop_up() {
    let cluster = prepared();
    let up = spawn_up(&cluster);
    for name in ["etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler", "base", "platform"] {
        kill(eventually(|| cluster.pids(), |pids| pids.contains_key(name))[name]);
    }
    Ran::from(up.wait_with_output().unwrap()).ok();
    cluster.garboard(UP).run().ok();
    assert_whole(&cluster);
}

#[test]
fn killing_everything_at_each_stage_loses_nothing() {
    let cluster = prepared();
    let has_file = |name: &str| cluster.dir.join(name).exists();
    let has_logged = |name: &str, text: &str| cluster.log(name).contains(text);
    let stages: [&dyn Fn() -> bool; 8] = [
        &|| has_file(""),
        &|| has_file("pki/ca.key"),
        &|| has_file("etcd/member"),
        &|| has_logged("supervisor", "started kube-apiserver"),
        &|| has_logged("supervisor", "created CustomResourceDefinition"),
        &|| has_logged("supervisor", "created ClusterVersion") || has_logged("supervisor", "release is applied"),
        &|| has_logged("platform", "leading"),
        &|| cluster.status()["ready"] == true,
    ];
    for (index, has_reached) in stages.iter().enumerate() {
        let mut up = spawn_up(&cluster);
        eventually(|| (index, has_reached()), |(_, has_reached)| *has_reached);
        if index == stages.len() - 1 {
            cluster.oc("create configmap acknowledged").ok();
        }
        up.kill().and_then(|()| up.wait()).unwrap();
        // The supervisor alone is killed: the others must not outlive it.
        let pids = cluster.pids();
        pids.get("supervisor").into_iter().for_each(|pid| kill(*pid));
        until(|| !pids.values().any(|pid| is_alive(*pid)));
    }
    cluster.garboard(&["up"]).run().ok();
    assert_whole(&cluster);
    assert!(cluster.get("configmap acknowledged").is_object());
}

#[test]
fn a_second_up_is_refused_and_the_first_notices_a_dead_supervisor() {
    let cluster = prepared();
    let up = spawn_up(&cluster);
    let pids = eventually(|| cluster.pids(), |pids| pids.contains_key("etcd"));
    // Stopped before it has become etcd, it would not yet be tied to the supervisor, and would outlive the test.
    eventually(|| std::fs::read_to_string(format!("/proc/{}/comm", pids["etcd"])).unwrap(), |name| name == "etcd\n");
    // Holding etcd still keeps the first `up` waiting for as long as the second takes.
    garboard_host::process::signal(pids["etcd"], garboard_host::process::Signal::STOP).unwrap();
    cluster.garboard(UP).run().fails(1, &format!("another garboard command (pid {}) is already working", up.id()));
    kill(pids["supervisor"]);
    Ran::from(up.wait_with_output().unwrap()).fails(1, "the supervisor has stopped");
}
