//! The platform process of a hosted cluster. It is its own supervisor, and the guest's only voice in the management
//! cluster.

mod reporter;

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::stream;
use garboard_api::conditions;
use garboard_api::config::ClusterOperator;
use garboard_cluster::{ApiError, Component, Credentials, Guest, Management, Name, RunError, keep_in};
use garboard_hosted::guest::{BOOTSTRAPPER, Charter, NOWHERE, REPORTER};
use garboard_release::{Sources, VERSION};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::Api;
use serde_json::json;
use tokio::time::{Instant, sleep};

use crate::pulls::NAMESPACE;
use crate::{Hindrance, RELEASE_APPLIER, Releases};

const RECHECK: Duration = Duration::from_secs(60);

/// What a guest's platform process is given.
pub struct Given {
    /// What the guest is.
    pub charter: Charter,
    /// What it is made from.
    pub sources: Sources,
    /// The [address](address_of) that is in those.
    pub address: Ipv4Addr,
    /// Its pull secret.
    pub pull_secret: Vec<u8>,
    /// Where its HostedControlPlane is.
    pub management: Management,
}

/// The addresses at which nodes reach `host`, as far as that can be told from here.
async fn addresses_of(host: &str) -> Vec<Ipv4Addr> {
    let found = tokio::net::lookup_host((host, 0)).await.into_iter().flatten();
    let usable = found.filter_map(|it| if let IpAddr::V4(address) = it.ip() { Some(address) } else { None });
    usable.filter(|it| !it.is_loopback()).collect()
}

/// One of them, for the guest's Service `kubernetes`.
pub async fn address_of(host: &str) -> Ipv4Addr {
    addresses_of(host).await.into_iter().min().unwrap_or_else(|| {
        tracing::warn!("{host} has no IPv4 address here yet, so pods cannot reach the Service kubernetes");
        NOWHERE
    })
}

/// Runs the process until it is ended, or until the guest's address has changed.
pub async fn run(component: &Component, credentials: &Credentials, given: Given) -> Result<(), RunError> {
    let Given { charter, sources, address, pull_secret, management } = given;
    let connect = async |name| Guest::connect(&credentials.path(name)).await;
    let (admin, applier, reader) =
        (connect(BOOTSTRAPPER).await?, connect(RELEASE_APPLIER).await?, connect(REPORTER).await?);
    let releases = Releases::from(sources);
    let bootstrap = async || {
        let last = std::cell::RefCell::new(Vec::new());
        let hindered = |hindrances: Vec<Hindrance>| {
            let is_news = last.replace(hindrances.clone()) != hindrances;
            hindrances.iter().filter(|it| is_news && it.is_final).for_each(|it| tracing::warn!("{}", it.message));
        };
        crate::bootstrap(admin.client(), releases.clone(), hindered).await;
        tracing::info!("the platform release is applied");
    };
    // Bootstrap writes the ledger, so a replica that joins a running leader must leave it out.
    if !has_run(operator(&applier, Name::Platform).await.as_ref()) {
        bootstrap().await;
        // No object of the cluster release may get in ahead of admission.
        until(&applier, Name::Base, |base| {
            base.status.as_ref().is_some_and(|it| conditions::is_true(&it.conditions, "Available"))
        })
        .await;
    }
    let watch_over = async {
        loop {
            sleep(RECHECK).await;
            if operator(&applier, Name::Platform).await.is_none() {
                bootstrap().await;
            }
            let addresses = addresses_of(&charter.endpoint.host).await;
            if !addresses.is_empty() && !addresses.contains(&address) {
                return tracing::info!("{} has moved; starting afresh", charter.endpoint.host);
            }
        }
    };
    let lead = async || {
        tokio::join!(
            reporter::run(&reader, &admin, &management, &charter),
            keep_pull_settings(&admin, &charter, &pull_secret)
        );
    };
    tokio::select! {
        ran = crate::run_beside(component, credentials, releases.clone(), lead) => ran,
        () = watch_over => Ok(()),
    }
}

/// Returns once the guest has what `base` needs. Until then its watches would fail, and wait ever longer to try again.
pub async fn until_bootstrapped(base: &Guest) {
    until(base, Name::Base, |_| true).await;
}

async fn until(guest: &Guest, name: Name, holds: impl Fn(&ClusterOperator) -> bool) {
    let began = Instant::now();
    while !operator(guest, name).await.as_ref().is_some_and(&holds) {
        pause(began).await;
    }
}

async fn pause(began: Instant) {
    sleep((began.elapsed() / 100).clamp(Duration::from_millis(100), Duration::from_secs(2))).await;
}

/// Waits for the API server to answer. Nothing if it refuses.
async fn operator(guest: &Guest, name: Name) -> Option<ClusterOperator> {
    let (api, began, mut has_warned) = (Api::<ClusterOperator>::all(guest.client()), Instant::now(), false);
    loop {
        match api.get(name.operator()).await.map_err(ApiError::from) {
            Ok(operator) => return Some(operator),
            Err(error) if matches!(error.code(), Some(403 | 404)) => return None,
            Err(error) if !std::mem::replace(&mut has_warned, true) => tracing::info!("waiting: {error}"),
            Err(_) => {}
        }
        pause(began).await;
    }
}

/// Whether this version of the process has led before.
fn has_run(platform: Option<&ClusterOperator>) -> bool {
    let status = platform.and_then(|operator| operator.status.as_ref());
    status.is_some_and(|status| !status.conditions.is_empty() && status.versions.iter().any(|it| it.version == VERSION))
}

/// They are the HostedCluster's to change.
async fn keep_pull_settings(admin: &Guest, charter: &Charter, pull_secret: &[u8]) {
    let secret = json!({ "type": "kubernetes.io/dockerconfigjson", "data": { ".dockerconfigjson": STANDARD.encode(pull_secret) } });
    let (client, bundle) =
        (admin.client(), charter.trust_bundle.as_ref().map(|text| json!({ "data": { "ca-bundle.crt": text } })));
    tokio::join!(
        keep_in::<Secret>(&client, NAMESPACE, "pull-secret", stream::iter([secret])),
        keep_in::<ConfigMap>(&client, NAMESPACE, "user-ca-bundle", stream::iter(bundle)),
    );
}
