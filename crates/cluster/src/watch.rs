//! Watches that outlast the API server's absence.

use std::fmt::Debug;
use std::time::Duration;

use futures::{Stream, StreamExt};
use kube::runtime::watcher;
pub use kube::runtime::watcher::{Config, Event};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use crate::Backoff;

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(3));

/// The events of a watch, without end. After a gap that cannot be bridged it lists again, from `Init` to `InitDone`.
pub fn follow<K>(api: Api<K>, config: Config) -> impl Stream<Item = Event<K>> + Send + Unpin + use<K>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let url = api.resource_url().to_owned();
    let (mut retry, mut warned) = (RETRY, false);
    let events = watcher(api, config).filter_map(move |event| {
        let pause = match &event {
            // Every attempt to list begins with `Init`, so that is no sign of success.
            Ok(Event::Init) => None,
            Ok(_) => {
                (retry, warned) = (RETRY, false);
                None
            }
            Err(error) => {
                if !std::mem::replace(&mut warned, true) {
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
