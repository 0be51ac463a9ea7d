//! Upstream's payload, install-configs and API cases.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use garboard_release::install_config::{ClusterIdentity, InstallConfig};
use serde_json::{Value, json};

use crate::harness::manifests::object;
use crate::harness::{Cluster, Run, can_run, condition, corpus, eventually, garboard};

const MACHINE_SETS: &str = "controlplanemachinesets.machine.openshift.io";

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().unwrap().iter()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn id(entry: &Value) -> String {
    ["group", "kind", "namespace", "name"].map(|part| text(&entry[part])).join("/")
}

fn plan(corpus: &Path, flags: &[&str]) -> Value {
    garboard(&["release", "plan", "-o", "json"]).arg(corpus.join("samples/payload")).args(flags).run().json()
}

#[test]
fn release_plan_selects_what_upstream_selects() {
    let Some(corpus) = corpus() else { return };
    let cases: Value =
        serde_json::from_slice(&fs::read(corpus.join("samples/payload-expected.json")).unwrap()).unwrap();
    let telco = corpus.join("samples/install-configs/telco-sno.yaml");
    for case in list(&cases) {
        let joined = |key: &str| list(&case[key]).map(text).collect::<Vec<_>>().join(",");
        let (capabilities, gates) = (joined("additionalEnabledCapabilities"), joined("enabledGates"));
        let flags = [
            ["--profile", text(&case["profile"])],
            ["--feature-set", text(&case["featureSet"])],
            ["--baseline", text(&case["baselineCapabilitySet"])],
            ["--enable", &capabilities],
            ["--gates", &gates],
            ["--exclude-id", text(&case["excludeIdentifier"])],
        ];
        let from_config =
            (case["name"] == "telco-sno").then(|| plan(&corpus, &["--install-config", telco.to_str().unwrap()]));
        for plan in [plan(&corpus, flags.as_flattened())].into_iter().chain(from_config) {
            let mut objects: Vec<String> = list(&plan["included"]).map(id).collect();
            objects.sort();
            let files: BTreeSet<&str> = list(&plan["included"]).map(|entry| text(&entry["file"])).collect();
            assert_eq!(Value::from(objects), case["objects"], "{}", case["name"]);
            assert_eq!(Value::from_iter(files), case["files"], "{}", case["name"]);
            assert_eq!(plan["enabledCapabilities"], case["resolvedCapabilities"], "{}", case["name"]);
            assert!(list(&plan["excluded"]).all(|entry| !text(&entry["reason"]).is_empty()));
        }
    }
    assert_eq!(list(&cases).count(), 13);
}

/// What the release applier has created, by the audit log, as `group/resource/namespace/name`.
fn created(cluster: &Cluster) -> BTreeSet<String> {
    let is_creation = |event: &Value| {
        // A request that a starved `platform` has given up on is logged as timed out, and still takes effect.
        let may_have_created = matches!(event["responseStatus"]["code"].as_u64(), Some(201 | 504));
        event["user"]["username"] == "system:garboard:release-applier" && event["verb"] == "create" && may_have_created
    };
    let name = |event: Value| {
        ["apiGroup", "resource", "namespace", "name"].map(|part| text(&event["objectRef"][part]).to_owned())
    };
    cluster.writes().into_iter().filter(is_creation).map(|event| name(event).join("/")).collect()
}

/// Waits until each object that `plan` applies has either been created or is named as a cause; nothing else may be.
fn assert_applied(cluster: &Cluster, plan: &Value) {
    let entries: Vec<&Value> =
        list(&plan["included"]).filter(|e| e["supplanted"] == false && e["action"] != "delete").collect();
    let is_absent_api =
        |entry: &Value| ["cloudcredential.openshift.io", "migration.k8s.io"].contains(&text(&entry["group"]));
    let (impossible, possible): (Vec<&Value>, Vec<&Value>) =
        entries.into_iter().partition(|entry| is_absent_api(entry) || entry["namespace"] == "openshift-monitoring");
    let operators =
        possible.iter().filter(|entry| entry["kind"] == "ClusterOperator").map(|entry| text(&entry["name"]));
    let mut causes: BTreeSet<String> =
        operators.map(|name| format!("Cluster operator {name} is not available")).collect();
    causes.extend(impossible.iter().map(|entry| {
        let path = format!("{}/{}", text(&entry["namespace"]), text(&entry["name"]));
        format!("Could not apply {} {:?}", text(&entry["kind"]), path.trim_start_matches('/'))
    }));
    let named = || -> BTreeSet<String> {
        list(&cluster.status()["waitingFor"])
            .skip(1)
            .map(|line| text(line).split(" (0000").next().unwrap().into())
            .collect()
    };
    eventually(|| named().symmetric_difference(&causes).cloned().collect::<Vec<_>>(), Vec::is_empty);

    let names = |ids: BTreeSet<String>| {
        // Resources and kinds are spelt differently, so the two lists are compared by group and name.
        let mut names: Vec<_> = ids
            .iter()
            .map(|id| format!("{} {}", id.split('/').next().unwrap(), id.rsplit('/').next().unwrap()))
            .collect();
        names.sort();
        names
    };
    // Bootstrap has made these from the install-config, and the payload's are create-only.
    let from_config = ["DNS", "FeatureGate", "Infrastructure", "Ingress", "Network", "Proxy"];
    let is_new = |entry: &&Value| {
        entry["name"] != "admin-acks"
            && (entry["group"] != "config.openshift.io" || !from_config.contains(&text(&entry["kind"])))
    };
    let expected = names(possible.into_iter().filter(is_new).map(id).collect());
    // The platform release has objects of its own under the capability CloudControllerManager.
    let is_payloads = |name: &String| !name.contains("cloud-") || expected.contains(name);
    let differences = || {
        let created = Vec::from_iter(names(created(cluster)).into_iter().filter(is_payloads));
        let count = |names: &[String], name: &String| names.iter().filter(|it| *it == name).count();
        Vec::from_iter(
            created.iter().chain(&expected).filter(|it| count(&created, it) != count(&expected, it)).cloned(),
        )
    };
    eventually(differences, Vec::is_empty);
}

