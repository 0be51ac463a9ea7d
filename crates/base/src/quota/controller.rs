//! The leader's loop: one task for each quota and for each kind that is counted, as they come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::Fuse;
use garboard_cluster::cache::Touched;
use garboard_policy::quota::Kind;
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};

use super::rules::{self, Rules};
use super::store::Edition;
use super::tally::{Bell, Tally};
use super::{Quotas, expiry, follower, lock};

/// Runs for ever, and tells `wanted` which rules the quotas need.
pub(super) async fn run(quotas: &Arc<Quotas>, wanted: &watch::Sender<Option<Rules>>) {
    let mut quota_touches = quotas.cache.subscribe();
    while quotas.cache.read().all().len() == 0 {
        wanted.send_replace(Some(Rules::new()));
        quota_touches.next().await;
    }
    // The last leader may have seen more than this replica has, and a count must never go back in time.
    quotas.namespaces.refresh().await;
    let mut namespace_touches = quotas.namespaces.subscribe();

    let mut controller = Controller::new(quotas);
    let (mut proof, mut touched) = (Box::pin(Fuse::terminated()), Some(Touched::Anything));
    loop {
        if touched.take().is_some_and(|touched| controller.quotas_changed(touched)) {
            let needed = controller.needed();
            if wanted.borrow().as_ref() != Some(&needed) {
                controller.retain(&needed);
                let awaited = (!needed.is_empty()).then(|| rules::await_in_force(quotas, needed.clone()).fuse());
                proof.set(awaited.unwrap_or_else(Fuse::terminated));
                wanted.send_replace(Some(needed));
            }
        }
        tokio::select! {
            next = quota_touches.next() => touched = Some(next),
            next = namespace_touches.next() => controller.tally.namespaces_changed(next),
            () = &mut proof => controller.rules_are_in_force(),
            Some(_) = controller.tasks.join_next() => {}
        }
    }
}

struct Controller {
    tally: Arc<Tally>,
    /// Dropping it, as when the lease is lost, ends them all.
    tasks: JoinSet<()>,
    /// By the quota's name, its task, its edition and the rules that it needs.
    keepers: BTreeMap<String, (AbortHandle, Edition, Rules)>,
    followers: BTreeMap<Kind, AbortHandle>,
}

impl Controller {
    fn new(quotas: &Arc<Quotas>) -> Self {
        let (tally, mut tasks) = (Arc::new(Tally::new(quotas.clone())), JoinSet::new());
        tasks.spawn(expiry::sweep(tally.clone()));
        Self { tally, tasks, keepers: BTreeMap::new(), followers: BTreeMap::new() }
    }

    fn needed(&self) -> Rules {
        let needed: BTreeSet<_> = self.keepers.values().flat_map(|(.., rules)| rules).collect();
        needed.into_iter().cloned().collect()
    }

    /// Returns whether more than a status may have changed.
    fn quotas_changed(&mut self, touched: Touched) -> bool {
        let mut is_edited = touched == Touched::Anything;
        let names: BTreeSet<String> = match touched {
            Touched::Keys(keys) => keys.into_iter().map(|(_, name)| name).collect(),
            Touched::Anything => {
                self.tally.quotas.cache.read().all().map(|it| &it.name).chain(self.keepers.keys()).cloned().collect()
            }
        };
        let mut bells = lock(&self.tally.bells);
        for name in names {
            match (self.tally.quotas.cached(&name), self.keepers.get_mut(&name).zip(bells.get(&name))) {
                (Some(stored), Some(((_, edition, _), bell))) if *edition == stored.edition => {
                    bell.ring.notify_one();
                    continue;
                }
                // Namespaces' changes have been sorted by the old selector, though the task may know the new one.
                (Some(stored), Some(((_, edition, rules), bell))) => {
                    (*edition, *rules) = (stored.edition.clone(), stored.quota.rules());
                    bell.look_everywhere();
                }
                (Some(stored), None) => {
                    let bell = Arc::new(Bell::default());
                    let task = self.tasks.spawn(self.tally.clone().keep_status(name.clone(), bell.clone()));
                    bells.insert(name.clone(), bell);
                    self.keepers.insert(name, (task, stored.edition.clone(), stored.quota.rules()));
                }
                (None, _) => {
                    bells.remove(&name);
                    self.keepers.remove(&name).into_iter().for_each(|(task, ..)| task.abort());
                }
            }
            is_edited = true;
        }
        is_edited
    }

    /// Forgets the rules and kinds that are no longer `needed`.
    fn retain(&mut self, needed: &Rules) {
        let mut census = lock(&self.tally.census);
        census.rules_in_force.retain(|rule| needed.contains(rule));
        for (kind, task) in self.followers.extract_if(.., |kind, _| !needed.iter().any(|rule| rule.kind == *kind)) {
            task.abort();
            census.kinds.remove(&kind);
        }
    }

    /// A kind is listed only now, so that the list has whatever got in before its rule.
    fn rules_are_in_force(&mut self) {
        let rules = self.needed();
        for kind in rules.iter().map(|rule| &rule.kind) {
            let follow = || self.tasks.spawn(follower::follow(self.tally.clone(), kind.clone()));
            self.followers.entry(kind.clone()).or_insert_with(follow);
        }
        lock(&self.tally.census).rules_in_force = rules;
        self.tally.wake_all();
    }
}
