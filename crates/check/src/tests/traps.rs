use super::*;

fn rules_of(objects: &[Value]) -> Vec<&'static str> {
    report(&json!(objects).to_string()).findings.iter().map(|finding| finding.rule.id()).collect()
}

#[test]
fn an_operators_role_needs_custom_hosts_and_its_kinds_finalizers() {
    let rule = |group: &str, resource: &str, verb: &str| json!({"apiGroups": [group], "resources": [resource], "verbs": [verb]});
    let role = |name: &str, rules: &[Value]| {
        object("rbac.authorization.k8s.io/v1", "ClusterRole", name, json!({"rules": rules}))
    };
    let lacking = role(
        "a",
        &[
            rule("route.openshift.io", "routes", "*"),
            rule("x.io", "webs/status", "patch"),
            rule("", "services", "create"),
        ],
    );
    assert_eq!(rules_of(std::slice::from_ref(&lacking)), ["route-custom-host", "owner-finalizers"]);
    let rest = role(
        "b",
        &[rule("route.openshift.io", "routes/custom-host", "create"), rule("x.io", "*/finalizers", "update")],
    );
    assert_eq!(rules_of(&[lacking, rest]), [""; 0]);
}

#[test]
fn policies_must_let_dns_out_and_the_router_in() {
    let policy = |name: &str, spec: Value| object("networking.k8s.io/v1", "NetworkPolicy", name, json!({"spec": spec}));
    let within = |label: &str, value: &str| json!([{"namespaceSelector": {"matchLabels": {label: value}}}]);
    let dns = |namespace: &str, port: u16| json!([{"to": within("kubernetes.io/metadata.name", namespace), "ports": [{"protocol": "UDP", "port": port}]}]);
    let stock =
        policy("a", json!({"podSelector": {}, "policyTypes": ["Ingress", "Egress"], "egress": dns("kube-system", 53)}));
    let route = object("route.openshift.io/v1", "Route", "r", json!({"spec": {"to": {"name": "web"}}}));
    assert_eq!(rules_of(&[stock.clone(), route.clone()]), ["policy-blocks-dns", "policy-blocks-router"]);
    let router = json!([{"from": within("policy-group.network.openshift.io/ingress", "")}]);
    assert_eq!(
        rules_of(&[stock, route, policy("b", json!({"egress": dns("openshift-dns", 5353), "ingress": router}))]),
        [""; 0]
    );
}

#[test]
fn a_route_is_judged_by_the_router_and_its_key_is_not_shown() {
    let spec = json!({"to": {"name": "web"}, "tls": {"termination": "edge", "key": "hunter2"}});
    let report = report(&format!("{:#}", object("route.openshift.io/v1", "Route", "r", json!({"spec": spec}))));
    assert_says(&report.findings[0], &["ExtendedValidationFailed", "spec.tls.key"]);
    assert!(every_form(&report).iter().all(|form| !form.contains("hunter2")));
}
