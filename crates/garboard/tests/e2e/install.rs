//! What `install` does without a pod running. The whole story is in `nodes::installed`.

use serde_json::{Value, json};

use crate::harness::manifests::object;
use crate::harness::{Cluster, Run, garboard};

const IMAGE: &str = "--image=example.invalid/garboard:1";

#[test]
fn a_dry_run_needs_no_cluster_and_passes_check() {
    let dry_run = |flags: &[&str]| garboard(&["install", "--dry-run"]).args(flags).env("KUBECONFIG", "/absent").run();
    let ran = dry_run(&[IMAGE]);
    assert!(
        ran.err.contains("take security.openshift.io as a sign") && !ran.out.contains("config.openshift.io"),
        "{}",
        ran.err
    );
    let report = garboard(&["check", "-", "--fail-on=error", "-ojson"]).run_with(&ran.ok()).json();
    assert_eq!(report["workloads"][0]["object"]["name"], "base");
    dry_run(&[]).fails(2, "--image");
    dry_run(&["--image=a b"]).fails(2, "--image");
    dry_run(&[IMAGE, "--features=polcy"]).fails(2, "choose from policy");
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    assert!(garboard(&["completions", "bash"]).run().ok().contains("--enforce-all"));
    let folder = tempfile::tempdir().unwrap();
    garboard(&["man-pages"]).arg(folder.path()).run().ok();
    assert!(std::fs::read_to_string(folder.path().join("garboard-hosted-create.1")).unwrap().contains("nodes"));
}

#[test]
fn without_pods_nothing_is_blocked_and_all_can_be_removed() {
    let cluster = Cluster::up(&["--stock"]);
    assert!(!cluster.oc("api-versions").ok().contains("openshift"));
    let install = |flags: &[&str]| cluster.garboard(&["install", IMAGE]).args(flags).run();
    let inventory = || {
        cluster.oc("get ns,crd,clusterrole,clusterrolebinding,role,rolebinding,priorityclass,flowschema,validatingadmissionpolicy,validatingwebhookconfiguration -A -o name").ok()
    };
    cluster.oc("create namespace openshift-config").ok();
    let before = inventory();

    let name = "clusterresourcequotas.quota.openshift.io";
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}});
    let names = json!({"kind": "ClusterResourceQuota", "plural": "clusterresourcequotas"});
    let spec = json!({"group": "quota.openshift.io", "scope": "Cluster", "names": names, "versions": [version]});
    cluster.create(&object("apiextensions.k8s.io/v1", "CustomResourceDefinition", name, json!({"spec": spec})));
    let refused = install(&["--force"]);
    assert!(
        refused.code == Some(1) && refused.out.contains(&format!("somebody else owns the CRD of {name}")),
        "{refused:?}"
    );
    assert!(cluster.garboard(&["uninstall", "--purge"]).run().ok().contains("not installed"));
    cluster.oc(&format!("delete crd {name}")).ok();

    // No node will ever run its pods, so no webhook may come to fail closed.
    install(&["--features=all", "--enforce-all", "--timeout=12s"]).fails(1, "no nodes available");
    assert_eq!(cluster.get("configmap installation -n garboard-system")["data"]["enforce"], "");
    let hook = json!({
        "name": "scc.garboard.internal", "sideEffects": "None", "admissionReviewVersions": ["v1"],
        "clientConfig": {"service": {"namespace": "garboard-system", "name": "base"}},
    });
    let left = object(
        "admissionregistration.k8s.io/v1",
        "ValidatingWebhookConfiguration",
        "0000-garboard-scc",
        json!({"webhooks": [hook]}),
    );
    cluster.create(&left);
    install(&["--audit", "--timeout=8s"]).fails(1, "nothing is enforced now");
    let removed = cluster.garboard(&["uninstall", "-ojson"]).run().json();
    assert!(
        removed["kept"].as_array().unwrap().iter().all(|it| it.as_str().unwrap().starts_with("CustomResourceD")),
        "{removed}"
    );
    assert!(cluster.get("scc restricted-v2").is_object());
    cluster.garboard(&["uninstall", "--purge"]).run().ok();
    // As when a GitOps tool has pruned all that it knows of.
    cluster.create(&left);
    cluster.garboard(&["uninstall"]).run().ok();
    assert_eq!(inventory(), before);

    // A GitOps tool applies twice: the CRDs' own objects need them established.
    let manifests = install(&["--dry-run", "--features=all"]).ok();
    let apply = || cluster.client("oc").args(["apply", "--server-side", "-f", "-"]).run_with(&manifests);
    crate::harness::eventually(apply, |ran| ran.code == Some(0));
    assert_eq!(install(&["--preflight", "-ojson"]).json()["features"].as_array().map(Vec::len), Some(6));
    assert!(cluster.get("deployment base -n garboard-system").pointer("/spec/replicas") == Some(&Value::from(2)));
}
