//! Tells the cluster which real nodes the supervisor runs, and which it has stopped, and clears away those that are gone.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::time::Duration;

use futures::{StreamExt, stream};
use garboard_api::conditions::is_node_ready;
use garboard_cluster::cache::{self, Key};
use garboard_cluster::{Client, watch};
use garboard_machines::addressing::Addressing;
use garboard_machines::local::{CONFIG_MAP, KIND_LABEL, LocalNode};
use ipnet::{IpNet, Ipv4Net};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{ConfigMap, Node, Pod};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::core::PartialObjectMeta;
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::watch::Receiver;

use super::Shared;
use crate::roster::Kind;
use crate::snapshot::{NodeState, Snapshot};

/// Marks a Node that has been given its role, which is then the administrator's to change.
const ENROLLED: &str = "node.garboard.internal/enrolled";
/// Where a cluster of Kubernetes alone has the record of its nodes.
pub(super) const STOCK_NAMESPACE: &str = "kube-system";
const ATTEMPTS: u32 = 10;
const RETRY: Duration = Duration::from_secs(1);

/// A node that the supervisor has, or is about to.
pub(super) struct Member {
    /// Absent until it is being run.
    pub entry: Option<LocalNode>,
    pub pods: Ipv4Net,
    pub is_stopped: bool,
    /// It gets them once, with its role.
    pub labels: BTreeMap<String, String>,
}

/// By name.
pub(super) type Members = BTreeMap<String, Member>;

impl Member {
    pub fn new(addressing: &Addressing, slot: u32, state: Option<&NodeState>) -> Self {
        let addresses = addressing.addresses_of(slot).iter().map(IpNet::addr).collect();
        let entry = state.map(|state| LocalNode { addresses, joining_since: state.joining_since });
        Self { entry, pods: addressing.pods_of(slot), is_stopped: false, labels: BTreeMap::new() }
    }
}

/// For the supervisor's own cluster.
pub(super) async fn run(client: Client, addressing: &Addressing, shared: Shared<'_>) -> Infallible {
    let members = |snapshot: &Snapshot| {
        let roster = shared.roster.borrow();
        let member = |slot: &u32| {
            let is_stopped = roster.stopped.contains(slot) && !snapshot.runs(*slot);
            (Kind::Real.name(*slot), Member { is_stopped, ..Member::new(addressing, *slot, snapshot.nodes.get(slot)) })
        };
        roster.real.iter().chain(snapshot.nodes.keys()).map(member).collect()
    };
    let namespace = if shared.record.stock { STOCK_NAMESPACE } else { garboard_release::NAMESPACE };
    keep_in(&client, (namespace, &format!("{KIND_LABEL}=real")), shared.snapshot.subscribe(), members).await
}

/// Keeps the Nodes that match `labels` in step with the `members` of what `source` holds.
pub(super) async fn keep<T>(
    client: &Client,
    labels: &str,
    source: Receiver<T>,
    members: impl Fn(&T) -> Members,
) -> Infallible {
    keep_in(client, (garboard_release::NAMESPACE, labels), source, members).await
}

async fn keep_in<T>(
    client: &Client,
    (namespace, labels): (&str, &str),
    source: Receiver<T>,
    members: impl Fn(&T) -> Members,
) -> Infallible {
    tokio::join!(publish(client, namespace, source.clone(), &members), tend_nodes(client, labels, source, &members));
    std::future::pending().await
}

/// Keeps the record by which the approver knows the nodes.
async fn publish<T>(client: &Client, namespace: &str, source: Receiver<T>, members: &impl Fn(&T) -> Members) {
    let records = stream::unfold((source, Value::Null), async |(mut source, last)| {
        let next = record(members(&*source.wait_for(|held| record(members(held)) != last).await.ok()?));
        Some((next.clone(), (source, next)))
    });
    garboard_cluster::keep_in::<ConfigMap>(client, namespace, CONFIG_MAP, Box::pin(records)).await;
}

fn record(members: Members) -> Value {
    let entries = members.into_iter().filter_map(|(name, member)| Some((name, json!(member.entry?).to_string())));
    json!({ "data": Some(BTreeMap::from_iter(entries)).filter(|entries| !entries.is_empty()) })
}

#[derive(PartialEq)]
struct Seen {
    is_enrolled: bool,
    is_ready: bool,
    has_subnet: bool,
}

fn see(node: Node) -> Option<Seen> {
    let is_ready = node.status.as_ref().is_some_and(is_node_ready);
    let has_subnet = node.spec.as_ref().is_some_and(|spec| spec.pod_cidr.is_some());
    Some(Seen { is_enrolled: node.annotations().contains_key(ENROLLED), is_ready, has_subnet })
}

