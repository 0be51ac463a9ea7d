//! What quotas count and refuse. The tests share one cluster.

use super::*;
use crate::harness::{Shared, until};

static CLUSTER: Shared<Cluster> = Shared::new(|| Cluster::up(&[]));

fn names(status: &Value) -> Vec<&str> {
    status["namespaces"].as_array().into_iter().flatten().filter_map(|part| part["namespace"].as_str()).collect()
}

#[test]
fn namespaces_share_a_quota_as_they_come_and_go() {
    let cluster = &*CLUSTER.beside_others();
    add_namespaces(cluster, "share", &["share-a", "share-b", "share-c"]);
    cluster.oc("annotate namespace share-a share-b owner=ann").ok();
    ["share-a/p", "share-c/p"].iter().for_each(|path| drop(create(cluster, &plain_pod(path)).ok()));
    let mut shared = quota("share", "share", json!({"hard": {"pods": 2}}));
    shared["spec"]["selector"]["annotations"] = json!({"owner": "ann"});
    create(cluster, &shared).ok();
    let counted = await_used(cluster, "share", json!({"pods": "1"}));
    assert_eq!(names(&counted), ["share-a", "share-b"]);
    assert_eq!(counted["total"]["hard"], json!({"pods": "2"}));
    assert_eq!(counted["namespaces"][1]["status"], json!({"hard": {"pods": "2"}, "used": {"pods": "0"}}));

    let dry_run =
        |path| cluster.client("oc").args(["create", "--dry-run=server", "-f-"]).run_with(&plain_pod(path).to_string());
    dry_run("share-b/dry").ok();
    create(cluster, &plain_pod("share-b/p")).ok();
    let full = "pods \"q\" is forbidden: exceeded quota: share, requested: pods=1, used: pods=2, limited: pods=2";
    create(cluster, &plain_pod("share-a/q")).fails(1, full);
    dry_run("share-a/q").fails(1, full);

    cluster.oc("delete pod p -n share-b").ok();
    await_used(cluster, "share", json!({"pods": "1"}));
    // Asked at once, and judged with the pod that the namespace brings along.
    cluster.oc("annotate namespace share-c owner=ann").ok();
    create(cluster, &plain_pod("share-c/q")).fails(1, full);
    cluster.oc("label namespace share-a team-").ok();
    assert_eq!(names(&await_used(cluster, "share", json!({"pods": "1"}))), ["share-b", "share-c"]);

    cluster.patch("pod p -n share-c --subresource=status", json!({"status": {"phase": "Succeeded"}}));
    await_used(cluster, "share", json!({"pods": "0"}));
}

#[test]
fn compute_is_limited_at_creation_and_at_resizing() {
    let cluster = &*CLUSTER.beside_others();
    add_namespaces(cluster, "compute", &["compute"]);
    create(cluster, &quota("compute", "compute", json!({"hard": {"requests.cpu": "1", "limits.memory": "1Gi"}}))).ok();
    await_used(cluster, "compute", json!({"requests.cpu": "0", "limits.memory": "0"}));
    create(cluster, &plain_pod("compute/vague"))
        .fails(1, "failed quota: compute: must specify limits.memory for: c; requests.cpu for: c");
    let sized = |path| pod(path, json!({"requests": {"cpu": "0.25"}, "limits": {"memory": "0.75Gi"}}));
    create(cluster, &sized("compute/p")).ok();
    create(cluster, &sized("compute/q"))
        .fails(1, "requested: limits.memory=768Mi, used: limits.memory=768Mi, limited: limits.memory=1Gi");

    let resize = |cpu: &str| {
        let patch = json!({"spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": cpu}}}]}});
        cluster.oc(&format!("patch pod p -n compute --subresource=resize -p {patch}"))
    };
    resize("2").fails(1, "requested: requests.cpu=1750m, used: requests.cpu=250m");
    resize("1").ok();
    await_used(cluster, "compute", json!({"requests.cpu": "1", "limits.memory": "768Mi"}));
}

