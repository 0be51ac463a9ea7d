//! `oc adm upgrade`, on a cluster without nodes. Its history is one story, so each chapter builds on the last.

mod crashing;
mod refused;
mod service;
mod signatures;

use serde_json::{Value, json};

use self::service::Service;
use crate::harness::manifests::{CAPABILITY, NO_CAPABILITIES, annotated, config_map, crd, namespace, object};
use crate::harness::{Cluster, Run, Team, condition, programs};

const DELETE: &str = "release.openshift.io/delete";

/// What every release of the story has.
fn objects(version: &str) -> Vec<(&'static str, Value)> {
    let gates = json!({"data": {"ack-1.0-widgets": "Widgets change shape."}});
    vec![
        ("10_a", namespace("demo")),
        ("10_a", object("v1", "ConfigMap", "openshift-config-managed/admin-gates", gates)),
        ("20_a", config_map("demo/component", version)),
    ]
}

fn component(cluster: &Cluster) -> Value {
    cluster.await_object("cm component -n demo", Value::is_object)["data"]["key"].clone()
}

#[test]
fn a_cluster_moves_only_to_releases_that_it_can_trust() {
    let (cluster, service) = (Cluster::place(), Service::start());
    let Some(mut team) = Team::new(&cluster) else { return };
    team.flags = format!("--signature-store {}/store", service.url);
    let first = team.publish("1.0.0", &objects("1.0.0"), &[]);
    cluster.write("config.yaml", NO_CAPABILITIES);
    let mut up = cluster.garboard(&["up", "--install-config", "config.yaml", "--release", &first]);
    // The release is to stay out of the user's cache, which also has the programs.
    let folders = std::env::join_paths(programs().iter().filter_map(|path| path.parent())).unwrap();
    up.env("XDG_CACHE_HOME", cluster.scratch.join("cache")).env("GARBOARD_PROGRAMS", folders).run().ok();
    assert_eq!(cluster.await_version("1.0.0")["status"]["desired"]["image"], first);

    refused::each_refusal_has_its_reason(&team);
    let [before, after] = the_update_service_advises(&team, &service, &first);
    crashing::a_kill_after_any_write_changes_nothing(&team, &before, &after);
    another_minor_waits_for_an_acknowledgement(&team);
    a_restart_needs_no_registry_and_never_goes_back(team);
}

/// Ends at 1.0.1, and gives that release and 1.0.2.
fn the_update_service_advises(team: &Team, service: &Service, first: &str) -> [String; 2] {
    let cluster = team.cluster;
    let pod = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "c", "image": first}]}});
    let deployment = json!({"spec": {"selector": {"matchLabels": {"a": "b"}}, "template": pod}});
    let added = [
        ("30_a", crd("example.com", "Widget")),
        ("30_b", object("apps/v1", "Deployment", "demo/d", deployment)),
        ("40_a", object("example.com/v1", "Widget", "w", json!({"spec": {"size": 1}}))),
    ];
    let obsolete = ("50_a", config_map("demo/obsolete", ""));
    let deleted = |(place, object): (&'static str, Value)| (place, annotated(object, DELETE, "true"));
    let before = [objects("1.0.1"), added.clone().map(deleted)[1..].into(), vec![obsolete.clone()]].concat();
    let mut after = [objects("1.0.2"), added.into(), vec![deleted(obsolete)]].concat();
    after[2].1 = annotated(after[2].1.take(), CAPABILITY, "NeverHeardOf");
    let (before, after) = (team.publish("1.0.1", &before, &[]), team.publish("1.0.2", &after, &[("app", first)]));

    // GnuPG's own signature, in the store that the running release names, behind a stranger's.
    let digest = before.split_once('@').unwrap().1;
    let critical = json!({"type": "atomic container signature", "identity": {"docker-reference": "r"}, "image": {"docker-manifest-digest": digest}});
    cluster.write("claim", json!({"critical": critical, "optional": {}}).to_string());
    for (number, key) in [(1, "stranger"), (2, "team")] {
        team.sh(&format!("gpg --local-user ={key} --sign claim")).ok();
        let path = format!("/store/{}/signature-{number}", digest.replace(':', "="));
        service.serve(&path, Some(std::fs::read(cluster.scratch.join("claim.gpg")).unwrap()));
    }

    let node = |version: &str, image: &str| json!({"version": version, "payload": image, "metadata": {"io.openshift.upgrades.graph.release.channels": "fast,stable"}});
    let risk = json!({"name": "Perhaps", "url": "u", "message": "It may hurt.", "matchingRules": [{"type": "PromQL", "promql": {"promql": "up"}}]});
    let edges = ["1.0.0", "1.0.1"].map(|from| json!({"from": from, "to": "1.0.2"}));
    let graph = json!({
        "nodes": [node("1.0.0", first), node("1.0.1", &before), node("1.0.2", &after)], "edges": [[0, 1], [0, 2]],
        "conditionalEdges": [{"edges": edges, "risks": [risk]}],
    });
    service.serve("/graph", Some(graph.to_string().into()));
    cluster.patch("clusterversion version", json!({"spec": {"upstream": format!("{}/graph", service.url)}}));
    cluster.oc("adm upgrade channel stable").ok();
    cluster.await_condition("RetrievedUpdates", "True");
    assert!(service.was_asked(&["channel=stable", "version=1.0.0", "arch=", "id="]));
    let advice = cluster.oc("adm upgrade --include-not-recommended").ok();
    assert!(
        ["available channels: fast, stable", &before, "Reason: EvaluationFailed"].iter().all(|it| advice.contains(it)),
        "{advice}"
    );
    cluster.oc("adm upgrade --to 1.0.2").fails(1, "Recommended=Unknown");

    // OCPBUGS-44018.
    service.serve("/graph", None);
    cluster.restart("platform");
    let version = cluster.await_condition("RetrievedUpdates", "ResponseFailed");
    assert_eq!(version["status"]["availableUpdates"][0]["version"], "1.0.1");
    service.serve("/graph", Some(graph.to_string().into()));

    cluster.oc("adm upgrade --to-latest").ok();
    let entry = &cluster.await_version("1.0.1")["status"]["history"][0];
    assert_eq!(
        (&entry["image"], &entry["verified"], component(cluster)),
        (&json!(before), &json!(true), json!("1.0.1"))
    );
    cluster.await_condition("RetrievedUpdates", "Retrieved the updates from 1.0.1");
    [before, after]
}

