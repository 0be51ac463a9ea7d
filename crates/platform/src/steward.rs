//! Runs beside the shared etcd: gives each tenant its user and prefix, purges them, and compacts the history.

mod gateway;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use futures::StreamExt;
use garboard_cluster::cache::{Key, changes};
use garboard_cluster::watch::Config;
use garboard_cluster::{ApiError, Backoff, Management};
use garboard_hosted::NAMESPACE;
use garboard_hosted::object::ASIDE;
use garboard_hosted::shared::{FINALIZER, GRANTED, PURGE, TENANCY};
use k8s_openapi::api::core::v1::ConfigMap;
use kube::api::{ObjectMeta, Patch, PatchParams};
use kube::{Api, ResourceExt};
use serde_json::json;
use tokio::time::{interval, sleep};

pub use self::gateway::Gateway;

const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
/// As often as an API server would.
const COMPACTION: Duration = Duration::from_secs(300);

/// Runs for ever.
pub async fn run(management: &Management, etcd: &Gateway) {
    tokio::join!(serve_tenants(Api::namespaced(management.client(), NAMESPACE), etcd), keep_compacted(etcd));
}

async fn serve_tenants(api: Api<ConfigMap>, etcd: &Gateway) {
    let slim = |map: ConfigMap| map.name_any().starts_with(TENANCY).then_some(map.metadata);
    let mut changes = changes(api.clone(), Config::default().labels(ASIDE), slim);
    // Each is granted once more after a start, in case etcd has lost its data.
    let (mut tenancies, mut granted, mut retry) = (BTreeMap::<Key, ObjectMeta>::new(), BTreeSet::new(), RETRY);
    loop {
        let mut failure = None;
        for ((_, name), tenancy) in &tenancies {
            failure = serve(&api, etcd, name, tenancy, &mut granted).await.err().or(failure);
        }
        match &failure {
            Some(cause) => tracing::warn!("cannot serve a tenant yet: {cause}"),
            None => retry.reset(),
        }
        tokio::select! {
            Some(change) = changes.next() => drop(change.apply(&mut tenancies)),
            () = sleep(if failure.is_some() { retry.fail() } else { COMPACTION }) => {}
        }
    }
}

async fn serve(
    api: &Api<ConfigMap>,
    etcd: &Gateway,
    name: &str,
    tenancy: &ObjectMeta,
    granted: &mut BTreeSet<String>,
) -> Result<(), String> {
    let uid = name.trim_start_matches(TENANCY);
    let is_marked = |key: &str| tenancy.annotations.as_ref().is_some_and(|annotations| annotations.contains_key(key));
    let change = if tenancy.deletion_timestamp.is_some() {
        if is_marked(PURGE) {
            etcd.session().await?.purge(uid).await?;
        }
        granted.remove(uid);
        json!({ "finalizers": Vec::from_iter(tenancy.finalizers.iter().flatten().filter(|it| *it != FINALIZER)) })
    } else {
        if !granted.contains(uid) {
            etcd.session().await?.grant(uid).await?;
            granted.insert(uid.into());
        }
        if is_marked(GRANTED) {
            return Ok(());
        }
        json!({ "annotations": { GRANTED: "true" }, "finalizers": [FINALIZER] })
    };
    let patched = api.patch(name, &PatchParams::default(), &Patch::Merge(json!({ "metadata": change }))).await;
    patched
        .map_err(ApiError::from)
        .err()
        .filter(|error| !error.is_not_found())
        .map_or(Ok(()), |error| Err(error.to_string()))
}

/// Each time up to the revision of the time before, so that watches have that long to catch up.
async fn keep_compacted(etcd: &Gateway) {
    let (mut ticks, mut former) = (interval(COMPACTION), None);
    ticks.tick().await;
    loop {
        ticks.tick().await;
        match async { etcd.session().await?.compact(former).await }.await {
            Ok(revision) => former = Some(revision),
            Err(cause) => tracing::warn!("cannot compact: {cause}"),
        }
    }
}
