//! What `base` costs, each figure beside its baseline in the same run.

mod common;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use futures::StreamExt;
use garboard_cluster::{Objects, Server};
use garboard_host::ports;
use garboard_host::process::{Signal, signal};
use kube::core::GroupVersionKind;
use serde_json::{Value, json};

use crate::common::{garboard, install_tls, median};

const PODS: usize = 1000;
const ROUNDS: usize = 3;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    install_tls();
    pod_creation().await?;
    let Some(corpus) = std::env::var_os("GARBOARD_CORPUS").map(PathBuf::from) else {
        println!("GARBOARD_CORPUS is not set, so the benchmarks with platform-load are skipped.");
        return Ok(());
    };
    let driver = corpus.join("bench/platform-load");
    compare(&driver, ["namespaces", "1000"], &["per_s", "own_writes", "peak_rss_mib", "cpu_s"])?;
    compare(&driver, ["quota", "200"], &["freed_p50_ms", "freed_p99_ms", "per_s", "peak_rss_mib"])
}

struct Cluster(tempfile::TempDir);

impl Cluster {
    fn up() -> Result<Self> {
        let cluster = Self(tempfile::tempdir()?);
        cluster.garboard(&["up", "--nodes", "0"])?;
        Ok(cluster)
    }

    fn garboard(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        garboard(&[arguments, &["--dir", &self.0.path().to_string_lossy()]].concat())
    }

    fn kubeconfig(&self) -> PathBuf {
        self.0.path().join("auth/kubeconfig")
    }

    /// How many writes of Garboard's the audit log has.
    fn own_writes(&self) -> Result<usize> {
        let log = self.garboard(&["logs", "audit"])?;
        let is_own_write = |event: &Value| {
            event["user"]["username"].as_str().is_some_and(|name| name.starts_with("system:garboard:"))
                && !matches!(event["verb"].as_str(), Some("get" | "list" | "watch"))
        };
        Ok(serde_json::Deserializer::from_slice(&log).into_iter().map_while(Result::ok).filter(is_own_write).count())
    }

    fn base(&self) -> Result<u32> {
        let status: Value = serde_json::from_slice(&self.garboard(&["status", "-o", "json"])?)?;
        let base = status["processes"].as_array().into_iter().flatten().find(|process| process["name"] == "base");
        Ok(base.and_then(|base| base["pid"].as_u64()).context("base is not running")?.try_into()?)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.garboard(&["down", "--delete"]));
    }
}

/// Runs a workload on a new cluster: against `base`, or with `base` held still and the driver making its writes.
fn load(driver: &Path, workload: [&str; 2], is_direct: bool) -> Result<Value> {
    let cluster = Cluster::up()?;
    let (base, mut command) = (cluster.base()?, Command::new("python3"));
    command.arg(driver).args(workload).arg("--kubeconfig").arg(cluster.kubeconfig());
    if is_direct {
        signal(base, Signal::STOP)?;
        let mut oc = Command::new(cluster.0.path().join("bin/oc"));
        oc.args(["delete", "--all", "mutatingwebhookconfigurations,validatingwebhookconfigurations"]);
        oc.env("KUBECONFIG", cluster.kubeconfig()).env("KUBECACHEDIR", cluster.0.path().join("cache"));
        ensure!(oc.output()?.status.success(), "cannot remove the webhooks");
        command.arg("--direct");
    } else {
        command.arg(format!("--pid={base}"));
    }
    let writes_before = cluster.own_writes()?;
    let output = command.output()?;
    signal(base, Signal::CONT)?;
    ensure!(
        output.status.success(),
        "{}{}",
        String::from_utf8_lossy(&output.stdout),
        String::from_utf8_lossy(&output.stderr)
    );
    let mut figures: Value = serde_json::from_slice(&output.stdout)?;
    // The driver's own count takes in the controller manager's writes.
    figures["own_writes"] = (!is_direct).then_some(cluster.own_writes()? - writes_before).into();
    Ok(figures)
}

