//! NetworkPolicy, between nodes and within one.

use super::world::world;
use super::*;

#[test]
fn pods_take_and_make_only_the_connections_that_policies_allow() {
    let Some(world) = world() else { return };
    let cluster = &world.cluster;
    cluster.oc("create namespace fenced").ok();
    let start = |name: &str, node: &str| {
        let ports = json!([{"name": "web", "containerPort": 8080}]);
        let server = json!({"command": ["sh", "-c", "httpd -p 8081; exec httpd -f -p 8080"], "ports": ports});
        let mut pod = sleeper(&format!("fenced/{name}"), json!({"nodeName": node}), server);
        pod["metadata"]["labels"] = json!({"app": name});
        cluster.start_pod(&pod)["status"]["podIP"].as_str().unwrap().to_owned()
    };
    let [server, near, far] =
        [("server", "node-1"), ("near", "node-1"), ("far", "node-2")].map(|(name, node)| start(name, node));
    let open = |from: &str, targets: &[(&str, u16)]| {
        let knocks = targets
            .iter()
            .enumerate()
            .map(|(index, (to, port))| format!("(nc -w 1 {to} {port} -e true && echo {index}) &"));
        let out = cluster.exec(&format!("fenced/{from}"), &format!("{} wait", Vec::from_iter(knocks).join(" "))).ok();
        Vec::from_iter((0..targets.len()).map(|index| out.contains(&index.to_string())))
    };
    let add = |name: &str, spec: Value| {
        cluster.create(&object(
            "networking.k8s.io/v1",
            "NetworkPolicy",
            &format!("fenced/{name}"),
            json!({"spec": spec}),
        ))
    };
    let app = |name: &str| json!({"matchLabels": {"app": name}});
    let (both_ports, node) = ([(&*server, 8080), (&*server, 8081)], cluster.node_address(0));

    add(
        "in",
        json!({"podSelector": app("server"), "ingress": [{"from": [{"podSelector": app("far")}], "ports": [{"port": "web"}]}]}),
    );
    eventually(
        || ["near", "far", "server"].map(|from| open(from, &both_ports)),
        |open| *open == [[false, false], [true, false], [true, true]],
    );
    let block = json!({"ipBlock": {"cidr": "10.128.0.0/14", "except": [format!("{near}/32")]}});
    add(
        "out",
        json!({"podSelector": app("server"), "policyTypes": ["Egress"], "egress": [{"to": [block], "ports": [{"port": 8081, "endPort": 8090}]}]}),
    );
    let outward = [(&*far, 8081), (&*far, 8080), (&*near, 8081), (&*node, 10250)];
    eventually(|| open("server", &outward), |open| *open == [true, false, false, false]);

    cluster.oc("delete networkpolicies --all -n fenced").ok();
    eventually(|| [open("server", &outward), open("near", &both_ports)].concat(), |open| *open == [true; 6]);
    cluster.oc("delete namespace fenced --wait=false").ok();
}
