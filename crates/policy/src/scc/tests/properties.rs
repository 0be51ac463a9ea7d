use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngSeed};

use super::*;

/// An object that has each field of `choices` now and then, with one of the values listed there.
fn some_of(choices: Value, chance: f64) -> impl Strategy<Value = Value> {
    let field = |(key, values): (&String, &Value)| {
        prop::option::weighted(chance, (Just(key.clone()), select(values.as_array().unwrap().clone())))
    };
    let fields: Vec<_> = choices.as_object().unwrap().iter().map(field).collect();
    fields.prop_map(|fields| fields.into_iter().flatten().collect())
}

/// Every field named `future` stands for one that Kubernetes has yet to add.
fn context(own_choices: Value) -> impl Strategy<Value = Value> {
    let shared = json!({
        "future": [1],
        "runAsUser": [0, 1000, FIRST_UID],
        "runAsNonRoot": [true, false],
        "seLinuxOptions": [{"level": "s0:c0,c26", "future": 1}, {"type": "spc_t"}],
        "seccompProfile": [
            {"type": "RuntimeDefault", "future": 1},
            {"type": "Unconfined"},
            {"type": "Localhost", "localhostProfile": "a.json", "future": 1},
        ],
    });
    some_of(merged(&shared, own_choices), 0.15)
}

fn pods() -> impl Strategy<Value = Value> {
    let container_context = || {
        context(json!({
            "privileged": [true, false],
            "allowPrivilegeEscalation": [true, false],
            "readOnlyRootFilesystem": [true, false],
            "capabilities": [
                {"add": ["NET_BIND_SERVICE"], "future": 1},
                {"add": ["SETUID", "CHOWN"]},
                {"drop": ["CHOWN"]},
            ],
        }))
    };
    let pod_context = context(json!({
        "fsGroup": [1000, FIRST_UID],
        "supplementalGroups": [[1000], [FIRST_UID, FIRST_UID + 1]],
        "sysctls": [[{"name": "kernel.msgmax"}, {"name": "net.ipv4.tcp_syncookies"}]],
    }));
    let spec = json!({
        "future": [1],
        "hostNetwork": [true],
        "hostUsers": [true, false],
        "volumes": [[token_volume()], [{"name": "v", "hostPath": {"path": "/", "future": 1}}]],
    });
    let annotations = json!({
        "future": ["1"],
        RECORDED_SCC: ["privileged"],
        REQUIRED_SCC: ["custom", "restricted-v2"],
        seccomp::POD_ANNOTATION: ["docker/default", "unconfined", "localhost/b.json"],
        "container.seccomp.security.alpha.kubernetes.io/a": ["runtime/default", "localhost/a.json"],
    });
    let parts = (some_of(annotations, 0.15), some_of(spec, 0.2), pod_context, container_context(), container_context());
    parts.prop_map(|(annotations, mut spec, context, first, second)| {
        spec["securityContext"] = context;
        spec["initContainers"] = json!([container("init", first)]);
        spec["containers"] = json!([container("a", second)]);
        spec["containers"][0]["ports"] = json!([{"containerPort": 80}]);
        json!({"metadata": {"annotations": annotations}, "spec": spec})
    })
}

fn clusters() -> impl Strategy<Value = Cluster> {
    let custom = json!({
        "priority": [0],
        "runAsUser": [{"type": "MustRunAs", "uid": 1000}, {"type": "MustRunAsRange"}, {"type": "MustRunAsNonRoot"}],
        "seLinuxContext": [{"type": "MustRunAs"}],
        "fsGroup": [{"type": "MustRunAs", "ranges": [{"min": 1000, "max": 2000}]}],
        "supplementalGroups": [{"type": "MustRunAs"}],
        "allowHostNetwork": [true],
        "allowPrivilegeEscalation": [false],
        "defaultAllowPrivilegeEscalation": [false],
        "defaultAddCapabilities": [["CHOWN"]],
        "requiredDropCapabilities": [["KILL"]],
        "readOnlyRootFilesystem": [true],
        "seccompProfiles": [["*"], ["docker/default"], ["localhost/a.json", "*"]],
        "volumes": [[], ["secret"]],
    });
    let names: Vec<_> = Constraints::defaults().ordered.into_iter().map(|scc| scc.name).collect();
    (some_of(custom, 0.4), subsequence(names, 0..6)).prop_map(|(custom, names)| {
        names.iter().fold(Cluster::with_custom(custom), |cluster, name| cluster.granting(name))
    })
}

impl fmt::Debug for Cluster {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} with {:?}", self.granted, self.constraints.ordered.iter().find(|scc| scc.name == "custom"))
    }
}

fn unknown_fields(value: &Value) -> usize {
    value.to_string().matches("\"future\"").count()
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(300) })]

    #[test]
    fn admission_is_idempotent(cluster in clusters(), pod in pods()) {
        let Ok(admitted) = cluster.create(&pod) else { return Ok(()) };
        let unchanged = Admission { scc: Some(recorded(&admitted).into()), ..Admission::default() };
        prop_assert_eq!(cluster.ask(&admitted, Operation::Create, Constraints::admit), Ok(unchanged));
    }

    #[test]
    fn a_defaulted_pod_validates_under_the_scc_that_defaulted_it(cluster in clusters(), pod in pods()) {
        let Ok(admitted) = cluster.create(&pod) else { return Ok(()) };
        let pinned = annotated(&admitted, REQUIRED_SCC, recorded(&admitted));
        prop_assert_eq!(cluster.ask(&pinned, Operation::Create, Constraints::validate), Ok(()));
    }

    #[test]
    fn patches_keep_unknown_fields(cluster in clusters(), pod in pods()) {
        let Ok(admitted) = cluster.create(&pod) else { return Ok(()) };
        prop_assert_eq!(unknown_fields(&admitted), unknown_fields(&pod));
    }

    #[test]
    fn following_the_hint_gets_the_pod_admitted(cluster in clusters(), pod in pods()) {
        let Err(refusal) = cluster.create(&pod) else { return Ok(()) };
        prop_assert!(hints::follow(&cluster, &pod, refusal.hint.as_deref().unwrap()), "{refusal}");
    }
}
