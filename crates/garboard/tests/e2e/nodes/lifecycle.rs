//! Nodes as they come and go, and what they leave on the host.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;

use super::*;
use crate::harness::{BINARY, is_alive, kill};

const CALLER: u32 = 54321;

/// The links, routes, mounts, firewall rules and forwarding of the cluster's host.
fn host_state(cluster: &Cluster) -> String {
    let nft = program("nft");
    let script =
        "ip -brief link; ip route show table all; cat /proc/mounts /proc/sys/net/ipv4/ip_forward; ls /sys/fs/cgroup";
    let state = cluster.sh(&format!("{script}; '{}' --stateless list ruleset", nft.display())).ok();
    // Other tests' clusters have cgroups too.
    let own = std::fs::read_to_string(cluster.scratch.join("link")).unwrap_or_default();
    state
        .lines()
        .filter(|line| !(line.starts_with("garboard") && line.len() == 14 && *line != own))
        .collect::<Vec<_>>()
        .join("\n")
}

/// Every process of the cluster, those of pods included.
fn processes(cluster: &Cluster) -> BTreeSet<u32> {
    let pids = cluster.pids();
    let namespace = |pid: &u32| std::fs::read_link(format!("/proc/{pid}/ns/pid")).ok();
    let nodes: Vec<_> =
        pids.iter().filter(|(name, _)| name.starts_with("node-")).map(|(_, pid)| namespace(pid)).collect();
    let all = std::fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    let in_nodes: Vec<u32> = all.filter(|pid| nodes.contains(&namespace(pid))).collect();
    let in_pods = in_nodes.iter().flat_map(|pid| garboard_host::process::children(*pid));
    in_pods.chain(in_nodes.iter().copied()).chain(pids.into_values()).collect()
}

/// How often the chart's pod has started, as it tells through its Service.
fn await_starts(cluster: &Cluster, count: usize) {
    let port = cluster.get("service web -n shop")["spec"]["ports"][0]["nodePort"].clone();
    let ask = format!("curl -sf --noproxy '*' --max-time 2 {}:{port}/starts", cluster.node_address(0));
    eventually(|| cluster.sh(&ask), |ran| ran.out.lines().count() == count);
}

#[test]
fn a_cluster_comes_back_from_anything_and_leaves_nothing_behind() {
    if !can_have_nodes() {
        return;
    }
    let cluster = &Cluster::place_on_own_host();
    cluster
        .sh(&format!("'{}' -P FORWARD DROP; echo 0 > /proc/sys/net/ipv4/ip_forward", program("iptables").display()))
        .ok();
    let untouched = host_state(cluster);
    let mut up = cluster.garboard(&["up", "--kubernetes", "1.33"]);
    up.envs(["SUDO_UID", "SUDO_GID"].map(|name| (name, CALLER.to_string()))).run().ok();
    for path in ["", "auth/kubeconfig", "auth/kubeconfig-developer", "logs/node-1/kubelet.log", "run/supervisor.sock"] {
        assert_eq!(cluster.dir.join(path).metadata().unwrap().uid(), CALLER, "{path}");
    }
    assert_eq!(cluster.dir.join("nodes").metadata().unwrap().uid(), 0);
    cluster.install_chart("shop");
    await_starts(cluster, 1);

    // A reboot of the node.
    let requests = cluster.oc("get csr -o name").ok();
    cluster.restart("node-1");
    await_starts(cluster, 2);
    assert_eq!(cluster.oc("get csr -o name").ok(), requests);

    // A crash of the supervisor.
    let (running, address) = (processes(cluster), cluster.node_address(0));
    assert!(running.len() > 16, "{running:?}");
    cluster.write("link", cluster.sh("ip -brief link | grep -o 'garboard[0-9a-f]*' | tr -d '\\n'").ok());
    kill(cluster.pids()["supervisor"]);
    cluster.garboard(&["down"]).run().ok();
    assert_eq!(running.into_iter().find(|pid| is_alive(*pid)), None);
    assert_eq!(host_state(cluster), untouched);

    // Meanwhile the host has joined a network with the nodes' addresses.
    cluster.sh(&format!("ip route add {address}/32 dev lo")).ok();
    cluster.garboard(&["up"]).run().ok();
    assert_ne!(cluster.node_address(0), address);
    cluster.oc("get --raw /api/v1/nodes/node-1/proxy/healthz").ok();
    await_starts(cluster, 3);
    cluster.sh(&format!("ip route delete {address}/32")).ok();

    a_node_is_added_and_another_removed(cluster);

    let running = processes(cluster);
    cluster.garboard(&["down", "--delete"]).run().ok();
    assert_eq!(running.into_iter().find(|pid| is_alive(*pid)), None);
    assert_eq!(host_state(cluster), untouched);
    assert!(!cluster.dir.exists());
}

fn a_node_is_added_and_another_removed(cluster: &Cluster) {
    assert_eq!(cluster.garboard(&["node", "add", "-o", "json"]).run().json()["nodes"][0]["name"], "node-2");
    assert_eq!(cluster.oc("get nodes -l node-role.kubernetes.io/worker -o name").ok(), "node/node-1\nnode/node-2\n");
    cluster.garboard(&["up", "--nodes", "1"]).run().fails(2, "`up` removes none");
    cluster.garboard(&["node", "remove", "node-3"]).run().fails(2, "no node node-3");

    cluster.garboard(&["node", "remove", "node-1"]).run().ok();
    assert_eq!(cluster.oc("get nodes -o name").ok(), "node/node-2\n");
    assert!(!cluster.dir.join("nodes/node-1").exists());
    // The volume is the cluster's, and not the node's.
    let elsewhere = json!({"spec": {"template": {"spec": {"nodeSelector": null}}}});
    cluster.patch("deployment web -n shop", elsewhere);
    await_starts(cluster, 4);
}

#[test]
fn a_cluster_without_nodes_gets_its_first_beside_another_with_the_same_networks() {
    let Some(world) = super::world::world() else { return };
    let (first, dir) = (&world.cluster, "--dir=second");
    let second = |arguments: &str| {
        first.client(BINARY).env("GARBOARD_PROGRAMS_FROM", "none").args(arguments.split(' ')).arg(dir).run()
    };
    let _janitor = first.background(&format!("trap \"'{BINARY}' down --delete {dir}\" EXIT; sleep infinity"));
    second("up --nodes 0").ok();
    second("image load /dev/null").fails(2, "no real node");
    second("node add").ok();
    let run = format!("export KUBECONFIG=second/auth/kubeconfig; oc run p --image={BUSYBOX} --command -- sleep 999");
    let lookup =
        "oc wait --for=condition=Ready pod/p --timeout=90s; oc exec p -- nslookup kubernetes.default.svc.cluster.local";
    assert!(first.sh(&format!("{run}; {lookup}")).ok().contains("172.30.0.1\n"));
    second("down --delete").ok();
    assert_eq!(first.status()["ready"], true);
}

#[test]
fn without_root_up_says_what_to_run_and_makes_nothing() {
    // In a user namespace without a mapping, a process is nobody.
    if !can_run(&["unshare", "--user", "true"]) {
        return;
    }
    let cluster = Cluster::place();
    let mut up = cluster.client("unshare");
    let ran = up.args(["--user", BINARY, "up", "--with-deps", "--dir", "my cluster"]).run().fails(1, "needs root");
    assert!(ran.err.contains("sudo ") && ran.err.contains("up --with-deps --dir 'my cluster'\n"), "{ran:?}");
    assert!(ran.err.contains("--nodes 0") && !cluster.scratch.join("my cluster").exists(), "{ran:?}");
}