fn compare(driver: &Path, workload: [&str; 2], figures: &[&str]) -> Result<()> {
    let round = |_| Ok([load(driver, workload, false)?, load(driver, workload, true)?]);
    let rounds: Vec<[Value; 2]> = (0..ROUNDS).map(round).collect::<Result<_>>()?;
    println!("{:20} {:>9} {:>9} {:>7}   (medians of {ROUNDS})", workload.join(" "), "base", "--direct", "ratio");
    for figure in figures {
        let [ours, direct] = [0, 1].map(|side| median(rounds.iter().filter_map(|round| round[side][figure].as_f64())));
        let beside = if direct.is_nan() { String::new() } else { format!(" {direct:9.1} {:7.2}", ours / direct) };
        println!("  {figure:18} {ours:9.1}{beside}");
    }
    Ok(())
}

/// Creates pods in turn in two namespaces: one under SCCs, and one under a pair of webhooks that do nothing.
async fn pod_creation() -> Result<()> {
    let cluster = Cluster::up()?;
    let client = garboard_cluster::connect(&cluster.kubeconfig()).await?;
    let objects = Objects::new(client.clone());
    let create = async |group: &str, kind: &str, namespace: &str, name: &str, mut object: Value| {
        let kind = objects.discover(&GroupVersionKind::gvk(group, "v1", kind)).await?.context("no such kind")?;
        object["metadata"]["name"] = name.into();
        anyhow::Ok(objects.create(&kind.locate(namespace, name), &object).await?)
    };

    let [port] = ports::pick(18000..19000).context("no free port")?;
    let server = Server::new(client, "default", "idle-webhooks", vec!["127.0.0.1".into()]);
    let allow = async |Json(review): Json<Value>| {
        let response = json!({"uid": review["request"]["uid"], "allowed": true});
        Json(json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}))
    };
    let measure = async {
        let authority =
            base64::engine::general_purpose::STANDARD.encode(server.authority().next().await.context("no authority")?);
        let webhook = json!({
            "name": "idle.example.com", "sideEffects": "None", "admissionReviewVersions": ["v1"],
            "clientConfig": {"url": format!("https://127.0.0.1:{port}/"), "caBundle": authority},
            "rules": [{"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "idle"}},
        });
        for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
            create("admissionregistration.k8s.io", kind, "", "idle", json!({"webhooks": [webhook]})).await?;
        }
        for (name, is_exempt) in [("checked", "false"), ("idle", "true")] {
            let labels = json!({
                "security.openshift.io/disable-securitycontextconstraints": is_exempt,
                "pod-security.kubernetes.io/enforce": "restricted",
                "pod-security.kubernetes.io/warn": "restricted",
                "pod-security.kubernetes.io/audit": "restricted",
            });
            create("", "Namespace", "", name, json!({"metadata": {"labels": labels}})).await?;
            create("", "ServiceAccount", name, "runner", json!({})).await?;
        }
        let context = json!({"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}});
        let pod = json!({"spec": {
            "containers": [{"name": "c", "image": "none.invalid/c", "securityContext": context}],
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "serviceAccountName": "runner", "schedulerName": "none",
        }});
        let mut times = [Vec::new(), Vec::new()];
        for index in 0..PODS {
            for (namespace, times) in ["checked", "idle"].into_iter().zip(&mut times) {
                let began = Instant::now();
                create("", "Pod", namespace, &format!("p{index}"), pod.clone()).await?;
                times.push(began.elapsed().as_secs_f64() * 1000.0);
            }
        }
        anyhow::Ok(times.map(median))
    };
    let [checked, idle] = tokio::select! {
        times = measure => times?,
        served = server.serve(([127, 0, 0, 1], port).into(), Router::new().route("/", post(allow)), async {}) => return Ok(served?),
    };
    println!(
        "creating a pod: {checked:.2} ms under SCCs, {idle:.2} ms under idle webhooks, ratio {:.2}   (medians of {PODS})",
        checked / idle
    );
    Ok(())
}
