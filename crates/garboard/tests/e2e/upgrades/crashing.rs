//! An update in which `platform` is killed after every write that changes anything.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use axum::body::{Body, Bytes};
use axum::http::{HeaderMap, Method, Uri};
use garboard_host::process::{Signal, signal};

use super::*;
use crate::harness::{eventually, garboard, kill};

/// Stands between the release applier and the API server, and kills `victim` before it hears that a write succeeded.
fn assassin(cluster: &Cluster, victim: Arc<AtomicU32>) -> String {
    let client = cluster.https_client(&std::fs::read(cluster.dir.join("pki/ca.crt")).unwrap(), Some("release-applier"));
    let (server, turn) =
        (cluster.status()["apiUrl"].as_str().unwrap().to_owned(), Arc::new(tokio::sync::Mutex::new(())));
    let forward = async move |method: Method, uri: Uri, headers: HeaderMap, body: Bytes| {
        let request = client.request(method.clone(), format!("{server}{uri}")).headers(headers).body(body.clone());
        if method == Method::GET {
            let reply = request.send().await.unwrap();
            return (reply.status(), Body::from_stream(reply.bytes_stream()));
        }
        let _turn = turn.lock().await;
        if victim.load(Ordering::SeqCst) == 0 {
            return (axum::http::StatusCode::SERVICE_UNAVAILABLE, Body::empty());
        }
        let reply = request.send().await.unwrap();
        let (status, stored) = (reply.status(), reply.bytes().await.unwrap());
        let version = |json| serde_json::from_slice::<Value>(json).unwrap()["metadata"]["resourceVersion"].take();
        if status.is_success() && (method != Method::PUT || version(&body) != version(&stored)) {
            match victim.swap(0, Ordering::SeqCst) {
                0 => {}
                pid => kill(pid),
            }
        }
        (status, stored.into())
    };
    service::spawn(axum::Router::new().fallback(forward))
}

/// The cluster's folder but for one kubeconfig, which the supervisor would mend in the real one.
fn folder_with_applier(cluster: &Cluster, kubeconfig: &Value) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("pki")).unwrap();
    std::fs::write(folder.path().join("pki/release-applier.kubeconfig"), kubeconfig.to_string()).unwrap();
    for part in ["", "pki"] {
        for entry in std::fs::read_dir(cluster.dir.join(part)).unwrap().flatten() {
            let link = folder.path().join(part).join(entry.file_name());
            if !link.exists() {
                std::os::unix::fs::symlink(entry.path(), link).unwrap();
            }
        }
    }
    folder
}

/// All that the update decides, without what differs from one run to the next.
fn state(cluster: &Cluster) -> Value {
    let objects = cluster.get("cm,deployment,widgets -n demo")["items"].as_array().unwrap().clone();
    let objects = objects.iter().map(|it| {
        json!([
            it["metadata"]["name"],
            it["metadata"]["annotations"][CAPABILITY],
            it["metadata"]["ownerReferences"],
            it["spec"],
            it["data"]
        ])
    });
    let status = &cluster.await_condition("RetrievedUpdates", "Retrieved the updates from 1.0.2")["status"];
    let conditions =
        status["conditions"].as_array().unwrap().iter().map(|it| json!([it["type"], it["status"], it["message"]]));
    let history =
        ["state", "image", "verified", "acceptedRisks"].map(|field| [0, 1].map(|at| &status["history"][at][field]));
    let gates = cluster.get("featuregate cluster")["status"]["featureGates"][0].take();
    json!([
        Value::from_iter(objects),
        Value::from_iter(conditions),
        status["capabilities"],
        status["desired"],
        history[..3],
        history[3][0],
        gates
    ])
}

/// From 1.0.1 to 1.0.2 under fire; then back, and forward again in peace.
pub fn a_kill_after_any_write_changes_nothing(team: &Team, before: &str, after: &str) {
    let (cluster, victim) = (team.cluster, Arc::new(AtomicU32::new(0)));
    let url = assassin(cluster, victim.clone());
    let context = json!({"name": "c", "context": {"cluster": "c"}});
    let proxied =
        json!({"clusters": [{"name": "c", "cluster": {"server": url}}], "contexts": [context], "current-context": "c"});
    team.sign(after, "team");
    // The supervisor would pause for longer and longer between restarts, so the test takes its place.
    let supervised = cluster.pids()["platform"];
    signal(supervised, Signal::STOP).unwrap();
    let folder = folder_with_applier(cluster, &proxied);
    cluster.oc("adm upgrade --to 1.0.2 --allow-not-recommended").ok();

    let is_done =
        || condition(&cluster.get("clusterversion version"), "Progressing")["message"] == "Cluster version is 1.0.2";
    let mut kills = 0;
    while !is_done() {
        let flags = ["--holder=supervised", "--health-address=127.0.0.1:0", "--serve-address=127.0.0.1:0", "--dir"];
        let mut platform =
            garboard(&["run", "platform"]).args(flags).arg(folder.path()).stderr(Stdio::null()).spawn().unwrap();
        victim.store(platform.id(), Ordering::SeqCst);
        eventually(|| platform.try_wait().unwrap(), Option::is_some);
        kills += 1;
        assert!(kills < 60, "the update does not get on");
    }
    assert!(kills >= 9, "only {kills} writes were seen");
    cluster.restart("platform");
    cluster.await_condition("Upgradeable", "AdminAckRequired");
    // OCPBUGS-2125.
    cluster.await_condition("ImplicitlyEnabledCapabilities", "NeverHeardOf");
    assert_eq!((component(cluster), cluster.get("cm obsolete -n demo")), (json!("1.0.2"), Value::Null));
    let crashed = state(cluster);

    cluster.upgrade_to(before, "");
    cluster.await_version("1.0.1");
    cluster.await_condition("RetrievedUpdates", "Retrieved the updates from 1.0.1");
    assert!(cluster.get("deployment d -n demo").is_null() && cluster.get("cm obsolete -n demo").is_object());
    cluster.oc("adm upgrade --to 1.0.2 --allow-not-recommended").ok();
    cluster.await_version("1.0.2");
    assert_eq!(crashed, state(cluster));
}
