//! The cache of namespaces that admission and the loops share.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use garboard_cluster::Client;
use garboard_cluster::cache::{Cache, Change, Key, changes};
use garboard_cluster::watch::Config;
use garboard_policy::namespace::{Namespace, Packed};
use garboard_policy::pod_security;
use k8s_openapi::api::core::v1;
use kube::Api;
use kube::core::PartialObjectMeta;

/// The field manager under which `base` writes to namespaces.
pub(crate) const MANAGER: &str = "garboard-base";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Entry {
    pub namespace: Packed,
    pub uid: String,
    pub version: String,
    pub is_terminating: bool,
    /// The pod-security labels that `base` set, and may therefore change.
    pub own_labels: BTreeSet<&'static str>,
}

/// By [`key`].
pub(crate) type Namespaces = Cache<BTreeMap<Key, Entry>>;

pub(crate) fn key(name: &str) -> Key {
    (String::new(), name.into())
}

/// Keeps `cache` current, for ever.
pub(crate) async fn follow(cache: &Namespaces, client: &Client) {
    cache.feed(|| changes(Api::all(client.clone()), Config::default(), entry), Change::apply).await;
}

fn entry(object: PartialObjectMeta<v1::Namespace>) -> Option<Entry> {
    let metadata = object.metadata;
    let own_fields = metadata.managed_fields.iter().flatten().filter(|entry| entry.manager.as_deref() == Some(MANAGER));
    let own_labels: Vec<_> =
        own_fields.filter_map(|entry| entry.fields_v1.as_ref()?.0.pointer("/f:metadata/f:labels")).collect();
    let is_own = |label: &&str| own_labels.iter().any(|labels| labels.get(format!("f:{label}")).is_some());
    let mut annotations = metadata.annotations.unwrap_or_default();
    annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    Some(Entry {
        own_labels: pod_security::labels().filter(is_own).collect(),
        namespace: Packed::from(&Namespace {
            name: metadata.name?,
            labels: metadata.labels.unwrap_or_default(),
            annotations,
        }),
        uid: metadata.uid?,
        version: metadata.resource_version?,
        is_terminating: metadata.deletion_timestamp.is_some(),
    })
}

/// The namespace once it `is_ready`, or as it is after `patience`. A new one can reach admission before it gets here.
pub(crate) async fn await_namespace(
    cache: &Namespaces,
    name: &str,
    patience: Duration,
    is_ready: impl Fn(&Namespace) -> bool,
) -> Option<Namespace> {
    let key = key(name);
    let current = || cache.read().get(&key).map(|entry| entry.namespace.unpack());
    let mut touches = cache.subscribe();
    let ready = async {
        loop {
            match current() {
                Some(namespace) if is_ready(&namespace) => return namespace,
                _ => drop(touches.next().await),
            }
        }
    };
    tokio::time::timeout(patience, ready).await.ok().or_else(current)
}
