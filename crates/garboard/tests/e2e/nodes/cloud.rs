//! The local cloud.

use garboard_host::process::{Signal, signal};

use super::*;
use crate::harness::until;

const CONFIG: &str =
    "{baseDomain: example.com, metadata: {name: local}, platform: {external: {platformName: garboard}}}";
const CONTROLLER: &str = "deployment garboard-cloud-controller-manager -n openshift-cloud-controller-manager";
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";
const SHUTDOWN: &str = "node.cloudprovider.kubernetes.io/shutdown";

#[test]
fn the_controllers_pod_sees_to_nodes_and_load_balancers() {
    if !can_have_nodes() {
        return;
    }
    let cluster = &Cluster::place_on_own_host();
    cluster.write("install-config.yaml", CONFIG);
    cluster.garboard(&["up", "--install-config", "install-config.yaml"]).run().ok();
    assert!(cluster.get("node node-1")["spec"]["providerID"].is_string());

    images_are_the_tables(cluster);
    a_new_node_waits_for_the_controller(cluster);
    let web = services_are_reached_from_the_host(cluster);
    only_the_credential_opens_the_instance_api(cluster);
    only_a_node_whose_instance_is_gone_is_deleted(cluster);

    // The controller and the load balancer are both on the first node.
    cluster.garboard(&["node", "stop", "node-1"]).run().ok();
    eventually(|| fetch(cluster, &web), |ran| ran.out == "web-2\n");
    cluster.await_object("node node-1", |node| has_taint(node, SHUTDOWN));
    assert_eq!(cluster.status()["ready"], true);

    // While the cluster is down, the host joins a network with the nodes' addresses.
    cluster.garboard(&["down"]).run().ok();
    cluster.sh(&format!("ip route add {web}/32 dev lo")).ok();
    assert_eq!(cluster.garboard(&["up", "-o", "json"]).run().json()["nodes"][0]["stopped"], true);
    let moved = eventually(|| address(cluster, "web"), |address| *address != web);
    assert_eq!(moved.rsplit('.').next(), web.rsplit('.').next());
    eventually(|| fetch(cluster, &moved), |ran| ran.out == "web-2\n");

    cluster.garboard(&["node", "start", "node-1"]).run().ok();
    assert!(!has_taint(&cluster.get("node node-1"), SHUTDOWN));
    cluster.oc("delete service web --timeout=90s").ok();
    until(|| !cluster.sh("ip route").ok().contains(&format!("{moved} via")));
    cluster.garboard(&["down", "--delete"]).run().ok();
    assert!(!cluster.dir.exists());
}

fn has_taint(node: &Value, key: &str) -> bool {
    node["spec"]["taints"].as_array().into_iter().flatten().any(|taint| taint["key"] == key)
}

/// The container on `node` whose command line has `word`.
fn container(cluster: &Cluster, node: &str, word: &str) -> u32 {
    let has_word = |pid: &u32| {
        std::fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.split('\0').any(|it| it == word))
    };
    cluster.containers(node).into_iter().find(has_word).unwrap()
}

fn address(cluster: &Cluster, service: &str) -> String {
    let address = |service: &Value| service["status"]["loadBalancer"]["ingress"][0]["ip"].as_str().map(String::from);
    address(&cluster.await_object(&format!("service {service}"), |service| address(service).is_some())).unwrap()
}

fn fetch(cluster: &Cluster, address: &str) -> Ran {
    cluster.sh(&format!("curl -sf --noproxy '*' --max-time 1 {address}/hostname"))
}

fn images_are_the_tables(cluster: &Cluster) {
    let read = |path: &str| std::fs::read_to_string(cluster.dir.join(path)).unwrap();
    let table: Value = serde_json::from_str(&read("node-images/table.json")).unwrap();
    let listed =
        |entry: &str| table["images"][entry]["reference"].as_str().filter(|it| it.contains("@sha256:")).unwrap();
    for (workload, entry) in [(CONTROLLER, "garboard"), ("daemonset dns-default -n openshift-dns", "coredns")] {
        assert_eq!(cluster.get(workload)["spec"]["template"]["spec"]["containers"][0]["image"], listed(entry));
    }
    assert!(read("nodes/node-1/etc/containerd/config.toml").contains(&format!("sandbox_image = {:?}", listed("pod"))));
}

