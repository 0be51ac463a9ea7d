//! The request under the default SCCs, and one of the input's own.

use std::sync::LazyLock;

use garboard_api::security::{SecurityContextConstraints, default_constraints};
use garboard_policy::namespace::{MCS, Namespace, SUPPLEMENTAL_GROUPS, UID_RANGE};
use garboard_policy::rbac::User;
use garboard_policy::scc::{Constraints, Operation, Request, service_account_of};
use serde_json::{Value, from_value, json};

static DEFAULTS: LazyLock<Constraints> = LazyLock::new(Constraints::defaults);
static OBJECTS: LazyLock<Vec<SecurityContextConstraints>> =
    LazyLock::new(|| default_constraints().into_iter().flat_map(from_value).collect());

/// The pod with its patch applied, unless it is refused.
pub(crate) fn admitted(asked: &Value) -> Option<Value> {
    let with_own = asked.get("scc").and_then(with_own_scc);
    let sccs = with_own.as_ref().unwrap_or(&DEFAULTS);
    let (pod, old) = (&asked["object"], &asked["oldObject"]);
    let operation = match (asked["operation"].as_str(), asked["subResource"].as_str()) {
        (Some("UPDATE"), Some("ephemeralcontainers")) => Operation::EphemeralContainers { old },
        (Some("UPDATE"), _) => Operation::Update { old },
        _ => Operation::Create,
    };
    let (namespace, service_account) = (&namespace(&asked["ranges"]), &service_account_of(pod, "a"));
    let may_use = &|_: &User, name: &str| asked["grants"].as_array().is_some_and(|all| all.iter().any(|it| it == name));
    let request = Request { pod, operation, namespace, requester: &User::default(), service_account, may_use };

    if asked["subResource"] == "exec" {
        drop(sccs.allow_exec(&request));
    }
    let is_creation = matches!(operation, Operation::Create);
    let Ok(admission) = sccs.admit(&request) else {
        assert!(!is_creation || sccs.validate(&request).is_err(), "only the mutating pass refuses the pod");
        return None;
    };
    let mut pod = pod.clone();
    json_patch::patch(&mut pod, &admission.patch).expect("the patch applies");
    let request = Request { pod: &pod, ..request };
    let verdict = sccs.validate(&request);
    if is_creation {
        assert_eq!(verdict, Ok(()));
        let again = sccs.admit(&request).expect("an admitted pod is admitted again");
        assert_eq!((again.scc, again.patch), (admission.scc, Default::default()));
    }
    Some(pod)
}

fn with_own_scc(fields: &Value) -> Option<Constraints> {
    let any = json!({"type": "RunAsAny"});
    let mut scc = json!({"runAsUser": any, "seLinuxContext": any, "fsGroup": any, "supplementalGroups": any});
    json_patch::merge(&mut scc, fields);
    json_patch::merge(&mut scc, &json!({"metadata": {"name": "own"}}));
    Some(Constraints::new(OBJECTS.iter().cloned().chain([from_value(scc).ok()?])))
}

fn namespace(ranges: &Value) -> Namespace {
    let annotations = [
        (UID_RANGE, ranges["uids"].as_str().or(Some("1000/100"))),
        (SUPPLEMENTAL_GROUPS, ranges["groups"].as_str()),
        (MCS, ranges["level"].as_str().or(Some("s0:c1,c0"))),
    ];
    let annotations = annotations.into_iter().filter_map(|(key, value)| Some((key.into(), value?.into())));
    Namespace { name: "a".into(), annotations: annotations.collect(), ..Namespace::default() }
}