async fn tend_nodes<T>(client: &Client, labels: &str, mut source: Receiver<T>, members: &impl Fn(&T) -> Members) {
    let mut changes = cache::changes(Api::all(client.clone()), watch::Config::default().labels(labels), see);
    let mut nodes = BTreeMap::<Key, Seen>::new();
    loop {
        let mut has_failed = false;
        for ((_, name), Seen { is_enrolled, is_ready, has_subnet }) in &nodes {
            let member = members(&source.borrow()).remove(name);
            let outcome = match member {
                None => dismiss(client, name).await,
                Some(member) if !is_enrolled => enrol(client, name, member.labels).await,
                Some(member) if member.is_stopped && *is_ready => report_stop(client, name).await,
                Some(member) if !has_subnet => state_subnet(client, name, member.pods).await,
                Some(_) => continue,
            };
            has_failed |= outcome.inspect_err(|error| tracing::warn!("cannot tend Node {name}: {error}")).is_err();
        }
        tokio::select! {
            Some(change) = changes.next() => drop(change.apply(&mut nodes)),
            _ = source.changed() => {}
            () = tokio::time::sleep(RETRY), if has_failed => {}
        }
    }
}

/// A kubelet may not give itself a role.
async fn enrol(client: &Client, name: &str, mut labels: BTreeMap<String, String>) -> kube::Result<()> {
    labels.insert("node-role.kubernetes.io/worker".into(), String::new());
    let patch = json!({ "metadata": { "labels": labels, "annotations": { ENROLLED: "" } } });
    Api::<Node>::all(client.clone()).patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
}

/// IPsec reads it there, to tell the node's peers.
async fn state_subnet(client: &Client, name: &str, pods: Ipv4Net) -> kube::Result<()> {
    let patch = json!({ "spec": { "podCIDR": pods, "podCIDRs": [pods] } });
    Api::<Node>::all(client.clone()).patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.map(drop)
}

/// On a cloud, a kubelet asks for a certificate for the addresses in its Node, and waits a quarter of an hour for the
/// answer. So it must not find those from before its network moved. If this keeps failing, it starts regardless.
pub(super) async fn drop_stale_addresses(shared: Shared<'_>, name: &str, address: Ipv4Addr) {
    let Ok(client) = shared.client(super::REGISTRAR).await else { return };
    let (nodes, named) = (Api::<Node>::all(client), ListParams::default().fields(&format!("metadata.name={name}")));
    let attempt = async || {
        let listed = nodes.list(&named).await?.into_iter().filter_map(|node| node.status?.addresses).flatten();
        let listed = Vec::from_iter(listed.map(|listed| listed.address));
        if !listed.is_empty() && !listed.contains(&address.to_string()) {
            let patch = Patch::Merge(json!({ "status": { "addresses": null } }));
            nodes.patch_status(name, &PatchParams::default(), &patch).await?;
        }
        Ok::<_, kube::Error>(())
    };
    for _ in 0..ATTEMPTS {
        match attempt().await {
            Ok(()) => return,
            Err(error) => tracing::warn!("cannot check the addresses of Node {name}: {error}"),
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// Kubernetes would take most of a minute to notice, and meanwhile send traffic to its pods. They come first, since
/// nobody else marks the pods of a Node that is already not Ready.
async fn report_stop(client: &Client, name: &str) -> kube::Result<()> {
    let condition = json!({
        "type": "Ready", "status": "False", "lastTransitionTime": Time(Timestamp::now()),
        "reason": "NodeStopped", "message": "the node was stopped by `garboard node stop`",
    });
    let (patch, params) =
        (Patch::Strategic(json!({ "status": { "conditions": [condition] } })), PatchParams::default());
    let running = ListParams::default().fields(&format!("spec.nodeName={name},status.phase=Running"));
    for pod in Api::<PartialObjectMeta<Pod>>::all(client.clone()).list(&running).await? {
        let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
        pods.patch_status(&pod.name_any(), &params, &patch).await.map(drop).or_else(unless_gone)?;
    }
    Api::<Node>::all(client.clone()).patch_status(name, &params, &patch).await.map(drop)
}

fn unless_gone(error: kube::Error) -> kube::Result<()> {
    match error {
        kube::Error::Api(status) if status.is_not_found() => Ok(()),
        other => Err(other),
    }
}

/// Its pods are known to be dead, so their controllers need not wait for Kubernetes to conclude that.
async fn dismiss(client: &Client, name: &str) -> kube::Result<()> {
    Api::<Node>::all(client.clone()).delete(name, &DeleteParams::default()).await.map(drop).or_else(unless_gone)?;
    let on_it = ListParams::default().fields(&format!("spec.nodeName={name}"));
    for pod in Api::<PartialObjectMeta<Pod>>::all(client.clone()).list(&on_it).await? {
        let pods = Api::<Pod>::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
        let at_once = DeleteParams::default()
            .grace_period(0)
            .preconditions(kube::api::Preconditions { uid: pod.uid(), resource_version: None });
        pods.delete(&pod.name_any(), &at_once).await.map(drop).or_else(unless_gone)?;
    }
    Ok(())
}
