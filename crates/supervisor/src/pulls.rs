//! Gives the local nodes the cluster's mirror sets, pull secret and CAs. `docs/pulls.md` has the behaviour.
//!
//! ```text
//! API ─▶ Observed ─▶ Access ───┬─▶ Layout ─▶ the shared folder ─▶ containerd, kubelet
//!                              │                                      │
//!                              └─▶ route ◀── endpoint ◀───────────────┘
//!                                               └─▶ mirrors, the host's loopback
//! ```

mod endpoint;
mod layout;
mod request;
mod route;
mod store;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use garboard_cluster::cache::Cache;
use garboard_cluster::{Backoff, Client};
use garboard_platform::pulls::{self, Observed};
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

use self::endpoint::Endpoint;
use self::layout::Layout;

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));

/// Serves the nodes' mirror endpoint on `listener` and keeps their files in `shared`, for ever.
///
/// `written` is called whenever the files have been brought up to date. Without a `client`, there are no settings.
pub(crate) async fn serve(client: Option<Client>, listener: TcpListener, shared: &Path, written: impl Fn()) {
    let cache = Cache::new(if client.is_some() { pulls::FEEDS } else { 0 });
    let feed = OptionFuture::from(client.map(|client| pulls::feed(client, &cache)));
    tokio::join!(feed, follow(&cache, listener, shared, written));
}

async fn follow(cache: &Cache<Observed>, listener: TcpListener, shared: &Path, written: impl Fn()) {
    let address = persist(async || listener.local_addr().map_err(|error| error.to_string())).await;
    let endpoint = Arc::new(Endpoint::default());
    let keep = async {
        cache.synced().await;
        let mut touches = cache.subscribe();
        let (mut warned, mut stored) = (BTreeSet::new(), None);
        loop {
            let is_news = persist(async || {
                let observed = cache.read().clone();
                let read = spawn_blocking(move || observed.access()).await;
                let (settings, warnings) = read.map_err(|error| error.to_string())?;
                warnings.difference(&warned).for_each(|warning| tracing::warn!("{warning}"));
                warned = warnings;
                if stored.as_ref() == Some(&settings) {
                    return Ok(false);
                }
                stored = None;
                // The endpoint goes first, so that it is ready for whatever the files send to it.
                endpoint.adopt(settings.clone());
                let shared = shared.to_owned();
                let write = move || store::write(&shared, &Layout::new(&settings, address)).map(|()| settings);
                let outcome = spawn_blocking(write).await.map_err(|error| error.to_string())?;
                stored = Some(outcome.map_err(|error| error.to_string())?);
                Ok(true)
            });
            if is_news.await {
                written();
            }
            touches.next().await;
        }
    };
    tokio::join!(Arc::clone(&endpoint).serve(listener), keep);
}

/// Tries until it succeeds.
async fn persist<T>(mut attempt: impl AsyncFnMut() -> Result<T, String>) -> T {
    let mut retry = RETRY;
    loop {
        match attempt().await {
            Ok(outcome) => return outcome,
            Err(cause) => tracing::warn!("cannot configure the nodes' image pulls: {cause}"),
        }
        tokio::time::sleep(retry.fail()).await;
    }
}
