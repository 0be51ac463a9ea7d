//! IPsec between real nodes.

mod traffic;

use std::fs;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_host::process::children;
use garboard_machines::tunnel::POD_MTU;

use self::traffic::{Capture, Pings, Transfer};
use super::*;
use crate::harness::{condition, is_alive, kill, until};

const NODES: [&str; 3] = ["node-1", "node-2", "node-3"];

#[test]
fn encryption_goes_on_and_off_without_a_loss_and_never_falls_back_to_clear() {
    if !can_have_nodes() || !can_run(&["swanctl", "--help"]) || !can_run(&["tcpdump", "--version"]) {
        return;
    }
    let _turn = crate::nodes::heavy_turn();
    let cluster = &Cluster::place_on_own_host();
    cluster.garboard(&["up", "--nodes", "3"]).run().ok();
    make_pools(cluster);
    let addresses = start_servers(cluster);
    let (nodes, first_node) = (NODES.map(|node| cluster.pids()[node]), cluster.node_address(0));
    let pods = nodes.map(|node| process(node, "httpd").unwrap());
    assert_eq!(cluster.get("configmap ipsec-signer-ca -n garboard-system")["data"], Value::Null);
    assert_eq!(nodes.map(|node| process(node, "charon")), [None; 3]);

    let pings = [
        (pods[0], &addresses[1], POD_MTU),
        (pods[1], &addresses[2], 3000),
        (pods[2], &addresses[0], 100),
        (nodes[1], &addresses[0], 100),
        (pods[1], &first_node, 100),
    ]
    .map(|(from, to, size)| Pings::start(cluster, from, to, size));
    let node_port = |index: usize| cluster.get("service server-3")["spec"]["ports"][index]["nodePort"].to_string();
    let from_host = format!("curl -sm 2 --noproxy '*' {first_node}:{}/hostname", node_port(0));
    eventually(|| cluster.sh(&from_host), |ran| ran.out == "server-3\n");
    let transfers = [
        Transfer::start(cluster, pods[0], pods[1], (&addresses[1], &Transfer::PORT.to_string())),
        Transfer::start(cluster, cluster.pids()["supervisor"], pods[2], (&first_node, &node_port(1))),
    ];
    let before = Capture::start(cluster, "before");
    until(|| before.shows_payload());
    drop(before);

    switch(cluster, "Full");
    let capture = Capture::start(cluster, "while-on");
    let agent = process(nodes[1], "run node").unwrap();
    kill(agent);
    assert_eq!(cluster.exec("default/server-1", "wget -qO- http://server-3:8080/hostname").ok(), "server-3\n");
    assert_eq!(cluster.sh(&from_host).ok(), "server-3\n");
    assert_eq!(cluster.oc("get --raw /api/v1/namespaces/default/pods/server-2:8080/proxy/hostname").ok(), "server-2\n");
    certificates_are_renewed_and_name_only_their_node(cluster, nodes[0]);
    nodes.into_iter().for_each(|node| rekey(cluster, node));
    until(|| process(nodes[1], "run node").is_some_and(|successor| successor != agent));
    capture.assert_all_encrypted();

    switch(cluster, "Disabled");
    assert_eq!(nodes.map(|node| process(node, "charon")), [None; 3]);
    let (sent, carried) = (pings.each_ref().map(Pings::assert_none_lost), transfers.map(Transfer::assert_whole));
    println!("none lost of {sent:?} pings and {carried:?} bytes");

    switch(cluster, "Full");
    let capture = Capture::start(cluster, "through-failures");
    let daemon = process(nodes[0], "charon").unwrap();
    kill(daemon);
    kill(nodes[2]);
    until(|| !is_alive(daemon) && !is_alive(nodes[2]));
    // From before a node has a kubelet or an agent.
    let reach_from = |name: &str| {
        let booted = || cluster.pids().get(name).copied().filter(|node| process(*node, "machine-services").is_some());
        Pings::start(cluster, eventually(booted, Option::is_some).unwrap(), &addresses[1], 100).await_answers();
    };
    reach_from(NODES[2]);
    pings[0].await_answers();
    std::thread::scope(|scope| {
        scope.spawn(|| cluster.garboard(&["node", "add"]).run().ok());
        reach_from("node-4");
    });
    cluster.await_object("node node-4", |node| !node["spec"].to_string().contains("ipsec-pending"));
    capture.assert_all_encrypted();
}

/// One stays in `worker`, one inherits from it, and one does not.
fn make_pools(cluster: &Cluster) {
    const API: &str = "machineconfiguration.openshift.io/v1";
    const ROLE: &str = "machineconfiguration.openshift.io/role";
    let config =
        json!({"metadata": {"labels": {ROLE: "edge"}}, "spec": {"config": {"ignition": {"version": "3.5.0"}}}});
    cluster.create(&object(API, "MachineConfig", "00-edge", config));
    for (node, pool, roles) in [(NODES[1], "infra", &["worker", "infra"][..]), (NODES[2], "edge", &["edge"])] {
        let label = format!("node-role.kubernetes.io/{pool}");
        let spec = json!({
            "machineConfigSelector": {"matchExpressions": [{"key": ROLE, "operator": "In", "values": roles}]},
            "nodeSelector": {"matchLabels": {&label: ""}},
        });
        cluster.create(&object(API, "MachineConfigPool", pool, json!({"spec": spec})));
        cluster.oc(&format!("label node {node} {label}=")).ok();
    }
    let is_updated = |pool: &Value| pool["status"]["updatedMachineCount"] == 1;
    for pool in ["worker", "infra", "edge"] {
        cluster.await_object(&format!("machineconfigpool {pool}"), is_updated);
    }
}