#[test]
fn scopes_divide_pods_and_a_refusal_by_one_quota_charges_no_other() {
    let cluster = &*CLUSTER.beside_others();
    add_namespaces(cluster, "scopes", &["scopes"]);
    for (name, pods, scopes) in [("scopes-all", 9, json!([])), ("scopes-timed", 1, json!(["Terminating"]))] {
        create(cluster, &quota(name, "scopes", json!({"hard": {"pods": pods}, "scopes": scopes}))).ok();
        await_used(cluster, name, json!({"pods": "0"}));
    }
    let timed = |path| {
        let mut pod = plain_pod(path);
        pod["spec"]["activeDeadlineSeconds"] = 600.into();
        pod
    };
    create(cluster, &timed("scopes/first")).ok();
    create(cluster, &plain_pod("scopes/endless")).ok();
    create(cluster, &timed("scopes/second")).fails(1, "exceeded quota: scopes-timed");
    assert!(!status(cluster, "scopes-all")["reservations"].to_string().contains("second"));
    cluster
        .oc(r#"patch pod endless -n scopes -p {"spec":{"activeDeadlineSeconds":9}}"#)
        .fails(1, "quota: scopes-timed");
    await_used(cluster, "scopes-all", json!({"pods": "2"}));
    await_used(cluster, "scopes-timed", json!({"pods": "1"}));
}

#[test]
fn storage_node_ports_and_counts_are_limited() {
    let (cluster, gold) = (&*CLUSTER.beside_others(), "gold.storageclass.storage.k8s.io/requests.storage");
    add_namespaces(cluster, "things", &["things"]);
    let hard = json!({"requests.storage": "9Gi", gold: "1Gi", "services.nodeports": 1, "secrets": 1});
    create(cluster, &quota("things", "things", json!({"hard": hard}))).ok();
    await_used(
        cluster,
        "things",
        json!({"requests.storage": "0", gold: "0", "services.nodeports": "0", "secrets": "0"}),
    );

    let claim = |path, class| {
        let resources = json!({"requests": {"storage": "1Gi"}});
        let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": resources});
        create(cluster, &object("v1", "PersistentVolumeClaim", path, json!({"spec": spec})))
    };
    claim("things/a", "gold").ok();
    claim("things/b", "gold").fails(1, &format!("requested: {gold}=1Gi"));
    claim("things/b", "tin").ok();
    cluster.oc("create service nodeport a --tcp=80 -n things").ok();
    cluster.oc("create service clusterip b --tcp=80 -n things").ok();
    cluster.oc(r#"patch service b -n things -p {"spec":{"type":"NodePort"}}"#).fails(1, "services.nodeports=1");
    cluster.oc("create secret generic a -n things").ok();
    cluster.oc("create secret generic b -n things").fails(1, "exceeded quota: things");
    await_used(
        cluster,
        "things",
        json!({"requests.storage": "2Gi", gold: "1Gi", "services.nodeports": "1", "secrets": "1"}),
    );
}

#[test]
fn a_later_refusal_gives_the_reservation_back() {
    let cluster = &*CLUSTER.beside_others();
    add_namespaces(cluster, "later", &["later-closed", "later-open"]);
    cluster.oc("create quota none --hard=pods=0 -n later-closed").ok();
    cluster.await_object("resourcequota none -n later-closed", |quota| quota["status"]["used"]["pods"] == "0");
    create(cluster, &quota("later", "later", json!({"hard": {"pods": 1}}))).ok();
    await_used(cluster, "later", json!({"pods": "0"}));

    create(cluster, &plain_pod("later-closed/p")).fails(1, "exceeded quota: none");
    assert_eq!(status(cluster, "later")["reservations"], Value::Null, "a foreseen refusal reserves nothing");

    // Another webhook's refusal cannot be foreseen. Nothing listens on this one's port.
    let webhook = json!({
        "name": "broken.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "later-closed"}},
    });
    let kind = ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    cluster.create(&crate::harness::manifests::object(kind.0, kind.1, "broken", json!({"webhooks": [webhook]})));
    cluster.oc("delete quota none -n later-closed").ok();
    create(cluster, &plain_pod("later-closed/p")).fails(1, "broken.example.com");
    assert_eq!(status(cluster, "later")["reservations"][0]["namespace"], "later-closed");
    await_used(cluster, "later", json!({"pods": "0"}));
    create(cluster, &plain_pod("later-open/p")).ok();
}

#[test]
fn members_can_be_let_read_their_own_quota() {
    let cluster = &*CLUSTER.beside_others();
    add_namespaces(cluster, "readers", &["readers"]);
    create(cluster, &quota("readers", "readers", json!({"hard": {"pods": 7}}))).ok();
    await_used(cluster, "readers", json!({"pods": "0"}));
    let describe = |name| cluster.oc_as_developer(&format!("describe clusterresourcequota {name}"));
    describe("readers").fails(1, "Forbidden");

    cluster.oc("create clusterrole readers --verb=get --resource=clusterresourcequotas --resource-name=readers").ok();
    cluster.oc("create clusterrolebinding readers --clusterrole=readers --user=developer").ok();
    until(|| describe("readers").code == Some(0));
    let words = describe("readers").ok().split_whitespace().collect::<Vec<_>>().join(" ");
    assert!(words.contains("[\"readers\"]") && words.contains("pods 0 7"), "{words}");
    describe("another").fails(1, "Forbidden");
}
