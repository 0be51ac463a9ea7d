//! Installing a release, and what changes to the selection do afterwards.

use serde_json::{Value, json};

use crate::harness::manifests::{
    self, CAPABILITY, NO_CAPABILITIES, PROFILE, annotated, config_map, crd, namespace, object, operator,
};
use crate::harness::{Cluster, Run, condition};

const UP: &[&str] = &["up", "--install-config", "config.yaml", "--release", "release", "--manifests", "manifests"];

fn prepared(objects: &[(&str, Value)], extra: &Value) -> Cluster {
    let cluster = Cluster::place();
    cluster.write("config.yaml", NO_CAPABILITIES);
    cluster.write_release("1.0.0", objects);
    cluster.write("manifests/extra.json", extra.to_string());
    cluster
}

/// OCPBUGS-33882, with a release of our own; `samples` has it with upstream's.
#[test]
fn operators_are_awaited_and_a_capability_enabled_later_goes_level_by_level() {
    let optional = |object| annotated(object, CAPABILITY, "MachineAPI");
    let objects = [
        ("10_a", namespace("demo")),
        ("10_a", optional(crd("released.example.com", "Machine"))),
        ("20_first", operator("first", "1.0.0")),
        ("30_machines", optional(operator("machines", "1.0.0"))),
        ("40_a", optional(config_map("demo/later", "1"))),
        ("40_a", annotated(config_map("demo/obsolete", "1"), "release.openshift.io/delete", "true")),
        ("50_a", config_map("demo/last", "1")),
    ];
    let mut extra = optional(crd("extra.example.com", "Machine"));
    extra["metadata"]["annotations"].as_object_mut().unwrap().remove(PROFILE);
    let cluster = prepared(&objects, &extra);

    cluster.garboard(&[UP, &["--no-wait"]].concat()).run().ok();
    cluster.await_condition("Failing", "ClusterOperatorNotAvailable");
    cluster.garboard(&["up", "--timeout", "1s"]).run().fails(1, "Cluster operator first is not available");
    assert!(cluster.get("cm last -n demo").is_object(), "an installation runs all levels at once");
    cluster.report_operator("first", "1.0.0", false);
    cluster.garboard(UP).run().ok();

    let machine_crds = || {
        cluster.writes().iter().filter(|event| event["objectRef"]["name"].to_string().contains("\"machines.")).count()
    };
    assert_eq!((machine_crds(), cluster.get("cm obsolete -n demo")), (0, Value::Null));
    cluster.oc("create cm obsolete -n demo").ok();

    cluster.enable(&["MachineAPI"]);
    cluster.report_operator("machines", "0.9.0", false);
    cluster.await_condition("Progressing", "waiting on machines");
    cluster.restart("platform");
    assert_eq!(machine_crds(), 2);
    assert!(cluster.get("cm later -n demo").is_null() && cluster.get("cm obsolete -n demo").is_object());
    cluster.report_operator("machines", "1.0.0", false);
    cluster.await_condition("Progressing", "Cluster version is 1.0.0");
    assert!(cluster.get("cm later -n demo").is_object() && cluster.get("cm obsolete -n demo").is_null());

    cluster.enable(&[]);
    let version = cluster.await_condition("ImplicitlyEnabledCapabilities", "MachineAPI");
    assert_eq!(version["status"]["capabilities"]["enabledCapabilities"], json!(["Ingress", "MachineAPI"]));

    cluster.report_operator("first", "1.0.0", true);
    cluster.await_condition("Progressing", "Error while reconciling 1.0.0: the cluster operator first is degraded");
    cluster.oc("delete cm last -n demo").ok();
    cluster.await_object("cm last -n demo", Value::is_object);
}

