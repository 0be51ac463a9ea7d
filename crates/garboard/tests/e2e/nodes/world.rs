//! The cluster that most tests of nodes share, on a host like a developer's laptop, with a stranger next to it.

use super::*;
use crate::harness::{Background, Held, Shared, until};

pub const HOST: &str = "192.0.2.1";
/// It has no route to the nodes' network, so it can answer only what was masqueraded.
pub const STRANGER: &str = "192.0.2.2";

pub struct World {
    pub cluster: Cluster,
    stranger: Background,
    _resolver: Background,
}

static WORLD: Shared<World> = Shared::new(World::new);

/// The shared cluster, with two nodes, if this machine can run it.
pub fn world() -> Option<Held<World>> {
    can_have_nodes().then(|| WORLD.beside_others())
}

/// The same, for a test that would disturb any other.
pub fn world_alone() -> Option<Held<World>> {
    can_have_nodes().then(|| WORLD.alone())
}

impl World {
    fn new() -> Self {
        let cluster = Cluster::place_on_own_host();
        let stranger = cluster.background("unshare --net sleep infinity");
        let pid = stranger.pid;
        until(|| std::fs::read_to_string(format!("/proc/{pid}/comm")).unwrap() == "sleep\n");
        cluster.write("resolv.conf", "nameserver 127.0.0.53\n");
        cluster
            .write("Corefile", format!(". {{\nbind 127.0.0.53\nhosts {{\n{STRANGER} stranger.example.com\n}}\n}}\n"));
        let setup = format!(
            "ip link add out type veth peer eth0 netns {pid}; ip address add {HOST}/24 dev out; ip link set out up
             nsenter --net --target {pid} sh -ec 'ip link set lo up; ip link set eth0 up; ip address add {STRANGER}/24 dev eth0'
             mount --bind resolv.conf /etc/resolv.conf
             {} -P FORWARD DROP",
            program("iptables").display()
        );
        cluster.sh(&setup).ok();
        let resolver = cluster.background(&format!("'{}'", program("coredns").display()));
        cluster.garboard(&["up", "--nodes", "2"]).run().ok();
        Self { cluster, stranger, _resolver: resolver }
    }

    /// The start of a command line that runs on the stranger.
    pub fn as_stranger(&self) -> String {
        format!("nsenter --net --target {}", self.stranger.pid)
    }

    /// The cluster, with a new namespace of that name.
    pub fn with_namespace(&self, name: &str) -> &Cluster {
        self.cluster.oc(&format!("create namespace {name}")).ok();
        &self.cluster
    }
}
