//! The order in which a cluster is taken apart. No pause holds it up.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_api::hypershift::{HostedCluster, NodePool};
use serde_json::{Value, json};

use crate::object::{Id, Kind, Live, Place};
use crate::{annotation, claim, handoff, shared};

/// What has to be gone before the next stage begins.
#[derive(Debug, PartialEq, Eq)]
pub struct Stage {
    /// In words.
    pub subject: &'static str,
    /// The objects. Some may be on their way out already.
    pub delete: Vec<Id>,
}

/// The stage that a deleted cluster is at, or nothing once only the HostedCluster is left.
///
/// `namespace` is its control plane's, while that exists.
pub fn next(cluster: &HostedCluster, pools: &[NodePool], namespace: Option<&str>, live: &Live) -> Option<Stage> {
    let (uid, is_kept) =
        (claim::uid(cluster), annotation(cluster, "skip-delete-hosted-controlplane-namespace") == Some("true"));
    let existing = |ids: Vec<Id>| Vec::from_iter(ids.into_iter().filter(|id| live.0.contains_key(id)));
    let inside = |is_meant: &dyn Fn(&Id) -> bool| {
        let place = Place { namespace: namespace.unwrap_or_default(), owner: uid };
        Vec::from_iter(live.of(place).map(|(id, _)| id.clone()).filter(is_meant))
    };
    let pools = pools
        .iter()
        .map(|pool| Id::new(Kind::POOL, claim::key(cluster).0, pool.metadata.name.as_deref().unwrap_or_default()));
    let stages = [
        ("its NodePools and their machines", pools.collect()),
        ("its place in the local cloud", existing(vec![handoff::id(uid)])),
        ("its HostedControlPlane", inside(&|id| id.kind == Kind::CONTROL_PLANE)),
        ("its control plane", inside(&|id| id.kind == Kind::DEPLOYMENT || id.kind == Kind::SERVICE)),
        ("its etcd", inside(&|id| id.kind == Kind::STATEFUL_SET)),
        (
            "its namespace",
            namespace.filter(|_| !is_kept).map(|name| Id::new(Kind::NAMESPACE, "", name)).into_iter().collect(),
        ),
        (
            "its kubeconfigs",
            live.of(Place { namespace: claim::key(cluster).0, owner: uid }).map(|(id, _)| id.clone()).collect(),
        ),
        ("its data in the shared etcd", existing(vec![shared::tenancy_id(uid)])),
    ];
    stages.into_iter().find(|(_, ids)| !ids.is_empty()).map(|(subject, delete)| Stage { subject, delete })
}

/// The merge patch that an object needs just before it is deleted, if any.
pub fn last_word(id: &Id, live: &Value) -> Option<Value> {
    let is_tenancy = id.kind == Kind::CONFIG_MAP && id.name.starts_with(shared::TENANCY);
    (is_tenancy && live["metadata"]["annotations"][shared::PURGE].is_null())
        .then(|| json!({ "metadata": { "annotations": { shared::PURGE: "true" } } }))
}

/// The machines of pools that are being deleted have to go even while nothing else may change. Gives the merge patch
/// for the cluster's [handoff](handoff::id) that sees to it, if any is needed.
pub fn release_machines(cluster: &HostedCluster, pools: &[NodePool], live: &Live) -> Option<Value> {
    let secret = live.get(&handoff::id(claim::uid(cluster)));
    let before = handoff::Handoff::read(secret)?;
    let mut after = before.clone();
    let stays = |pool: &&NodePool| pool.metadata.deletion_timestamp.is_none();
    after.pools.retain(|name, _| pools.iter().filter(stays).any(|pool| pool.metadata.name.as_ref() == Some(name)));
    (after != before).then(|| {
        let wish = STANDARD.encode(json!(after).to_string());
        json!({ "metadata": { "resourceVersion": secret["metadata"]["resourceVersion"] }, "data": { handoff::WISH_KEY: wish } })
    })
}
