use serde_json::json;

use super::*;

fn pod(uid: &str, node: &str, address: &str, app: &str) -> Pod {
    let ports = json!([{"name": "web", "containerPort": 8000 + uid.len()}]);
    let pod = json!({
        "metadata": {"uid": uid, "labels": {"app": app}},
        "spec": {"nodeName": node, "containers": [{"name": "c", "ports": ports}]},
        "status": {"podIP": address},
    });
    Pod::read(serde_json::from_value(pod).unwrap()).unwrap()
}

/// The rules of the node `here`, with single spaces. Its pod `a` has moved to .9, which the API does not show yet.
fn lines(policy: Value) -> Vec<String> {
    let key = |namespace: &str, name: &str| (namespace.to_owned(), name.to_owned());
    let world = World {
        policies: [(key("x", "p"), serde_json::from_value(policy).unwrap())].into(),
        pods: [
            (key("x", "a"), pod("a", "here", "10.1.0.2", "server")),
            (key("x", "b"), pod("bb", "there", "10.1.1.2", "client")),
            (key("y", "c"), pod("ccc", "here", "10.1.0.3", "client")),
        ]
        .into(),
        namespaces: [(key("", "x"), Labels::new()), (key("", "y"), [("team".into(), "y".into())].into())].into(),
    };
    let attached = [("a".into(), "10.1.0.9".parse().unwrap()), ("ccc".into(), "10.1.0.3".parse().unwrap())];
    let rules = rules(&world, Node { name: "here", pods: "10.1.0.0/24".parse().unwrap(), attached: &attached });
    let verdicts = rules.lines().filter(|line| line.starts_with("ip ") && !line.starts_with("ip saddr . "));
    verdicts.map(|line| Vec::from_iter(line.split_whitespace()).join(" ")).collect()
}

#[test]
fn a_selected_pod_takes_only_what_is_allowed_and_an_unknown_one_nothing() {
    let from = json!([{"podSelector": {"matchLabels": {"app": "client"}}}, {"namespaceSelector": {"matchLabels": {"team": "y"}}}]);
    let policy =
        json!({"podSelector": {}, "policyTypes": ["Ingress"], "ingress": [{"from": from, "ports": [{"port": "web"}]}]});
    assert_eq!(
        lines(policy),
        [
            "ip daddr { 10.1.0.9 } ip saddr { 10.1.1.2 } ip daddr . tcp dport { 10.1.0.9 . 8001 } accept",
            "ip daddr { 10.1.0.9 } ip saddr { 10.1.0.3 } ip daddr . tcp dport { 10.1.0.9 . 8001 } accept",
            "ip daddr { 10.1.0.9 } drop",
            "ip daddr 10.1.0.0/24 ip daddr != { 10.1.0.3, 10.1.0.9 } drop",
        ]
    );
}

#[test]
fn blocks_and_port_ranges_are_kept_and_what_matches_nothing_allows_nothing() {
    let block = json!({"ipBlock": {"cidr": "10.0.0.1/8", "except": ["10.1.0.0/16", "10.1.1.0/24"]}});
    let egress = json!([
        {"to": [block], "ports": [{"protocol": "UDP", "port": 50, "endPort": 60}, {"protocol": "SCTP"}]},
        {"to": [{"ipBlock": {"cidr": "::/0"}}, {"podSelector": {"matchLabels": {"app": "none"}}}]},
        {"ports": [{"port": "none"}]},
    ]);
    let allowed = "ip saddr { 10.1.0.9 } ip daddr 10.0.0.0/8 ip daddr != { 10.1.0.0/16 }";
    assert_eq!(
        lines(json!({"podSelector": {}, "policyTypes": ["Egress"], "egress": egress}))[..3],
        [
            format!("{allowed} udp dport 50-60 accept"),
            format!("{allowed} meta l4proto sctp accept"),
            "ip saddr { 10.1.0.9 } drop".into()
        ]
    );
}

#[test]
fn a_policy_for_pods_elsewhere_closes_only_unknown_addresses() {
    let policy = json!({"podSelector": {"matchLabels": {"app": "client"}}, "policyTypes": ["Egress"]});
    assert_eq!(lines(policy), ["ip saddr 10.1.0.0/24 ip saddr != { 10.1.0.3, 10.1.0.9 } drop"]);
}
