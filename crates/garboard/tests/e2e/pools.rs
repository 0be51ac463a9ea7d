//! Machine pools on simulated nodes. It is one story, and each chapter leaves the pools settled.

mod history;
mod offline;
mod systemd;
mod update;

use serde_json::{Value, json};

use self::history::History;
use crate::harness::manifests::object;
use crate::harness::{Cluster, Run, condition, eventually, until};

const API: &str = "machineconfiguration.openshift.io/v1";
const DELAY: &str = "simulation.garboard.internal/update-delay";
const FAILURE: &str = "simulation.garboard.internal/update-failure";

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(cluster: &Cluster, what: &str) -> Vec<Value> {
    cluster.get(what)["items"].as_array().unwrap().clone()
}

fn said<'a>(node: &'a Value, key: &str) -> &'a str {
    text(&node["metadata"]["annotations"][format!("machineconfiguration.openshift.io/{key}")])
}

/// A config with one file, which takes a drain and a reboot.
fn config(name: &str, role: &str) -> Value {
    let file = json!({"path": format!("/etc/{name}"), "contents": {"source": "data:,text"}});
    let spec = json!({"config": {"ignition": {"version": "3.2.0"}, "storage": {"files": [file]}}});
    let labels = json!({"machineconfiguration.openshift.io/role": role});
    object(API, "MachineConfig", name, json!({"metadata": {"labels": labels}, "spec": spec}))
}

/// The cells of the row of `oc get` for one object, without its name and age.
fn row(cluster: &Cluster, what: &str) -> Vec<String> {
    let line = cluster.oc(&format!("get {what} --no-headers")).ok();
    let cells = Vec::from_iter(line.split_whitespace().map(String::from));
    cells[1..cells.len() - 1].into()
}

/// Waits until so many nodes are on the pool's target, which has the config `source` or lacks `!source`.
#[track_caller]
fn await_updated(cluster: &Cluster, pool: &str, source: &str, count: u32) -> Value {
    cluster.await_object(&format!("mcp {pool}"), |pool| {
        let has = pool["spec"]["configuration"]["source"].to_string().contains(source.trim_start_matches('!'));
        has != source.starts_with('!')
            && pool["status"]["observedGeneration"] == pool["metadata"]["generation"]
            && pool["status"]["readyMachineCount"] == count
    })
}

#[test]
fn configuration_rolls_out_over_pools() {
    let cluster = &Cluster::place();
    cluster.write_release("1.0.0", &[("10_a", crate::harness::manifests::namespace("demo"))]);
    let first = config("10-first", "worker");
    cluster.write("manifests/first.json", first.to_string());
    cluster.garboard(&["up", "--simulated-nodes", "5", "--release", "release", "--manifests", "manifests"]).run().ok();
    let nodes = Vec::from_iter(items(cluster, "nodes").iter().map(|node| text(&node["metadata"]["name"]).to_owned()));
    let nodes: [&str; 5] = std::array::from_fn(|index| nodes[index].as_str());

    a_new_cluster_reads_as_openshift_does(cluster, nodes);
    nodes_go_in_order_and_a_cordoned_one_is_left_alone(cluster, nodes);
    a_budget_holds_a_drain_and_a_pause_holds_the_rest(cluster, nodes);
    a_failed_node_returns_when_its_config_is_deleted(cluster, nodes);
    what_cannot_be_rendered_or_owned_is_reported(cluster, nodes);
    systemd::an_agent_under_another_root_reaches_only_the_systemd_that_it_is_given(cluster);
    a_settled_cluster_gets_no_writes(cluster);
    update::an_update_waits_for_masters_but_not_for_paused_workers(cluster, nodes);
    nothing_is_left_of_a_node_or_a_pool(cluster, nodes);
}

fn a_new_cluster_reads_as_openshift_does(cluster: &Cluster, nodes: [&str; 5]) {
    let pool = await_updated(cluster, "worker", "10-first", 5);
    let target = text(&pool["spec"]["configuration"]["name"]);
    assert_eq!(row(cluster, "mcp worker"), [target, "True", "False", "False", "5", "5", "5", "0"]);
    assert_eq!(row(cluster, &format!("mc {target}")), [env!("CARGO_PKG_VERSION"), "3.5.0"]);
    assert_eq!(items(cluster, "mc").len(), 5, "the cluster's own config is in the first render");
    until(|| items(cluster, "machineconfignodes").len() == 5);
    eventually(
        || row(cluster, &format!("machineconfignode {}", nodes[4])),
        |row| row == &["worker", target, target, "True"],
    );
    assert_eq!(row(cluster, "co machine-config")[..4], ["1.0.0", "True", "False", "False"]);
    assert_eq!(cluster.oc("adm upgrade status").ok(), "The cluster is not updating.\n");

    let configs = cluster.oc("get mc,mcp,nodes -o yaml").ok();
    let offline =
        crate::harness::garboard(&["machine", "render", "-", "--pool=worker", "-ojson"]).run_with(&configs).json();
    assert_eq!(
        (text(&offline["metadata"]["name"]), &offline["spec"]),
        (target, &cluster.get(&format!("mc {target}"))["spec"])
    );
}

