//! A settled release is kept as written. The tests share one cluster, and each has objects of its own.

use serde_json::{Value, json};

use crate::harness::manifests::{annotated, config_map, crd, namespace, object};
use crate::harness::{Cluster, Held, Run, Shared, condition, eventually};

/// Locked for writing by the test that needs everything to be still.
static CLUSTER: Shared<Cluster> = Shared::new(|| {
    let cluster = Cluster::place();
    let proxy = "proxy: {httpProxy: 'http://proxy.invalid:3128'}";
    cluster.write(
        "config.yaml",
        format!("apiVersion: v1\nbaseDomain: example.com\nmetadata: {{name: d}}\nplatform: {{none: {{}}}}\n{proxy}"),
    );
    cluster.write_release("1.0.0", &objects().map(|object| ("50_demo", object)));
    cluster.write("manifests/a.json", config_map("demo/once", "extra").to_string());
    cluster.write("manifests/b/c.json", config_map("demo/seeded", "extra").to_string());
    let flags = ["up", "--install-config", "config.yaml", "--release", "release", "--manifests", "manifests"];
    cluster.garboard(&flags).run().ok();
    cluster
});

fn objects() -> [Value; 14] {
    let create_only = |object| annotated(object, "release.openshift.io/create-only", "true");
    let container = json!({"name": "c", "image": "example.invalid/c", "resources": {"requests": {"cpu": 0.5}}});
    let pod = json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [container]}});
    let deployment = json!({"spec": {"selector": {"matchLabels": {"app": "a"}}, "template": pod}});
    let job = json!({"spec": {"template": {"spec": {"restartPolicy": "Never", "containers": [container]}}}});
    let mut converted = crd("example.com", "Converted");
    let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": "https://127.0.0.1:1"}});
    converted["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": webhook});
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]});
    [
        // Before its CRD and with a namespace that its kind does not have, as real manifests sometimes are.
        object("example.com/v1", "Widget", "stray/w", json!({"spec": {"size": 1}})),
        crd("example.com", "Widget"),
        annotated(converted, "service.beta.openshift.io/inject-cabundle", "true"),
        namespace("demo"),
        config_map("demo/kept", "released"),
        config_map("demo/refused", "released"),
        create_only(config_map("demo/editable", "released")),
        create_only(config_map("demo/seeded", "released")),
        object("v1", "Secret", "demo/s", json!({"stringData": {"key": "value"}})),
        object("v1", "Service", "demo/s", json!({"spec": {"type": "NodePort", "ports": [{"port": 80}]}})),
        object("v1", "ServiceAccount", "demo/s", json!({})),
        object("rbac.authorization.k8s.io/v1", "Role", "demo/a role?", rules),
        annotated(object("apps/v1", "Deployment", "demo/d", deployment), "config.openshift.io/inject-proxy", "c"),
        object("batch/v1", "Job", "demo/j", job),
    ]
}

fn cluster() -> Held<Cluster> {
    CLUSTER.beside_others()
}

#[test]
fn edits_are_undone_extras_survive_and_deleted_objects_return() {
    let cluster = cluster();
    cluster.patch("cm kept -n demo", json!({"data": {"key": "edited", "extra": "mine"}}));
    let map = cluster.await_object("cm kept -n demo", |map| map["data"]["key"] == "released");
    assert_eq!(
        (&map["data"]["extra"], &map["metadata"]["ownerReferences"][0]["kind"]),
        (&"mine".into(), &"ClusterVersion".into())
    );

    cluster.patch("widget w", json!({"spec": {"size": 2, "colour": "red"}}));
    cluster.await_object("widget w", |widget| widget["spec"] == json!({"size": 1}));

    cluster.oc("delete crd widgets.example.com").ok();
    cluster.await_object("widgets", |list| list["items"][0]["spec"]["size"] == 1);
}

#[test]
fn garboards_own_objects_are_kept_too() {
    let cluster = cluster();
    cluster.oc("delete crd/imagetagmirrorsets.config.openshift.io dns/cluster --wait=false").ok();
    cluster.await_object("crd imagetagmirrorsets.config.openshift.io", |crd| {
        crd["metadata"]["generation"] == 1 && crd["metadata"]["deletionTimestamp"].is_null()
    });
    cluster.await_object("dns cluster", |dns| dns["spec"]["baseDomain"] == "d.example.com");
}

