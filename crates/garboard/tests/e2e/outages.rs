//! What still holds while Garboard's processes are down, or dying.

use std::collections::BTreeSet;

use garboard_host::process::{Signal, signal};
use serde_json::{Value, json};

use crate::harness::manifests::{annotated, namespace, pod};
use crate::harness::{Cluster, Ran, Run, eventually, is_alive, kill, until};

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
