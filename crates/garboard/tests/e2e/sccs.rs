//! SCC admission and pod-security labels, on one cluster in which each test has a namespace of its own.

use serde_json::{Value, json};

use crate::harness::manifests::{object, pod};
use crate::harness::{Cluster, Held, Ran, Run, Shared, can_run, corpus, eventually};

static CLUSTER: Shared<Cluster> = Shared::new(|| Cluster::up(&[]));

pub fn cluster() -> Held<Cluster> {
    CLUSTER.beside_others()
}

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";

/// A namespace that `developer` administers. Returns its first user ID.
pub fn project(name: &str) -> i64 {
    cluster().oc(&format!("create namespace {name}")).ok();
    cluster().oc(&format!("create rolebinding admin --clusterrole=admin --user=developer -n {name}")).ok();
    cluster().await_object(&format!("serviceaccount default -n {name}"), Value::is_object);
    eventually(
        || cluster().oc_as_developer(&format!("auth can-i create pods -n {name}")).code,
        |code| *code == Some(0),
    );
    cluster().uid_range(name).split('/').next().unwrap().parse().unwrap()
}

fn create(object: &Value) -> Ran {
    cluster().client("oc").args(["create", "--as=developer", "-o", "json", "-f", "-"]).run_with(&object.to_string())
}

fn scc(pod: &Value) -> &str {
    pod["metadata"]["annotations"]["openshift.io/scc"].as_str().unwrap_or_default()
}

fn await_level(namespace: &str, level: &str) {
    cluster()
        .await_object(&format!("namespace {namespace}"), |namespace| namespace["metadata"]["labels"][ENFORCE] == level);
}

#[test]
fn a_deployments_pods_run_as_their_namespace() {
    let uid = project("plain");
    cluster().oc_as_developer("create deployment web --image=example.invalid/web -n plain").ok();
    let pods = cluster().await_object("pods -n plain", |pods| pods["items"][0].is_object());
    let (pod, spec) = (&pods["items"][0], &pods["items"][0]["spec"]);
    assert_eq!((scc(pod), &spec["containers"][0]["securityContext"]["runAsUser"]), ("restricted-v2", &uid.into()));
    assert_eq!(spec["securityContext"]["fsGroup"], uid);
    await_level("plain", "restricted");
}

