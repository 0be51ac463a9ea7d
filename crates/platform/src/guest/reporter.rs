//! Keeps `status.guest` of a guest's HostedControlPlane.

use std::collections::BTreeMap;
use std::time::Duration;

use axum::http::Request;
use garboard_api::config::{ClusterOperator, ClusterVersion};
use garboard_api::hypershift::{GuestReport, HostedControlPlane};
use garboard_cluster::cache::{Cache, Key, changes};
use garboard_cluster::watch::Config;
use garboard_cluster::{ApiError, Backoff, Guest, Management};
use garboard_hosted::guest::{self, Charter};
use kube::Api;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

const RETRY: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(10));
const PROBE_PERIOD: Duration = Duration::from_secs(60);
const PROBE_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Seen {
    versions: BTreeMap<Key, ClusterVersion>,
    operators: BTreeMap<Key, ClusterOperator>,
    nodes: BTreeMap<Key, Option<String>>,
    /// What the HostedControlPlane has.
    told: BTreeMap<Key, GuestReport>,
}

pub(super) async fn run(reader: &Guest, admin: &Guest, management: &Management, charter: &Charter) {
    let ((namespace, name), cache, unreached) =
        (&charter.control_plane, Cache::<Seen>::new(4), watch::Sender::new(None));
    let planes = Api::<HostedControlPlane>::namespaced(management.client(), namespace);
    let own = |operator: ClusterOperator| operator.metadata.name.as_ref()?.starts_with("garboard-").then_some(operator);
    let told = |plane: HostedControlPlane| Some(plane.status.and_then(|status| status.guest).unwrap_or_default());
    tokio::join!(
        cache.feed(
            || changes(Api::all(reader.client()), Config::default(), Some),
            |change, seen| change.apply(&mut seen.versions)
        ),
        cache.feed(
            || changes(Api::all(reader.client()), Config::default(), own),
            |change, seen| change.apply(&mut seen.operators)
        ),
        cache.feed(
            || changes(Api::all(reader.client()), Config::default(), guest::ready_node),
            |change, seen| change.apply(&mut seen.nodes)
        ),
        cache.feed(|| changes(planes.clone(), Config::default(), told), |change, seen| change.apply(&mut seen.told)),
        keep_probing(admin, &cache, &unreached),
        keep_telling(&planes, name, &cache, unreached.subscribe()),
    );
}

async fn keep_telling(
    planes: &Api<HostedControlPlane>,
    name: &str,
    cache: &Cache<Seen>,
    mut unreached: watch::Receiver<Option<String>>,
) {
    cache.synced().await;
    let (mut touches, mut retry) = (cache.subscribe(), RETRY);
    loop {
        let patch = {
            let seen = cache.read();
            let mut report = guest::report(seen.versions.values().next(), seen.operators.values(), seen.nodes.values());
            report.unreached_node.clone_from(&unreached.borrow_and_update());
            seen.told.values().next().filter(|told| **told != report).map(|_| replacing(&report))
        };
        if let Some(patch) = patch
            && let Err(error) = planes.patch_status(name, &PatchParams::default(), &Patch::Merge(patch)).await
        {
            tracing::warn!("cannot report to the management cluster: {}", ApiError::from(error));
            sleep(retry.fail()).await;
            continue;
        }
        retry.reset();
        tokio::select! {
            _ = touches.next() => {}
            _ = unreached.changed() => {}
        }
    }
}

/// A merge patch keeps the fields that it leaves out.
fn replacing(report: &GuestReport) -> Value {
    let mut fields = json!(report);
    for optional in ["conditions", "pools", "unreachedNode"] {
        fields[optional] = fields[optional].take();
    }
    json!({ "status": { "guest": fields } })
}

/// Has the API server call one kubelet, as it does for `oc logs`.
async fn keep_probing(admin: &Guest, cache: &Cache<Seen>, unreached: &watch::Sender<Option<String>>) {
    let (mut touches, mut retry) = (cache.subscribe(), RETRY);
    loop {
        let node = cache.read().nodes.keys().next().map(|(_, name)| name.clone());
        let Some(node) = node else {
            unreached.send_replace(None);
            touches.next().await;
            continue;
        };
        let request = Request::get(format!("/api/v1/nodes/{node}/proxy/healthz")).body(Vec::new()).unwrap_or_default();
        let is_reached = matches!(timeout(PROBE_PATIENCE, admin.client().request_text(request)).await, Ok(Ok(_)));
        let cause =
            format!("The API server cannot reach the kubelet of {node}; it needs a route to the node's InternalIP");
        unreached.send_replace((!is_reached).then_some(cause));
        sleep(if is_reached { PROBE_PERIOD } else { retry.fail() }).await;
    }
}