/// Bug 2022509 and OCPBUGS-2125.
#[test]
fn overrides_a_new_release_and_a_deleted_cluster_version_lose_nothing() {
    let groups = ["registry.example.com", "operator.example.com"];
    let mut objects = vec![("10_a", namespace("demo")), ("20_a", config_map("demo/component", "old"))];
    for group in groups {
        objects.extend([
            ("10_a", crd(group, "Config")),
            ("20_a", object(&format!("{group}/v1"), "Config", "cluster", json!({}))),
        ]);
    }
    let entry = json!({"group": groups[0], "kind": "Config", "namespace": "", "name": "cluster", "unmanaged": true});
    let overrides =
        object("config.openshift.io/v1", "ClusterVersion", "version", json!({"spec": {"overrides": [entry]}}));
    let cluster = prepared(&objects, &overrides);
    cluster.garboard(UP).run().ok();
    assert_eq!(groups.map(|group| cluster.get(&format!("configs.{group} cluster")).is_object()), [false, true]);
    cluster.await_condition("Upgradeable", "ClusterVersionOverrides");

    // Swapping the folder's copy moves the cluster without a registry; `upgrades` does it with one.
    cluster.garboard(&["down"]).run().ok();
    objects[1].1 = annotated(config_map("demo/component", "new"), CAPABILITY, "NeverHeardOf");
    let files = manifests::release("1.1.0", &objects);
    let files = files.iter().map(|(name, content)| (name.clone(), content.as_bytes()));
    let config = ("install-config.yaml".into(), NO_CAPABILITIES.as_bytes());
    garboard_host::archive::write(&cluster.dir.join("inputs.tar"), files.chain([config])).unwrap();
    cluster.garboard(UP).run().fails(2, "a different --release");
    cluster.garboard(&["up"]).run().ok();
    let version = cluster.await_condition("ImplicitlyEnabledCapabilities", "NeverHeardOf");
    assert_eq!([0, 1].map(|index| version["status"]["history"][index]["version"].clone()), ["1.1.0", "1.0.0"]);
    assert_eq!(cluster.get("cm component -n demo")["data"]["key"], "new");

    cluster.create(&config_map("demo/users-data", "precious"));
    cluster.oc("delete clusterversion version").ok();
    let is_new = |live: &Value| {
        live["metadata"]["uid"] != version["metadata"]["uid"] && condition(live, "Available")["status"] == "True"
    };
    let recreated = cluster.await_object("clusterversion version", is_new);
    assert_eq!(recreated["status"]["capabilities"], version["status"]["capabilities"]);
    let owner = recreated["metadata"]["uid"].clone();
    let config = format!("configs.{} cluster", groups[1]);
    cluster.await_object(&config, |config| config["metadata"]["ownerReferences"][0]["uid"] == owner);
    assert_eq!(cluster.get("cm users-data -n demo")["data"]["key"], "precious");
}

#[test]
fn a_fight_is_slowed_and_reported_and_lost_permissions_come_back() {
    // The garbage collector deletes it as often as it is created.
    let mut orphan = config_map("default/orphan", "1");
    orphan["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "v1", "kind": "Secret", "name": "gone", "uid": "gone"}]);
    let ingress =
        object("config.openshift.io/v1", "Ingress", "cluster", json!({"spec": {"appsDomain": "released.example.com"}}));
    let cluster = prepared(&[("10_a", orphan), ("10_a", ingress)], &namespace("unrelated"));
    cluster.garboard(&[UP, &["--no-wait"]].concat()).run().ok();
    cluster.await_condition("Failing", "UpdatePayloadResourceConflict");
    assert!(cluster.writes().iter().filter(|event| event["objectRef"]["name"] == "orphan").count() < 60);
    assert_eq!(cluster.get("ingress.config cluster")["spec"]["appsDomain"], "released.example.com");

    cluster.oc("delete cm release-ledger -n garboard-system --wait=false").ok();
    cluster.await_object("cm release-ledger -n garboard-system", Value::is_object);

    cluster.oc("delete clusterrolebinding system:garboard:release-applier --wait=false").ok();
    cluster.oc("annotate clusterversion version touched=yes").ok();
    cluster.await_object("clusterrolebinding system:garboard:release-applier", Value::is_object);
    cluster.await_object("co garboard-platform", |operator| condition(operator, "Available")["status"] == "True");
}

#[test]
fn an_invalid_object_stops_its_own_chain_only_and_up_says_so_at_once() {
    let invalid = object("v1", "Service", "default/broken", json!({"spec": {"ports": [{"port": -1}]}}));
    let objects =
        [("10_a", invalid), ("10_a", config_map("default/held", "1")), ("20_b", config_map("default/free", "1"))];
    let cluster = prepared(&objects, &namespace("unrelated"));
    cluster.garboard(UP).run().fails(1, "the cluster cannot become ready");
    let failing = condition(&cluster.await_condition("Failing", "UpdatePayloadResourceInvalid"), "Failing");
    assert!(
        failing["message"]
            .as_str()
            .unwrap()
            .starts_with(r#"Could not apply Service "default/broken" (0000_10_a_00.yaml)"#)
    );
    assert_eq!(["held", "free"].map(|name| cluster.get(&format!("cm {name}")).is_object()), [false, true]);
}
