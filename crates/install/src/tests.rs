use std::collections::BTreeSet;

use garboard_policy::enforcement::Scope;
use garboard_release::{Ledger, Live, ObjectId};
use serde_json::{Value, json};

use crate::preflight::{Refused, Survey, judge};
use crate::*;

fn wished(stored: Option<&Installation>, change: impl FnOnce(&mut Wishes)) -> Result<Installation, String> {
    let mut wishes = Wishes { image: stored.is_none().then(|| "a.example/g:1".into()), ..Wishes::default() };
    change(&mut wishes);
    Installation::wished(stored, &wishes)
}

fn with(features: &str) -> Installation {
    wished(None, |it| it.features = Some(features.parse().unwrap())).unwrap()
}

fn of_kind(installation: &Installation, kind: &str) -> Vec<Value> {
    installation.objects().unwrap().into_iter().map(|(_, object)| object).filter(|it| it["kind"] == kind).collect()
}

fn list(value: &Value) -> Vec<Value> {
    value.as_array().cloned().unwrap_or_default()
}

#[test]
fn policy_alone_serves_three_kinds_and_reads_one_secret() {
    let policy = with("policy");
    let groups =
        Vec::from_iter(of_kind(&policy, "CustomResourceDefinition").iter().map(|it| it["spec"]["group"].clone()));
    assert_eq!(groups, ["quota.openshift.io", "security.internal.openshift.io", "security.openshift.io"]);
    let readable = |installation: &Installation| {
        let roles = [of_kind(installation, "ClusterRole"), of_kind(installation, "Role")].concat();
        let rules = roles.iter().flat_map(|role| list(&role["rules"])).filter(|it| it["verbs"] != json!(["create"]));
        let of_secrets = rules.filter(|rule| list(&rule["resources"]).iter().any(|it| it == "secrets" || it == "*"));
        json!(Vec::from_iter(of_secrets.map(|rule| rule["resourceNames"].clone())))
    };
    assert_eq!(readable(&policy), json!([["base-authority"]]));
    let counting = wished(Some(&policy), |it| it.counted = Some(vec!["secrets".into()])).unwrap();
    assert_eq!(readable(&counting), json!([null, ["base-authority"]]));
}

#[test]
fn each_feature_is_whole_by_itself_and_can_be_removed() {
    for features in Feature::ALL.map(Feature::name).into_iter().chain(["all"]).map(with) {
        let tasks = features.tasks().unwrap();
        let ids = BTreeSet::from_iter(tasks.iter().map(|task| task.manifest.id().clone()));
        assert_eq!(ids.len(), tasks.len());
        let crds = of_kind(&features, "CustomResourceDefinition");
        let (mut bound, allowed) = (BTreeSet::new(), &features.features.users(true) | &features.features.users(false));
        for (id, body) in tasks.iter().map(|task| (task.manifest.id(), task.manifest.body())) {
            let has_home = ids.contains(&ObjectId::new("", "Namespace", "", &id.namespace));
            assert!(has_home || ["", "default", "kube-system"].contains(&&*id.namespace), "{id}");
            let is_custom = crds.iter().any(|crd| crd["spec"]["names"]["kind"] == id.kind);
            assert_eq!(is_custom, id.group.ends_with("openshift.io"), "{id}");
            let goes = removal::MACHINERY.iter().chain(&removal::BINDINGS).any(|(_, kind)| *kind == id.kind);
            assert!(removal::is_owned(body) && (goes || is_custom || id.is_crd() || id.is_namespace()), "{id}");
            let users = list(&body["subjects"]).into_iter().filter(|subject| subject["kind"] == "User");
            bound.extend(users.map(|user| user["name"].as_str().unwrap().to_owned()));
        }
        // Both processes share the roles for leases and reports.
        let shared = ["base", "platform"].map(|name| format!("system:garboard:{name}")).into();
        assert_eq!(bound, &allowed | &shared, "{}", features.features);
    }
}

