//! Nodes that report Ready and run their pods in name only.
//!
//! Watches and the wanted list feed a `World`, which says what each change bears on and what to do about it.

mod lease;
mod node;
mod pod;
mod requests;
mod update;
mod world;

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::sync::Mutex;
use std::time::Instant;

use futures::StreamExt;
use garboard_cluster::Client;
use garboard_cluster::cache::{Key, changes};
use garboard_cluster::watch::Config;
use garboard_machines::agent::{POLICY_OBJECT, policy_in};
use ipnet::Ipv4Net;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use tokio::sync::{Notify, watch};

pub use self::node::UNREACHABLE;
use self::requests::Requests;
pub use self::update::{UPDATE_DELAY, UPDATE_FAILURE};
use self::world::{Touched, World};
use crate::queue::{Queue, lock};

const NODES_AT_ONCE: usize = 8;
const LEASES_AT_ONCE: usize = 16;
const PODS_AT_ONCE: usize = 16;

/// One simulated node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Simulated {
    /// The name of its Node.
    pub name: String,
    /// The address that it reports. Nothing answers there.
    pub address: Ipv4Addr,
    /// Where its pods' addresses come from.
    pub pods: Ipv4Net,
}

/// Simulates the listed nodes, for ever. Any other simulated Node is deleted, so the first list must be the true one.
pub async fn run(client: Client, mut nodes: watch::Receiver<Vec<Simulated>>, kubelet_version: String) {
    let world = Mutex::new(World::new(kubelet_version));
    let requests = Requests::new(client.clone(), &world);
    // Three queues, so that a flood of pods delays no heartbeat.
    let (node_queue, lease_queue, pod_queue) = (Queue::<String>::new(), Queue::<String>::new(), Queue::<Key>::new());
    let in_use = Notify::new();
    let enqueue = |touched: Touched| {
        if !touched.leases.is_empty() {
            in_use.notify_one();
        }
        touched.nodes.into_iter().for_each(|name| node_queue.add(name));
        touched.leases.into_iter().for_each(|name| lease_queue.add(name));
        touched.pods.into_iter().for_each(|key| pod_queue.add(key));
    };

    let follow_list = async {
        loop {
            let listed = nodes.borrow_and_update().clone();
            enqueue(lock(&world).list(listed));
            if nodes.changed().await.is_err() {
                break;
            }
        }
    };
    let follow_nodes = async {
        let mut nodes = changes(Api::<Node>::all(client.clone()), Config::default(), |node| Some(node::see(node)));
        while let Some(change) = nodes.next().await {
            enqueue(lock(&world).see_nodes(change, Instant::now()));
        }
    };
    let follow_pods = async {
        // Most clusters have no simulated node, and need not pay for this watch.
        in_use.notified().await;
        let bound = Config::default().fields("spec.nodeName!=");
        let mut pods = changes(Api::<Pod>::all(client.clone()), bound, |pod| pod::see(&pod, Timestamp::now()));
        while let Some(change) = pods.next().await {
            enqueue(lock(&world).see_pods(change));
        }
    };
    let follow_policy = async {
        let named = Config::default().fields(&format!("metadata.name={POLICY_OBJECT}"));
        let (mut policies, mut known) = (changes(Api::all(client.clone()), named, policy_in), BTreeMap::new());
        while let Some(change) = policies.next().await {
            change.apply(&mut known);
            let updates = &mut lock(&world).updates;
            updates.policy = known.values().next().cloned();
            updates.unsettled_nodes().into_iter().for_each(|name| node_queue.add(name));
        }
    };
    tokio::join!(
        biased;
        follow_list,
        follow_nodes,
        follow_pods,
        follow_policy,
        node_queue.serve("simulate node", NODES_AT_ONCE, |name| requests.tend_node(name)),
        lease_queue.serve("write the lease of simulated node", LEASES_AT_ONCE, |name| requests.tend_lease(name)),
        pod_queue.serve("simulate pod", PODS_AT_ONCE, |key| requests.tend_pod(key)),
    );
}
