//! What objects use, and which quotas they fall under.

use super::*;

fn used(resource: &str, object: Value) -> String {
    Footprint::of(&Kind::new("", resource), &object).usage.to_string()
}

fn cpu(amount: u32) -> Value {
    json!({"resources": {"requests": {"cpu": amount}}})
}

fn cpu_of(pod: Value) -> String {
    Footprint::of(&pods(), &pod).usage.amount("requests.cpu").to_string()
}

#[test]
fn init_containers_run_alone_but_for_earlier_sidecars() {
    let mut sidecar = cpu(2);
    sidecar["restartPolicy"] = "Always".into();
    let with = |init: Value| cpu_of(json!({"spec": {"containers": [cpu(1), cpu(2)], "initContainers": init}}));
    let cases = [json!([cpu(2), cpu(2)]), json!([cpu(4)]), json!([cpu(4), sidecar]), json!([sidecar, cpu(4)])];
    assert_eq!(cases.map(with), ["3", "4", "5", "6"]);
}

#[test]
fn pod_level_resources_replace_the_containers_and_overhead_comes_on_top() {
    let spec = json!({
        "containers": [cpu(1)], "overhead": {"cpu": "100m", "memory": "1Mi"},
        "resources": {"requests": {"cpu": "2"}, "limits": {"cpu": "3"}},
    });
    assert_eq!(
        used("pods", json!({"spec": spec})),
        "count/pods=1,cpu=2100m,limits.cpu=3100m,memory=1Mi,pods=1,requests.cpu=2100m,requests.memory=1Mi"
    );
}

#[test]
fn other_resources_go_by_the_names_that_quotas_know() {
    let list = json!({"hugepages-2Mi": "4Mi", "example.com/gpu": 1, "ephemeral-storage": "1G", "kubernetes.io/x": 1});
    let pod = json!({"spec": {"containers": [{"resources": {"requests": list, "limits": list}}]}});
    assert_eq!(
        used("pods", pod.clone()),
        "count/pods=1,ephemeral-storage=1G,hugepages-2Mi=4Mi,limits.ephemeral-storage=1G,pods=1,\
         requests.ephemeral-storage=1G,requests.example.com/gpu=1,requests.hugepages-2Mi=4Mi"
    );
    assert!(Footprint::of(&pods(), &pod).usage.names().all(|name| Kind::limited_by(name) == Some(pods())));
}

#[test]
fn a_shrinking_pod_holds_what_it_has_and_a_finished_one_only_its_place() {
    assert_eq!(cpu_of(json!({"spec": {"containers": [cpu(1)]}, "status": {"containerStatuses": [cpu(3)]}})), "3");
    assert_eq!(used("pods", json!({"spec": {"containers": [cpu(1)]}, "status": {"phase": "Failed"}})), "count/pods=1");
}

#[test]
fn services_use_the_node_ports_that_they_get() {
    let service = |type_: &str, allocates: bool| {
        let ports = json!([{"nodePort": 30000}, {}]);
        used("services", json!({"spec": {"type": type_, "allocateLoadBalancerNodePorts": allocates, "ports": ports}}))
    };
    let counts = "count/services=1,services=1";
    assert_eq!(service("ClusterIP", true), counts);
    assert_eq!(service("NodePort", true), format!("{counts},services.loadbalancers=0,services.nodeports=2"));
    assert_eq!(service("LoadBalancer", true), format!("{counts},services.loadbalancers=1,services.nodeports=2"));
    assert_eq!(service("LoadBalancer", false), format!("{counts},services.loadbalancers=1,services.nodeports=1"));
}

#[test]
fn claims_use_whole_bytes_of_their_class() {
    let mut claim = json!({"spec": {"storageClassName": "gold", "resources": {"requests": {"storage": "1500m"}}}});
    assert_eq!(
        used("persistentvolumeclaims", claim.clone()),
        "count/persistentvolumeclaims=1,gold.storageclass.storage.k8s.io/persistentvolumeclaims=1,\
         gold.storageclass.storage.k8s.io/requests.storage=2,persistentvolumeclaims=1,requests.storage=2"
    );
    claim["metadata"]["annotations"]["volume.beta.kubernetes.io/storage-class"] = "old".into();
    claim["status"]["allocatedResources"]["storage"] = "1Gi".into();
    assert!(used("persistentvolumeclaims", claim).contains("old.storageclass.storage.k8s.io/requests.storage=1Gi"));
}