#[test]
fn what_is_not_given_stays() {
    let first = wished(None, |it| (it.enforce, it.replicas) = (vec!["a".into()], Some(3))).unwrap();
    assert_eq!(wished(Some(&first), |_| {}), Ok(first.clone()));
    let second = wished(Some(&first), |it| (it.enforce, it.exempt) = (vec!["b".into()], vec!["c".into()])).unwrap();
    assert_eq!(["a", "b", "c"].map(|name| second.scope.enforces(name)), [true, true, false]);
    let third = wished(Some(&second), |it| it.audit = true).unwrap();
    assert_eq!(third.scope, Scope { exempt: ["c".into()].into(), ..Scope::default() });
    let guard = |it| of_kind(it, "ValidatingAdmissionPolicyBinding")[0]["spec"]["validationActions"][0].clone();
    assert_eq!([guard(&second), guard(&third)], ["Deny", "Warn"]);
}

#[test]
fn bad_wishes_and_other_versions_are_refused() {
    let at = |version: &str| Installation { version: version.into(), ..with("policy") };
    assert!(wished(Some(&at("0.0.1")), |_| {}).unwrap_err().contains("--image"));
    assert!(wished(Some(&at("99.0.0")), |it| it.image = Some("i".into())).unwrap_err().contains("99.0.0 is installed"));
    assert!(wished(None, |it| it.enforce = vec!["default".into()]).unwrap_err().contains("always exempt"));
    assert!(wished(None, |it| it.exempt = vec!["a' || true".into()]).unwrap_err().contains("no namespace"));
    assert!(wished(None, |it| it.counted = Some(vec!["*".into()])).unwrap_err().contains("is no kind"));
    assert!(wished(Some(&with("projects")), |it| it.enforce_all = true).unwrap_err().contains("policy feature"));
}

/// Format 1 as released. It must stay readable.
#[test]
fn format_1_is_read_and_a_newer_one_refused() {
    let mut data = serde_json::from_value(json!({
        "format": "1", "version": "0.1.0", "features": "policy,releases,hosted", "image": "i", "pullSecret": "p",
        "replicas": "3", "counted": "secrets", "staticBase": "true", "enforce": "*", "exempt": "a,b",
    }))
    .unwrap();
    assert_eq!(Installation::read(&data).unwrap().data(), data);
    data.insert("format".into(), "2".into());
    assert!(Installation::read(&data).unwrap_err().contains("use a newer one"));
}

#[test]
fn preflight_stops_at_other_owners_and_at_workloads_that_enforcing_would_break() {
    let sound = || Survey { kubernetes: "v1.34.3-eks-1".into(), ..Survey::default() };
    let obstacles =
        |wanted: &Installation, survey: &Survey, force| judge(wanted, None, survey, force).obstacles.join("\n");
    let audit = with("policy");
    assert_eq!(obstacles(&audit, &sound(), false), "");
    let aggregated = json!({"spec": {"group": "apps.openshift.io", "service": {"namespace": "openshift-apiserver"}}});
    assert!(obstacles(&audit, &Survey { api_services: vec![aggregated], ..sound() }, true).contains("is OpenShift"));
    let crd = ObjectId::new("apiextensions.k8s.io", "CustomResourceDefinition", "", "a.b");
    assert!(obstacles(&audit, &Survey { foreign: vec![crd], ..sound() }, true).contains("owns the CRD of a.b"));
    assert!(obstacles(&audit, &Survey { kubernetes: "v1.29.0".into(), ..sound() }, false).contains("older than 1.33"));
    assert!(obstacles(&with("projects"), &sound(), true).contains("requestheader"));

    let refused = |(kind, namespace): (&str, &str)| Refused {
        kind: kind.into(),
        namespace: namespace.into(),
        name: "w".into(),
        fix: String::new(),
    };
    let all = [("DaemonSet", "logs"), ("Deployment", "local-path-storage"), ("Deployment", "shop")];
    let survey = Survey { refused: all.map(refused).into(), ..sound() };
    let preflight = judge(&audit, None, &survey, false);
    assert_eq!(
        (preflight.obstacles.len(), json!(preflight.need_exemption)),
        (0, json!(["local-path-storage", "logs"]))
    );
    let enforcing = wished(None, |it| (it.enforce_all, it.exempt) = (true, vec!["logs".into()])).unwrap();
    assert!(obstacles(&enforcing, &survey, false).starts_with("workloads in local-path-storage, shop could"));
    assert_eq!(obstacles(&enforcing, &survey, true), "");
    assert!(judge(&enforcing, Some(&enforcing), &survey, false).obstacles.is_empty());
}

