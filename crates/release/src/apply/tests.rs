use garboard_api::config::ProxyStatus;
use proptest::prelude::*;

use super::*;
use crate::testing::{annotated, object, task_in, with};

fn context(mode: Mode) -> Context {
    Context { mode, owner: Some(Owner { uid: "cv".into() }), proxy: ProxySettings::default(), has_nodes: true }
}

fn task(body: Value) -> Task {
    task_in(Source::Cluster, "0000_50_test_00.yaml", body)
}

fn step(task: &Task, live: &Value, mode: Mode) -> Step {
    next(task, Some(live), None, &context(mode))
}

fn created(task: &Task) -> Value {
    match next(task, None, None, &context(Mode::Initializing)) {
        Step::Create(object) => object,
        other => panic!("{other:?}"),
    }
}

/// What the engine writes after the object that it created has been changed by `edit`.
fn repaired(manifest: Value, edit: Value) -> Value {
    let task = task(manifest);
    match step(&task, &with(created(&task), edit), Mode::Reconciling) {
        Step::Update(object) => object,
        other => panic!("{other:?}"),
    }
}

fn reason(step: Step) -> Option<Reason> {
    match step {
        Step::Rest(problem) => problem.map(|problem| problem.reason),
        other => panic!("{other:?}"),
    }
}

fn deployment() -> Value {
    let pod = json!({
        "containers": [{"name": "c", "image": "i", "args": ["a"]}],
        "nodeSelector": {"os": "linux"},
        "tolerations": [{"key": "mine", "value": ""}],
    });
    with(object("apps/v1", "Deployment", "demo", "d"), json!({"spec": {"template": {"spec": pod}}}))
}

#[test]
fn cluster_version_owns_all_but_users_data_and_what_names_another_owner() {
    let owner = |body| created(&task(body))["metadata"]["ownerReferences"][0]["uid"].clone();
    let map = object("v1", "ConfigMap", "demo", "a");
    assert_eq!(owner(map.clone()), "cv");
    assert_eq!(owner(annotated(map.clone(), "release.openshift.io/create-only", "true")), Value::Null);
    assert_eq!(owner(object("v1", "PersistentVolumeClaim", "demo", "a")), Value::Null);
    assert_eq!(owner(with(map, json!({"metadata": {"ownerReferences": [{"uid": "other"}]}}))), "other");
    assert_eq!(owner(object("v1", "Namespace", "", "a")), Value::Null);
    assert_eq!(owner(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "a")), Value::Null);
}

#[test]
fn a_config_maps_keys_and_metadata_win_and_extras_survive() {
    let manifest =
        with(object("v1", "ConfigMap", "demo", "a"), json!({"data": {"k": "v"}, "metadata": {"labels": {"l": "1"}}}));
    let object =
        repaired(manifest, json!({"data": {"k": "x", "extra": "y"}, "metadata": {"labels": {"l": "2", "m": "3"}}}));
    assert_eq!(object["data"], json!({"k": "v", "extra": "y"}));
    assert_eq!(object["metadata"]["labels"], json!({"l": "1", "m": "3"}));
}

#[test]
fn containers_converge_while_extra_tolerations_and_selectors_survive() {
    let pod = json!({
        "containers": [{"name": "c", "image": "i", "env": [{"name": "X"}]}, {"name": "sidecar"}],
        "volumes": [{"name": "v"}],
        "nodeSelector": {"os": "plan9", "zone": "a"},
        "tolerations": [{"key": "theirs"}, {"key": "mine"}],
    });
    let object = repaired(deployment(), json!({"spec": {"template": {"spec": pod}}}));
    let expected = json!({
        "containers": [{"name": "c", "image": "i", "args": ["a"]}],
        "nodeSelector": {"os": "linux", "zone": "a"},
        "tolerations": [{"key": "theirs"}, {"key": "mine"}],
    });
    assert_eq!(object["spec"]["template"]["spec"], expected);
}

/// Bug 2028217.
#[test]
fn server_defaults_are_no_drift_but_scaling_to_zero_is() {
    let (task, context) = (task(deployment()), context(Mode::Reconciling));
    let stored = with(created(&task), json!({"spec": {"replicas": 1, "strategy": {"type": "RollingUpdate"}}}));
    let known = residue(&task, &stored, &context);
    let labelled = with(stored.clone(), json!({"metadata": {"labels": {"a": "b"}}, "status": {"replicas": 1}}));
    assert_eq!(next(&task, Some(&labelled), known.as_deref(), &context), Step::Rest(None));

    let scaled = with(stored, json!({"spec": {"replicas": 0}}));
    let Step::Update(object) = next(&task, Some(&scaled), known.as_deref(), &context) else { panic!() };
    assert_eq!(object["spec"].get("replicas"), None, "so that the server defaults it to one");
}

#[test]
fn a_service_keeps_its_address() {
    let manifest = with(object("v1", "Service", "demo", "s"), json!({"spec": {"ports": [{"port": 1}]}}));
    let object =
        repaired(manifest, json!({"spec": {"clusterIP": "172.30.0.9", "type": "NodePort", "selector": {"a": "b"}}}));
    assert_eq!(object["spec"], json!({"clusterIP": "172.30.0.9", "ports": [{"port": 1}]}));
}

