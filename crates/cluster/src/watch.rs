//! Watches that outlast the API server's absence.

use std::fmt::Debug;
use std::time::Duration;

use futures::future::Either;
use futures::{Stream, StreamExt};
use kube::runtime::watcher;
pub use kube::runtime::watcher::{Config, Event};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use tokio::sync::watch::Receiver;

use crate::Backoff;

/// How many objects to list at a time. A page is held whole while it is read, and the allocator keeps that memory.
pub const PAGE: u32 = 200;
/// The same, for whole objects that may be large.
pub const SHORT_PAGE: u32 = 50;

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(3));

/// The events of a watch, without end. After a gap that cannot be bridged it lists again, from `Init` to `InitDone`.
pub fn follow<K>(api: Api<K>, config: Config) -> impl Stream<Item = Event<K>> + Send + Unpin + use<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let url = api.resource_url().to_owned();
    let (mut retry, mut warned) = (RETRY, false);
    let page = config.page_size.map_or(PAGE, |asked| asked.min(PAGE));
    let events = watcher(api, config.page_size(page)).filter_map(move |event| {
        let pause = match &event {
            // Every attempt to list begins with `Init`, so that is no sign of success.
            Ok(Event::Init) => None,
            Ok(_) => {
                (retry, warned) = (RETRY, false);
                None
            }
            Err(error) => {
                // The first watch of a new kind is turned away while the API server fills its cache.
                let is_busy =
                    matches!(error, watcher::Error::WatchStartFailed(kube::Error::Api(status)) if status.code == 429);
                if !is_busy && !std::mem::replace(&mut warned, true) {
                    tracing::warn!("the watch of {url} is interrupted: {error}");
                }
                Some(retry.fail())
            }
        };
        async move {
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            event.ok()
        }
    });
    events.boxed()
}

/// The present value of `receiver`, if it has one, and each later one.
pub fn values<T: Clone + Send + Sync + 'static>(
    mut receiver: Receiver<Option<T>>,
) -> impl Stream<Item = T> + Send + Unpin {
    receiver.mark_changed();
    let changes = futures::stream::unfold(receiver, async |mut receiver| {
        receiver.changed().await.ok()?;
        let value = receiver.borrow_and_update().clone();
        Some((value, receiver))
    });
    changes.filter_map(std::future::ready).boxed()
}

/// The latest of each of two streams, whenever either moves on and both have begun.
pub fn pairs<A: Clone, B: Clone>(
    first: impl Stream<Item = A> + Unpin,
    second: impl Stream<Item = B> + Unpin,
) -> impl Stream<Item = (A, B)> + Unpin {
    let mut latest = (None, None);
    futures::stream::select(first.map(Either::Left), second.map(Either::Right)).filter_map(move |change| {
        match change {
            Either::Left(new) => latest.0 = Some(new),
            Either::Right(new) => latest.1 = Some(new),
        }
        std::future::ready(latest.0.clone().zip(latest.1.clone()))
    })
}

/// The events of one object.
pub fn follow_one<K>(api: Api<K>, name: &str) -> impl Stream<Item = Event<K>> + Send + Unpin + use<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    follow(api, Config::default().fields(&format!("metadata.name={name}")))
}
