//! `garboard check` on manifests and on a must-gather, beside tools that read the same files.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use garboard_api::yaml;
use serde_json::{Value, json};

use crate::common::{binary, garboard, median};

const GIGABYTE: u64 = 1_000_000_000;

/// A Deployment of 70 lines. One in ten is refused.
fn deployment(number: usize) -> Value {
    let (name, labels) = (format!("app-{number}"), json!({"app": format!("app-{number}"), "tier": "web"}));
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10});
    let container = json!({
        "name": "app",
        "image": "example.com/app:1.2.3",
        "args": ["--port=8080", "--verbose"],
        "env": [{"name": "MODE", "value": "production"}, {"name": "POD", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}}],
        "ports": [{"containerPort": 8080, "name": "http"}],
        "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"memory": "256Mi"}},
        "livenessProbe": probe,
        "readinessProbe": probe,
        "securityContext": {"allowPrivilegeEscalation": number.is_multiple_of(10), "capabilities": {"drop": ["ALL"]}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app"}],
    });
    let pod = json!({"containers": [container], "volumes": [{"name": "config", "configMap": {"name": name}}]});
    let spec = json!({"replicas": 2, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}});
    json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": labels}, "spec": spec})
}

/// A running pod of 6 kB, most of which is `managedFields` and status, as in a real one.
fn pod(namespace: &str, number: usize) -> Value {
    let mut pod = deployment(number)["spec"]["template"].take();
    let fields = serde_json::Map::from_iter((0..90).map(|field| (format!("f:someFieldOfThePod{field}"), json!({}))));
    let condition = |type_| json!({"type": type_, "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    pod["metadata"] = json!({
        "name": format!("app-{number}"),
        "namespace": namespace,
        "uid": format!("{namespace}-{number}"),
        "labels": pod["metadata"]["labels"],
        "annotations": {"openshift.io/scc": "restricted-v2", "k8s.ovn.org/pod-networks": "x".repeat(400)},
        "managedFields": [{"manager": "kubelet", "fieldsV1": fields}],
    });
    pod["spec"]["nodeName"] = json!("worker-1");
    pod["status"] = json!({"phase": "Running", "conditions": (["Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition))});
    (pod["apiVersion"], pod["kind"]) = (json!("v1"), json!("Pod"));
    pod
}

/// Namespaces of a thousand pods, until there is a gigabyte. `log_bytes` is for each pod.
fn must_gather(root: &Path, log_bytes: usize) -> Result<usize> {
    let (mut written, mut pods) = (0, 0);
    while written < GIGABYTE {
        let name = format!("team-{}", pods / 1000);
        let folder = root.join("namespaces").join(&name);
        fs::create_dir_all(folder.join("core"))?;
        let list = yaml::write(
            &json!({"apiVersion": "v1", "kind": "PodList", "items": Vec::from_iter((0..1000).map(|at| pod(&name, at)))}),
        )?;
        fs::write(folder.join("core/pods.yaml"), &list)?;
        let mut log = BufWriter::new(File::create(folder.join("current.log"))?);
        for line in 0..log_bytes * 1000 / 64 {
            writeln!(
                log,
                "I0101 00:00:00.000000 1 server.go:100] served {:017}",
                line.wrapping_mul(2_654_435_761) % 1_000_003
            )?;
        }
        (written, pods) = (written + (list.len() + log_bytes * 1000) as u64, pods + 1000);
    }
    Ok(pods)
}

/// Prints the median of seconds, and of peak MiB. Only GNU time knows the peak of a process that has ended.
fn measure(input: &str, folder: &Path, command: &[&str], rounds: usize) -> Result<()> {
    let mut all = Vec::new();
    for _ in 0..rounds {
        let mut timed = Command::new("time");
        timed.args(["--quiet", "--format=%M", "--output=peak"]).args(command).current_dir(folder).stdout(Stdio::null());
        let began = Instant::now();
        let output = timed.output().context("install GNU time")?;
        let seconds = began.elapsed().as_secs_f64();
        let has_findings = output.status.code() == Some(1) && matches!(command[1], "check" | "lint");
        ensure!(output.status.success() || has_findings, "{}", String::from_utf8_lossy(&output.stderr));
        all.push([seconds, fs::read_to_string(folder.join("peak"))?.trim().parse::<f64>()? / 1024.0]);
    }
    let [seconds, peak] = [0, 1].map(|column| median(all.iter().map(|round| round[column])));
    let program = command[0].rsplit('/').next().unwrap_or_default();
    println!("{input:36}{:22}{seconds:8.3}{peak:10.1}", format!("{program} {}", command[1]));
    Ok(())
}

pub fn run() -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let folder = scratch.path();
    let programs = serde_json::from_slice::<Value>(&garboard(&["programs", "-ojson"])?)?.to_string();
    let kubectl = programs.split('"').find(|text| text.ends_with("/kubectl")).context("no kubectl")?;
    println!("{:36}{:22}{:>8}{:>10}", "input", "command", "seconds", "peak MiB");
    for (count, rounds) in [(100, 21), (10_000, 5)] {
        let documents = (0..count).map(|number| yaml::write(&deployment(number))).collect::<Result<Vec<_>, _>>()?;
        fs::write(folder.join("all.yaml"), documents.join("---\n"))?;
        let input = format!("{count} Deployments");
        measure(&input, folder, &[binary(), "check", "all.yaml"], rounds)?;
        // It reads every object, and judges none.
        measure(
            &input,
            folder,
            &[kubectl, "label", "--local", "--filename=all.yaml", "a=b", "--output=name"],
            rounds.min(5),
        )?;
        if Command::new("kube-linter").arg("version").output().is_ok() {
            measure(&input, folder, &["kube-linter", "lint", "all.yaml"], if count > 100 { 1 } else { 5 })?;
        }
    }
    for (name, log_bytes) in [("logs", 64_000), ("pods", 0)] {
        let pods = must_gather(&folder.join(name), log_bytes)?;
        measure(&format!("1 GB, {pods} pods"), folder, &[binary(), "check", name], 1)?;
        if log_bytes > 0 {
            let packed =
                Command::new("tar").args(["-cf", "all.tar.gz", "-I", "gzip -1", name]).current_dir(folder).status()?;
            ensure!(packed.success(), "tar ended with {packed}");
            measure("the same, as .tar.gz", folder, &[binary(), "check", "all.tar.gz"], 1)?;
            measure("the same, as .tar.gz", folder, &["tar", "-tzf", "all.tar.gz"], 1)?;
        }
        fs::remove_dir_all(folder.join(name))?;
    }
    Ok(())
}
