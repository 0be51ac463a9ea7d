use super::failures::{node, pool};
use super::*;

/// An update waits for machine-config, which waits for a master that cannot be drained.
fn stuck(budget: Value, pod: Value) -> Vec<Value> {
    let waiting = conditions(&[("Progressing", "True", "waiting on machine-config")]);
    let version = json!({"desired": {"version": "4.16.1"}, "history": [{"state": "Partial"}], "conditions": waiting});
    let selector = json!({"matchLabels": {"app": "db"}});
    let status = json!({"disruptionsAllowed": 0, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1});
    let metadata = json!({"labels": {"app": "db"}, "annotations": {"openshift.io/scc": "restricted-v2"}});
    vec![
        object("config.openshift.io/v1", "ClusterVersion", "version", json!({"status": version})),
        object(
            "config.openshift.io/v1",
            "ClusterOperator",
            "machine-config",
            json!({"status": {"conditions": conditions(&[("Degraded", "True", "pool master is not ready")])}}),
        ),
        pool("master", json!({"status": {"conditions": conditions(&[("NodeDegraded", "True", "")])}})),
        node("m", &["master"], &[("state", "Degraded"), ("reason", "failed to drain"), ("desiredDrain", "drain-new")]),
        patched(
            &object(
                "policy/v1",
                "PodDisruptionBudget",
                "a/db",
                json!({"spec": {"selector": selector}, "status": status}),
            ),
            budget,
        ),
        patched(&object("v1", "Pod", "a/db-0", json!({"metadata": metadata, "spec": {"nodeName": "m"}})), pod),
    ]
}

#[test]
fn the_root_cause_comes_first_and_each_effect_names_it() {
    let report = dump(&stuck(json!({}), json!({})));
    let chain = [
        "error drain-blocked db",
        "error node-degraded m",
        "error pool-stuck master",
        "warning operator-unhealthy machine-config",
        "error update-stuck version",
    ];
    assert_eq!(found(&report), chain);
    assert_says(&report.findings[0], &["drain of m by keeping db-0", "can never allow", "add a replica"]);
    report.findings[1..]
        .iter()
        .for_each(|it| assert_says(it, &["Root cause: PodDisruptionBudget a/db blocks the drain of the node m"]));
}

#[test]
fn a_budget_blocks_only_what_eviction_would_ask_it_about() {
    let unready = json!({"status": {"conditions": conditions(&[("Ready", "False", "")])}});
    let free = [
        (json!({"status": {"disruptionsAllowed": 1}}), json!({})),
        (json!({"spec": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}), unready),
        (json!({}), json!({"spec": {"nodeName": "other"}})),
        (json!({}), json!({"status": {"phase": "Succeeded"}})),
        (json!({}), json!({"metadata": {"labels": {"app": "web"}}})),
        (json!({}), json!({"metadata": {"ownerReferences": [{"kind": "DaemonSet", "name": "d", "controller": true}]}})),
    ];
    for (budget, pod) in free {
        assert_eq!(found(&dump(&stuck(budget.clone(), pod.clone())))[0], "error node-degraded m", "{budget} {pod}");
    }
    let mut twice = stuck(json!({"status": {"disruptionsAllowed": 1}}), json!({}));
    twice.push(patched(&twice[4], json!({"metadata": {"name": "twin"}})));
    assert_says(&dump(&twice).findings[0], &["another budget"]);
    assert!(is_skipped(&dump(&twice[..4]), Rule::DrainBlocked));
}

#[test]
fn a_cordoned_node_can_use_up_a_pools_room() {
    let with = |limit: u32| {
        let spec = json!({"maxUnavailable": limit, "configuration": {"name": "new"}});
        let old = [("state", "Done"), ("currentConfig", "old"), ("desiredConfig", "old")];
        dump(&[
            pool("worker", json!({"spec": spec, "status": {"conditions": conditions(&[("Updating", "True", "")])}})),
            patched(&node("cordoned", &["worker"], &old), json!({"spec": {"unschedulable": true}})),
            node("waiting", &["worker"], &old),
        ])
    };
    assert_eq!(found(&with(1)), ["warning node-unavailable cordoned", "error pool-stuck worker"]);
    assert_says(&with(1).findings[1], &["maxUnavailable", "Root cause: the node cordoned is cordoned"]);
    assert_eq!(found(&with(2)), ["warning node-unavailable cordoned"]);
}