#[test]
fn rules_are_replaced_unless_aggregated() {
    let role = with(object("rbac.authorization.k8s.io/v1", "ClusterRole", "", "r"), json!({"rules": []}));
    let rules = json!({"rules": [{"verbs": ["*"]}]});
    assert_eq!(repaired(role.clone(), rules.clone())["rules"], json!([]));
    let aggregated = task(with(role, json!({"aggregationRule": {"clusterRoleSelectors": []}})));
    assert_eq!(step(&aggregated, &with(created(&aggregated), rules), Mode::Reconciling), Step::Rest(None));
}

/// OCPBUGS-702.
#[test]
fn an_injected_bundle_survives_a_repair() {
    let inject = |object| annotated(object, "service.beta.openshift.io/inject-cabundle", "true");
    let config = |config| json!({"spec": {"conversion": {"webhook": {"clientConfig": config}}}});
    let crd = with(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "a"), config(json!({"url": "u"})));
    let edit = config(json!({"url": "edited", "caBundle": "Q0E="}));
    let client = |object: Value| object["spec"]["conversion"]["webhook"]["clientConfig"].clone();
    assert_eq!(client(repaired(inject(crd.clone()), edit.clone())), json!({"url": "u", "caBundle": "Q0E="}));
    assert_eq!(client(repaired(crd, edit)), json!({"url": "u"}));

    let hooks = |config| json!({"webhooks": [{"name": "w", "clientConfig": config}]});
    let hook = object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "", "a");
    let object = repaired(inject(with(hook, hooks(json!({"url": "u"})))), hooks(json!({"caBundle": "Q0E="})));
    assert_eq!(object["webhooks"][0]["clientConfig"], json!({"url": "u", "caBundle": "Q0E="}));
}

#[test]
fn another_kind_is_overwritten_only_when_its_content_differs() {
    let manifest = with(object("v1", "Secret", "demo", "s"), json!({"stringData": {"k": "v"}}));
    let label = json!({"metadata": {"labels": {"a": "b"}}});
    let secret = task(manifest.clone());
    assert_eq!(step(&secret, &with(created(&secret), label.clone()), Mode::Reconciling), Step::Rest(None));
    let object = repaired(manifest, with(label, json!({"data": {"extra": "eA=="}})));
    assert_eq!((&object["data"], &object["metadata"]["labels"]), (&json!({"k": "dg=="}), &Value::Null));
}

#[test]
fn create_only_objects_are_never_updated() {
    let map = with(object("v1", "ConfigMap", "demo", "a"), json!({"data": {"k": "v"}}));
    let task = task(annotated(map, "release.openshift.io/create-only", "true"));
    assert_eq!(step(&task, &with(created(&task), json!({"data": {"k": "x"}})), Mode::Updating), Step::Rest(None));
}

#[test]
fn deletions_happen_in_updates_only() {
    let map = object("v1", "ConfigMap", "demo", "a");
    let deletion = |value| task(annotated(map.clone(), "release.openshift.io/delete", value));
    assert_eq!(next(&deletion("true"), None, None, &context(Mode::Initializing)), Step::Rest(None));
    assert_eq!(step(&deletion("true"), &map, Mode::Reconciling), Step::Rest(None));
    assert_eq!(step(&deletion("true"), &map, Mode::Updating), Step::Delete);
    assert_eq!(reason(step(&deletion("yes"), &map, Mode::Updating)), Some(Reason::Invalid));
}

#[test]
fn the_proxy_goes_to_the_named_containers() {
    let proxy =
        serde_json::from_value::<ProxyStatus>(json!({"httpProxy": "http://p", "noProxy": ".svc"})).unwrap().into();
    let context = Context { proxy, ..context(Mode::Initializing) };
    let step =
        |names| next(&task(annotated(deployment(), "config.openshift.io/inject-proxy", names)), None, None, &context);
    let Step::Create(object) = step("c") else { panic!() };
    let env = &object["spec"]["template"]["spec"]["containers"][0]["env"];
    assert_eq!((&env[0], &env[2]["value"]), (&json!({"name": "HTTP_PROXY", "value": "http://p"}), &json!(".svc")));
    assert_eq!(reason(step("c,absent")), Some(Reason::Invalid));
}

#[test]
fn a_status_is_written_only_where_there_is_none() {
    let body =
        with(object("config.openshift.io/v1", "Network", "", "cluster"), json!({"status": {"networkType": "A"}}));
    let task = task_in(Source::Config, "install-config", body.clone());
    assert_eq!(
        step(&task, &with(body.clone(), json!({"status": null})), Mode::Initializing),
        Step::WriteStatus(body.clone())
    );
    assert_eq!(step(&task, &with(body, json!({"status": {"networkType": "B"}})), Mode::Initializing), Step::Rest(None));
}