/// OCPBUGS-33397.
fn nodes_go_in_order_and_a_cordoned_one_is_left_alone(cluster: &Cluster, nodes: [&str; 5]) {
    for (node, zone) in [(nodes[4], "a"), (nodes[2], "b"), (nodes[3], "c"), (nodes[0], "d")] {
        cluster.oc(&format!("label node {node} topology.kubernetes.io/zone={zone}")).ok();
    }
    cluster.oc(&format!("adm cordon {}", nodes[0])).ok();
    cluster.patch("mcp worker", json!({"spec": {"maxUnavailable": "60%"}}));
    let history = History::from_now(cluster);
    let both =
        json!({"apiVersion": "v1", "kind": "List", "items": [config("20-a", "worker"), config("20-b", "worker")]});
    cluster.create(&both);
    await_updated(cluster, "worker", "20-b", 4);
    let (mut order, most_unavailable) = history.replay(cluster);
    order[..2].sort();
    order[2..].sort();
    assert_eq!((order, most_unavailable), ([2, 4, 1, 3].map(|index| nodes[index].to_owned()).into(), 3));

    let node = cluster.get(&format!("node {}", nodes[0]));
    assert!(node["spec"]["unschedulable"] == true && said(&node, "currentConfig") == said(&node, "desiredConfig"));
    assert!(node["spec"]["taints"].to_string().contains("UpdateInProgress"));
    assert_eq!(row(cluster, "mcp worker")[1..], ["False", "True", "False", "5", "4", "4", "0"]);
    cluster.oc(&format!("adm uncordon {}", nodes[0])).ok();
    await_updated(cluster, "worker", "20-b", 5);
    assert!(!cluster.oc("get nodes -o jsonpath={..taints}").ok().contains("UpdateInProgress"));
    cluster.patch("mcp worker", json!({"spec": {"maxUnavailable": 1}}));
}

