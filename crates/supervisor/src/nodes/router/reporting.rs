//! Writes the router's verdict into each Route's status.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use garboard_api::route::{Route, RouteIngress};
use garboard_cluster::cache::{Cache, Key};
use garboard_cluster::{ApiError, Client};
use garboard_routes::world::{Verdicts, World};
use garboard_routes::{Rejection, status};
use jiff::Timestamp;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tokio::sync::watch;
use tokio::time::sleep;

use super::RETRY;

const WRITES_AT_ONCE: usize = 16;
/// After so many it looks again, so that a new Route does not wait for thousands of others.
const WRITES_IN_A_ROW: usize = 128;

pub(super) async fn report(
    client: &Client,
    domain: &str,
    world: &Cache<World>,
    mut verdicts: watch::Receiver<Verdicts>,
) {
    // The version that each write was based on. There is nothing to add until the watch moves on.
    let mut written = BTreeMap::<Key, String>::new();
    loop {
        let patches = {
            let (world, now) = (world.read(), Timestamp::now());
            written.retain(|key, version| world.routes.get(key).is_some_and(|seen| seen.version == *version));
            let patch = |(key, (version, rejection)): (&Key, &(String, Option<Rejection>))| {
                let seen =
                    world.routes.get(key).filter(|seen| seen.version == *version && !written.contains_key(key))?;
                Some((
                    key.clone(),
                    version.clone(),
                    status::reported(&seen.ingress, (&seen.host, domain), rejection.as_ref(), now)?,
                ))
            };
            Vec::from_iter(verdicts.borrow_and_update().iter().filter_map(patch).take(WRITES_IN_A_ROW))
        };
        if patches.is_empty() {
            drop(verdicts.changed().await);
        }
        let write = async |(key, version, ingress): (Key, String, Vec<RouteIngress>)| {
            let patch =
                Patch::Merge(json!({ "metadata": { "resourceVersion": version }, "status": { "ingress": ingress } }));
            match Api::<Route>::namespaced(client.clone(), &key.0)
                .patch_status(&key.1, &PatchParams::default(), &patch)
                .await
                .map_err(ApiError::from)
            {
                Err(error) if !error.is_conflict() && !error.is_not_found() => {
                    tracing::warn!("cannot report on Route {}/{}: {error}", key.0, key.1);
                    sleep(RETRY).await;
                    error.code().is_some_and(|code| code == 422).then_some((key, version))
                }
                _ => Some((key, version)),
            }
        };
        written.extend(
            stream::iter(patches)
                .map(write)
                .buffer_unordered(WRITES_AT_ONCE)
                .collect::<Vec<_>>()
                .await
                .into_iter()
                .flatten(),
        );
    }
}
