//! The IPsec controller, which also reports ClusterOperator `network`. It asks [`garboard_machines::ipsec`] what to do.

mod fleet;
mod pass;

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use garboard_api::config::ClusterOperator;
use garboard_api::operator::Network;
use garboard_cluster::watch::{Event, follow_one};
use garboard_cluster::{ApiError, Backoff, Client};
use garboard_machines::ipsec::{CONFIG_MAP, NAMESPACE, OPERATOR};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use kube::core::PartialObjectMeta;
use tokio::sync::watch::Receiver;
use tokio::time::{sleep, timeout};

use self::fleet::Fleet;
use self::pass::Outcome;
use crate::releases::InForce;

const NETWORK: &str = "cluster";
const RETRY: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));
/// Nodes answer a directive all at once.
const GATHER: Duration = Duration::from_millis(50);
/// Long enough to taint some thousand nodes. A pass that is cut short leaves less to the next.
const TIMEOUT: Duration = Duration::from_secs(120);

/// Keeps IPsec as the Network asks, for ever. Nodes, pools and configs are watched only while it is not at rest.
pub(crate) async fn run(client: &Client, in_force: Receiver<Option<InForce>>) {
    let network = news(follow_one(Api::<Network>::all(client.clone()), NETWORK));
    let operator = news(follow_one(Api::<ClusterOperator>::all(client.clone()), OPERATOR));
    // Even at rest: a restored copy would be obeyed by every agent that starts.
    let directive =
        news(follow_one(Api::<PartialObjectMeta<ConfigMap>>::namespaced(client.clone(), NAMESPACE), CONFIG_MAP));
    let stirs = stream::select(network, stream::select(operator, directive));
    let mut controller = Controller { client, in_force, stirs };
    loop {
        controller.passes(None).await;
        let fleet = Fleet::new();
        tokio::select! {
            () = fleet.follow(client) => {}
            () = controller.passes(Some(&fleet)) => {}
        }
    }
}

fn news<K>(events: impl Stream<Item = Event<K>> + Unpin) -> impl Stream<Item = ()> + Unpin {
    events.filter_map(|event| std::future::ready((!matches!(event, Event::Init | Event::InitApply(_))).then_some(())))
}

struct Controller<'a, S> {
    client: &'a Client,
    in_force: Receiver<Option<InForce>>,
    stirs: S,
}

impl<S: Stream<Item = ()> + Unpin> Controller<'_, S> {
    /// Returns when a fleet is needed and there is none, or the other way round.
    async fn passes(&mut self, fleet: Option<&Fleet>) {
        let (mut touches, mut retry, mut last_warning) = (fleet.map(Fleet::subscribe), RETRY, String::new());
        loop {
            let version =
                self.in_force.borrow_and_update().as_ref().map(|it| it.sources.release().version().to_string());
            let mut pause = Duration::MAX;
            if let Some(version) = version {
                let outcome = timeout(TIMEOUT, pass::run(self.client, fleet, &version)).await;
                match outcome.unwrap_or_else(|late| Err(ApiError::from(late))) {
                    Ok(outcome) if (outcome == Outcome::AtRest) == fleet.is_some() => return,
                    Ok(_) => (retry, last_warning) = (RETRY, String::new()),
                    Err(error) => {
                        if !error.is_conflict() && error.to_string() != last_warning {
                            last_warning = error.to_string();
                            tracing::warn!("cannot keep IPsec: {error}");
                        }
                        pause = retry.fail();
                    }
                }
            }
            let mut stirred = async || {
                let touched = async {
                    match &mut touches {
                        Some(touches) => touches.next().await,
                        None => std::future::pending().await,
                    }
                };
                tokio::select! {
                    Ok(()) = self.in_force.changed() => {}
                    _ = self.stirs.next() => {}
                    () = touched => {}
                }
            };
            drop(timeout(pause, stirred()).await);
            sleep(GATHER).await;
            while timeout(Duration::ZERO, stirred()).await.is_ok() {}
        }
    }
}
