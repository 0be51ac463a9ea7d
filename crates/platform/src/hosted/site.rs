//! Follows what matters about the management cluster.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::net::IpAddr;

use garboard_api::config::Network;
use garboard_cluster::Management;
use garboard_cluster::cache::{Cache, Key, Touches, changes};
use garboard_cluster::watch::Config;
use garboard_hosted::NAMESPACE;
use garboard_hosted::site::{Local, Site};
use ipnet::IpNet;
use k8s_openapi::api::core::v1::{ConfigMap, Node};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

#[derive(Default)]
struct Seen {
    /// Those of its Network, its API servers and its Nodes.
    networks: [BTreeMap<Key, Vec<IpNet>>; 3],
    local: BTreeMap<Key, Local>,
}

pub(super) struct Surveyor(Cache<Seen>);

/// Simulated nodes are on loopback, and may be thousands.
fn hosts(addresses: impl Iterator<Item = String>) -> Option<Vec<IpNet>> {
    let addresses = addresses.filter_map(|address| address.parse::<IpAddr>().ok());
    Some(Vec::from_iter(addresses.filter(|address| !address.is_loopback()).map(IpNet::from)))
        .filter(|all| !all.is_empty())
}

impl Surveyor {
    pub fn new() -> Self {
        Self(Cache::new(4))
    }

    pub async fn follow(&self, management: &Management) {
        let (client, named) =
            (|| management.client(), |name| Config::default().fields(&format!("metadata.name={name}")));
        let ranges = |Network { spec, .. }: Network| {
            let pods = spec
                .cluster_network
                .into_iter()
                .map(|entry| serde_json::json!(entry)["cidr"].as_str().map(String::from));
            Some(pods.flatten().chain(spec.service_network).filter_map(|range| range.parse().ok()).collect())
        };
        let servers = |slice: EndpointSlice| hosts(slice.endpoints.into_iter().flat_map(|endpoint| endpoint.addresses));
        let addresses = |node: Node| hosts(node.status?.addresses?.into_iter().map(|address| address.address));
        let local = |map: ConfigMap| serde_json::from_str(map.data?.get(Local::KEY)?).ok();
        tokio::join!(
            self.feed(0, Api::all(client()), named("cluster"), ranges),
            self.feed(1, Api::namespaced(client(), "default"), named("kubernetes"), servers),
            self.feed(2, Api::all(client()), Config::default(), addresses),
            self.0.feed(
                || changes(Api::namespaced(client(), NAMESPACE), named(Local::CONFIG_MAP), local),
                |change, seen| change.apply(&mut seen.local)
            ),
        );
    }

    async fn feed<K>(&self, part: usize, api: Api<K>, config: Config, slim: fn(K) -> Option<Vec<IpNet>>)
    where
        K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    {
        let open = || changes(api.clone(), config.clone(), slim);
        self.0.feed(open, |change, seen| seen.networks.get_mut(part).is_some_and(|part| change.apply(part))).await;
    }

    /// Waits until all is known, and tells of the changes from then on.
    pub async fn synced(&self) -> Touches {
        self.0.synced().await;
        self.0.subscribe()
    }

    pub fn site(&self) -> Site {
        let seen = self.0.read();
        let [ranges, api_servers, nodes] =
            seen.networks.each_ref().map(|part| Vec::from_iter(part.values().flatten().copied()));
        Site {
            networks: [ranges, nodes].concat(),
            api_servers,
            roots: String::new(),
            local: seen.local.values().next().cloned(),
        }
    }
}
