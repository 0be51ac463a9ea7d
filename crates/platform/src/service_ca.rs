//! The service CA: certificates for Services, and bundles for whatever asks.
//!
//! It holds only the names and versions of the objects that concern it, and reads one afresh when that has changed.

mod authority;
mod board;
mod tending;

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::time::Duration;

use futures::stream::{self, LocalBoxStream};
use futures::{FutureExt, StreamExt};
use garboard_api::config::Proxy;
use garboard_cluster::cache::{Change, Key, changes};
use garboard_cluster::watch::Config;
use garboard_cluster::{Backoff, Client, Objects};
use garboard_policy::service_ca::{EVERYWHERE, TRUSTED_LABEL, annotation, wants_bundle};
use k8s_openapi::api::admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration};
use k8s_openapi::api::core::v1::{ConfigMap, Namespace, Secret, Service};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::core::{ObjectMeta, PartialObjectMeta};
use kube::{Api, Resource};
use tokio::time::{Instant, sleep_until};

use self::authority::Signer;
use self::board::Board;
use self::tending::Tending;

/// On the Secrets that it makes, so that it need watch no others.
const LABEL: &str = "service-ca.garboard.internal/made";
const RETRY: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(60));
/// For what expires, and for the system's authorities.
const RESYNC: Duration = Duration::from_secs(6 * 3600);
const BATCH: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Subject {
    Service,
    Mutating,
    Validating,
    ApiService,
    Crd,
    ConfigMap,
    /// These are not tended themselves, and bear on others.
    Namespace,
    Secret,
    Proxy,
}

type Item = (Subject, Key);

/// What is noted of an object that concerns it: its version, or for a Secret the name of its Service too.
type Note = fn(&ObjectMeta) -> Option<String>;

fn watch<K>(
    client: &Client,
    subject: Subject,
    config: Config,
    note: Note,
) -> LocalBoxStream<'static, (Subject, Change<String>)>
where
    K: Resource<DynamicType = ()> + Clone + Debug + Send + 'static,
{
    let all = changes(Api::all(client.clone()), config, move |object: PartialObjectMeta<K>| note(&object.metadata));
    all.map(move |change| (subject, change)).boxed_local()
}

fn watches(client: &Client) -> [LocalBoxStream<'static, (Subject, Change<String>)>; 9] {
    let asking: Note = |it| it.resource_version.clone().filter(|_| it.annotations.as_ref().is_some_and(wants_bundle));
    let map: Note = |it| {
        let is_trusting = it.labels.as_ref().is_some_and(|labels| labels.contains_key(TRUSTED_LABEL));
        let bears_on_trust = it.namespace.as_deref() == Some(crate::pulls::NAMESPACE);
        let is_asking = it.annotations.as_ref().is_some_and(wants_bundle) || it.name.as_deref() == Some(EVERYWHERE);
        it.resource_version.clone().filter(|_| is_trusting || bears_on_trust || is_asking)
    };
    let service: Note =
        |it| annotation(it.annotations.as_ref()?, "serving-cert-secret-name").and(it.resource_version.clone());
    let secret: Note = |it| {
        let service = it.annotations.as_ref().and_then(|all| annotation(all, "originating-service-name"));
        Some(format!("{} {}", service.unwrap_or_default(), it.resource_version.as_ref()?))
    };
    let all = Config::default;
    [
        watch::<Service>(client, Subject::Service, all(), service),
        watch::<MutatingWebhookConfiguration>(client, Subject::Mutating, all(), asking),
        watch::<ValidatingWebhookConfiguration>(client, Subject::Validating, all(), asking),
        watch::<APIService>(client, Subject::ApiService, all(), asking),
        watch::<CustomResourceDefinition>(client, Subject::Crd, all(), asking),
        watch::<ConfigMap>(client, Subject::ConfigMap, all(), map),
        watch::<Namespace>(client, Subject::Namespace, all(), |it| it.deletion_timestamp.is_none().then(String::new)),
        watch::<Secret>(client, Subject::Secret, all().labels(LABEL), secret),
        watch::<Proxy>(client, Subject::Proxy, all(), |it| it.resource_version.clone()),
    ]
}

pub(crate) async fn run(client: &Client) {
    let (mut changes, objects) = (stream::select_all(watches(client)), Objects::new(client.clone()));
    let (mut board, mut basis) = (Board::new(), None::<(Signer, String)>);
    let (mut failed, mut retry) = (BTreeSet::new(), RETRY);
    let (mut retry_at, mut resync_at) = (Instant::now(), Instant::now() + RESYNC);
    loop {
        std::iter::from_fn(|| changes.next().now_or_never().flatten()).for_each(|change| board.take(change));
        let now = Instant::now();
        if now >= resync_at {
            (board.is_shaken, resync_at) = (true, now + RESYNC);
            board.doubt_all();
        }
        if board.is_shaken {
            match async {
                Ok::<_, authority::Error>((Signer::ensure(&objects).await?, authority::trusted(&objects).await?))
            }
            .await
            {
                Ok(new) => {
                    if basis
                        .as_ref()
                        .is_some_and(|(signer, trusted)| signer.bundle != new.0.bundle || *trusted != new.1)
                    {
                        board.doubt_all();
                    }
                    (basis, board.is_shaken) = (Some(new), false);
                }
                Err(error) => {
                    tracing::warn!("the service CA cannot sign: {error}");
                    tokio::time::sleep(retry.fail()).await;
                    continue;
                }
            }
        }
        if now >= retry_at {
            board.dirty.append(&mut failed);
        }
        let batch = Vec::from_iter(std::iter::from_fn(|| board.next()).take(BATCH));
        let Some((signer, trusted)) = basis.as_ref().filter(|_| !batch.is_empty()) else {
            if failed.is_empty() {
                retry.reset();
            }
            tokio::select! {
                Some(change) = changes.next() => board.take(change),
                () = sleep_until(if failed.is_empty() { resync_at } else { retry_at }) => {}
            }
            continue;
        };
        let tending = Tending { objects: &objects, signer, trusted, board: &board };
        let outcomes = futures::future::join_all(batch.iter().map(|item| tending.tend(item))).await;
        for (item @ (subject, key), outcome) in batch.iter().zip(outcomes) {
            match outcome {
                // The echo of its own write is no news.
                Ok(Some(version)) => board.written(item, version),
                Ok(None) => {}
                Err(error) => {
                    if failed.is_empty() {
                        retry_at = Instant::now() + retry.fail();
                    }
                    failed.insert(item.clone());
                    if !error.is_lost_race() {
                        tracing::warn!("the service CA cannot serve {subject:?} {}/{}: {error}", key.0, key.1);
                    }
                }
            }
        }
    }
}
