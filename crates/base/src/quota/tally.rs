//! What the leader's tasks share for one term of the lease, and the task that keeps one quota's status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use garboard_cluster::{ApiError, Backoff};
use garboard_policy::namespace::Namespace;
use garboard_policy::quota::{Census, Quota};
use jiff::Timestamp;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};

use super::{Quotas, lock};
use crate::namespaces::key;

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));
/// How many quotas are recounted at once.
const PARALLEL: usize = 16;
/// A recount that finds nothing new makes no call, so this costs little.
const RESYNC: Duration = Duration::from_secs(300);

pub(super) struct Tally {
    pub quotas: Arc<Quotas>,
    pub census: Mutex<Census>,
    /// By the quota's name, what makes its task recount.
    pub bells: Mutex<BTreeMap<String, Arc<Notify>>>,
    permits: Semaphore,
}

impl Tally {
    pub(super) fn new(quotas: Arc<Quotas>) -> Self {
        Self { quotas, census: Mutex::default(), bells: Mutex::default(), permits: Semaphore::new(PARALLEL) }
    }

    /// Has the quotas recounted that `are_affected`.
    pub(super) fn wake(&self, are_affected: impl Fn(&Quota) -> bool) {
        let (cache, bells) = (self.quotas.cache.read(), lock(&self.bells));
        let affected = cache.values().filter(|stored| are_affected(&stored.quota));
        affected.filter_map(|stored| bells.get(&stored.quota.name)).for_each(|bell| bell.notify_one());
    }

    /// Like [`wake`](Self::wake), with the namespace of that name, if it exists.
    pub(super) fn wake_for(&self, namespace: &str, are_affected: impl Fn(&Quota, Option<&Namespace>) -> bool) {
        let namespaces = self.quotas.namespaces.read();
        let namespace = namespaces.get(&key(namespace)).map(|entry| &entry.namespace);
        self.wake(|quota| are_affected(quota, namespace));
    }

    /// Recounts one quota whenever the bell rings, for ever.
    pub(super) async fn keep_status(self: Arc<Self>, name: String, bell: Arc<Notify>) {
        let mut retry = RETRY;
        loop {
            match self.recount(&name).await {
                Ok(holds_until) => {
                    retry.reset();
                    let left = holds_until.map(|at| Timestamp::now().duration_until(at).try_into().unwrap_or_default());
                    drop(timeout(left.unwrap_or(RESYNC).min(RESYNC), bell.notified()).await);
                }
                Err(error) if error.is_conflict() => {}
                Err(error) => {
                    if !error.is_not_found() {
                        tracing::warn!("cannot update ClusterResourceQuota {name}: {error}");
                    }
                    sleep(retry.fail()).await;
                }
            }
        }
    }

    async fn recount(&self, name: &str) -> Result<Option<Timestamp>, ApiError> {
        let (_permit, desk, client) = (self.permits.acquire().await, self.quotas.desk(name), &self.quotas.client);
        let mut turn = desk.turn.lock().await;
        let stored = if turn.is_stale { turn.read(client, name).await? } else { turn.newest(self.quotas.cached(name)) };
        let Some(stored) = stored else { return Ok(None) };
        let recount = stored.quota.recount(self.selected_by(&stored.quota), &lock(&self.census), Timestamp::now());
        if recount.ledger != stored.quota.ledger {
            turn.write(client, &stored, &recount.ledger).await?;
        }
        Ok(recount.holds_until)
    }

    fn selected_by(&self, quota: &Quota) -> BTreeSet<String> {
        let namespaces = self.quotas.namespaces.read();
        let selected = namespaces.values().map(|entry| &entry.namespace).filter(|namespace| quota.selects(namespace));
        selected.map(|namespace| namespace.name.clone()).collect()
    }
}
