//! The APIService, and whether clients can use the API through it.

use std::time::Duration;

use axum::http::Request;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use futures::StreamExt;
use garboard_cluster::{ApiError, Backoff, Client, Health, Reporter, Server};
use garboard_policy::project::{API_VERSION, GROUP};
use jiff::Timestamp;
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::watch::{Receiver, Sender};
use tokio::time::{Instant, timeout};

use super::{GRACE, SERVICE, unavailable};

const NAME: &str = "v1.project.openshift.io";
const AGGREGATED_DISCOVERY: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const PROBES: Backoff = Backoff::new(Duration::from_millis(5), Duration::from_secs(1));
const NUDGES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));

/// Keeps the APIService, and `reporter` informed, for ever.
pub(super) async fn keep(client: &Client, server: &Server, namespace: &str, port: u16, reporter: &Reporter) {
    let wanted = server.authority().map(|authority| {
        json!({ "spec": {
            "group": GROUP, "version": "v1", "groupPriorityMinimum": 9900, "versionPriority": 15,
            "service": { "namespace": namespace, "name": SERVICE, "port": port },
            "caBundle": STANDARD.encode(authority),
        } })
    });
    let live = Sender::new(Value::Null);
    let note = |_: &Value, kept: &Value| {
        live.send_if_modified(|known| std::mem::replace(known, kept.clone()) != *kept);
    };
    tokio::join!(
        garboard_cluster::keep::<APIService>(client, NAME, wanted, note),
        report(client, live.subscribe(), reporter),
    );
}

async fn report(client: &Client, mut live: Receiver<Value>, reporter: &Reporter) {
    loop {
        let (began, mut probes, mut nudges) = (Instant::now(), PROBES, NUDGES);
        let mut next_nudge = began + nudges.fail();
        loop {
            let service = live.borrow_and_update().clone();
            let probed = timeout(GRACE, probe(client, &service)).await;
            let Err(cause) = probed.unwrap_or_else(|_| Err("it does not answer".into())) else { break };
            if began.elapsed() > GRACE {
                reporter.report(unavailable(&cause));
            }
            // A write during the API server's first check would only make it start again.
            if !service["status"]["conditions"].is_null() && Instant::now() > next_nudge {
                nudge(client).await;
                next_nudge = Instant::now() + nudges.fail();
            }
            drop(timeout(probes.fail(), live.changed()).await);
        }
        tracing::debug!("the Projects API is available after {:?}", began.elapsed());
        reporter.report(Health::Working("The Projects API is available".into()));
        if live.changed().await.is_err() {
            return;
        }
    }
}

/// The condition alone will not do: after a move to another port it still speaks of the old one, and discovery, which
/// `oc get` starts from, lags behind it.
async fn probe(client: &Client, service: &Value) -> Result<(), String> {
    let Some(condition) = find(&service["status"]["conditions"], |condition| condition["type"] == "Available") else {
        return Err(format!("APIService {NAME} is not written or not checked yet"));
    };
    if condition["status"] != "True" {
        return Err(condition["message"].as_str().unwrap_or_default().into());
    }
    get(client, &format!("/apis/{API_VERSION}"), "application/json").await?;
    let discovery = get(client, "/apis", AGGREGATED_DISCOVERY).await?;
    let group = find(&discovery["items"], |group| group["metadata"]["name"] == GROUP);
    let version = group.and_then(|group| find(&group["versions"], |version| version["freshness"] == "Current"));
    version.map(drop).ok_or_else(|| "the API server's discovery does not list it yet".into())
}

fn find(list: &Value, is_wanted: impl Fn(&Value) -> bool) -> Option<&Value> {
    list.as_array()?.iter().find(|item| is_wanted(item))
}

async fn get(client: &Client, path: &str, accept: &str) -> Result<Value, String> {
    let request = Request::get(path).header("accept", accept).body(Vec::new()).map_err(|error| error.to_string())?;
    client.request(request).await.map_err(|error| ApiError::from(error).to_string())
}

/// After an outage the API server checks ever more rarely, but at once when the APIService changes.
async fn nudge(client: &Client) {
    let patch =
        Patch::Merge(json!({ "metadata": { "annotations": { "garboard/recheck": Timestamp::now().to_string() } } }));
    if let Err(error) = Api::<APIService>::all(client.clone()).patch(NAME, &PatchParams::default(), &patch).await {
        tracing::debug!("cannot have APIService {NAME} checked again: {}", ApiError::from(error));
    }
}
