//! Caches that hold only what decisions read, shared among a process's webhooks and loops.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use futures::{Stream, StreamExt};
pub use garboard_policy::rbac::Key;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::broadcast::error::{RecvError, TryRecvError};
use tokio::sync::{broadcast, watch};

use crate::watch::{Config, Event, follow};

/// A subscriber that falls further behind than this is told that anything may have changed.
const BACKLOG: usize = 1024;

/// One change to a collection.
pub enum Change<T> {
    /// An object is now this, or is gone or of no interest.
    One(Key, Option<T>),
    /// The whole collection is now this.
    All(BTreeMap<Key, T>),
}

impl<T: PartialEq> Change<T> {
    /// Makes the change to the part of `map` that is `in_scope`. Returns whether that may have made a difference.
    pub fn apply_within(self, map: &mut BTreeMap<Key, T>, in_scope: impl Fn(&Key) -> bool) -> bool {
        match self {
            Self::One(key, value) if map.get(&key) == value.as_ref() => return false,
            Self::One(key, Some(value)) => drop(map.insert(key, value)),
            Self::One(key, None) => drop(map.remove(&key)),
            Self::All(mut all) => {
                map.retain(|key, _| !in_scope(key));
                map.append(&mut all);
            }
        }
        true
    }

    /// Makes the change to `map`. Returns whether that may have made a difference.
    pub fn apply(self, map: &mut BTreeMap<Key, T>) -> bool {
        self.apply_within(map, |_| true)
    }
}

/// The changes to a collection, each object narrowed by `slim`. The first is the whole, from a consistent list.
pub fn changes<K, T, F>(api: Api<K>, config: Config, slim: F) -> impl Stream<Item = Change<T>> + Unpin + use<K, T, F>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
    F: Fn(K) -> Option<T>,
{
    let key = |object: &K| {
        (object.meta().namespace.clone().unwrap_or_default(), object.meta().name.clone().unwrap_or_default())
    };
    let mut listed = BTreeMap::new();
    follow(api, config).filter_map(move |event| {
        std::future::ready(match event {
            Event::Apply(object) => Some(Change::One(key(&object), slim(object))),
            Event::Delete(object) => Some(Change::One(key(&object), None)),
            Event::InitDone => Some(Change::All(std::mem::take(&mut listed))),
            Event::Init => {
                listed.clear();
                None
            }
            Event::InitApply(object) => {
                let key = key(&object);
                listed.extend(slim(object).map(|value| (key, value)));
                None
            }
        })
    })
}

/// State that one or more watches keep current.
pub struct Cache<S> {
    state: RwLock<S>,
    feeds: usize,
    /// How many feeds have yet to deliver their first list.
    unsynced: watch::Sender<usize>,
    restart: watch::Sender<()>,
    touches: broadcast::Sender<Option<Key>>,
}

impl<S: Default> Cache<S> {
    /// An empty cache, which is synced once so many [feeds](Self::feed) have listed.
    pub fn new(feeds: usize) -> Self {
        let (unsynced, touches) = (watch::Sender::new(feeds), broadcast::Sender::new(BACKLOG));
        Self { state: RwLock::default(), feeds, unsynced, restart: watch::Sender::default(), touches }
    }

    /// The state. Do not hold it across an await.
    pub fn read(&self) -> RwLockReadGuard<'_, S> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Returns once every feed has listed.
    pub async fn synced(&self) {
        drop(self.unsynced.subscribe().wait_for(|unsynced| *unsynced == 0).await);
    }

    /// Has every feed list again, and returns when the cache holds all that was written before this call.
    pub async fn refresh(&self) {
        self.unsynced.send_replace(self.feeds);
        self.restart.send_replace(());
        self.synced().await;
    }

    /// Tells of the changes from now on.
    pub fn subscribe(&self) -> Touches {
        Touches(self.touches.subscribe())
    }

    /// Follows the stream that `open` gives, for ever. `apply` makes a change and says whether it made a difference.
    pub async fn feed<T, C>(&self, open: impl Fn() -> C, mut apply: impl FnMut(Change<T>, &mut S) -> bool)
    where
        C: Stream<Item = Change<T>> + Unpin,
    {
        let mut restart = self.restart.subscribe();
        let (mut changes, mut has_listed) = (open(), false);
        loop {
            let change = tokio::select! {
                biased;
                _ = restart.changed() => {
                    (changes, has_listed) = (open(), false);
                    continue;
                }
                Some(change) = changes.next() => change,
            };
            let key = if let Change::One(key, _) = &change { Some(key.clone()) } else { None };
            if apply(change, &mut self.state.write().unwrap_or_else(PoisonError::into_inner)) {
                drop(self.touches.send(key));
            }
            if !std::mem::replace(&mut has_listed, true) {
                self.unsynced.send_modify(|unsynced| *unsynced = unsynced.saturating_sub(1));
            }
        }
    }
}

/// What has changed in a cache.
#[derive(Debug, PartialEq, Eq)]
pub enum Touched {
    /// These objects.
    Keys(BTreeSet<Key>),
    /// Perhaps anything.
    Anything,
}

/// A subscription to a cache.
pub struct Touches(broadcast::Receiver<Option<Key>>);

impl Touches {
    /// Waits for a change, and returns all that there have been. Cancelling it loses none.
    pub async fn next(&mut self) -> Touched {
        let mut keys = match self.0.recv().await {
            Ok(key) => key.map(|key| BTreeSet::from([key])),
            Err(RecvError::Lagged(_)) => None,
            Err(RecvError::Closed) => std::future::pending().await,
        };
        loop {
            match (self.0.try_recv(), &mut keys) {
                (Ok(Some(key)), Some(keys)) => drop(keys.insert(key)),
                (Ok(_) | Err(TryRecvError::Lagged(_)), _) => keys = None,
                (Err(_), _) => return keys.map_or(Touched::Anything, Touched::Keys),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::stream;

    use super::*;

    #[tokio::test]
    async fn a_refresh_lists_again_and_only_differences_are_told() {
        let key = |name: &str| (String::new(), name.to_owned());
        let (cache, lists) = (Cache::<BTreeMap<Key, u32>>::new(1), std::cell::Cell::new(0));
        let (sender, receiver) = futures::channel::mpsc::unbounded();
        let receiver = std::cell::Cell::new(Some(receiver));
        let open = || {
            lists.set(lists.get() + 1);
            stream::iter([Change::All([(key("a"), lists.get())].into())]).chain(stream::iter(receiver.take()).flatten())
        };
        let check = async {
            cache.synced().await;
            let mut touches = cache.subscribe();
            ["a", "b"].into_iter().for_each(|name| sender.unbounded_send(Change::One(key(name), Some(1))).unwrap());
            assert_eq!(touches.next().await, Touched::Keys([key("b")].into()));
            cache.refresh().await;
            assert_eq!(*cache.read(), [(key("a"), 2)].into());
            assert_eq!(touches.next().await, Touched::Anything);
        };
        tokio::select! {
            () = cache.feed(open, Change::apply) => unreachable!(),
            () = check => {}
        }
    }
}
