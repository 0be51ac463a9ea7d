//! Roles, bindings and admission policies.
//!
//! The API server lets the operator grant only what it holds, and change only the cluster-wide objects that its own
//! ClusterRole names. So what is added here is also added to `0000_10_garboard-cloud-operator_00_rbac.yaml`.

use serde_json::{Value, json};

use super::{Kind, Object, RBAC};

/// An API group, its resources, and verbs.
pub(crate) type Rule<'a> = (&'a str, &'a [&'a str], &'a [&'a str]);

/// A CEL expression that must hold, and what a client is told if it does not.
pub(crate) type Check<'a> = (&'a str, &'a str);

impl Object {
    pub(crate) fn role(name: &str, rules: &[Rule<'_>]) -> Self {
        Self::new(Kind::ROLE, name, role(rules))
    }

    pub(crate) fn cluster_role(name: &str, rules: &[Rule<'_>]) -> Self {
        Self::new(Kind::CLUSTER_ROLE, name, role(rules))
    }

    /// Gives a Role to the service account of that namespace and name.
    pub(crate) fn binding(name: &str, role: &str, account: (&str, &str)) -> Self {
        Self::new(Kind::BINDING, name, binding(Kind::ROLE, role, account))
    }

    pub(crate) fn cluster_binding(name: &str, role: &str, account: (&str, &str)) -> Self {
        Self::new(Kind::CLUSTER_BINDING, name, binding(Kind::CLUSTER_ROLE, role, account))
    }

    /// A policy on a resource of the core group, and the binding that enforces it.
    pub(crate) fn policy(
        [name, binding]: [&str; 2],
        resource: &str,
        operations: &[&str],
        (expression, message): Check<'_>,
    ) -> [Self; 2] {
        let rule =
            json!({ "apiGroups": [""], "apiVersions": ["v1"], "resources": [resource], "operations": operations });
        let policy = json!({
            "failurePolicy": "Fail",
            "matchConstraints": { "resourceRules": [rule] },
            "validations": [{ "expression": expression, "message": message }],
        });
        let enforcement = json!({ "policyName": name, "validationActions": ["Deny"] });
        [
            Self::new(Kind::POLICY, name, json!({ "spec": policy })),
            Self::new(Kind::POLICY_BINDING, binding, json!({ "spec": enforcement })),
        ]
    }

    /// A policy that a Service's annotation, when it is set or changed, matches `pattern`. `wanted` says that in words.
    pub(crate) fn annotation_policy(names: [&str; 2], key: &str, pattern: &str, wanted: &str) -> [Self; 2] {
        let [new, old] = ["object", "oldObject"].map(|object| format!("{object}.metadata.?annotations[?'{key}']"));
        let expression =
            format!("!{new}.hasValue() || {new}.value().matches('{pattern}') || (oldObject != null && {new} == {old})");
        let message = format!("the annotation {key} must be {wanted}");
        Self::policy(names, "services", &["CREATE", "UPDATE"], (&expression, &message))
    }
}

fn role(rules: &[Rule<'_>]) -> Value {
    let rule =
        |(group, resources, verbs): &Rule<'_>| json!({ "apiGroups": [group], "resources": resources, "verbs": verbs });
    json!({ "rules": Value::from_iter(rules.iter().map(rule)) })
}

fn binding(kind: Kind, role: &str, (namespace, account): (&str, &str)) -> Value {
    json!({
        "roleRef": { "apiGroup": RBAC, "kind": kind.name, "name": role },
        "subjects": [{ "kind": "ServiceAccount", "namespace": namespace, "name": account }],
    })
}
