//! The cloud controller manager for local nodes. `docs/local-cloud.md` has the behaviour.
//!
//! It holds no Lease. Two may run for a while, as every write to the cluster is compare-and-swap.

mod api;
mod balancers;
mod nodes;
mod serving;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use garboard_cluster::cache::{Cache, Key, changes};
use garboard_cluster::watch::Config;
use garboard_cluster::{ApiError, Backoff, Client, ConnectError, Guest};
use garboard_machines::cloud::node::Node;
use garboard_machines::cloud::service::{Service, Slice};
use kube::Api;
use kube::api::Patch;
use serde_json::Value;
use tokio::time::timeout;

use self::api::Cloud;
pub use self::serving::Serving;
use crate::events::Events;

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(5));
/// The instance API cannot be watched.
const RESYNC: Duration = Duration::from_secs(30);
const FEEDS: usize = 3;
const LONGEST_PASS: Duration = Duration::from_secs(70);

/// The controller cannot start, or one of its steps has failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The kubeconfig is unusable.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// The cloud config is.
    #[error("{0}")]
    Config(String),
    /// The cluster has failed a request.
    #[error(transparent)]
    Cluster(#[from] ApiError),
    /// The cloud has.
    #[error("the instance API: {0}")]
    Cloud(String),
}

#[derive(Default)]
struct World {
    nodes: BTreeMap<Key, Node>,
    services: BTreeMap<Key, Service>,
    slices: BTreeMap<Key, Slice>,
}

struct Controller {
    client: Client,
    cloud: Cloud,
    cache: Arc<Cache<World>>,
    events: Events,
}

/// Serves the one cluster of `kubeconfig`, from the instance API of `cloud_config`, for ever.
pub async fn run(kubeconfig: &Path, cloud_config: &Path) -> Result<(), Error> {
    control(&Guest::connect(kubeconfig).await?, cloud_config, Cache::new(FEEDS).into()).await
}

/// The same, with health and metrics over HTTPS.
pub async fn run_serving(kubeconfig: &Path, cloud_config: &Path, serving: &Serving) -> Result<(), Error> {
    let (cluster, cache) = (Guest::connect(kubeconfig).await?, Arc::new(Cache::new(FEEDS)));
    tokio::try_join!(control(&cluster, cloud_config, cache.clone()), serving::serve(serving, cache)).map(drop)
}

async fn control(cluster: &Guest, cloud_config: &Path, cache: Arc<Cache<World>>) -> Result<(), Error> {
    let (client, cloud) = (cluster.client(), Cloud::open(cloud_config)?);
    let events = Events::new(client.clone(), "garboard-cloud-controller-manager");
    let controller = Controller { events, cache, client, cloud };
    let Controller { client, cache, .. } = &controller;
    tokio::join!(
        cache.feed(
            || changes(Api::all(client.clone()), Config::default(), Node::read),
            |change, world| change.apply(&mut world.nodes)
        ),
        cache.feed(
            || changes(Api::all(client.clone()), Config::default(), Service::read),
            |change, world| change.apply(&mut world.services)
        ),
        cache.feed(
            || changes(Api::all(client.clone()), Config::default(), Slice::read),
            |change, world| change.apply(&mut world.slices) && world.services.values().any(|service| service.is_local)
        ),
        controller.repeat("nodes", async || controller.tend_nodes().await),
        controller.repeat("load balancers", async || controller.tend_balancers().await.map(|()| RESYNC)),
    );
    Ok(())
}

impl Controller {
    /// Makes a `pass` at every change, and after the pause that the last one asked for.
    async fn repeat(&self, subject: &str, pass: impl AsyncFn() -> Result<Duration, Error>) {
        self.cache.synced().await;
        let (mut touches, mut retry, mut last_warning) = (self.cache.subscribe(), RETRY, None);
        loop {
            let outcome = timeout(LONGEST_PASS, pass()).await.map_err(|_| "timed out".to_owned());
            let pause = match outcome.and_then(|outcome| outcome.map_err(|error| error.to_string())) {
                Ok(pause) => {
                    (retry, last_warning) = (RETRY, None);
                    pause
                }
                Err(cause) => {
                    if last_warning.replace(cause.clone()).as_ref() != Some(&cause) {
                        tracing::warn!("cannot look after {subject}: {cause}");
                    }
                    retry.fail()
                }
            };
            drop(timeout(pause, touches.next()).await);
        }
    }
}

/// A merge patch that applies to one version only.
fn against(version: &str, mut patch: Value) -> Patch<Value> {
    patch["metadata"]["resourceVersion"] = version.into();
    Patch::Merge(patch)
}