/// One on each node, and a Service for the last. Gives their addresses.
fn start_servers(cluster: &Cluster) -> [String; 3] {
    let ports = json!([{"name": "web", "port": 8080}, {"name": "transfer", "port": Transfer::PORT}]);
    let spec = json!({"type": "NodePort", "selector": {"on": NODES[2]}, "ports": ports});
    cluster.create(&object("v1", "Service", "default/server-3", json!({"spec": spec})));
    let start = |node: &str| {
        let container = json!({"command": ["httpd", "-f", "-p", "8080", "-h", "/etc"]});
        let mut pod = sleeper(&node.replace("node", "default/server"), json!({"nodeName": node}), container);
        pod["metadata"]["labels"] = json!({"on": node});
        cluster.start_pod(&pod)["status"]["podIP"].as_str().unwrap().to_owned()
    };
    std::thread::scope(|scope| NODES.map(|node| scope.spawn(move || start(node))).map(|thread| thread.join().unwrap()))
}

/// The process under `ancestor` that has `words` in its command line.
fn process(ancestor: u32, words: &str) -> Option<u32> {
    let command = |pid: u32| fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default().replace('\0', " ");
    let find = |child: u32| if command(child).contains(words) { Some(child) } else { process(child, words) };
    children(ancestor).into_iter().find_map(find)
}

fn switch(cluster: &Cluster, mode: &str) {
    let network = json!({"ovnKubernetesConfig": {"ipsecConfig": {"mode": mode}}});
    cluster.patch("networks.operator.openshift.io cluster", json!({"spec": {"defaultNetwork": network}}));
    cluster.await_object("clusteroperator network", |operator| {
        let ipsec = &operator["status"]["extension"]["ipsec"];
        ipsec["inEffect"] == mode && ipsec["isSettled"] == true
    });
}

/// Replaces the keys of all the node's tunnels, as their age does every hour.
fn rekey(cluster: &Cluster, node: u32) {
    let swanctl = |arguments: &str| {
        cluster.sh(&format!("swanctl {arguments} --uri unix:///proc/{node}/root/run/garboard-ipsec/charon.vici")).ok()
    };
    let installed = || {
        let listing = swanctl("--list-sas");
        Vec::from_iter(listing.lines().filter(|line| line.contains("INSTALLED")).map(String::from))
    };
    let old = eventually(installed, |tunnels| tunnels.len() == 2);
    swanctl("--rekey --child pods");
    eventually(installed, |new| new.len() == 2 && new.iter().all(|tunnel| !old.contains(tunnel)));
}

fn certificates_are_renewed_and_name_only_their_node(cluster: &Cluster, node: u32) {
    let file = |name: &str| format!("/proc/{node}/root/var/lib/garboard/ipsec/{name}");
    let key = rcgen::KeyPair::from_pem(&fs::read_to_string(file("tls.key")).unwrap()).unwrap();
    let ask_for = |name: &str| {
        let mut params = rcgen::CertificateParams::new([name.into()]).unwrap();
        params.distinguished_name.push(rcgen::DnType::CommonName, name);
        let spec = json!({
            "request": STANDARD.encode(params.serialize_request(&key).unwrap().pem().unwrap()),
            "signerName": "network.openshift.io/signer", "usages": ["ipsec tunnel"], "expirationSeconds": 600,
        });
        let request = object("certificates.k8s.io/v1", "CertificateSigningRequest", name, json!({"spec": spec}));
        let arguments = ["create", "-f", "-", "--as", "system:node:node-1", "--as-group", "system:nodes"];
        cluster.client("oc").args(arguments).run_with(&request.to_string()).ok();
        let is_answered = |it: &Value| it["status"]["certificate"].is_string() || !condition(it, "Failed").is_null();
        cluster.await_object(&format!("csr {name}"), is_answered)
    };
    let foreign = ask_for(NODES[1]);
    assert_eq!(condition(&foreign, "Failed")["reason"], "CSRInvalidUser");
    assert_eq!((condition(&foreign, "Approved"), &foreign["status"]["certificate"]), (Value::Null, &Value::Null));

    // It is backdated by an hour, so it is valid and already due.
    let short_lived = STANDARD.decode(ask_for(NODES[0])["status"]["certificate"].as_str().unwrap()).unwrap();
    fs::write(file("short-lived"), &short_lived).unwrap();
    fs::rename(file("short-lived"), file("tls.crt")).unwrap();
    until(|| fs::read(file("tls.crt")).unwrap() != short_lived);
}
