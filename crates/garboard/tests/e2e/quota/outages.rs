//! Kinds that are absent or broken, quotas that make no sense, and what a cluster pays for quotas.

use std::collections::BTreeSet;

use super::*;
use crate::harness::manifests::crd;

const WIDGETS: &str = "count/widgets.example.com";

/// One story, since a broken API slows every client of its cluster.
#[test]
fn each_kind_is_counted_whatever_becomes_of_the_others() {
    let cluster = &Cluster::up(&[]);
    assert_eq!(hooked(cluster), "");
    assert_eq!(eventually(|| listed(cluster), |listed| !listed.is_empty()), "clusterresourcequotas");

    add_namespaces(cluster, "team", &["team"]);
    break_an_aggregated_api(cluster);
    break_the_watch_of_gadgets(cluster);
    add_a_senseless_quota(cluster);
    let hard =
        json!({"pods": 1, WIDGETS: 1, "count/gadgets.broken.example.org": 1, "count/things.down.example.org": 1});
    create(cluster, &quota("team", "team", json!({"hard": hard}))).ok();

    // OCPBUGS-723 and OCPBUGS-15568: discovery fails, and a watch never syncs.
    await_used(cluster, "team", json!({"pods": "0"}));
    assert_eq!(hooked(cluster), "gadgets pods things widgets");
    create(cluster, &plain_pod("team/p")).ok();
    await_used(cluster, "team", json!({"pods": "1"}));
    create(cluster, &object("broken.example.org/v1", "Gadget", "team/new", json!({})))
        .fails(1, "status unknown for quota: team, resources: count/gadgets.broken.example.org");

    // OCPBUGS-13649 and Bug 1965368: a custom resource, whose CRD comes after the quota, goes, and comes again.
    for _ in 0..2 {
        add_crd(cluster, &namespaced_crd("example.com", "Widget"));
        let widget = |path| create(cluster, &object("example.com/v1", "Widget", path, json!({})));
        widget("team/a").ok();
        widget("team/b").fails(1, &format!("exceeded quota: team, requested: {WIDGETS}=1"));
        await_used(cluster, "team", json!({"pods": "1", WIDGETS: "1"}));
        cluster.oc("delete crd widgets.example.com").ok();
        await_used(cluster, "team", json!({"pods": "1"}));
    }
    assert_eq!(listed(cluster), "clusterresourcequotas gadgets pods resourcequotas widgets");

    a_new_leader_rewrites_nothing(cluster);
    cluster.oc("delete clusterresourcequota team senseless").ok();
    eventually(|| hooked(cluster), String::is_empty);
}

fn a_new_leader_rewrites_nothing(cluster: &Cluster) {
    let pod_lists = || {
        by_the_controller(cluster).filter(|it| it["verb"] == "list" && it["objectRef"]["resource"] == "pods").count()
    };
    let writes = || {
        let is_of_quotas =
            |event: &&Value| event["verb"] == "update" && event["requestURI"].to_string().contains("quota");
        cluster.writes().iter().filter(is_of_quotas).count()
    };
    let (lists_before, writes_before) = (pod_lists(), writes());
    cluster.restart("base");
    eventually(pod_lists, |lists| *lists > lists_before);
    cluster.oc("delete pod p -n team").ok();
    await_used(cluster, "team", json!({"pods": "0"}));
    assert_eq!(eventually(writes, |writes| *writes > writes_before), writes_before + 1);
}

fn by_the_controller(cluster: &Cluster) -> impl Iterator<Item = Value> {
    cluster.audit().into_iter().filter(|event| event["user"]["username"] == "system:garboard:cluster-quota")
}

fn joined<'a>(names: impl Iterator<Item = &'a Value>) -> String {
    Vec::from_iter(names.filter_map(Value::as_str).collect::<BTreeSet<_>>()).join(" ")
}

/// The resources that the controller has ever listed or watched.
fn listed(cluster: &Cluster) -> String {
    let events: Vec<_> =
        by_the_controller(cluster).filter(|it| it["verb"] == "list" || it["verb"] == "watch").collect();
    joined(events.iter().map(|event| &event["objectRef"]["resource"]))
}

/// The resources for which the API server calls the webhook.
fn hooked(cluster: &Cluster) -> String {
    let configuration = cluster.get("validatingwebhookconfiguration garboard-quota");
    joined(configuration["webhooks"][0]["rules"].as_array().into_iter().flatten().map(|rule| &rule["resources"][0]))
}

fn namespaced_crd(group: &str, kind: &str) -> Value {
    let mut crd = crd(group, kind);
    crd["spec"]["scope"] = "Namespaced".into();
    crd
}

fn add_crd(cluster: &Cluster, crd: &Value) {
    create(cluster, crd).ok();
    let name = crd["metadata"]["name"].as_str().unwrap();
    eventually(|| cluster.oc(&format!("get {name} -n team")), |ran| ran.code == Some(0));
}

/// A Service that does not exist, so the API server fails without dialling anything.
fn nowhere() -> Value {
    json!({"namespace": "team", "name": "absent"})
}

fn break_an_aggregated_api(cluster: &Cluster) {
    let spec = json!({
        "group": "down.example.org", "version": "v1", "groupPriorityMinimum": 1, "versionPriority": 1, "service": nowhere(),
    });
    create(cluster, &object("apiregistration.k8s.io/v1", "APIService", "v1.down.example.org", json!({"spec": spec})))
        .ok();
}

/// A gadget is stored as v1, and nothing can convert it to the preferred v2.
fn break_the_watch_of_gadgets(cluster: &Cluster) {
    let crd = namespaced_crd("broken.example.org", "Gadget");
    add_crd(cluster, &crd);
    create(cluster, &object("broken.example.org/v1", "Gadget", "team/old", json!({}))).ok();
    let (first, mut second) = (&crd["spec"]["versions"][0], crd["spec"]["versions"][0].clone());
    (second["name"], second["storage"]) = ("v2".into(), false.into());
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"service": nowhere()}});
    let spec = json!({"versions": [first, second], "conversion": {"strategy": "Webhook", "webhook": webhook}});
    cluster.patch("crd gadgets.broken.example.org", json!({"spec": spec}));
    eventually(|| cluster.oc("get --raw /apis/broken.example.org/v2/gadgets"), |ran| ran.err.contains("conversion"));
}

fn add_a_senseless_quota(cluster: &Cluster) {
    let hard = json!({"count/*": 1, "count/pods/exec": 1, "pods": "1e99999999999999999999", "": -1});
    let mut senseless = quota("senseless", "team", json!({"hard": hard, "scopes": ["Unheard"]}));
    senseless["spec"]["selector"]["labels"]["matchExpressions"] = json!([{"key": "team", "operator": "Like"}]);
    create(cluster, &senseless).ok();
}
