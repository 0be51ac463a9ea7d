//! IPsec's rollout over thirty simulated nodes in four pools. It is one story, so each chapter builds on the last.

pub mod stage;

use serde_json::{Value, json};

use self::stage::{FULL, Stage};
use crate::harness::manifests::{NO_CAPABILITIES, operator};
use crate::harness::{Cluster, Run, Team, condition, programs, until};

const DELAY: &str = "simulation.garboard.internal/update-delay";
const UNREACHABLE: &str = "simulation.garboard.internal/unreachable";
const DIRECTIVE: &str = "cm ipsec -n garboard-system";
const HOST_PART: &str = "mc 80-ipsec-extensions";

#[test]
fn every_pool_counts() {
    let cluster = &Cluster::place();
    let Some(team) = Team::new(cluster) else { return };
    let first = team.publish("1.0.0", &[], &[]);
    cluster.write("config.yaml", NO_CAPABILITIES);
    let flags = ["up", "--simulated-nodes", "30", "--install-config", "config.yaml", "--release", &first];
    // The release is to stay out of the user's cache, which also has the programs.
    let folders = std::env::join_paths(programs().iter().filter_map(|path| path.parent())).unwrap();
    let mut up = cluster.garboard(&flags);
    up.env("XDG_CACHE_HOME", cluster.scratch.join("cache")).env("GARBOARD_PROGRAMS", folders).run().ok();
    let stage = Stage(cluster);
    stage.await_report("Available", "mode Disabled is in effect");
    stage.make_pools();

    nothing_advances_while_half_of_the_workers_lack_the_host_part(stage);
    a_node_that_is_away_takes_nothing_back_and_keeps_no_joiner_out(stage);
    deleting_by_accident_takes_nothing_back(stage);
    updates_pass_paused_pools_still_encrypted(stage, &team);
    a_pool_made_midway_counts_and_paused_pools_hold_the_way_up(stage);
}

/// OCPBUGS-37205, and OCPBUGS-32347: the pool lists the config long before its nodes have it.
fn nothing_advances_while_half_of_the_workers_lack_the_host_part(stage: Stage) {
    let cluster = stage.0;
    stage.on_nodes("annotate", 19..=30, &format!("{DELAY}=hold"));
    stage.ask(json!({"mode": "Full"}));
    cluster.await_object("mcp worker", |pool| {
        pool["spec"]["configuration"]["source"].to_string().contains("80-ipsec")
            && pool["status"]["updatedMachineCount"] == 12
    });
    let waiting = Vec::from_iter((19..=30).map(|number| format!("simulated-{number}"))).join(", ");
    let report = stage.await_report("Progressing", &format!("in phase Off. Pool worker ({waiting}): yet to get"));
    assert_eq!((&stage::record(&report)["epoch"], stage.phases()), (&json!(0), vec![Value::Null; 30]));

    stage.on_nodes("annotate", 19..=30, &format!("{DELAY}-"));
    stage.await_settled(FULL);
    assert_eq!(stage.phases(), ["RefuseClear"; 30]);
    // The empty pool has it too, for the nodes that it may gain.
    assert!(cluster.get("mcp workload")["spec"]["configuration"]["source"].to_string().contains("80-ipsec"));
    // The directive is written for the request and for each phase. No node that was there is tainted.
    assert_eq!([stage.own_writes("configmaps"), stage.own_writes("nodes")], [4, 0]);
}

/// OCPBUGS-25337.
fn a_node_that_is_away_takes_nothing_back_and_keeps_no_joiner_out(stage: Stage) {
    let cluster = stage.0;
    stage.on_nodes("annotate", 7..=7, &format!("{UNREACHABLE}=true"));
    cluster.await_object("mcp worker", |pool| pool["status"]["readyMachineCount"] == 23);
    stage.await_settled(FULL);

    cluster.garboard(&["node", "add", "--simulated"]).run().ok();
    cluster.await_object("node simulated-31", |node| {
        stage::evidence(node)["missing"] == json!(["simulated-7"])
            && !node["spec"].to_string().contains("ipsec-pending")
    });
    assert_eq!(stage::record(&stage.await_settled(FULL))["epoch"], 3);
    assert_eq!(stage.phases(), ["RefuseClear"; 31]);
    // The joiner was tainted and untainted, and nobody else.
    let tainted = stage.written_by_controller("nodes");
    assert_eq!(Vec::from_iter(tainted.iter().map(|write| &write["objectRef"]["name"])), ["simulated-31"; 2]);

    stage.ask(json!({"mode": "Disabled"}));
    stage.await_report("Progressing", "held in phase RefuseClear. Pool worker (simulated-7): not Ready");
    stage.ask(json!({"mode": "Full"}));
    stage.await_settled(FULL);
    stage.on_nodes("annotate", 7..=7, &format!("{UNREACHABLE}-"));
}

