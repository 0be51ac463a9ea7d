//! What is deleted by accident, or put back from an old copy.

use super::*;

#[test]
fn whatever_is_deleted_every_node_goes_on_refusing_clear() {
    for lost in 1..16 {
        let mut cluster = Cluster::at_full(&[("master", 1), ("infra", 2)]);
        cluster.directive.take_if(|_| lost & 1 != 0);
        cluster.record.take_if(|_| lost & 2 != 0);
        if lost & 4 != 0 {
            cluster.request = Some(Request { source: "second".into(), ..Request::default() });
        }
        if lost & 8 != 0 {
            cluster.nodes.iter_mut().for_each(|node| node.config.clear());
        }
        for _ in 0..3 {
            let plan = cluster.pass();
            assert!(plan.has_host_part && plan.taints.is_empty(), "{lost}: {plan:#?}");
            assert!(
                (0..3).all(|it| matches!(cluster.wanted(it), Wanted::On(mesh) if mesh.phase == Phase::RefuseClear))
            );
            cluster.follow();
        }
        assert_eq!(cluster.settle().record.in_effect, Some(Mode::Full), "{lost}");
        cluster.ask(Mode::Disabled);
        assert!(cluster.settle().record.is_at_rest(), "{lost}");
    }
}

#[test]
fn a_missing_network_changes_nothing() {
    let mut cluster = Cluster::at_full(&[("worker", 2)]);
    cluster.request = None;
    assert_eq!(cluster.settle().record.in_effect, Some(Mode::Full));
}

#[test]
fn an_old_copy_is_ignored_by_nodes_and_replaced_by_the_controller() {
    let mut cluster = Cluster::at_full(&[("worker", 2)]);
    let held = cluster.directive.clone().unwrap();
    let old = Directive { head: Head { epoch: 1, phase: Phase::AcceptBoth, ..held.head.clone() }, ..held.clone() };
    assert!(!old.supersedes(Some(&held)) && !Directive::default().supersedes(None));
    cluster.directive = Some(old);
    assert!(cluster.pass().directive.unwrap().supersedes(Some(&held)));
    assert_eq!(cluster.phase(), Phase::RefuseClear);
}

#[test]
fn one_nodes_word_moves_no_phase() {
    let mut cluster = Cluster::at_full(&[("worker", 2)]);
    cluster.nodes[0].evidence = Some(Evidence::of_outsider(&Head { epoch: u64::MAX, ..Head::default() }));
    let plan = cluster.pass();
    assert_eq!((plan.directive, plan.report.record.in_effect), (None, None));
    assert_says(&plan.report, "NodeFailing", &["(worker-0): ahead"]);
    (cluster.directive, cluster.record) = (None, None);
    cluster.pass();
    assert_eq!(cluster.phase(), Phase::RefuseClear);
}
