//! Routes that the router would reject, and NetworkPolicies that were written for other clusters.

use std::collections::BTreeMap;

use garboard_api::route::Route;
use garboard_api::selector;
use garboard_routes::Entry;
use serde_json::{Value, json};

use crate::examination::Examination;
use crate::field::{self, Path, items, texts};
use crate::inventory::Object;
use crate::{Origin, Rule, kinds};

const DNS: &[(&str, &str)] = &[("kubernetes.io/metadata.name", "openshift-dns")];
const DNS_PODS: &[(&str, &str)] = &[("dns.operator.openshift.io/daemonset-dns", "default")];
const ROUTER: &[(&str, &str)] = &[
    ("kubernetes.io/metadata.name", "openshift-ingress"),
    ("network.openshift.io/policy-group", "ingress"),
    ("policy-group.network.openshift.io/ingress", ""),
];
const ROUTER_PODS: &[(&str, &str)] =
    &[("ingresscontroller.operator.openshift.io/deployment-ingresscontroller", "default")];

/// Replaces a Route's content with the router's objection, so that its key is not kept.
pub fn judge_route(body: &mut Value) {
    // Parameters are filled in later, and a manifest may leave out what the API server defaults.
    let is_template = body.to_string().contains("${");
    let mut whole = json!({ "metadata": body["metadata"], "spec": body["spec"] });
    whole["metadata"]["namespace"] = whole["metadata"]["namespace"].as_str().unwrap_or("a").into();
    if let Some(target) = whole.pointer_mut("/spec/to").and_then(Value::as_object_mut) {
        target.insert("kind".into(), "Service".into());
    }
    let route = serde_json::from_value::<Route>(whole).ok().filter(|_| !is_template);
    let rejection = route.and_then(|route| Entry::read(&route, "apps.example.com").err());
    // OpenShift serves these, or can be told to.
    let rejection =
        rejection.filter(|it| !["ExternalCertificateValidationFailed", "RouteNotAdmitted"].contains(&it.reason));
    *body = json!({ "metadata": body["metadata"], "rejection": rejection.map(|it| format!("{}: {}", it.reason, it.message)) });
}

/// Whether a rule's list of peers lets in these pods of another namespace.
fn admits(peers: &Value, namespace: &[(&str, &str)], pods: &[(&str, &str)]) -> bool {
    let selects = |written: &Value, labels: &[(&str, &str)]| {
        let labels = BTreeMap::from_iter(labels.iter().map(|(key, value)| (key.to_string(), value.to_string())));
        field::selector(written).is_some_and(|it| selector::matches(&it, &labels))
    };
    let is_them = |peer: &Value| {
        peer["ipBlock"]["cidr"] == "0.0.0.0/0"
            || selects(&peer["namespaceSelector"], namespace)
                && (peer["podSelector"].is_null() || selects(&peer["podSelector"], pods))
    };
    items(peers).is_empty() || items(peers).iter().any(is_them)
}

fn reaches_dns(rule: &Value) -> bool {
    let is_dns = |port: &Value| {
        let range = port["port"].as_u64().map(|first| first..=port["endPort"].as_u64().unwrap_or(first));
        port["protocol"] == "UDP"
            && (port["port"].is_null() || port["port"] == "dns" || range.is_some_and(|it| it.contains(&5353)))
    };
    admits(&rule["to"], DNS, DNS_PODS) && (items(&rule["ports"]).is_empty() || items(&rule["ports"]).iter().any(is_dns))
}

pub fn check(examination: &mut Examination) {
    let inventory = examination.inventory;
    let manifests = |kind| inventory.all(kind).iter().filter(|it| !it.is_stored && it.origin != Origin::Release);
    for route in manifests(kinds::ROUTE) {
        if let Some(rejection) = route.body()["rejection"].as_str() {
            let message = format!("the router would not serve it. {rejection}");
            examination.report(Rule::RouteRejected, route, message, "correct that").mark(Path::of("spec"), "");
        }
    }
    let mut namespaces = BTreeMap::<String, Vec<(&Object, Value)>>::new();
    for policy in manifests(kinds::NETWORK_POLICY) {
        namespaces
            .entry(examination.namespace_of(policy).into())
            .or_default()
            .push((policy, policy.body()["spec"].take()));
    }
    let routed = Vec::from_iter(manifests(kinds::ROUTE).map(|route| examination.namespace_of(route).to_owned()));
    for (rule, is_lacking, kind) in [
        (Rule::RouteRejected, routed.is_empty(), "Routes"),
        (Rule::PolicyBlocksDns, namespaces.is_empty(), "NetworkPolicies"),
        (Rule::PolicyBlocksRouter, routed.is_empty() || namespaces.is_empty(), "Routes with NetworkPolicies"),
    ] {
        if is_lacking {
            examination.skip(rule, format!("the input has no manifests of {kind}"));
        }
    }
    for (namespace, policies) in &namespaces {
        let rules = |direction: &'static str| policies.iter().flat_map(move |(_, spec)| items(&spec[direction]));
        let means_dns = |rule: &Value| items(&rule["ports"]).iter().any(|port| port["port"] == 53);
        for (policy, spec) in policies.iter().filter(|_| !rules("egress").any(reaches_dns)) {
            if let Some(index) = items(&spec["egress"]).iter().position(means_dns) {
                let message =
                    "it allows DNS on port 53, and OpenShift's DNS pods are in openshift-dns, on port 5353".into();
                let fix = "allow egress to the namespace openshift-dns on 5353, UDP and TCP";
                examination
                    .report(Rule::PolicyBlocksDns, policy, message, fix)
                    .mark(Path::of("spec.egress").index(index), "");
            }
        }
        let isolates_all = |spec: &Value| {
            let types = Vec::from_iter(texts(&spec["policyTypes"]));
            (types.is_empty() || types.contains(&"Ingress"))
                && spec["podSelector"].as_object().is_none_or(|it| it.is_empty())
        };
        let is_shut =
            routed.contains(namespace) && !rules("ingress").any(|rule| admits(&rule["from"], ROUTER, ROUTER_PODS));
        if let Some((policy, _)) = policies.iter().find(|(_, spec)| is_shut && isolates_all(spec)) {
            let message = "it isolates a namespace that has Routes, and no policy there lets the router in".into();
            let fix = format!("allow ingress from namespaces with the label {}", ROUTER[2].0);
            examination.report(Rule::PolicyBlocksRouter, policy, message, fix).mark(Path::of("spec"), "");
        }
    }
}
