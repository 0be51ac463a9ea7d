//! Watches that hold nothing, and only say where to look again.

use std::collections::BTreeMap;

use futures::stream::{self, LocalBoxStream};
use futures::{Stream, StreamExt};
use garboard_api::hypershift::{HostedCluster, NodePool};
use garboard_cluster::Management;
use garboard_cluster::cache::{Change, Key, changes};
use garboard_cluster::watch::{self, Config, Event, PAGE};
use garboard_hosted::object::{Kind, OWNER};
use kube::core::{ApiResource, DynamicObject, PartialObjectMeta};
use kube::{Api, ResourceExt};

use super::store::resource;

pub(super) enum Stir {
    /// This HostedCluster, or a NodePool that names it.
    Cluster(Key),
    /// Any other object. A Namespace counts as being in itself.
    Object(Key),
    /// A watch has had a gap.
    Anything,
}

/// HostedClusters and NodePools, from those that exist on.
pub(super) fn wishes(management: &Management) -> impl Stream<Item = Stir> + Unpin + use<> {
    let clusters = Api::<PartialObjectMeta<HostedCluster>>::all(management.client());
    let pools = Api::<DynamicObject>::all_with(management.client(), &ApiResource::erase::<NodePool>(&()));
    let clusters = changes(clusters, Config::default(), |cluster| cluster.metadata.name);
    let pools = changes(pools, Config::default(), |pool| Some(pool.data["spec"]["clusterName"].as_str()?.to_owned()));
    stream::select(named_clusters(clusters), named_clusters(pools))
}

/// The cluster that each changed object names, or named.
fn named_clusters(changes: impl Stream<Item = Change<String>> + Unpin) -> impl Stream<Item = Stir> + Unpin {
    let mut known = BTreeMap::<Key, String>::new();
    changes.flat_map(move |change| {
        let named = |((namespace, _), cluster): (&Key, &String)| Stir::Cluster((namespace.clone(), cluster.clone()));
        let stirs = match &change {
            Change::One(key, cluster) => {
                Vec::from_iter(known.get(key).into_iter().chain(cluster).map(|it| named((key, it))))
            }
            Change::All(all) => known.iter().chain(all).map(named).collect(),
        };
        change.apply(&mut known);
        stream::iter(stirs)
    })
}

/// What the controller writes, and every Secret and ConfigMap, since a spec may name any.
pub(super) fn objects(management: &Management) -> impl Stream<Item = Stir> + Unpin + use<> {
    let follow = |kind: Kind| -> LocalBoxStream<'static, Stir> {
        let config = Config::default().page_size(PAGE);
        let config = if [Kind::SECRET, Kind::CONFIG_MAP].contains(&kind) { config } else { config.labels(OWNER) };
        let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(management.client(), &resource(kind));
        let stir = |event: Event<PartialObjectMeta<DynamicObject>>| match event {
            Event::Apply(it) | Event::Delete(it) => {
                Some(Stir::Object((it.namespace().unwrap_or_else(|| it.name_any()), it.name_any())))
            }
            Event::InitDone => Some(Stir::Anything),
            Event::Init | Event::InitApply(_) => None,
        };
        watch::follow(api, config).filter_map(move |event| std::future::ready(stir(event))).boxed_local()
    };
    stream::select_all(Kind::WRITTEN.into_iter().chain([Kind::NAMESPACE]).map(follow))
}