#[test]
fn a_refusal_ends_with_a_hint_and_the_grant_holds_for_the_next_request() {
    project("rooted");
    let root = pod("rooted/p", json!({"runAsUser": 0}));
    let refusal = create(&root).fails(1, r#"pods "p" is forbidden: unable to validate against any security context"#);
    assert!(refusal.err.contains("oc adm policy add-scc-to-user anyuid -z default -n rooted"), "{}", refusal.err);
    cluster().oc("adm policy add-scc-to-user anyuid -z default -n rooted").ok();
    assert_eq!(scc(&create(&root).json()), "anyuid");
    cluster().oc("adm policy remove-scc-from-user anyuid -z default -n rooted").ok();
    await_level("rooted", "restricted");
    create(&pod("rooted/q", json!({"runAsUser": 0}))).fails(1, "must be in the ranges");
}

/// OCPBUGS-160.
#[test]
fn a_subject_without_a_namespace_raises_the_labels_and_an_owners_label_stays() {
    project("raised");
    cluster().oc("create serviceaccount agent -n raised").ok();
    cluster().oc("label namespace raised pod-security.kubernetes.io/audit=baseline --overwrite").ok();
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:openshift:scc:privileged"});
    let binding = json!({"roleRef": role, "subjects": [{"kind": "ServiceAccount", "name": "agent"}]});
    cluster().create(&object("rbac.authorization.k8s.io/v1", "RoleBinding", "raised/agent", binding));
    await_level("raised", "privileged");
    assert_eq!(cluster().get("namespace raised")["metadata"]["labels"]["pod-security.kubernetes.io/audit"], "baseline");
}

#[test]
fn updates_debug_containers_and_exec_are_held_to_the_callers_sccs() {
    let uid = project("held");
    cluster().oc(&format!("label namespace held {ENFORCE}=privileged --overwrite")).ok();
    create(&pod("held/mine", json!({}))).ok();
    cluster().create(&pod("held/admins", json!({"privileged": true})));

    cluster().oc_as_developer("label pod mine a=b -n held").ok();
    cluster()
        .oc_as_developer("set image pod/admins c=example.invalid/other -n held")
        .fails(1, "Privileged containers are not allowed");
    cluster().oc_as_developer("exec admins -n held -- id").fails(1, "security context exceeds your permissions");
    cluster().oc_as_developer("exec mine -n held -- id").fails(1, "does not have a host assigned");

    cluster().oc("create role debug --verb=patch --resource=pods/ephemeralcontainers -n held").ok();
    cluster().oc("create rolebinding debug --role=debug --user=developer -n held").ok();
    let debug = |profile: &str| {
        let arguments = format!("debug mine --as=developer -n held --image=example.invalid/debug --profile={profile}");
        cluster().client("kubectl").args(arguments.split(' ')).run()
    };
    debug("sysadmin").fails(1, "Privileged containers are not allowed");
    debug("baseline").ok();
    assert_eq!(
        cluster().get("pod mine -n held")["spec"]["ephemeralContainers"][0]["securityContext"]["runAsUser"],
        uid
    );
}

#[test]
fn only_a_cluster_admin_exempts_a_namespace_or_changes_its_ranges() {
    project("guarded");
    cluster().oc("create clusterrole namespace-editor --verb=* --resource=namespaces,namespaces/status").ok();
    cluster().oc("create clusterrolebinding namespace-editor --clusterrole=namespace-editor --user=editor").ok();
    cluster().oc("label namespace guarded team=a --as=editor").ok();
    let exemption = r#"{"metadata":{"labels":{"openshift.io/run-level":"0"}}}"#;
    for change in [
        "label namespace guarded openshift.io/run-level=1",
        "label namespace guarded security.openshift.io/disable-securitycontextconstraints=true",
        "annotate namespace guarded openshift.io/sa.scc.uid-range=0/1 --overwrite",
        "annotate namespace guarded openshift.io/sa.scc.mcs-",
        &format!("patch namespace guarded --subresource=status -p {exemption}"),
        "create namespace openshift-infra",
    ] {
        cluster().oc(&format!("{change} --as=editor")).fails(1, "only a cluster admin may");
    }

    cluster().oc("label namespace guarded openshift.io/run-level=1").ok();
    cluster().await_object("namespace guarded", |namespace| namespace["metadata"]["labels"][ENFORCE].is_null());
    assert_eq!(scc(&create(&pod("guarded/p", json!({"privileged": true}))).json()), "");
}

#[test]
fn a_cluster_admin_can_create_an_exempt_project() {
    let metadata = json!({"metadata": {"labels": {"openshift.io/run-level": "1"}}});
    cluster().create(&object("project.openshift.io/v1", "Project", "exempt", metadata));
    assert_eq!(cluster().get("namespace exempt")["metadata"]["labels"]["openshift.io/run-level"], "1");
}

#[tokio::test]
async fn the_webhooks_answer_nobody_but_the_api_server() {
    let configuration = cluster().get("validatingwebhookconfiguration 0000-garboard-scc");
    let url = configuration["webhooks"][0]["clientConfig"]["url"].as_str().unwrap();
    let authority = cluster().oc("extract secret/base-authority -n garboard-system --keys=ca.crt --to=-").ok();
    for (who, code) in [(None, 401), (Some("admin"), 401), (Some("kube-apiserver-webhook-client"), 405)] {
        let reply = cluster().https_client(authority.as_bytes(), who).get(url).send().await.unwrap();
        assert_eq!(reply.status(), code, "{who:?}");
    }
}

#[test]
fn upstreams_verdicts_are_given_word_for_word() {
    let Some(corpus) = corpus().filter(|_| can_run(&["python3", "--version"])) else { return };
    // The cases add SCCs that are open to everyone, so they get a cluster to themselves.
    let cluster = Cluster::up(&[]);
    let files = ["scc-cases", "scc-cases.jsonl", "scc-real.jsonl"].map(|name| corpus.join("conformance").join(name));
    let report = cluster.client("python3").args(files).args(["--messages", "--verbose"]).run().ok();
    assert_eq!(report.trim(), "1295 passed, 0 failed");
}