fn a_new_node_waits_for_the_controller(cluster: &Cluster) {
    let controller = container(cluster, "node-1", "cloud");
    signal(controller, Signal::STOP).unwrap();
    let mut add = cluster.garboard(&["node", "add"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    // This lack is named last, so by then the node has its certificates and its DNS.
    eventually(|| cluster.status()["waitingFor"].to_string(), |lacks| lacks.contains(UNINITIALIZED));
    let held = cluster.get("node node-2");
    assert!(has_taint(&held, UNINITIALIZED) && held["spec"]["providerID"].is_null(), "{held}");
    assert_eq!(add.try_wait().unwrap(), None);

    signal(controller, Signal::CONT).unwrap();
    assert!(add.wait().unwrap().success());
    let (node, id) = (cluster.get("node node-2"), cluster.get("clusterversion version")["spec"]["clusterID"].clone());
    assert!(!has_taint(&node, UNINITIALIZED));
    assert_eq!(node["spec"]["providerID"], format!("garboard://{}/node-2", id.as_str().unwrap()));
    assert_eq!(node["metadata"]["labels"]["topology.kubernetes.io/zone"], "local-b");
}

/// Gives the address of the Service `web`, which has a pod on each node.
fn services_are_reached_from_the_host(cluster: &Cluster) -> String {
    let expose = |path: &str, more: Value| {
        let mut spec =
            json!({"type": "LoadBalancer", "selector": {"app": "web"}, "ports": [{"port": 80, "targetPort": 8080}]});
        json_patch::merge(&mut spec, &more);
        cluster.create(&object("v1", "Service", path, json!({"spec": spec})));
    };
    expose("default/theirs", json!({"loadBalancerClass": "example.com/theirs"}));
    expose("default/astray", json!({"loadBalancerIP": "192.0.2.9"}));
    expose("default/fenced", json!({"loadBalancerSourceRanges": ["192.0.2.0/24"]}));
    expose("default/local", json!({"externalTrafficPolicy": "Local", "selector": {"number": "2"}}));
    expose("default/web", json!({}));
    let selector = json!({"app": null, "dns.operator.openshift.io/daemonset-dns": "default"});
    expose(
        "openshift-dns/udp",
        json!({"selector": selector, "ports": [{"port": 53, "protocol": "UDP", "targetPort": 5353}]}),
    );
    for number in ["1", "2"] {
        let server = json!({"command": ["httpd", "-f", "-p", "8080", "-h", "/etc"]});
        let mut pod = sleeper(&format!("default/web-{number}"), json!({"nodeName": format!("node-{number}")}), server);
        pod["metadata"]["labels"] = json!({"app": "web", "number": number});
        cluster.start_pod(&pod);
    }

    let [web, local, fenced, udp] =
        ["web", "local", "fenced", "udp -n openshift-dns"].map(|name| address(cluster, name));
    for (address, pod) in [(&web, "web-1\n"), (&web, "web-2\n"), (&local, "web-2\n")] {
        eventually(|| fetch(cluster, address), |ran| ran.out == pod);
    }
    let lookup =
        format!("'{}' nslookup -type=a kubernetes.default.svc.cluster.local {udp}", program("busybox").display());
    eventually(|| cluster.sh(&lookup), |ran| ran.out.contains("172.30.0.1\n"));
    assert_eq!(fetch(cluster, &fenced).code, Some(28));

    let events = || cluster.oc("get events --field-selector reason=SyncLoadBalancerFailed --no-headers").ok();
    assert_eq!(eventually(events, |events| events.contains("192.0.2.9 is not among")).lines().count(), 1);
    let theirs = cluster.get("service theirs");
    assert_eq!((&theirs["metadata"]["finalizers"], &theirs["status"]["loadBalancer"]), (&Value::Null, &json!({})));
    web
}

fn only_the_credential_opens_the_instance_api(cluster: &Cluster) {
    let hub = format!("{}.2", cluster.node_address(0).rsplit_once('.').unwrap().0);
    let (pod, server) = (container(cluster, "node-1", "httpd"), "api-int.garboard.internal:5002");
    std::os::unix::fs::symlink(cluster.dir.join("pki"), cluster.scratch.join("pki")).unwrap();
    let from_pod = |path: &str, flags: &str| {
        let curl = format!("curl -sS --noproxy '*' --resolve {server}:{hub} --cacert pki/cloud-ca.crt");
        cluster.sh(&format!("nsenter --net --target {pod} {curl} {flags} https://{server}/v1/{path}"))
    };
    let holding = |name: &str| format!("--cert pki/{name}.crt --key pki/{name}.key");
    let credential = holding("instance-api-client");
    assert_eq!(from_pod("instances", &credential).json()["instances"][1]["name"], "node-2");
    for flags in [String::new(), holding("admin")] {
        let ran = from_pod("instances", &flags);
        assert!(matches!(ran.code, Some(35 | 55 | 56)) && ran.out.is_empty(), "{ran:?}");
    }
    cluster.write("large.json", json!({"instances": vec!["x"; 5000]}).to_string());
    let put = format!("{credential} --fail -X PUT -H 'Content-Type: application/json' -d @large.json");
    from_pod("load-balancers/large", &put).fails(22, "413");
}

fn only_a_node_whose_instance_is_gone_is_deleted(cluster: &Cluster) {
    for (name, id) in [("foreign", "aws:///i-1"), ("gone", "garboard://x/node-9")] {
        cluster.create(&object("v1", "Node", name, json!({"spec": {"providerID": id}})));
    }
    cluster.await_object("node gone", Value::is_null);
    cluster.oc("delete node foreign").ok();
}
