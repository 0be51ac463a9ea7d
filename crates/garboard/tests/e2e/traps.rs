//! What operators and charts trip over on OpenShift, as far as that needs no node.

use serde_json::{Value, json};

use crate::harness::manifests::object;
use crate::harness::{Ran, Run, eventually, garboard, until};
use crate::sccs::{cluster, project};

fn create_as(user: &str, object: &Value) -> Ran {
    cluster().client("oc").args(["create", "-ojson", "-f-", "--as", user]).run_with(&object.to_string())
}

fn route(path: &str, mut spec: Value) -> Value {
    spec["to"] = json!({"kind": "Service", "name": "web"});
    object("route.openshift.io/v1", "Route", path, json!({"spec": spec}))
}

#[test]
fn an_operators_role_fails_as_on_openshift_and_check_foresees_it() {
    project("operated");
    let rule = |group: &str, resources: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": ["create", "get", "update"]});
    let rules = [
        rule("route.openshift.io", &["routes"]),
        rule("", &["configmaps"]),
        rule("monitoring.coreos.com", &["podmonitors", "podmonitors/status"]),
    ];
    let role = object("rbac.authorization.k8s.io/v1", "Role", "operated/operator", json!({"rules": rules}));
    let foreseen = garboard(&["check", "-"]).run_with(&role.to_string()).out;
    cluster().create(&role);
    cluster().oc("create rolebinding operator --role=operator --user=operator -n operated").ok();

    let generated =
        eventually(|| create_as("operator", &route("operated/a", json!({}))), |ran| ran.code == Some(0)).json();
    assert!(generated["spec"]["host"].as_str().unwrap().starts_with("a-operated.apps."), "{generated}");
    let owner =
        create_as("operator", &object("monitoring.coreos.com/v1", "PodMonitor", "operated/owner", json!({}))).json();
    let reference = json!({"apiVersion": owner["apiVersion"], "kind": "PodMonitor", "name": "owner", "uid": owner["metadata"]["uid"], "blockOwnerDeletion": true});
    let owned = object("v1", "ConfigMap", "operated/owned", json!({"metadata": {"ownerReferences": [reference]}}));
    for (object, message) in [
        (
            route("operated/b", json!({"host": "b.example.com"})),
            "you do not have permission to set the host field of the route",
        ),
        (owned, "cannot set blockOwnerDeletion if an ownerReference refers to a resource you can't set finalizers on"),
    ] {
        eventually(|| create_as("operator", &object).err, |error| error.contains(message));
        assert!(foreseen.split_whitespace().collect::<Vec<_>>().join(" ").contains(message), "{foreseen}");
    }

    create_as("developer", &route("operated/b", json!({"host": "b.example.com"}))).ok();
    cluster()
        .oc_as_developer(r#"patch route b -n operated --type=merge -p {"spec":{"host":"c.example.com"}}"#)
        .fails(1, "permission to set the host");
    let stored = cluster().status()["onlyStored"].to_string();
    assert!(
        ["servicemonitors.monitoring", "consolelinks.", "routes.route."].iter().all(|kind| stored.contains(kind)),
        "{stored}"
    );
}

#[test]
fn secrets_and_bundles_come_to_whatever_asks() {
    project("signed");
    let (cluster, map) = (cluster(), |name: &str, metadata: Value| {
        object("v1", "ConfigMap", &format!("signed/{name}"), json!({"metadata": metadata}))
    });
    let bundle =
        || cluster.await_object("configmap openshift-service-ca.crt -n signed", Value::is_object)["data"].clone();
    let first = bundle();
    cluster.oc("delete configmap openshift-service-ca.crt -n signed").ok();
    assert_eq!(bundle(), first);
    cluster.create(&map("asking", json!({"annotations": {"service.beta.openshift.io/inject-cabundle": "true"}})));
    cluster.await_object("configmap asking -n signed", |map| map["data"] == first);

    cluster.create(&map("trusting", json!({"labels": {"config.openshift.io/inject-trusted-cabundle": "true"}})));
    cluster.create(&object(
        "v1",
        "ConfigMap",
        "openshift-config/own",
        json!({"data": {"ca-bundle.crt": first["service-ca.crt"]}}),
    ));
    cluster.patch("proxy cluster", json!({"spec": {"trustedCA": {"name": "own"}}}));
    let own = first["service-ca.crt"].as_str().unwrap().trim_end();
    cluster.await_object("configmap trusting -n signed", |map| {
        map["data"]["ca-bundle.crt"].as_str().is_some_and(|it| it.starts_with(own))
    });

    cluster.oc("create secret generic mine -n signed --from-literal=a=b").ok();
    for (service, secret) in [("web", "tls"), ("thief", "mine")] {
        cluster.oc(&format!("create service clusterip {service} --tcp=443 -n signed")).ok();
        cluster
            .oc(&format!(
                "annotate service {service} -n signed service.beta.openshift.io/serving-cert-secret-name={secret}"
            ))
            .ok();
    }
    let uid = cluster.await_object("secret tls -n signed", Value::is_object)["metadata"]["uid"].clone();
    cluster.oc("delete secret tls -n signed").ok();
    cluster.await_object("secret tls -n signed", |secret| {
        secret["data"]["tls.key"].is_string() && secret["metadata"]["uid"] != uid
    });
    until(|| cluster.get("service thief -n signed").to_string().contains("does not have corresponding service UID"));
    assert_eq!(cluster.get("secret mine -n signed")["data"], json!({"a": "Yg=="}));
}
