//! ClusterResourceQuota. Every replica admits by reserving room in a quota's status; the leader counts what exists.
//!
//! ```text
//! every replica   admission ──▶ desk ──▶ store ──▶ the quota's status
//!                                          ▲
//! the leader      follower ──▶ census ──▶ controller ──▶ rules ──▶ the webhook configuration
//!                 expiry ────────┘
//! ```

mod admission;
mod controller;
mod desk;
mod discovery;
mod expiry;
mod follower;
mod register;
mod rules;
mod store;
mod tally;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::routing::post;
use garboard_cluster::cache::{Cache, Change, changes};
use garboard_cluster::watch::{Config, SHORT_PAGE};
use garboard_cluster::{ApiError, Client};
use tokio::sync::watch;

use self::desk::Desk;
use self::register::Register;
use self::store::Stored;
use crate::namespaces::Namespaces;
use crate::webhook::audit::Auditor;
use crate::webhook::hooks::Wiring;

/// The identity that reads quotas and what they count, and writes their status.
pub(crate) const CONTROLLER: &str = "cluster-quota";

/// One replica's view of all quotas.
pub(crate) struct Quotas {
    client: Client,
    namespaces: Arc<Namespaces>,
    auditor: Arc<Auditor>,
    /// Whether it may count only the kinds that it was granted.
    is_installed: bool,
    cache: Cache<Register>,
    /// By the quota's name.
    desks: Mutex<BTreeMap<String, Arc<Desk>>>,
}

impl Quotas {
    /// `client` acts as [`CONTROLLER`].
    pub(crate) fn new(
        client: Client,
        namespaces: Arc<Namespaces>,
        auditor: Arc<Auditor>,
        is_installed: bool,
    ) -> Arc<Self> {
        Arc::new(Self { client, namespaces, auditor, is_installed, cache: Cache::new(1), desks: Mutex::default() })
    }

    /// The webhook. It fails requests until the quotas have been listed, which must not hold up SCC admission.
    pub(crate) fn routes(self: &Arc<Self>) -> Router {
        let router = Router::new().route(rules::PATH, post(admission::review));
        router.route(rules::AUDIT_PATH, post(admission::audit)).with_state(self.clone())
    }

    /// Keeps the view current, for ever.
    pub(crate) async fn follow(&self) {
        let open = || changes(store::api(&self.client), Config::default().page_size(SHORT_PAGE), Stored::read);
        let apply = |change: Change<_>, quotas: &mut Register| {
            let may_remove = !matches!(change, Change::One(_, Some(_)));
            let is_different = quotas.apply(change);
            if may_remove {
                lock(&self.desks).retain(|name, _| quotas.get(name).is_some());
            }
            is_different
        };
        self.cache.feed(open, apply).await;
    }

    /// Returns once the quotas have been listed.
    async fn synced(&self) {
        self.cache.synced().await;
    }

    /// Keeps every quota's status and the webhook configuration, for ever. `own_client` may write the latter.
    pub(crate) async fn lead(self: &Arc<Self>, own_client: Client, wiring: &watch::Sender<Option<Wiring>>) {
        self.synced().await;
        let wanted = watch::Sender::new(None);
        tokio::select! {
            () = rules::keep(&own_client, wiring, wanted.subscribe()) => {}
            () = controller::run(self, &wanted) => {}
        }
    }

    fn cached(&self, name: &str) -> Option<Arc<Stored>> {
        self.cache.read().get(name).cloned()
    }

    fn desk(&self, name: &str) -> Arc<Desk> {
        lock(&self.desks).entry(name.into()).or_insert_with(|| Arc::new(Desk::new(name))).clone()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The answer to a call, which must come soon enough that another can be tried within a webhook's time.
async fn ask<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    Ok(tokio::time::timeout(Duration::from_secs(6), call).await??)
}

/// The resource versions of one kind are numbers that only grow.
fn version_of(metadata: &kube::api::ObjectMeta) -> u64 {
    metadata.resource_version.as_ref().and_then(|version| version.parse().ok()).unwrap_or_default()
}
