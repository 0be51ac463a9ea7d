//! What pods may do. Each pod's service account may only act as its controllers, which have the platform release's
//! roles, so every controller keeps an identity of its own.

use garboard_release::NAMESPACE;
use serde_json::{Value, json};

use crate::manifests::object;
use crate::workloads::{AGENT, BASE, PLATFORM, STATIC_TOKEN};
use crate::{Feature, Installation};

const RBAC: &str = "rbac.authorization.k8s.io";

/// What quotas may count unasked. To count a kind is to be able to read it, so Secrets are not among them.
const COUNTABLE: [(&str, &[&str]); 6] = [
    (
        "",
        &[
            "configmaps",
            "persistentvolumeclaims",
            "pods",
            "replicationcontrollers",
            "resourcequotas",
            "serviceaccounts",
            "services",
        ],
    ),
    ("apps", &["daemonsets", "deployments", "replicasets", "statefulsets"]),
    ("autoscaling", &["horizontalpodautoscalers"]),
    ("batch", &["cronjobs", "jobs"]),
    ("networking.k8s.io", &["ingresses", "networkpolicies"]),
    ("quota.openshift.io", &["clusterresourcequotas"]),
];

fn rule(group: &str, resources: &[&str], verbs: &[&str]) -> Value {
    json!({ "apiGroups": [group], "resources": resources, "verbs": verbs })
}

/// Fits the rules of one of the platform release's ClusterRoles to an installation.
pub(crate) fn narrow(installation: &Installation, role: &str, rules: &mut Value) {
    let Some(rules) = rules.as_array_mut() else { return };
    match role.strip_prefix("system:garboard:") {
        Some("cluster-quota") => {
            rules.retain(|rule| rule["resources"] != json!(["*"]));
            rules.extend(COUNTABLE.map(|(group, resources)| rule(group, resources, &["list", "watch"])));
            let asked = installation.counted.iter().map(|kind| kind.split_once('.').unwrap_or((kind, "")));
            rules.extend(asked.map(|(resource, group)| rule(group, &[resource], &["list", "watch"])));
        }
        Some("namespace-security") => rules.retain(|rule| rule["resources"] != json!(["featuregates"])),
        Some("scc-admission") => rules.push(rule("", &["events"], &["create"])),
        _ => {}
    }
}

pub(crate) fn objects(installation: &Installation) -> Vec<Value> {
    let features = &installation.features;
    let mut objects = Vec::from(priority(Vec::from_iter([true, false].into_iter().flat_map(|it| features.users(it)))));
    for (process, users) in [(BASE, features.users(true)), (PLATFORM, features.users(false))] {
        if !users.is_empty() {
            let mut impersonation = rule("", &["users"], &["impersonate"]);
            impersonation["resourceNames"] = json!(users);
            objects.extend(account(process, vec![impersonation]));
        }
    }
    if features.has(Feature::Policy) {
        let mut settings = rule("", &["configmaps"], &["list", "watch"]);
        settings["resourceNames"] = json!([garboard_policy::enforcement::CONFIG_MAP]);
        let base = json!({ "apiGroup": RBAC, "kind": "User", "name": "system:garboard:base" });
        objects.extend(grant(NAMESPACE, "system:garboard:installation-reader", vec![settings], base));
    }
    if installation.has_static_base {
        let metadata = json!({ "annotations": { "kubernetes.io/service-account.name": BASE, "release.openshift.io/create-only": "true" } });
        let token = json!({ "type": "kubernetes.io/service-account-token", "metadata": metadata });
        objects.push(object("v1", "Secret", NAMESPACE, STATIC_TOKEN, token));
    }
    if features.has(Feature::Machines) {
        objects.extend(agent());
    }
    objects
}

fn account(process: &str, rules: Vec<Value>) -> impl Iterator<Item = Value> {
    let subject = json!({ "kind": "ServiceAccount", "namespace": NAMESPACE, "name": process });
    let granted = grant("", &format!("system:garboard:pods:{process}"), rules, subject);
    granted.into_iter().chain([object("v1", "ServiceAccount", NAMESPACE, process, json!({}))])
}

fn grant(namespace: &str, name: &str, rules: Vec<Value>, subject: Value) -> [Value; 2] {
    let (version, kind) = (format!("{RBAC}/v1"), if namespace.is_empty() { "ClusterRole" } else { "Role" });
    let binding = json!({ "roleRef": { "apiGroup": RBAC, "kind": kind, "name": name }, "subjects": [subject] });
    [
        object(&version, kind, namespace, name, json!({ "rules": rules })),
        object(&version, &format!("{kind}Binding"), namespace, name, binding),
    ]
}

/// A webhook's own requests must not queue behind the requests that wait for it.
fn priority(users: Vec<String>) -> [Value; 2] {
    let version = "flowcontrol.apiserver.k8s.io/v1";
    let queuing = json!({ "type": "Queue", "queuing": { "queues": 16, "handSize": 4, "queueLengthLimit": 100 } });
    let limited = json!({ "nominalConcurrencyShares": 30, "lendablePercent": 50, "limitResponse": queuing });
    let subjects = Vec::from_iter(users.iter().map(|name| json!({ "kind": "User", "user": { "name": name } })));
    let everything =
        json!({ "apiGroups": ["*"], "resources": ["*"], "verbs": ["*"], "clusterScope": true, "namespaces": ["*"] });
    let schema = json!({
        "matchingPrecedence": 700,
        "priorityLevelConfiguration": { "name": "garboard" },
        "distinguisherMethod": { "type": "ByUser" },
        "rules": [{ "subjects": subjects, "resourceRules": [everything] }],
    });
    [
        object(
            version,
            "PriorityLevelConfiguration",
            "",
            "garboard",
            json!({ "spec": { "type": "Limited", "limited": limited } }),
        ),
        object(version, "FlowSchema", "", "garboard", json!({ "spec": schema })),
    ]
}

/// RBAC cannot hold an agent to its own Node, so a policy does.
fn agent() -> impl Iterator<Item = Value> {
    let rules = vec![
        rule("", &["nodes"], &["list", "watch", "patch"]),
        rule("", &["events"], &["create"]),
        rule("machineconfiguration.openshift.io", &["machineconfigs"], &["get"]),
        rule("operator.openshift.io", &["machineconfigurations"], &["get"]),
    ];
    let (version, name) = ("admissionregistration.k8s.io/v1", "garboard-node-agent");
    let is_agent = format!("request.userInfo.username == 'system:serviceaccount:{NAMESPACE}:{AGENT}'");
    let is_own =
        "request.userInfo.extra[?'authentication.kubernetes.io/node-name'].orValue([]) == [object.metadata.name]";
    let only_annotates = "object.spec == oldObject.spec && object.metadata.?labels == oldObject.metadata.?labels \
                          && object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences";
    let nodes = json!({ "apiGroups": [""], "apiVersions": ["*"], "operations": ["UPDATE"], "resources": ["nodes"] });
    let policy = json!({
        "failurePolicy": "Fail",
        "matchConstraints": { "resourceRules": [nodes] },
        "matchConditions": [{ "name": "is-agent", "expression": is_agent }],
        "validations": [{ "expression": format!("{is_own} && {only_annotates}"), "message": "a node's agent may only annotate that node" }],
    });
    let binding = json!({ "policyName": name, "validationActions": ["Deny"] });
    account(AGENT, rules).chain([
        object(version, "ValidatingAdmissionPolicy", "", name, json!({ "spec": policy })),
        object(version, "ValidatingAdmissionPolicyBinding", "", name, json!({ "spec": binding })),
    ])
}
