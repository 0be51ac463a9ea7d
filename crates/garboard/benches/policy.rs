//! What `base` costs, each figure beside its baseline in the same run.

use std::time::Instant;

use anyhow::{Context, Result};
use axum::routing::post;
use axum::{Json, Router};
use base64::Engine;
use futures::StreamExt;
use garboard_cluster::{Objects, Server};
use garboard_host::ports;
use kube::core::GroupVersionKind;
use serde_json::{Value, json};

use crate::common::median;
use crate::load::{Cluster, Driver};

const PODS: usize = 1000;

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    pod_creation().await?;
    // With `base` held still, its webhooks would refuse everything.
    let prepare = |cluster: &Cluster, is_direct| {
        let webhooks = "mutatingwebhookconfigurations,validatingwebhookconfigurations";
        if is_direct { cluster.oc(&["delete", "--all", webhooks]) } else { Ok(()) }
    };
    let Some(driver) = Driver::find("base", prepare) else { return Ok(()) };
    driver.compare(["namespaces", "1000"], &["per_s", "writes_by_base", "own_writes", "peak_rss_mib", "cpu_s"])?;
    driver.compare(["quota", "200"], &["freed_p50_ms", "freed_p99_ms", "per_s", "peak_rss_mib"])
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
