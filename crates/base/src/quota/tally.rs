//! What the leader's tasks share for one term of the lease, and the task that keeps one quota's status.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use garboard_cluster::cache::{Key, Touched};
use garboard_cluster::{ApiError, Backoff};
use garboard_policy::namespace::{Namespace, Packed};
use garboard_policy::quota::{Census, Quota, Roll};
use jiff::Timestamp;
use tokio::sync::{Notify, Semaphore};
use tokio::time::{sleep, timeout};

use super::store::{Edition, Stored};
use super::{Quotas, lock};
use crate::namespaces::key;

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));
/// How many quotas are recounted at once.
const PARALLEL: usize = 16;
/// A recount that finds nothing new makes no call, so this costs little.
const RESYNC: Duration = Duration::from_secs(300);

/// Wakes one quota's task, and tells it where to look, so that a recount need not go through every namespace.
#[derive(Default)]
pub(super) struct Bell {
    pub ring: Notify,
    /// The edition for which every namespace has been looked at, and all that it may have selected since.
    members: Mutex<Option<(Edition, BTreeSet<String>)>>,
}

impl Bell {
    pub(super) fn look_everywhere(&self) {
        *lock(&self.members) = None;
        self.ring.notify_one();
    }

    pub(super) fn look_at(&self, namespace: &str) {
        if let Some((_, members)) = &mut *lock(&self.members) {
            members.insert(namespace.into());
        }
        self.ring.notify_one();
    }
}

pub(super) struct Tally {
    pub quotas: Arc<Quotas>,
    pub census: Mutex<Census>,
    /// By the quota's name, what makes its task recount.
    pub bells: Mutex<BTreeMap<String, Arc<Bell>>>,
    /// Made when it is first needed.
    roll: Mutex<Option<Roll>>,
    permits: Semaphore,
    /// Held for each count. A thousand in a row would keep the one thread from admission.
    counting: tokio::sync::Mutex<()>,
}

impl Tally {
    pub(super) fn new(quotas: Arc<Quotas>) -> Self {
        let (census, bells, roll, counting) = Default::default();
        Self { quotas, census, bells, roll, permits: Semaphore::new(PARALLEL), counting }
    }

    pub(super) fn wake_all(&self) {
        lock(&self.bells).values().for_each(|bell| bell.ring.notify_one());
    }

    /// Has the quotas recounted that select a namespace which has changed, or have counted it.
    pub(super) fn namespaces_changed(&self, touched: Touched) {
        let Touched::Keys(keys) = touched else {
            *lock(&self.roll) = None;
            return lock(&self.bells).values().for_each(|bell| bell.look_everywhere());
        };
        for key @ (_, name) in &keys {
            self.enrol(key);
            self.wake_for(name, |quota, namespace| {
                namespace.is_some_and(|it| quota.selects(it)) || quota.ledger.namespaces.contains_key(name)
            });
        }
    }

    fn enrol(&self, key: &Key) {
        let (namespaces, mut roll) = (self.quotas.namespaces.read(), lock(&self.roll));
        roll.take_if(|roll| roll.versions() > 2 * namespaces.len());
        if let Some((roll, entry)) = roll.as_mut().zip(namespaces.get(key)) {
            roll.insert(&entry.namespace.unpack());
        }
    }

    /// Has the quotas recounted that `are_affected` by the namespace of that name, which it is given if it exists.
    pub(super) fn wake_for(&self, name: &str, are_affected: impl Fn(&Quota, Option<&Namespace>) -> bool) {
        let (namespaces, cache, bells) = (self.quotas.namespaces.read(), self.quotas.cache.read(), lock(&self.bells));
        let namespace = namespaces.get(&key(name)).map(|entry| entry.namespace.unpack());
        let namespace = namespace.as_ref();
        let affected = cache.near(name, namespace).filter(|quota| are_affected(quota, namespace));
        affected.filter_map(|quota| bells.get(&quota.name)).for_each(|bell| bell.look_at(name));
    }

    /// Recounts one quota whenever the bell rings, for ever.
    pub(super) async fn keep_status(self: Arc<Self>, name: String, bell: Arc<Bell>) {
        let mut retry = RETRY;
        loop {
            match self.recount(&name, &bell).await {
                Ok(holds_until) => {
                    retry.reset();
                    let left = holds_until.map(|at| Timestamp::now().duration_until(at).try_into().unwrap_or_default());
                    drop(timeout(left.unwrap_or(RESYNC).min(RESYNC), bell.ring.notified()).await);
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

    async fn recount(&self, name: &str, bell: &Bell) -> Result<Option<Timestamp>, ApiError> {
        let (_permit, desk, client) = (self.permits.acquire().await, self.quotas.desk(name), &self.quotas.client);
        let mut turn = desk.turn.lock().await;
        let stored = if turn.is_stale { turn.read(client, name).await? } else { turn.newest(self.quotas.cached(name)) };
        let Some(stored) = stored else { return Ok(None) };
        let recount = {
            let _alone = self.counting.lock().await;
            tokio::task::yield_now().await;
            stored.quota.recount(self.selected_by(&stored, bell), &lock(&self.census), Timestamp::now())
        };
        if recount.ledger != stored.quota.ledger {
            turn.write(client, &stored, &recount.ledger).await?;
        }
        Ok(recount.holds_until)
    }

    fn selected_by(&self, Stored { quota, edition, .. }: &Stored, bell: &Bell) -> BTreeSet<String> {
        let (namespaces, mut members) = (self.quotas.namespaces.read(), lock(&bell.members));
        let selected: BTreeSet<String> = match members.take().filter(|(known, _)| known == edition) {
            Some((_, mut names)) => {
                names.retain(|name| namespaces.get(&key(name)).is_some_and(|it| quota.selects(&it.namespace.unpack())));
                names
            }
            None => {
                let (mut roll, pairs) = (lock(&self.roll), quota.required_pairs());
                let roll = roll.get_or_insert_with(|| {
                    let mut roll = Roll::default();
                    namespaces.values().for_each(|entry| roll.insert(&entry.namespace.unpack()));
                    roll
                });
                let found = roll.candidates(quota).into_iter().filter_map(|name| namespaces.get(&key(name)));
                let likely = found.map(|entry| &entry.namespace).filter(|it| it.may_have(&pairs));
                likely.map(Packed::unpack).filter(|it| quota.selects(it)).map(|namespace| namespace.name).collect()
            }
        };
        *members = Some((edition.clone(), selected.clone()));
        selected
    }
}
