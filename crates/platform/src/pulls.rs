//! Watches the objects that configure pulls, for the nodes and for updates.

mod observed;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::time::{Duration, Instant};

use garboard_api::config::{ImageDigestMirrorSet, ImageMirrors, ImageTagMirrorSet, Proxy};
use garboard_cluster::Client;
use garboard_cluster::cache::{Cache, Key, changes};
use garboard_cluster::watch::Config;
use garboard_images::registry::Access;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::ListParams;
use kube::core::DeserializeGuard;
use kube::{Api, Resource};
use serde::de::DeserializeOwned;

use self::observed::{BUNDLE_KEY, MirrorSet, PULL_SECRET, PULL_SECRET_KEY};
pub use self::observed::{NAMESPACE, Observed};

/// How many feeds the cache of [`feed`] has.
pub const FEEDS: usize = 5;
const POLL: Duration = Duration::from_millis(25);
const PATIENCE: Duration = Duration::from_secs(20);

/// How the cluster reaches registries now.
pub(crate) async fn access(client: Client) -> Access {
    let cache = Cache::new(FEEDS);
    tokio::select! {
        () = feed(client, &cache) => {}
        () = cache.synced() => {}
    }
    let (access, warnings) = cache.read().access();
    warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
    access
}

/// Keeps `cache` current, for ever.
pub async fn feed(client: Client, cache: &Cache<Observed>) {
    let digest_set = |set| mirror_set(set, |set: ImageDigestMirrorSet| set.spec.image_digest_mirrors);
    let tag_set = |set| mirror_set(set, |set: ImageTagMirrorSet| set.spec.image_tag_mirrors);
    let trusted_name = |proxy: DeserializeGuard<Proxy>| {
        let warn = |cause: &_| tracing::warn!("Proxy cluster: it is ignored until you correct it: {cause}");
        Some(proxy.0.inspect_err(warn).ok()?.spec.trusted_ca?.name)
    };
    let auth = |secret: Secret| Some(secret.data.unwrap_or_default().remove(PULL_SECRET_KEY).unwrap_or_default().0);
    let bundle = |map: ConfigMap| Some(map.data.unwrap_or_default().remove(BUNDLE_KEY).unwrap_or_default());
    tokio::join!(
        feed_part(cache, Api::all(client.clone()), None, digest_set, |all| &mut all.digest_sets),
        feed_part(cache, Api::all(client.clone()), None, tag_set, |all| &mut all.tag_sets),
        feed_part(cache, Api::all(client.clone()), Some("cluster"), trusted_name, |all| &mut all.trusted_name),
        feed_part(cache, Api::namespaced(client.clone(), NAMESPACE), Some(PULL_SECRET), auth, |all| &mut all
            .pull_secret),
        feed_part(cache, Api::namespaced(client, NAMESPACE), None, bundle, |all| &mut all.bundles),
    );
}

fn mirror_set<K>(set: DeserializeGuard<K>, entries: fn(K) -> Vec<ImageMirrors>) -> Option<MirrorSet> {
    Some(set.0.map(entries).map_err(|invalid| invalid.to_string()))
}

async fn feed_part<K, T: PartialEq>(
    cache: &Cache<Observed>,
    api: Api<K>,
    name: Option<&str>,
    slim: impl Fn(K) -> Option<T> + Copy,
    part: fn(&mut Observed) -> &mut BTreeMap<Key, T>,
) where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    let field_selector = name.map(|name| format!("metadata.name={name}"));
    // A watch that starts before the API serves would back off for seconds, and the nodes wait for it.
    let probe = ListParams { field_selector: field_selector.clone(), limit: Some(1), ..ListParams::default() };
    let began = Instant::now();
    while api.list(&probe).await.is_err() && began.elapsed() < PATIENCE {
        tokio::time::sleep(POLL).await;
    }
    let config = Config { field_selector, ..Config::default() };
    cache.feed(|| changes(api.clone(), config.clone(), slim), |change, all| change.apply(part(all))).await;
}
