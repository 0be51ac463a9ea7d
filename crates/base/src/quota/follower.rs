//! Keeps the census of one kind, which may be absent, broken, or come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use garboard_cluster::cache::Key;
use garboard_cluster::watch::{PAGE, SHORT_PAGE};
use garboard_cluster::{Backoff, Client};
use garboard_policy::quota::{Collection, Footprint, Kind, Observed, overdue_at};
use jiff::Timestamp;
use kube::Api;
use kube::api::{ApiResource, DynamicObject};
use kube::core::PartialObjectMeta;
use kube::runtime::watcher::{self, Config, Event, watcher};
use serde_json::{Value, json};

use super::tally::Tally;
use super::{discovery, lock, version_of};

/// The longest pause is well within admission's patience, so the first object of a new CRD is not refused.
const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(3));

type Events = BoxStream<'static, watcher::Result<Event<DynamicObject>>>;

/// Runs for ever.
pub(super) async fn follow(tally: Arc<Tally>, kind: Kind) {
    let client = tally.quotas.client.clone();
    let mut follower = Follower { tally, kind, listed: BTreeMap::new(), footprints: BTreeSet::new(), prune_at: 0 };
    let mut open: Option<(ApiResource, Events)> = None;
    let (mut retry, mut has_warned) = (RETRY, false);
    loop {
        // Any failure of the watch may mean that the kind has gone, or has moved to another version.
        let problem = match discovery::find(&client, &follower.kind).await {
            Ok(Some(resource)) => {
                open.take_if(|(watched, _)| *watched != resource);
                let (_, events) =
                    open.get_or_insert_with(|| (resource.clone(), events(&client, &follower.kind, &resource)));
                loop {
                    match events.next().await {
                        Some(Ok(event)) => {
                            if !matches!(event, Event::Init | Event::InitApply(_)) {
                                (retry, has_warned) = (RETRY, false);
                            }
                            follower.take(event);
                        }
                        Some(Err(error)) => break error.to_string(),
                        None => break "the watch has ended".into(),
                    }
                }
            }
            Ok(None) => {
                open = None;
                follower.replace(Collection::Absent);
                "no such kind is served in namespaces".into()
            }
            Err(error) => error.to_string(),
        };
        if !std::mem::replace(&mut has_warned, true) {
            tracing::warn!("cannot count {} for now: {problem}", follower.kind);
        }
        tokio::time::sleep(retry.fail()).await;
    }
}

fn events(client: &Client, kind: &Kind, resource: &ApiResource) -> Events {
    if kind.needs_whole_objects() {
        return watcher(Api::all_with(client.clone(), resource), Config::default().page_size(SHORT_PAGE)).boxed();
    }
    let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), resource);
    let bare = |it: PartialObjectMeta<_>| DynamicObject { types: None, metadata: it.metadata, data: Value::Null };
    let events = watcher(api, Config::default().page_size(PAGE)).map_ok(move |event| match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(bare(object)),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(bare(object)),
        Event::Delete(object) => Event::Delete(bare(object)),
    });
    events.boxed()
}

struct Follower {
    tally: Arc<Tally>,
    kind: Kind,
    /// The part of a list that has come so far.
    listed: BTreeMap<Key, Observed>,
    /// Each is stored once.
    footprints: BTreeSet<Arc<Footprint>>,
    /// The number of footprints at which the unused are next dropped.
    prune_at: usize,
}

impl Follower {
    fn take(&mut self, event: Event<DynamicObject>) {
        match event {
            Event::Init => self.listed.clear(),
            Event::InitApply(object) => {
                let (key, observed) = self.observe(object);
                self.listed.insert(key, observed);
            }
            Event::InitDone => {
                let listed = std::mem::take(&mut self.listed);
                self.replace(Collection::Ready(listed));
            }
            Event::Apply(object) => {
                let (key, observed) = self.observe(object);
                self.update(key, Some(observed));
            }
            Event::Delete(DynamicObject { metadata, .. }) => {
                lock(&self.tally.census).deleted.insert(metadata.uid.unwrap_or_default(), Timestamp::now());
                self.update((metadata.namespace.unwrap_or_default(), metadata.name.unwrap_or_default()), None);
            }
        }
    }

    fn replace(&self, collection: Collection) {
        let is_absent = matches!(collection, Collection::Absent);
        let earlier = lock(&self.tally.census).kinds.insert(self.kind.clone(), collection);
        if !(is_absent && matches!(earlier, Some(Collection::Absent))) {
            self.tally.wake_all();
        }
    }

    fn update(&self, key: Key, object: Option<Observed>) {
        let namespace = key.0.clone();
        let is_same_use = {
            let mut census = lock(&self.tally.census);
            let Some(Collection::Ready(objects)) = census.kinds.get_mut(&self.kind) else { return };
            let is_same_use = objects.get(&key).zip(object.as_ref()).is_some_and(|(old, new)| {
                (&old.uid, &old.footprint, old.overdue_at) == (&new.uid, &new.footprint, new.overdue_at)
            });
            match object {
                Some(object) => objects.insert(key, object),
                None => objects.remove(&key),
            };
            is_same_use
        };
        // A reservation that the cache has yet to show causes a recount when it arrives.
        self.tally.wake_for(&namespace, |quota, found| {
            !is_same_use && found.is_some_and(|found| quota.selects(found))
                || quota.ledger.reservations.iter().any(|reservation| reservation.namespace == namespace)
        });
    }

    fn observe(&mut self, DynamicObject { mut metadata, mut data, .. }: DynamicObject) -> (Key, Observed) {
        if let Some(fields) = data.as_object_mut() {
            metadata.managed_fields = None;
            fields.insert("metadata".into(), json!(metadata));
        }
        let observed = Observed {
            version: version_of(&metadata),
            uid: metadata.uid.unwrap_or_default(),
            footprint: self.share(Footprint::of(&self.kind, &data)),
            overdue_at: overdue_at(&self.kind, &data),
        };
        ((metadata.namespace.unwrap_or_default(), metadata.name.unwrap_or_default()), observed)
    }

    fn share(&mut self, footprint: Footprint) -> Arc<Footprint> {
        if let Some(shared) = self.footprints.get(&footprint) {
            return shared.clone();
        }
        if self.footprints.len() >= self.prune_at {
            self.footprints.retain(|shared| Arc::strong_count(shared) > 1);
            self.prune_at = 2 * self.footprints.len() + 16;
        }
        let shared = Arc::new(footprint);
        self.footprints.insert(shared.clone());
        shared
    }
}
