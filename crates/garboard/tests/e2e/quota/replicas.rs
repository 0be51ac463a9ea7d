//! Many creations at once, through two replicas of which one dies.

use std::fs;

use garboard_cluster::{Kind, Objects};
use kube::core::{ApiResource, GroupVersionKind};
use tokio::task::JoinSet;

use super::*;
use crate::harness::{Replica, kill, until};

const NAMESPACES: [&str; 4] = ["race-a", "race-b", "race-c", "race-d"];
const HARD: usize = 50;

/// Whether each replica has reviewed a pod whose name begins so.
fn both_served(cluster: &Cluster, prefix: &str) -> bool {
    let logs = [cluster.log("base"), fs::read_to_string(cluster.scratch.join("second.log")).unwrap()];
    logs.iter()
        .all(|log| log.lines().any(|line| line.contains("reviewing pods") && line.contains(&format!("/{prefix}"))))
}

/// Creates so many pods at once, and calls `midway` with the number made after each success.
fn burst(cluster: &Cluster, prefix: &str, count: usize, mut midway: impl FnMut(usize)) {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
    runtime.block_on(async {
        let client = garboard_cluster::connect(&cluster.dir.join("auth/kubeconfig")).await.unwrap();
        let pods = Kind { resource: ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", "Pod")), namespaced: true };
        let mut creations = JoinSet::new();
        for (index, namespace) in NAMESPACES.iter().cycle().take(count).enumerate() {
            let (objects, at) = (Objects::new(client.clone()), pods.locate(namespace, ""));
            let mut pod = plain_pod(&format!("{namespace}/"));
            pod["metadata"]["generateName"] = format!("{prefix}-{index}-").into();
            creations.spawn(async move { objects.create(&at, &pod).await });
        }
        let mut made = 0;
        while let Some(outcome) = creations.join_next().await {
            if outcome.unwrap().is_ok() {
                made += 1;
                midway(made);
            }
        }
    });
}

/// Nothing is deleted, so the number now is the most that there have ever been.
fn pod_count(cluster: &Cluster) -> usize {
    let count = cluster.oc("get pods -A -o name --field-selector=spec.schedulerName=none").ok().lines().count();
    assert!(count <= HARD, "{count} pods");
    count
}

#[test]
fn two_hundred_creations_never_exceed_a_quota_of_fifty_though_a_replica_dies() {
    #[expect(deprecated, reason = "the same provider as the binary's")]
    drop(rustls::crypto::ring::default_provider().install_default());
    let cluster = &Cluster::place();
    cluster.garboard(&["up", "--nodes", "0"]).env("GARBOARD_LOG", "debug").run().ok();
    let _second = Replica::start(cluster);
    add_namespaces(cluster, "race", &NAMESPACES);
    // While the quota is closed, refusals show when both replicas take calls.
    create(cluster, &quota("race", "race", json!({"hard": {"pods": 0}}))).ok();
    await_used(cluster, "race", json!({"pods": "0"}));
    until(|| {
        burst(cluster, "early", 40, drop);
        both_served(cluster, "early")
    });
    cluster.patch("clusterresourcequota race", json!({"spec": {"quota": {"hard": {"pods": HARD}}}}));
    eventually(|| status(cluster, "race"), |status| status["total"]["hard"]["pods"] == "50");

    // The supervised replica leads, so its death also takes the count away for a while.
    let mut leader = Some(cluster.pids()["base"]);
    burst(cluster, "racing", 200, |made| leader.take_if(|_| made == 10).into_iter().for_each(kill));
    assert!(leader.is_none() && both_served(cluster, "racing"));

    // As a controller would, ask again. What the dead replica had reserved comes free in time.
    let ask_again = || {
        burst(cluster, "again", 20, drop);
        pod_count(cluster)
    };
    eventually(ask_again, |count| *count == HARD);
    await_used(cluster, "race", json!({"pods": "50"}));
    assert_eq!(ask_again(), HARD);
}
