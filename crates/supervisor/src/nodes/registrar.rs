//! Tells the cluster which real nodes the supervisor runs, and which it has stopped, and clears away those that are gone.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::time::Duration;

use futures::{StreamExt, stream};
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

use super::Shared;
use crate::roster::Kind;
use crate::snapshot::Snapshot;

/// Marks a Node that has been given its role, which is then the administrator's to change.
const ENROLLED: &str = "node.garboard.internal/enrolled";
const ATTEMPTS: u32 = 10;
const RETRY: Duration = Duration::from_secs(1);

pub(super) async fn run(client: Client, addressing: &Addressing, shared: Shared<'_>) -> Infallible {
    tokio::join!(publish(&client, addressing, shared), tend_nodes(&client, addressing, shared));
    std::future::pending().await
}

/// Keeps the record by which the approver knows the nodes.
async fn publish(client: &Client, addressing: &Addressing, shared: Shared<'_>) {
    let records = stream::unfold((shared.snapshot.subscribe(), Value::Null), async |(mut snapshots, last)| {
        let next =
            record(&*snapshots.wait_for(|snapshot| record(snapshot, addressing) != last).await.ok()?, addressing);
        Some((next.clone(), (snapshots, next)))
    });
    garboard_cluster::keep_in::<ConfigMap>(client, garboard_release::NAMESPACE, CONFIG_MAP, Box::pin(records)).await;
}

fn record(snapshot: &Snapshot, addressing: &Addressing) -> Value {
    let entries = snapshot.nodes.iter().map(|(slot, node)| {
        let addresses = addressing.addresses_of(*slot).iter().map(IpNet::addr).collect();
        let entry = LocalNode { addresses, joining_since: node.joining_since };
        (Kind::Real.name(*slot), json!(entry).to_string())
    });
    json!({ "data": Some(BTreeMap::from_iter(entries)).filter(|entries| !entries.is_empty()) })
}

#[derive(PartialEq)]
struct Seen {
    is_enrolled: bool,
    is_ready: bool,
    has_subnet: bool,
}

fn see(node: Node) -> Option<Seen> {
    let mut conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
    let is_ready = conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True");
    let has_subnet = node.spec.as_ref().is_some_and(|spec| spec.pod_cidr.is_some());
    Some(Seen { is_enrolled: node.annotations().contains_key(ENROLLED), is_ready, has_subnet })
}

async fn tend_nodes(client: &Client, addressing: &Addressing, shared: Shared<'_>) {
    let config = watch::Config::default().labels(&format!("{KIND_LABEL}=real"));
    let mut changes = cache::changes(Api::all(client.clone()), config, see);
    let (mut snapshots, mut nodes) = (shared.snapshot.subscribe(), BTreeMap::<Key, Seen>::new());
    loop {
        let mut has_failed = false;
        for ((_, name), Seen { is_enrolled, is_ready, has_subnet }) in &nodes {
            let is_ours = Kind::Real.slot(name).is_some_and(|slot| {
                shared.roster.borrow().real.contains(&slot) || snapshots.borrow().nodes.contains_key(&slot)
            });
            let is_stopped = |slot| shared.roster.borrow().stopped.contains(&slot) && !snapshots.borrow().runs(slot);
            let outcome = match (is_ours, is_enrolled) {
                (true, true) if *is_ready && Kind::Real.slot(name).is_some_and(is_stopped) => {
                    report_stop(client, name).await
                }
                (true, true) => match Kind::Real.slot(name).filter(|_| !has_subnet) {
                    Some(slot) => state_subnet(client, name, addressing.pods_of(slot)).await,
                    None => continue,
                },
                (true, false) => enrol(client, name).await,
                (false, _) => dismiss(client, name).await,
            };
            has_failed |= outcome.inspect_err(|error| tracing::warn!("cannot tend Node {name}: {error}")).is_err();
        }
        tokio::select! {
            Some(change) = changes.next() => drop(change.apply(&mut nodes)),
            _ = snapshots.changed() => {}
            () = tokio::time::sleep(RETRY), if has_failed => {}
        }
    }
}

/// A kubelet may not give itself a role.
async fn enrol(client: &Client, name: &str) -> kube::Result<()> {
    let patch =
        json!({ "metadata": { "labels": { "node-role.kubernetes.io/worker": "" }, "annotations": { ENROLLED: "" } } });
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