#[test]
fn only_a_crd_that_is_halfway_established_is_nudged() {
    let crd = task(object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "a"));
    let is_nudged = |(names, established): (&str, &str)| {
        let conditions =
            json!([{"type": "NamesAccepted", "status": names}, {"type": "Established", "status": established}]);
        let live = with(created(&crd), json!({"status": {"conditions": conditions}}));
        nudged(crd.manifest.id(), &live).is_some_and(|changed| changed != live)
    };
    assert_eq!([("True", "False"), ("True", "True"), ("False", "False")].map(is_nudged), [true, false, false]);
}

#[test]
fn operators_are_judged_in_upstreams_order() {
    let operator = object("config.openshift.io/v1", "ClusterOperator", "", "o");
    let versions = |version| json!([{"name": "operator", "version": version}]);
    let expected = task(with(operator.clone(), json!({"status": {"versions": versions("2")}})));
    let judge = |task: &Task, conditions: &[(&str, &str)], version, mode| {
        let conditions: Value =
            conditions.iter().map(|(type_, status)| json!({"type": type_, "status": status})).collect();
        let status = json!({"status": {"conditions": conditions, "versions": versions(version)}});
        reason(step(task, &with(operator.clone(), status), mode))
    };
    let healthy = [("Available", "True"), ("Degraded", "False"), ("Progressing", "True")];
    assert_eq!(judge(&task(operator.clone()), &healthy, "2", Mode::Updating), Some(Reason::OperatorNoVersions));
    assert_eq!(judge(&expected, &[], "2", Mode::Updating), Some(Reason::OperatorNotAvailable));
    assert_eq!(judge(&expected, &healthy[..1], "2", Mode::Updating), Some(Reason::OperatorDegraded));
    assert_eq!(judge(&expected, &healthy, "1", Mode::Updating), Some(Reason::OperatorUpdating));
    assert_eq!(judge(&expected, &healthy, "1", Mode::Initializing), None);
    assert_eq!(judge(&expected, &healthy, "2", Mode::Updating), None);
}

#[test]
fn a_stuck_rollout_holds_an_update_only_if_there_are_nodes() {
    let task = task(deployment());
    let condition = json!({"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded"});
    let live = with(created(&task), json!({"status": {"conditions": [condition]}}));
    assert_eq!(step(&task, &live, Mode::Initializing), Step::Rest(None));
    for has_nodes in [true, false] {
        let context = Context { has_nodes, ..context(Mode::Updating) };
        let Step::Rest(Some(problem)) = next(&task, Some(&live), None, &context) else { panic!() };
        assert_eq!(
            (problem.reason, problem.holds_dependants(Mode::Updating)),
            (Reason::WorkloadNotProgressing, has_nodes)
        );
    }
}

/// Trees over the field names that the merge rules know, in right and wrong shapes.
fn tree() -> impl Strategy<Value = Value> {
    let keys =
        ["spec", "template", "metadata", "data", "containers", "tolerations", "nodeSelector", "webhooks", "name"];
    let leaf = prop_oneof![Just(Value::Null), Just(json!("x")), Just(json!("")), Just(json!(1))];
    leaf.prop_recursive(5, 48, 4, move |inner| {
        let fields = prop::collection::vec((prop::sample::select(keys.to_vec()), inner.clone()), 0..5);
        prop_oneof![1 => prop::collection::vec(inner, 0..3).prop_map(Value::from), 4 => fields.prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn one_write_settles_any_object(
        kind in prop::sample::select(vec![("v1", "ConfigMap"), ("v1", "Service"), ("apps/v1", "Deployment"), ("x.io/v1", "Thing")]),
        wanted in (tree(), tree()),
        present in (tree(), tree()),
    ) {
        let build = |(spec, data)| with(object(kind.0, kind.1, "demo", "a"), json!({"spec": spec, "data": data}));
        let task = task(build(wanted));
        if let Step::Update(written) = step(&task, &build(present), Mode::Initializing) {
            prop_assert_eq!(step(&task, &written, Mode::Initializing), Step::Rest(None));
        }
    }
}

#[test]
fn a_task_that_is_said_not_to_mind_the_context_does_not() {
    let config_map = || object("v1", "ConfigMap", "ns", "c");
    let bodies = [
        config_map(),
        annotated(config_map(), "release.openshift.io/delete", "true"),
        with(deployment(), json!({"status": {"conditions": [{"type": "ReplicaFailure", "status": "True"}]}})),
    ];
    let other = Context { owner: None, has_nodes: false, ..context(Mode::Initializing) };
    for (source, body) in Source::ALL.into_iter().flat_map(|source| bodies.clone().map(|body| (source, body))) {
        let task = task_in(source, "0000_50_test_00.yaml", body.clone());
        let is_same = |live| next(&task, live, None, &other) == next(&task, live, None, &context(Mode::Updating));
        assert!(minds_context(&task) || (is_same(None) && is_same(Some(&body))), "{source:?} {body}");
    }
    assert!(!minds_context(&task_in(Source::Platform, "0000_50_test_00.yaml", config_map())));
}
