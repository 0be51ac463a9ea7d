//! Steps, and what holds them.

use super::*;

#[test]
fn a_cluster_that_never_asks_gets_nothing() {
    let mut cluster = Cluster::of(FIELD);
    cluster.ask(Mode::Disabled);
    let report = cluster.settle();
    assert!(report.record.is_at_rest() && cluster.directive.is_none() && !cluster.has_host_part);
    assert_eq!((report.record.in_effect, report.progress), (Some(Mode::Disabled), None));
}

#[test]
fn nothing_advances_until_every_node_has_the_host_part() {
    let mut cluster = Cluster::of(FIELD);
    cluster.ask(Mode::Full);
    for updated in 0..cluster.nodes.len() {
        let report = cluster.pass().report;
        assert_eq!((cluster.phase(), report.record.in_effect), (Phase::Off, Some(Mode::Disabled)));
        assert_says(&report, "MachineConfig", &["worker-29", HOST_PART]);
        cluster.nodes[updated].config = WITH_HOST_PART.into();
    }
    assert!(cluster.pass().needs_fresh_list);
    assert_eq!(cluster.phase(), Phase::AcceptBoth);
}

#[test]
fn each_phase_costs_each_node_one_write_and_the_host_part_goes_last() {
    use Phase::{AcceptBoth, Off, RefuseClear, SendEncrypted};
    let mut cluster = Cluster::of(FIELD);
    cluster.ask(Mode::External);
    assert_eq!(cluster.settle().record.in_effect, Some(Mode::External));
    assert!(cluster.nodes.iter().all(|node| node.evidence.is_none()));
    let ways =
        [(Mode::Full, [AcceptBoth, SendEncrypted, RefuseClear]), (Mode::Disabled, [SendEncrypted, AcceptBoth, Off])];
    for (mode, phases) in ways {
        cluster.ask(mode);
        for phase in phases {
            // The second pass finds no new evidence.
            for plan in [cluster.pass(), cluster.pass()] {
                assert_eq!((cluster.phase(), plan.report.record.in_effect), (phase, None));
                assert!(plan.has_host_part && plan.taints.is_empty());
            }
            assert_eq!(cluster.follow(), cluster.nodes.len());
        }
        assert_eq!(cluster.pass().report.record.in_effect, Some(mode));
    }
    assert!(!cluster.has_host_part && cluster.settle().record.is_at_rest());
}

#[test]
fn holds_stop_steps_both_ways_and_take_nothing_back() {
    fn degrade(cluster: &mut Cluster) {
        let condition = json!({"type": "Degraded", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        cluster.pool("infra").status = serde_json::from_value(json!({"conditions": [condition]})).unwrap();
    }
    type Harm = fn(&mut Cluster);
    let holds: [(Harm, &str, &str); 5] = [
        (|it| it.pool("infra").spec.paused = Some(true), "PoolPaused", "infra (infra-3, infra-4, infra-5): paused"),
        (degrade, "PoolDegraded", "oc describe mcp infra"),
        (|it| it.nodes[4].is_degraded = true, "PoolDegraded", "infra (infra-4)"),
        (|it| it.nodes[4].is_ready = false, "NodeUnreachable", "infra (infra-4): not Ready"),
        (|it| it.nodes[4].labels.clear(), "NodeWithoutPool", "(infra-4): selected by no pool"),
    ];
    let full = Cluster::at_full(FIELD);
    for (harm, reason, text) in holds {
        let mut rising = Cluster::of(FIELD);
        rising.ask(Mode::Full);
        rising.pass();
        rising.configure();
        rising.pass();
        rising.follow();
        harm(&mut rising);
        let report = rising.settle();
        assert_says(&report, reason, &[text]);
        assert_eq!((rising.phase(), report.failure.is_some()), (Phase::AcceptBoth, reason == "PoolDegraded"));

        let mut falling = full.clone();
        harm(&mut falling);
        let report = falling.settle();
        assert_eq!((report.record.in_effect, report.progress), (Some(Mode::Full), None));
        falling.ask(Mode::Disabled);
        let report = falling.settle();
        assert_says(&report, reason, &[text]);
        assert_eq!((falling.phase(), report.record.in_effect), (Phase::RefuseClear, Some(Mode::Full)));
    }
}

#[test]
fn a_paused_pool_without_nodes_holds_nothing() {
    let mut cluster = Cluster::of(FIELD);
    cluster.pool("workload").spec.paused = Some(true);
    cluster.ask(Mode::Full);
    assert_eq!(cluster.settle().record.in_effect, Some(Mode::Full));
}

#[test]
fn a_missing_tunnel_or_a_failure_stops_the_way_up_and_not_the_way_back() {
    let mut cluster = Cluster::of(&[("worker", 3)]);
    cluster.nodes.iter_mut().for_each(|node| node.config = WITH_HOST_PART.into());
    cluster.ask(Mode::Full);
    cluster.pass();
    cluster.follow();
    let (head, wanted) = (cluster.directive.clone().unwrap().head, cluster.wanted(2));
    cluster.nodes[2].evidence = Some(Evidence::after(&head, &wanted, &Ok(["worker-0".into()].into()), None));
    assert_says(&cluster.pass().report, "TunnelsMissing", &["from worker-2 to worker-1;"]);

    cluster.nodes[2].evidence = Some(Evidence::after(&head, &wanted, &Err("charon has ended".into()), None));
    let report = cluster.pass().report;
    assert_says(&report, "NodeFailing", &["worker-2 reports: charon has ended"]);
    assert_eq!((cluster.phase(), &report.failure), (Phase::AcceptBoth, &report.progress));
    cluster.ask(Mode::Disabled);
    assert!(cluster.pass().has_host_part);
    assert_eq!(cluster.phase(), Phase::Off);
}

#[test]
fn a_paused_pool_that_keeps_the_host_part_is_named_unless_it_has_its_own() {
    let mut cluster = Cluster::of(FIELD);
    cluster.ask(Mode::External);
    cluster.settle();
    cluster.pool("infra").spec.paused = Some(true);
    cluster.ask(Mode::Disabled);
    assert_says(&cluster.settle(), "PoolPaused", &["oc patch mcp infra"]);
    let target = json!({"name": WITH_HOST_PART, "source": [{"name": "99-own"}]});
    cluster.pool("infra").spec.configuration = serde_json::from_value(target).unwrap();
    assert!(cluster.settle().record.is_at_rest());
}