#[test]
fn rules_cover_only_what_can_raise_use() {
    let rules = |limits: Value| {
        quota(limits).rules().iter().map(|it| format!("{:?} {}", it.action, it.kind)).collect::<Vec<_>>().join(", ")
    };
    let of = |name: &str| rules(json!({"hard": {name: "1"}}));
    assert_eq!(
        ["pods", "services", "count/jobs.batch"].map(of),
        ["Create pods", "Create services", "Create jobs.batch"]
    );
    assert_eq!(of("limits.memory"), "Create pods, Resize pods");
    assert_eq!(of("services.nodeports"), "Create services, Update services");
    assert_eq!(of("requests.storage"), "Create persistentvolumeclaims, Update persistentvolumeclaims");
    assert_eq!(rules(json!({"hard": {"pods": "1"}, "scopes": ["Terminating"]})), "Create pods, Update pods");
    for nonsense in ["count/*", "count/pods/exec", "count/", "count/a..b", "count/events", "limits.a.b/gpu", "gold"] {
        assert_eq!(of(nonsense), "", "{nonsense}");
    }
}

#[test]
fn a_selector_needs_all_its_parts_and_at_least_one() {
    let namespace = Namespace {
        name: "a".into(),
        labels: [("team".into(), "x".into())].into(),
        annotations: [("owner".into(), "y".into())].into(),
    };
    let selects = |selector: Value| selector::selects(&from_value(selector).unwrap(), &namespace);
    let both =
        |team, owner| selects(json!({"labels": {"matchLabels": {"team": team}}, "annotations": {"owner": owner}}));
    assert_eq!([both("x", "y"), both("x", "z"), both("z", "y")], [true, false, false]);
    assert_eq!([json!({}), json!({"labels": {}, "annotations": {}})].map(selects), [false, false]);
    let meets = |key: &str, operator: &str, values: &[&str]| {
        selects(json!({"labels": {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}}))
    };
    assert!(meets("team", "In", &["x"]) && meets("other", "NotIn", &["x"]) && meets("other", "DoesNotExist", &[]));
    assert!(!meets("other", "Exists", &[]) && !meets("team", "NotIn", &[]) && !meets("team", "Like", &["x"]));
}

#[test]
fn scopes_choose_among_pods_and_claims_and_exclude_all_else() {
    let is_in = |scope: Value, resource: &str, spec: &Value| {
        let limits = if scope.is_string() {
            json!({"scopes": [scope]})
        } else {
            json!({"scopeSelector": {"matchExpressions": [scope]}})
        };
        quota(limits).scopes.include(&Footprint::of(&Kind::new("", resource), &json!({"spec": spec})).traits)
    };
    let preferred = json!([{"podAffinityTerm": {"namespaceSelector": {}}}]);
    let special = json!({
        "containers": [cpu(1)], "activeDeadlineSeconds": 5, "priorityClassName": "high", "volumeAttributesClassName": "high",
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}},
    });
    let verdicts = |scope: Value, resource| [&special, &json!({})].map(|spec| is_in(scope.clone(), resource, spec));
    for scope in ["Terminating", "NotBestEffort", "PriorityClass", "CrossNamespacePodAffinity"] {
        assert_eq!(verdicts(scope.into(), "pods"), [true, false], "{scope}");
    }
    for scope in ["NotTerminating", "BestEffort"] {
        assert_eq!((verdicts(scope.into(), "pods"), verdicts(scope.into(), "secrets")), ([false, true], [false; 2]));
    }
    for (scope, resource) in [("PriorityClass", "pods"), ("VolumeAttributesClass", "persistentvolumeclaims")] {
        let by = |operator| verdicts(json!({"scopeName": scope, "operator": operator, "values": ["high"]}), resource);
        assert_eq!([by("In"), by("NotIn")], [[true, false], [false, true]], "{scope}");
    }
}

/// Were the work quadratic, each would take minutes.
#[test]
#[expect(clippy::disallowed_methods, reason = "the time taken is what is tested")]
fn a_huge_pod_is_measured_in_linear_time() {
    let began = std::time::Instant::now();
    let named = |count| (0..count).map(|at| json!({"name": format!("c{at}")}));

    let limits = Value::from_iter((0..10_000).map(|at| (format!("example.com/{at}"), "1")));
    let sidecar = json!({"restartPolicy": "Always", "resources": {"requests": {"cpu": 1}, "limits": limits}});
    let init = Value::from_iter([sidecar, cpu(2)].into_iter().chain(named(10_000)));
    assert_eq!(cpu_of(json!({"spec": {"initContainers": init}})), "3");

    let all = Value::from_iter(named(20_000).chain([cpu(1)]));
    assert_eq!(cpu_of(json!({"spec": {"containers": all}, "status": {"containerStatuses": all}})), "1");
    assert!(began.elapsed().as_secs() < 30);
}
