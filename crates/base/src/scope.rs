//! Follows where an installation enforces, and moves the webhooks and the pod-security labels there in a safe order.
//!
//! A label refuses pods that lack an SCC's defaults, so it comes after the webhook that gives them, and goes before it.

use std::time::Duration;

use futures::StreamExt;
use garboard_cluster::Client;
use garboard_cluster::cache::{Change, changes};
use garboard_cluster::watch::Config;
use garboard_policy::enforcement::{CONFIG_MAP, Scope};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::Api;
use tokio::sync::watch::Sender;
use tokio::time::{sleep, timeout};

use crate::namespaces::Namespaces;

/// For every API server to take up a change. Nothing tells when they all have.
const UPTAKE: Duration = Duration::from_secs(1);
/// A label that will not go must not keep a webhook that somebody needs gone.
const PATIENCE: Duration = Duration::from_secs(30);

/// Each is nothing until it is known.
#[derive(Default)]
pub(crate) struct Scopes {
    pub of_hooks: Sender<Option<Scope>>,
    pub of_labels: Sender<Option<Scope>>,
    /// Whether the mutating and the validating configuration are stored as last wanted.
    pub stored: Sender<[bool; 2]>,
}

impl Scopes {
    /// Runs for ever. Without the ConfigMap, nothing is enforced.
    pub(crate) async fn follow(&self, client: &Client, namespace: &str, namespaces: &Namespaces) {
        let named = Config::default().fields(&format!("metadata.name={CONFIG_MAP}"));
        let read = |map: ConfigMap| Some(Scope::read(&map.data?));
        let mut changes = changes(Api::namespaced(client.clone(), namespace), named, read);
        while let Some(change) = changes.next().await {
            let wanted = match change {
                Change::One(_, scope) => scope,
                Change::All(all) => all.into_values().next(),
            };
            self.move_to(wanted.unwrap_or_default(), namespaces).await;
        }
    }

    async fn move_to(&self, wanted: Scope, namespaces: &Namespaces) {
        let between = self.of_hooks.borrow().as_ref().map_or_else(|| wanted.clone(), |now| now.on_the_way_to(&wanted));
        if self.hook(&between).await {
            sleep(UPTAKE).await;
        }
        self.of_labels.send_replace(Some(wanted.clone()));
        if between != wanted {
            let mut touches = namespaces.subscribe();
            let lingers = || {
                let entries = namespaces.read();
                entries
                    .iter()
                    .any(|((_, name), it)| !it.own_labels.is_empty() && !it.is_terminating && !wanted.enforces(name))
            };
            drop(
                timeout(PATIENCE, async {
                    while lingers() {
                        touches.next().await;
                    }
                })
                .await,
            );
            sleep(UPTAKE).await;
            self.hook(&wanted).await;
        }
    }

    /// Returns whether that was a change.
    async fn hook(&self, scope: &Scope) -> bool {
        let is_change = self.of_hooks.borrow().as_ref() != Some(scope);
        if is_change {
            tracing::info!("the scope is now {:?}", scope.data());
            self.stored.send_replace([false; 2]);
            self.of_hooks.send_replace(Some(scope.clone()));
            drop(timeout(PATIENCE, self.stored.subscribe().wait_for(|stored| *stored == [true; 2])).await);
        }
        is_change
    }
}