fn another_minor_waits_for_an_acknowledgement(team: &Team) {
    let cluster = team.cluster;
    let deleted = ("30_a", annotated(config_map("demo/held", ""), DELETE, "true"));
    let image = team.publish("1.1.0", &[objects("1.1.0"), vec![deleted]].concat(), &[]);
    let mut held = config_map("demo/held", "");
    held["metadata"]["finalizers"] = json!(["example.com/wait"]);
    cluster.create(&held);
    team.sign(&image, "team");
    cluster.upgrade_to(&image, "");
    cluster.await_condition("ReleaseAccepted", r#"because of \"AdminAckRequired\": Widgets change shape."#);
    cluster.patch("cm admin-acks -n openshift-config", json!({"data": {"ack-1.0-widgets": "true"}}));
    cluster.await_version("1.1.0");

    cluster.await_condition("Upgradeable", "ResourceDeletionInProgress");
    cluster.patch("cm held -n demo", json!({"metadata": {"finalizers": null}}));
    cluster.await_object("clusterversion version", |version| condition(version, "Upgradeable").is_null());
}

fn a_restart_needs_no_registry_and_never_goes_back(team: Team) {
    let cluster = team.cluster;
    let tag = format!("{}/release:1.3.0", team.registry.address);
    let digest = team.publish("1.3.0", &objects("1.3.0"), &[]).split_once('@').unwrap().1.to_owned();
    cluster.upgrade_to(&tag, " --force");
    let entry = &cluster.await_version("1.3.0")["status"]["history"][0];
    assert_eq!((&entry["image"], &entry["verified"]), (&json!(format!("{tag}@{digest}")), &json!(false)));
    let risks = entry["acceptedRisks"].as_str().unwrap();
    assert!(risks.contains("cannot be verified") && risks.contains("MultipleMinorVersionsUpdate"), "{risks}");

    drop(team);
    cluster.restart("platform");
    cluster.oc("delete cm component -n demo --wait=false").ok();
    assert_eq!(component(cluster), "1.3.0");

    std::fs::remove_dir_all(cluster.dir.join("accepted-releases")).unwrap();
    cluster.restart("platform");
    let version = cluster.await_condition("Failing", "the connection failed");
    assert_eq!((&version["status"]["desired"]["version"], component(cluster)), (&json!("1.3.0"), json!("1.3.0")));
}
