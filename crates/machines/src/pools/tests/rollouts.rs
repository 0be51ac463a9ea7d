use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

impl Cluster {
    fn allow(&mut self, count: i32) {
        self.pool(WORKER).spec.max_unavailable = Some(IntOrString::Int(count));
    }

    fn fail(&mut self, name: &str) {
        self.annotate(name, json!({STATE: "Degraded", REASON: "a file is in the way"}));
        self.settle();
    }
}

#[test]
fn the_limit_rounds_down_and_is_at_least_one() {
    let limit = |value: Value| {
        let mut pool = conventional(WORKER);
        pool.spec.max_unavailable = from_value(value).unwrap();
        rollout::limit(&pool, 19)
    };
    let values = [json!(null), json!(0), json!(30), json!("25%"), json!("1%"), json!("2"), json!(-1), json!("x%")];
    assert_eq!(values.map(limit), [Some(1), Some(1), Some(30), Some(4), Some(1), None, None, None]);
}

#[test]
fn nodes_go_by_zone_and_age_and_wait_tainted() {
    let mut cluster = Cluster::of(5);
    for (name, zone, year) in [("n1", "b", 1961), ("n2", "a", 1963), ("n3", "a", 1962)] {
        let (labels, created) = (json!({"topology.kubernetes.io/zone": zone}), format!("{year}-01-01T00:00:00Z"));
        cluster.patch(name, json!({"metadata": {"labels": labels, "creationTimestamp": created}}));
    }
    let own = json!([{"key": "mine", "effect": "NoSchedule"}]);
    cluster.patch("n0", json!({"spec": {"taints": own}}));
    cluster.change(WORKER, "a");
    assert_eq!(cluster.those(Node::is_tainted), ["n0", "n1", "n2", "n4"]);
    assert_eq!(cluster.finish_all(), ["n3", "n2", "n1", "n0", "n4"]);
    assert_eq!((cluster.those(Node::is_tainted).len(), &cluster.objects["n0"]["spec"]["taints"]), (0, &own));
}

/// OCPBUGS-33397.
#[test]
fn a_cordoned_node_stays_as_it_is_and_takes_one_place() {
    let mut cluster = Cluster::of(4);
    cluster.allow(2);
    cluster.cordon("n0", true);
    cluster.change(WORKER, "a");
    assert_eq!(cluster.moving(), ["n1"]);
    assert_eq!(cluster.finish_all(), ["n1", "n2", "n3"]);
    assert!(cluster.nodes["n0"].is_cordoned);
    cluster.cordon("n0", false);
    assert_eq!(cluster.finish_all(), ["n0"]);
}

#[test]
fn a_node_that_is_unwell_takes_a_place() {
    for (type_, status) in [("Ready", "Unknown"), ("DiskPressure", "True"), ("NetworkUnavailable", "True")] {
        let mut cluster = Cluster::of(2);
        let conditions = json!([{"type": type_, "status": status}, {"type": "Ready", "status": "True"}]);
        cluster.patch("n1", json!({"status": {"conditions": conditions}}));
        cluster.change(WORKER, "a");
        assert!(cluster.moving().is_empty(), "{type_}");
    }
}

#[test]
fn a_pause_stops_targets_and_taints_but_not_a_first_config() {
    let mut cluster = Cluster::of(3);
    let reached = cluster.target(WORKER);
    cluster.change(WORKER, "a");
    cluster.pool(WORKER).spec.paused = Some(true);
    cluster.join("new", WORKER);
    cluster.patch("new", json!({"status": null}));
    assert_eq!(cluster.finish_all(), ["n0", "new"]);
    assert_eq!(cluster.nodes["new"].exchange.current_config, reached);
    cluster.change(WORKER, "b");
    assert_eq!((cluster.moving().len(), cluster.those(Node::is_tainted)), (0, vec!["n1".into(), "n2".into()]));
}

#[test]
fn a_node_that_lost_its_desired_config_waits_for_its_turn() {
    let mut cluster = Cluster::of(2);
    cluster.change(WORKER, "a");
    cluster.annotate("n1", json!({DESIRED_CONFIG: null}));
    cluster.settle();
    assert_eq!(cluster.moving(), ["n0"]);
    assert_eq!(cluster.finish_all(), ["n0", "n1"]);
}

