//! Pools during an update of the cluster release.

use super::*;
use crate::harness::Team;

pub fn an_update_waits_for_masters_but_not_for_paused_workers(cluster: &Cluster, nodes: [&str; 5]) {
    let Some(team) = Team::new(cluster) else { return };
    let master = nodes[1];
    cluster.oc(&format!("label node {master} node-role.kubernetes.io/master=")).ok();
    cluster.patch("mcp worker", json!({"spec": {"paused": true}}));
    let objects = [("10_a", config("60-released", "master")), ("10_a", config("60-paused", "worker"))];
    let image = team.publish("1.0.1", &objects, &[]);
    await_updated(cluster, "master", "00-master", 1);
    cluster.oc(&format!("annotate node {master} {DELAY}=hold")).ok();
    cluster.upgrade_to(&image, " --force");

    let rows = || {
        let report = cluster.oc("adm upgrade status").out;
        Vec::from_iter(report.lines().map(|line| Vec::from_iter(line.split_whitespace()).join(" ")))
    };
    let has = |rows: &[String], start: &str| rows.iter().any(|row| row.starts_with(start));
    let report = eventually(rows, |rows| has(rows, &format!("{master} Progressing Updating 1.0.0")));
    assert!(
        has(&report, "worker Excluded 0% (0/3)") && has(&report, &format!("{} Excluded Paused 1.0.0", nodes[2])),
        "{report:#?}"
    );
    cluster.await_condition("Progressing", "machine-config");

    cluster.oc(&format!("annotate node {master} {DELAY}-")).ok();
    cluster.await_version("1.0.1");
    assert!(has(&rows(), "All control plane nodes successfully updated to 1.0.1"), "{:#?}", rows());
    assert_eq!(row(cluster, "mcp worker")[1..], ["False", "False", "False", "3", "0", "0", "0"]);
}