fn deleting_by_accident_takes_nothing_back(stage: Stage) {
    let cluster = stage.0;
    for what in [DIRECTIVE, "networks.operator cluster", HOST_PART, "co network"] {
        let uid = cluster.get(what)["metadata"]["uid"].clone();
        cluster.oc(&format!("delete {what} --wait=false")).ok();
        cluster.await_object(what, |object| object.is_object() && object["metadata"]["uid"] != uid);
    }
    cluster.await_object("networks.operator cluster", |network| network["spec"].to_string().contains("Full"));
    // Two for the rebuilt directive. Any step would have added another.
    assert_eq!(stage::record(&stage.await_settled(FULL))["epoch"], 5);
    assert_eq!(stage.phases(), ["RefuseClear"; 31]);
}

/// OCPBUGS-52280.
fn updates_pass_paused_pools_still_encrypted(stage: Stage, team: &Team) {
    let cluster = stage.0;
    stage.pause(&["infra", "worker"], true);
    stage.add_ssh_key("first");
    stage.await_pool("infra", "Pool is paused");
    stage.ask(json!({"mode": "Disabled"}));
    let infra = "held in phase RefuseClear. Pool infra (simulated-4, simulated-5, simulated-6): paused";
    let held = condition(&stage.await_report("Progressing", infra), "Progressing").to_string();
    assert!(held.contains("Pool worker (simulated-10, ") && held.contains("oc patch mcp worker"), "{held}");
    stage.upgrade(team, "1.0.1", &[("50_network", operator("network", "1.0.1"))]);
    assert_eq!(stage::record(&stage.await_report("Available", FULL))["epoch"], 5);

    stage.pause(&["infra", "worker"], false);
    stage.await_report("Available", "mode Disabled is in effect");
    stage.await_settled("mode Disabled is in effect");
    assert_eq!((stage.phases(), cluster.get(HOST_PART)), (vec![json!("Off"); 31], Value::Null));
}

fn a_pool_made_midway_counts_and_paused_pools_hold_the_way_up(stage: Stage) {
    let cluster = stage.0;
    stage.pause(&["infra", "worker"], true);
    stage.ask(json!({"mode": "Full", "full": {"encapsulation": "Always"}}));
    stage.await_report("Progressing", "held in phase Off. Pool infra (simulated-4, simulated-5, simulated-6): paused");
    stage.add_ssh_key("second");

    // It inherits nothing from `worker`.
    stage.on_nodes("annotate", 30..=31, &format!("{DELAY}=hold"));
    cluster.create(&stage::machine_config("00-edge", "edge", json!({})));
    cluster.create(&stage::pool("edge", &["edge"]));
    stage.on_nodes("label", 30..=31, "node-role.kubernetes.io/edge=");
    stage.pause(&["infra", "worker"], false);
    stage.await_report("Progressing", "in phase Off. Pool edge (simulated-30, simulated-31): yet to get");
    ["infra", "worker"].into_iter().for_each(|pool| stage.await_pool(pool, "All nodes are updated"));
    assert_eq!(stage.phases(), ["Off"; 31]);

    stage.on_nodes("annotate", 30..=31, &format!("{DELAY}-"));
    stage.await_settled(FULL);
    assert_eq!(stage.phases(), ["RefuseClear"; 31]);

    // A new leader finds nothing to write but the version. The second time proves that it has ended a pass.
    let written = |resource| stage.own_writes(resource);
    let before = ["configmaps", "nodes", "machineconfigs", "networks"].map(written);
    cluster.restart("platform");
    for _ in 0..2 {
        cluster.patch("co network --subresource=status", json!({"status": {"versions": null}}));
        until(|| cluster.get("co network")["status"]["versions"].is_array());
    }
    assert_eq!(["configmaps", "nodes", "machineconfigs", "networks"].map(written), before);
}