#[test]
fn a_failure_holds_the_rollout_and_that_node_is_the_first_to_try_the_correction() {
    let mut cluster = Cluster::of(3);
    cluster.change(WORKER, "bad");
    cluster.finish("n0");
    cluster.settle();
    cluster.fail("n1");
    assert_eq!((cluster.moving(), cluster.status(WORKER).unavailable_machine_count), (vec!["n1".into()], Some(0)));
    cluster.change(WORKER, "good");
    assert_eq!(cluster.finish_all(), ["n1", "n0", "n2"]);
}

/// MCO issue 1443.
#[test]
fn a_node_that_failed_while_cordoned_turns_back_unless_the_cordon_is_an_administrators() {
    for is_administrators in [false, true] {
        let mut cluster = Cluster::of(2);
        let good = cluster.target(WORKER);
        cluster.change(WORKER, "bad");
        cluster.cordon("n0", is_administrators);
        cluster.ask("n0", "drain");
        cluster.drains.insert("n0".into(), Progress::Empty);
        cluster.fail("n0");
        cluster.configs.remove("50-worker");
        cluster.settle();
        assert_eq!(cluster.nodes["n0"].exchange.desired_config == good, !is_administrators);
    }
}

#[test]
fn the_nodes_of_a_deleted_pool_move_on_even_from_mid_update() {
    let mut cluster = Cluster::of(0);
    cluster.pools.push(conventional("infra"));
    cluster.join("n0", "infra");
    cluster.join("n0", WORKER);
    cluster.finish_all();
    cluster.change("infra", "a");
    cluster.ask("n0", "drain");
    cluster.pools.pop();
    cluster.configs.retain(|name, _| !name.starts_with("rendered-infra"));
    cluster.settle();
    assert_eq!(cluster.target(WORKER), cluster.nodes["n0"].exchange.desired_config);
}

#[test]
fn writes_grow_in_proportion_to_the_nodes() {
    let writes = |nodes| {
        let mut cluster = Cluster::of(nodes);
        cluster.writes = 0;
        cluster.change(WORKER, "a");
        assert_eq!(cluster.finish_all().len(), nodes);
        cluster.writes
    };
    let [few, more, most] = [5, 20, 35].map(writes);
    assert!(most - more == more - few && most < 35 * 8, "{few} {more} {most}");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 48, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whatever_happens_no_node_is_taken_beyond_the_limit_and_the_pool_converges(
        limit in 1..4_usize,
        steps in prop::collection::vec((0..8, 0..5_usize), 0..25),
    ) {
        let mut cluster = Cluster::of(5);
        cluster.allow(limit as i32);
        for (step, number) in steps {
            let name = &format!("n{number}");
            let is_moving = cluster.moving().contains(name);
            match step {
                0 => cluster.config("50-worker", WORKER, json!({"kernelArguments": [(number % 3).to_string()]})),
                1 => cluster.cordon(name, !cluster.nodes[name].is_cordoned),
                2 => cluster.pool(WORKER).spec.paused = Some(number == 0),
                3 if is_moving => cluster.annotate(name, json!({STATE: "Degraded"})),
                4 if is_moving => cluster.annotate(name, json!({STATE: "Working", DESIRED_DRAIN: "drain-it"})),
                _ => cluster.moving().iter().take(number).for_each(|name| {
                    cluster.annotate(name, json!({DESIRED_DRAIN: "uncordon-it"}));
                    cluster.finish(name);
                }),
            }
            let before = cluster.those(Node::is_unavailable).len();
            let targeted_before = cluster.nodes.clone();
            cluster.settle();
            let is_taken = |node: &Node| {
                let old = &targeted_before[&node.name];
                old.exchange.desired_config != node.exchange.desired_config && !old.is_unavailable()
            };
            // A cordon of the controller's that is lifted in the same moment gives a place back.
            let freed = cluster.those(|node| targeted_before[&node.name].is_unavailable() && targeted_before[&node.name].claims_cordon && !node.claims_cordon);
            let taken = cluster.those(is_taken).len();
            prop_assert!(taken == 0 || before - freed.len() + taken <= limit);
        }
        cluster.pool(WORKER).spec.paused = None;
        for name in cluster.those(|_| true) {
            cluster.cordon(&name, false);
            cluster.annotate(&name, json!({DESIRED_DRAIN: "uncordon-it"}));
            cluster.finish(&name);
        }
        cluster.finish_all();
        prop_assert_eq!(cluster.status(WORKER).ready_machine_count, Some(5));
        prop_assert!(cluster.those(|node| node.is_tainted() || node.claims_cordon || node.drain_began.is_some()).is_empty());
    }
}
