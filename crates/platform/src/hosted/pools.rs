//! The NodePools of one cluster.

use garboard_api::hypershift::NodePool;
use garboard_hosted::claim::finalizer_patch;
use garboard_hosted::object::{Id, Kind};
use garboard_hosted::pools::{self, Host, PoolRelease};
use jiff::Timestamp;
use serde_json::json;

use super::store::{Error, Store, typed};

pub(super) async fn list(store: &Store, cluster: &Id) -> Result<Vec<NodePool>, Error> {
    let all = store.list(Kind::POOL, &cluster.namespace, "").await?.into_iter();
    all.filter(|(_, pool)| pool["spec"]["clusterName"] == cluster.name).map(|(id, pool)| typed(&id, pool)).collect()
}

fn id(pool: &NodePool) -> Id {
    let [namespace, name] = [&pool.metadata.namespace, &pool.metadata.name].map(|it| it.as_deref().unwrap_or_default());
    Id::new(Kind::POOL, namespace, name)
}

/// Gives a pool the finalizer, or lets it go. Returns it as it then is.
pub(super) async fn hold(store: &Store, pool: &NodePool, host: Option<Host<'_>>) -> Result<NodePool, Error> {
    let is_needed = pools::needs_finalizer(pool, host);
    let may_change = !is_needed || pool.metadata.deletion_timestamp.is_none();
    match finalizer_patch(&pool.metadata, is_needed).filter(|_| may_change) {
        Some(patch) => typed(&id(pool), store.merge(&id(pool), &patch).await?),
        None => Ok(pool.clone()),
    }
}

pub(super) async fn tend(
    store: &Store,
    pool: &NodePool,
    release: &PoolRelease,
    host: Option<Host<'_>>,
) -> Result<(), Error> {
    let pool = hold(store, pool, host).await?;
    let status = pools::status(&pool, release, host, Timestamp::now());
    if pool.status.as_ref() != Some(&status) && pool.metadata.deletion_timestamp.is_none() {
        store.replace_status(&id(&pool), &json!(NodePool { status: Some(status), ..pool })).await?;
    }
    Ok(())
}
