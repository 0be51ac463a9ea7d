//! Nodes that come and go.

use super::*;

#[test]
fn a_joiner_is_closed_and_tainted_until_it_has_caught_up_and_no_other_node_writes() {
    let mut cluster = Cluster::at_full(FIELD);
    cluster.nodes.push(node("workload", 30));
    assert_eq!(cluster.pass().report.record.in_effect, None);
    assert_eq!((cluster.wanted(30), cluster.follow()), (Wanted::Closed, 1));
    let report = cluster.pass().report;
    assert_says(&report, "MachineConfig", &["workload (workload-30)"]);
    assert_eq!(report.record.in_effect, Some(Mode::Full));

    cluster.configure();
    cluster.pass();
    assert!(cluster.nodes[30].is_tainted);
    let Wanted::On(mesh) = cluster.wanted(30) else { panic!() };
    assert_eq!((mesh.phase, mesh.earlier.len(), mesh.later.len()), (Phase::RefuseClear, 30, 0));
    let head = cluster.directive.clone().unwrap().head;
    cluster.nodes[30].evidence = Some(Evidence::of_member(&head, ["worker-7"].into_iter()));
    let plan = cluster.pass();
    assert_eq!(plan.taints, []);
    assert_says(&plan.report, "TunnelsMissing", &["(worker-7): a joining node gets no tunnel"]);
    assert_eq!(cluster.follow(), 1);
    assert_eq!(cluster.pass().taints, [("workload-30".into(), "uid-30".into(), false)]);
}

#[test]
fn full_is_not_reported_beside_a_node_that_is_failing() {
    let mut cluster = Cluster::at_full(&[("worker", 2)]);
    cluster.nodes[1].evidence.as_mut().unwrap().problem = Some("no nft".into());
    assert_eq!(cluster.pass().report.record.in_effect, None);
}

#[test]
fn dead_peers_keep_no_joiner_tainted_however_many_they_are() {
    let mut cluster = Cluster::at_full(FIELD);
    cluster.nodes[..20].iter_mut().for_each(|node| node.is_ready = false);
    cluster.nodes.push(node("worker", 30));
    let report = cluster.settle();
    let evidence = cluster.nodes[30].evidence.as_ref().unwrap();
    assert_eq!((evidence.missing_tunnels, evidence.missing.len()), (20, 10));
    assert!(cluster.nodes.iter().all(|node| !node.is_tainted));
    assert_eq!((report.record.in_effect, report.progress), (Some(Mode::Full), None));
}

#[test]
fn a_namesake_joins_anew_and_a_moved_node_keeps_its_seat() {
    let mut cluster = Cluster::at_full(&[("worker", 3)]);
    cluster.nodes[0] = Node { uid: "later".into(), config: WITH_HOST_PART.into(), ..node("worker", 0) };
    cluster.nodes[1].address = None;
    cluster.nodes[2].address = Some([192, 0, 2, 1].into());
    assert_eq!(cluster.wanted(0), Wanted::Closed);
    assert_eq!(cluster.pass().taints, [("worker-0".into(), "later".into(), true)]);
    let Wanted::On(mesh) = cluster.wanted(0) else { panic!() };
    let addresses = Vec::from_iter(mesh.earlier.iter().map(|peer| peer.address.to_string()));
    assert_eq!(addresses, ["127.128.0.2", "192.0.2.1"]);
}

#[test]
fn real_and_simulated_nodes_are_not_peers() {
    let mut cluster = Cluster::at_full(&[("worker", 3)]);
    cluster.nodes[1].labels.insert(crate::local::KIND_LABEL.into(), "simulated".into());
    cluster.settle();
    let (Wanted::On(simulated), Wanted::On(real)) = (cluster.wanted(1), cluster.wanted(2)) else { panic!() };
    assert_eq!([simulated.earlier.len(), simulated.later.len(), real.earlier.len()], [0, 0, 1]);
}

#[test]
fn a_node_without_a_subnet_and_a_cluster_too_large_for_the_directive_are_held_at_off() {
    let mut cluster = Cluster::of(&[("worker", 10_000)]);
    for node in &mut cluster.nodes {
        (node.name, node.uid) = (node.name.replace("worker", "simulated"), format!("{:x>36}", node.uid));
        node.config = WITH_HOST_PART.into();
    }
    cluster.ask(Mode::Full);
    let bytes: usize = cluster.plan().directive.unwrap().data().values().map(String::len).sum();
    assert!((800_000..1 << 20).contains(&bytes), "{bytes}");

    cluster.nodes.iter_mut().for_each(|node| node.name += ".cluster.example.com");
    assert_says(&cluster.pass().report, "TooManyNodes", &["and 9975 more"]);
    cluster.nodes.truncate(2);
    cluster.nodes[1].pods = None;
    assert_says(&cluster.pass().report, "NodeWithoutAddress", &["(simulated-1.cluster.example.com)"]);
    assert_eq!(cluster.phase(), Phase::Off);
}
