//! What still holds while Garboard's processes are down, or dying.

use std::collections::BTreeSet;

use garboard_host::process::{Signal, signal};
use serde_json::{Value, json};

use crate::harness::manifests::{annotated, namespace, object, pod};
use crate::harness::{Cluster, Ran, Run, condition, eventually, is_alive, kill, until};

const RANGE: &str = "openshift.io/sa.scc.uid-range";

fn create(cluster: &Cluster, object: &Value) -> Ran {
    cluster.client("oc").args(["create", "-o", "json", "-f", "-"]).run_with(&object.to_string())
}

/// A pod that asks for no more than an ordinary user's gets.
fn modest_pod(path: &str) -> Value {
    annotated(pod(path, json!({})), "openshift.io/required-scc", "restricted-v2")
}

fn create_namespace(cluster: &Cluster, name: &str) {
    cluster.create(&namespace(name));
    cluster.await_object(&format!("serviceaccount default -n {name}"), Value::is_object);
}

/// Bug 1745102.
#[test]
fn pods_outlive_the_platform() {
    let cluster = Cluster::up(&[]);
    let platform = cluster.pids()["platform"];
    signal(platform, Signal::STOP).unwrap();
    cluster.await_object("apiservice v1.project.openshift.io", |service| {
        condition(service, "Available")["status"] == "False"
    });
    cluster.restart("base");

    create_namespace(&cluster, "repairs");
    assert!(cluster.uid_range("repairs").ends_with("/10000"));
    let spec = json!({"selector": {"labels": {"matchLabels": {"kubernetes.io/metadata.name": "repairs"}}}, "quota": {"hard": {"pods": "1"}}});
    cluster.create(&object("quota.openshift.io/v1", "ClusterResourceQuota", "one", json!({"spec": spec})));
    let await_used = |count: &str| {
        cluster.await_object("clusterresourcequota one", |quota| quota["status"]["total"]["used"]["pods"] == count)
    };
    await_used("0");

    let admitted = create(&cluster, &modest_pod("repairs/first")).json();
    assert_eq!(admitted["metadata"]["annotations"]["openshift.io/scc"], "restricted-v2");
    create(&cluster, &modest_pod("repairs/second")).fails(1, "exceeded quota: one");
    await_used("1");
    cluster.oc("delete pod first -n repairs").ok();
    await_used("0");
    create(&cluster, &modest_pod("repairs/second")).ok();
    signal(platform, Signal::CONT).unwrap();
}

#[test]
fn with_base_down_nothing_gets_in_unchecked_and_it_comes_back_unaided() {
    let cluster = Cluster::up(&[]);
    create_namespace(&cluster, "ordinary");
    cluster.await_object("serviceaccount default -n kube-system", Value::is_object);
    let pids = cluster.pids();
    // With the supervisor held still, nothing starts it again.
    signal(pids["supervisor"], Signal::STOP).unwrap();
    kill(pids["base"]);
    until(|| !is_alive(pids["base"]));
    create(&cluster, &modest_pod("ordinary/p")).fails(1, "failed calling webhook");
    create(&cluster, &pod("kube-system/p", json!({"privileged": true}))).ok();

    cluster.create(&namespace("meanwhile"));
    cluster.oc("delete secret base-authority -n garboard-system").ok();
    cluster.oc("delete validatingwebhookconfiguration 0000-garboard-scc").ok();
    signal(pids["supervisor"], Signal::CONT).unwrap();
    eventually(|| create(&cluster, &modest_pod("ordinary/p")), |ran| ran.code == Some(0));
    cluster.await_object("validatingwebhookconfiguration 0000-garboard-scc", Value::is_object);
    assert_ne!(cluster.uid_range("meanwhile"), cluster.uid_range("ordinary"));
}

#[test]
fn no_two_namespaces_share_a_block_across_crashes_and_blocks_return() {
    let cluster = Cluster::up(&[]);
    create_namespace(&cluster, "first");
    let first = cluster.uid_range("first");
    let start: u64 = first.split('/').next().unwrap().parse().unwrap();

    // A preset range that straddles the next two blocks.
    let preset = format!("{}/10000", start + 15_000);
    cluster.create(&annotated(namespace("preset"), RANGE, &preset));
    cluster.create(&namespace("after-preset"));
    assert_eq!(
        [cluster.uid_range("preset"), cluster.uid_range("after-preset")],
        [preset, format!("{}/10000", start + 30_000)]
    );

    // Bug 1808588.
    cluster.oc("delete namespace first").ok();
    cluster.create(&namespace("heir"));
    assert_eq!(cluster.uid_range("heir"), first);

    let items: Vec<Value> = (0..200).map(|index| namespace(&format!("burst-{index}"))).collect();
    std::thread::scope(|scope| {
        let burst = scope.spawn(|| cluster.create(&json!({"apiVersion": "v1", "kind": "List", "items": items})));
        cluster.uid_range("burst-5");
        for _ in 0..3 {
            cluster.restart("base");
        }
        burst.join().unwrap();
    });
    let ranges = || -> Vec<Value> {
        let namespaces = cluster.get("namespaces")["items"].as_array().unwrap().clone();
        namespaces.iter().map(|namespace| namespace["metadata"]["annotations"][RANGE].clone()).collect()
    };
    let ranges = eventually(ranges, |ranges| ranges.iter().all(Value::is_string));
    assert_eq!(ranges.iter().map(Value::to_string).collect::<BTreeSet<_>>().len(), ranges.len());
    assert!(ranges.len() > 200);
}