fn a_budget_holds_a_drain_and_a_pause_holds_the_rest(cluster: &Cluster, nodes: [&str; 5]) {
    let first = nodes[4];
    cluster
        .oc(&format!(r#"run guarded --image=example.invalid/a --overrides={{"spec":{{"nodeName":"{first}"}}}}"#))
        .ok();
    cluster.await_object("pod guarded", |pod| condition(pod, "Ready")["status"] == "True");
    cluster.oc("create pdb guard --selector=run=guarded --min-available=1").ok();
    cluster.create(&config("30-held", "worker"));
    let is_held =
        |report: &Value| text(&condition(report, "Drained")["message"]).starts_with("pod default/guarded cannot");
    cluster.await_object(&format!("machineconfignode {first}"), is_held);
    assert!(
        cluster.get(&format!("node {first}"))["spec"]["unschedulable"] == true
            && cluster.get("pod guarded").is_object()
    );

    cluster.patch("mcp worker", json!({"spec": {"paused": true}}));
    cluster.oc("delete pdb guard").ok();
    let pool = await_updated(cluster, "worker", "30-held", 1);
    assert!(
        text(&condition(&pool, "Updating")["message"]).starts_with("Pool is paused")
            && cluster.get("pod guarded").is_null()
    );
    let is_targeted = |node: &&Value| said(node, "desiredConfig") == pool["spec"]["configuration"]["name"];
    assert_eq!(items(cluster, "nodes").iter().filter(is_targeted).count(), 1);
    let history = History::from_now(cluster);
    cluster.patch("mcp worker", json!({"spec": {"paused": false}}));
    await_updated(cluster, "worker", "30-held", 5);
    assert_eq!(history.replay(cluster), ([2, 3, 0, 1].map(|index| nodes[index].to_owned()).into(), 1));
}

/// MCO issue 1443.
fn a_failed_node_returns_when_its_config_is_deleted(cluster: &Cluster, nodes: [&str; 5]) {
    let node = &format!("node {}", nodes[4]);
    cluster.oc(&format!("annotate {node} {FAILURE}=not-a-directory")).ok();
    cluster.create(&config("40-bad", "worker"));
    let pool = cluster.await_object("mcp worker", |pool| condition(pool, "Degraded")["status"] == "True");
    let message = condition(&pool, "NodeDegraded")["message"].to_string();
    assert!(
        message.contains(&format!("Node {} is reporting", nodes[4])) && message.contains("not-a-directory"),
        "{message}"
    );
    assert_eq!(cluster.get(node)["spec"]["unschedulable"], true);
    cluster.await_condition("Upgradeable", "DegradedPool");

    cluster.oc("delete mc 40-bad").ok();
    assert_eq!(condition(&await_updated(cluster, "worker", "!40-bad", 5), "Degraded")["status"], "False");
    cluster.oc(&format!("annotate {node} {FAILURE}-")).ok();
}

fn what_cannot_be_rendered_or_owned_is_reported(cluster: &Cluster, nodes: [&str; 5]) {
    let target = row(cluster, "mcp worker").remove(0);
    let mut forbidden = config("50-fips", "worker");
    forbidden["spec"]["fips"] = true.into();
    cluster.create(&forbidden);
    let pool = cluster.await_object("mcp worker", |pool| condition(pool, "RenderDegraded")["status"] == "True");
    assert!(text(&condition(&pool, "Degraded")["message"]).contains("fips cannot be changed"));
    assert_eq!(pool["spec"]["configuration"]["name"], target);
    cluster.oc("delete mc 50-fips").ok();

    ["infra", "gpu"].into_iter().for_each(|name| cluster.create(&json!(garboard_machines::pools::conventional(name))));
    cluster.oc(&format!("label node {} node-role.kubernetes.io/infra= node-role.kubernetes.io/gpu=", nodes[0])).ok();
    cluster.oc(&format!("label node {} node-role.kubernetes.io/worker-", nodes[1])).ok();
    let causes = [(nodes[0], "claimed by the pools gpu and infra"), (nodes[1], "selected by no pool")];
    for (node, cause) in causes {
        until(|| cluster.oc("get co machine-config").ok().contains(&format!("Node {node}: {cause}")));
        until(|| cluster.oc(&format!("describe node {node}")).ok().contains(&format!("Node {node} is {cause}")));
    }
    cluster.await_object("mcp worker", |pool| {
        pool["status"]["machineCount"] == 3 && condition(pool, "Degraded")["status"] == "False"
    });
    ["infra", "gpu"].into_iter().for_each(|name| drop(await_updated(cluster, name, "30-held", 0)));
    until(|| items(cluster, "machineconfignodes").len() == 3);
    cluster.await_object("co machine-config", |operator| condition(operator, "Upgradeable")["status"] == "True");
}

/// With nodes unowned, so that there are Events that a new controller might repeat.
fn a_settled_cluster_gets_no_writes(cluster: &Cluster) {
    let own = |events: Vec<Value>| {
        Vec::from_iter(events.into_iter().filter(|it| it["user"]["username"] == "system:garboard:pools"))
    };
    let looks = || {
        own(cluster.audit()).iter().filter(|it| it["verb"] == "get" && it["objectRef"]["resource"] == "events").count()
    };
    let (written, looked) = (own(cluster.writes()).len(), looks());
    cluster.restart("platform");
    until(|| looks() >= looked + 2);
    let policy = json!({"files": [{"path": "/etc/quiet", "actions": [{"type": "None"}]}]});
    cluster.patch("machineconfiguration cluster", json!({"spec": {"nodeDisruptionPolicy": policy}}));
    let writes = eventually(|| own(cluster.writes()).split_off(written), |writes| !writes.is_empty());
    assert_eq!(Vec::from_iter(writes.iter().map(|it| &it["objectRef"]["resource"])), ["machineconfigurations"]);
    let status = &cluster.get("machineconfiguration cluster")["status"]["nodeDisruptionPolicyStatus"];
    assert_eq!(status["clusterPolicies"]["files"][0], policy["files"][0]);
}

fn nothing_is_left_of_a_node_or_a_pool(cluster: &Cluster, nodes: [&str; 5]) {
    cluster.oc("delete mcp gpu").ok();
    cluster.garboard(&["node", "remove", nodes[4]]).run().ok();
    await_updated(cluster, "infra", "30-held", 1);
    until(|| {
        !cluster
            .oc("get mc,machineconfignodes -o name")
            .ok()
            .lines()
            .any(|it| it.contains("-gpu-") || it.ends_with(nodes[4]))
    });
    assert!(
        !cluster
            .log("audit")
            .lines()
            .any(|line| line.contains(r#""username":"system:garboard:pools""#) && line.contains(r#""code":403"#))
    );
}