/// Bug 2028217.
#[test]
fn a_deployment_without_replicas_is_scaled_back_to_one() {
    let cluster = cluster();
    let pod = json!({"spec": {"tolerations": [{"key": "mine", "operator": "Exists"}]}});
    cluster.patch("deployment d -n demo", json!({"spec": {"replicas": 0, "template": pod}}));
    let deployment = cluster.await_object("deployment d -n demo", |deployment| deployment["spec"]["replicas"] == 1);
    let pod = &deployment["spec"]["template"]["spec"];
    assert_eq!(pod["tolerations"][0]["key"], "mine");
    assert_eq!(pod["containers"][0]["env"][0], json!({"name": "HTTP_PROXY", "value": "http://proxy.invalid:3128"}));
}

/// OCPBUGS-702.
#[test]
fn an_injected_ca_bundle_is_preserved() {
    let cluster = cluster();
    let config = |crd: &Value| crd["spec"]["conversion"]["webhook"]["clientConfig"].clone();
    let generation = |crd: &Value| crd["metadata"]["generation"].as_u64().unwrap();
    let injected = cluster.await_object("crd converteds.example.com", |crd| config(crd)["caBundle"].is_string());
    let edit = json!({"webhook": {"clientConfig": {"url": "https://127.0.0.1:2"}}});
    cluster.patch("crd converteds.example.com", json!({"spec": {"conversion": edit}}));
    let repaired = cluster.await_object("crd converteds.example.com", |crd| config(crd) == config(&injected));
    assert_eq!(generation(&repaired), generation(&injected) + 2, "the bundle had to be injected again");
}

/// Bug 1822752.
#[test]
fn a_refused_update_leaves_the_release_reconciled() {
    let cluster = cluster();
    cluster.patch("clusterversion version", json!({"spec": {"desiredUpdate": {"image": "example.invalid/release:2"}}}));
    cluster
        .await_object("clusterversion version", |version| condition(version, "ReleaseAccepted")["status"] == "False");
    cluster.oc("delete cm refused -n demo").ok();
    cluster.await_object("cm refused -n demo", Value::is_object);
    cluster.oc("adm upgrade --clear").ok();
    cluster.await_object("clusterversion version", |version| condition(version, "ReleaseAccepted")["status"] == "True");
}

#[test]
fn a_pass_over_a_settled_cluster_writes_nothing_and_respects_the_owners_edits() {
    let cluster = CLUSTER.alone();
    assert_eq!(cluster.get("cm seeded -n demo")["data"]["key"], "extra", "--manifests win over create-only objects");
    cluster.patch("cm editable -n demo", json!({"data": {"key": "edited"}}));
    cluster.patch("ingress.config cluster", json!({"spec": {"appsDomain": "mine.example.com"}}));
    cluster.oc("delete cm once -n demo").ok();

    // A restart forgets all that was seen, so every object is read and judged again; the Job is the last of them.
    let full_pass = || {
        let reads =
            || cluster.audit().iter().filter(|e| e["verb"] == "get" && e["objectRef"]["resource"] == "jobs").count();
        let before = reads();
        cluster.restart("platform");
        eventually(reads, |reads| *reads > before);
        // The pass has ended, status and ledger included, once a later one has noticed this.
        cluster.oc("annotate job j -n demo --overwrite seen-by=").ok();
        cluster.oc("annotate job j -n demo seen-by-").ok();
        eventually(reads, |reads| *reads > before + 1);
    };
    full_pass();
    let before = cluster.writes().len();
    cluster.restart("base");
    full_pass();
    assert_eq!(cluster.writes()[before..], [Value::Null; 0]);

    assert_eq!(cluster.get("cm editable -n demo")["data"]["key"], "edited");
    assert_eq!(cluster.get("ingress.config cluster")["spec"]["appsDomain"], "mine.example.com");
    assert_eq!(cluster.get("cm once -n demo"), Value::Null);
}