/// OCPBUGS-33882.
#[test]
fn a_real_payload_is_applied_exactly_as_capabilities_select() {
    let Some(corpus) = corpus() else { return };
    let [payload, telco] = ["payload", "install-configs/telco-sno.yaml"].map(|name| corpus.join("samples").join(name));
    let [payload, telco] = [&payload, &telco].map(|path| path.to_str().unwrap());
    let cluster = Cluster::up(&["--release", payload, "--install-config", telco, "--no-wait"]);
    assert_applied(&cluster, &plan(&corpus, &["--install-config", telco]));
    assert!(!cluster.log("audit").contains(MACHINE_SETS));
    assert_eq!(condition(&cluster.get("clusterversion version"), "Available")["status"], "False");
    assert_eq!(list(&cluster.get("featuregate cluster")["status"]["featureGates"][0]["enabled"]).count(), 42);

    cluster.enable(&["MachineAPI"]);
    cluster.await_object(&format!("crd {MACHINE_SETS}"), Value::is_object);

    cluster.patch("clusterversion version", json!({"spec": {"capabilities": {"baselineCapabilitySet": "vCurrent"}}}));
    assert_applied(&cluster, &plan(&corpus, &[]));
}

/// OCPBUGS-33882, as it happened: the CRD came in with the bootstrap manifests.
#[test]
fn a_bootstrap_manifest_waits_for_its_capability() {
    let Some(corpus) = corpus() else { return };
    let cluster = Cluster::place();
    let file = "0000_10_control-plane-machine-set_01_controlplanemachinesets-Default.crd.yaml";
    cluster.write("manifests/crd.yaml", fs::read(corpus.join("samples/payload/release-manifests").join(file)).unwrap());
    cluster.write("config.yaml", fs::read(corpus.join("samples/install-configs/telco-sno.yaml")).unwrap());
    cluster.garboard(&["up", "--install-config", "config.yaml", "--manifests", "manifests"]).run().ok();
    assert!(!cluster.log("audit").contains(MACHINE_SETS));
    cluster.enable(&["MachineAPI"]);
    cluster.await_object(&format!("crd {MACHINE_SETS}"), Value::is_object);
    eventually(|| created(&cluster), |created| created.iter().any(|id| id.ends_with(MACHINE_SETS)));
}

#[test]
fn the_crds_take_every_sample_install_config_and_pass_upstreams_cases() {
    let Some(corpus) = corpus().filter(|_| can_run(&["python3", "--version"])) else { return };
    // The cases create and delete singletons, so nothing may put those back.
    let cluster = Cluster::up(&[]);
    // That includes the supervisor, which bootstraps again as the administrator. So the developer stands in.
    let rule = json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["*"]});
    let check = json!({"expression": "request.userInfo.username != 'system:admin' || !request.kind.group.endsWith('openshift.io')"});
    for (kind, spec) in [
        ("ValidatingAdmissionPolicy", json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [check]})),
        ("ValidatingAdmissionPolicyBinding", json!({"policyName": "no-bootstrap", "validationActions": ["Deny"]})),
    ] {
        cluster.create(&object("admissionregistration.k8s.io/v1", kind, "no-bootstrap", json!({"spec": spec})));
    }
    cluster.oc("create clusterrolebinding stand-in --clusterrole cluster-admin --user developer").ok();
    let client = |program: &str| {
        let mut command = cluster.client(program);
        command.env("KUBECONFIG", cluster.dir.join("auth/kubeconfig-developer"));
        command
    };
    garboard_host::process::signal(cluster.pids()["platform"], garboard_host::process::Signal::STOP).unwrap();
    cluster.oc("delete mutatingwebhookconfiguration 0000-garboard-routes").ok();
    cluster.oc("delete --all clusterversion,infrastructure,featuregate,network.config,ingress.config,dns,proxy").ok();

    let identity = ClusterIdentity {
        cluster_id: "6c1d0b5e-2f7a-4c55-9d3e-0a1b2c3d4e5f".parse().unwrap(),
        api_url: "https://api:6443".into(),
    };
    for entry in fs::read_dir(corpus.join("samples/install-configs")).unwrap() {
        let mut objects = InstallConfig::read(&fs::read(entry.unwrap().path()).unwrap()).unwrap().objects(&identity);
        objects.retain(|object| object["kind"] != "ConfigMap");
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string();
        client("oc").args(["create", "--dry-run=server", "-f", "-"]).run_with(&list).ok();
    }

    let cases = corpus.join("conformance/api-cases.jsonl");
    let report = client("python3").arg(corpus.join("conformance/api-cases")).arg(cases).arg("--verbose").run().out;
    let rows: Vec<(usize, usize, &str)> = report
        .lines()
        .filter_map(|line| {
            let (score, crd) = line.trim().split_once(' ')?;
            let (passed, total) = score.split_once('/')?;
            Some((passed.parse().ok()?, total.parse().ok()?, crd.trim()))
        })
        .collect();
    assert_eq!(rows.iter().map(|row| row.1).sum::<usize>(), 253, "{report}");
    assert!(rows.iter().all(|(passed, total, _)| passed == total), "{report}");
}
