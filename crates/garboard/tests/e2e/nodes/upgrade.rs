//! A signed update, with real pods.

use super::images::publish;
use super::world::world;
use super::*;
use crate::harness::manifests::{namespace, operator};
use crate::harness::{Team, condition};

const COMPONENTS: [(&str, &str); 2] = [("20_first", "first"), ("30_second", "second")];

/// Each component is a Deployment and a ClusterOperator, at a level of its own.
fn publish_release(team: &Team, version: &str) -> (String, String) {
    let image =
        format!("{}/app@{}", team.registry.address, publish(team.cluster, team.registry.storage(), "app", version));
    let mut objects = vec![("10_base", namespace("upgraded"))];
    for (place, name) in COMPONENTS {
        let mut pod = sleeper("default/any", json!({}), json!({"image": image}));
        let template = json!({"metadata": {"labels": {"app": name}}, "spec": pod["spec"].take()});
        let spec = json!({"spec": {"selector": {"matchLabels": {"app": name}}, "template": template}});
        objects.extend([
            (place, object("apps/v1", "Deployment", &format!("upgraded/{name}"), spec)),
            (place, operator(name, version)),
        ]);
    }
    (team.publish(version, &objects, &[("app", &image)]), image)
}

/// What the only pod of a component says of its image, once that is `version`.
#[track_caller]
fn await_pod(cluster: &Cluster, name: &str, version: &str) {
    eventually(
        || cluster.oc(&format!("exec -n upgraded deploy/{name} -- busybox readlink /mark")),
        |ran| ran.out.trim() == version,
    );
}

#[test]
fn a_signed_update_goes_level_by_level_and_a_slow_operator_holds_the_next() {
    let Some(world) = world() else { return };
    let cluster = &world.cluster;
    let Some(team) = Team::new(cluster) else { return };
    let installed = cluster.status()["version"].as_str().unwrap().trim_end_matches('0').to_owned();
    let (a, b) = (&format!("{installed}1"), &format!("{installed}2"));
    let [(release_a, image_a), (release_b, _)] = [a, b].map(|version| publish_release(&team, version));

    // The default release trusts no key.
    cluster.upgrade_to(&release_a, " --force");
    for (_, name) in COMPONENTS {
        await_pod(cluster, name, a);
        cluster.report_operator(name, a, false);
    }
    cluster.await_version(a);

    team.sign(&release_b, "team");
    cluster.upgrade_to(&release_b, "");
    await_pod(cluster, "first", b);
    let version = cluster.await_condition("Progressing", "waiting on first");
    assert_eq!(condition(&version, "Upgradeable")["reason"], "ClusterVersionUpdating");
    assert_eq!(
        cluster.get("deployment second -n upgraded")["spec"]["template"]["spec"]["containers"][0]["image"],
        image_a
    );
    let status = cluster.oc("adm upgrade status").ok();
    assert!(status.contains(&format!("{b} (from {a})")) && status.contains("Progressing"), "{status}");

    cluster.report_operator("first", b, false);
    await_pod(cluster, "second", b);
    cluster.report_operator("second", b, false);
    let history = &cluster.await_version(b)["status"]["history"];
    let entry = |at: usize| json!([history[at]["version"], history[at]["state"], history[at]["verified"]]);
    assert_eq!([0, 1].map(entry), [json!([b, "Completed", true]), json!([a, "Completed", false])]);
}