#[test]
fn only_what_base_set_is_taken_off_a_namespace() {
    let (enforce, warn) = ("pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/warn");
    let entry = |manager: &str, label: &str| json!({"manager": manager, "fieldsV1": {"f:metadata": {"f:labels": {format!("f:{label}"): {}}}}});
    let namespace = |entries: &[Value]| json!({"metadata": {"managedFields": entries}});
    let both = namespace(&[entry("kubectl", enforce), entry("garboard-base", warn)]);
    assert_eq!(removal::unlabelled(&both, true).unwrap()["metadata"]["labels"], json!({warn: null}));
    assert_eq!(removal::unlabelled(&namespace(&[entry("kubectl", enforce)]), true), None);
}

#[test]
fn the_engine_in_a_pod_leaves_the_installation_alone_and_tells_the_true_networks() {
    let ranges = |all: &[&str]| all.iter().map(|range| range.parse().unwrap()).collect();
    let pods = ranges(&["10.244.1.0/24", "10.245.0.0/24"]);
    let found = config::Found { minor: 34, services: ranges(&["10.96.0.0/16"]), pods, ..Default::default() };
    let sources = config::sources(&"releases".parse().unwrap(), &found).unwrap();
    let work = sources.work(sources.selection(Live::default(), &Ledger::default()).unwrap());
    assert_eq!((work.platform.len(), sources.release().version().to_string()), (0, "4.21.0".into()));
    let network = work.config.iter().find(|task| task.manifest.id().kind == "Network").unwrap();
    assert_eq!(
        network.manifest.body()["spec"],
        json!({"clusterNetwork": [{"cidr": "10.244.0.0/15"}], "serviceNetwork": ["10.96.0.0/16"]})
    );
}

#[test]
fn a_rollout_is_awaited_with_its_cause() {
    let deployment = |all: u64| json!({"metadata": {"name": "base"}, "spec": {"replicas": 2}, "status": {"replicas": all, "updatedReplicas": 2, "availableReplicas": 2}});
    let pod =
        json!({"status": {"containerStatuses": [{"state": {"waiting": {"reason": "ErrImagePull", "message": "no"}}}]}});
    assert_eq!(rollout::awaited(&deployment(2), &[]), None);
    assert!(rollout::awaited(&deployment(3), &[pod]).unwrap().ends_with(": ErrImagePull: no"));
}

#[test]
fn enforcing_is_a_risk_where_base_depends_on_the_pods_or_a_tenant_has_chosen_its_ids() {
    let mut survey = Survey { kubernetes: "v1.34.0".into(), ..Survey::default() };
    survey.note_pod(&json!({"metadata": {"namespace": "net"}, "spec": {"priorityClassName": "system-node-critical"}}));
    let hook = json!({"failurePolicy": "Fail", "rules": [{"resources": ["pods"]}], "clientConfig": {"service": {"namespace": "mesh"}}});
    survey.note_webhooks(&json!({"webhooks": [hook]}));
    survey.note_namespace(
        &json!({"metadata": {"name": "sly", "annotations": {"openshift.io/sa.scc.uid-range": "0/10"}}}),
    );
    let enforcing = wished(None, |it| it.enforce_all = true).unwrap();
    let obstacles = judge(&enforcing, None, &survey, false).obstacles;
    assert!(obstacles[0].contains("the pods of mesh, net in") && obstacles[1].contains("of sly set"), "{obstacles:?}");
    assert!(
        judge(&with("projects"), Some(&enforcing), &survey, false).obstacles.concat().contains("leaves out policy")
    );
}

#[test]
fn a_renamed_copy_is_not_the_installations() {
    let mut role = of_kind(&with("policy"), "ClusterRole").remove(0);
    role["metadata"]["name"] = "mine".into();
    assert!(!removal::is_owned(&role));
}
