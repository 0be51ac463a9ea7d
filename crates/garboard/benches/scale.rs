//! What `base` and `platform` take on an empty cluster, at a tenth of OpenShift's tested scale, and at the whole.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use garboard_cluster::{ApiError, Kind, Objects};
use garboard_host::process::{Signal, signal};
use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

use crate::load::Cluster;
use crate::memory::{self, Memory, SETTLING};

const PROCESSES: [&str; 4] = ["base", "platform", "kube-apiserver", "kube-controller-manager"];
const AT_ONCE: usize = 16;
const PATIENCE: Duration = Duration::from_secs(600);
const QUOTAS: (&str, &str, &str) = ("quota.openshift.io", "v1", "clusterresourcequotas");

#[derive(Clone, Copy, Debug)]
struct Size {
    namespaces: usize,
    nodes: usize,
    pods: usize,
    quotas: usize,
}

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    let asked = std::env::args().skip(2).map(|text| text.parse().context("give each size in percent"));
    let asked: Vec<usize> = asked.collect::<Result<_>>()?;
    println!("CPU seconds are those of the step. MiB are PSS, anonymous memory, and peak RSS.");
    for percent in if asked.is_empty() { vec![10, 100] } else { asked } {
        let size = Size { namespaces: 100 * percent, nodes: 20 * percent, pods: 300 * percent, quotas: 10 * percent };
        println!(
            "\n{size:?}\n{:20} {:>7}{}",
            "",
            "seconds",
            String::from_iter(PROCESSES.map(|it| format!(" {it:>28}")))
        );
        measure(size).await?;
    }
    Ok(())
}

async fn measure(size: Size) -> Result<()> {
    let cluster = Cluster::up()?;
    let objects = Objects::new(garboard_cluster::connect(&cluster.kubeconfig()).await?);
    let mut meter = Meter::new(&cluster);
    tokio::time::sleep(SETTLING).await;
    meter.report("empty")?;

    create(&objects, ("", "Namespace"), size.namespaces, |index| namespace(index, size)).await?;
    // Each also gets a service account, without which it takes no pod.
    await_count(&objects, ("", "v1", "serviceaccounts"), size.namespaces, |it| is_ours(&it["metadata"]["namespace"]))
        .await?;
    meter.await_quiet()?.report("namespaces")?;
    create(&objects, (QUOTAS.0, "ClusterResourceQuota"), size.quotas, quota).await?;
    await_count(&objects, QUOTAS, size.quotas, |it| it["status"]["total"]["used"]["pods"] == "0").await?;
    meter.await_quiet()?.report("quotas")?;
    cluster.garboard(&["up", "--nodes=0", &format!("--simulated-nodes={}", size.nodes), "--timeout=10m"])?;
    let reports = ("machineconfiguration.openshift.io", "v1", "machineconfignodes");
    await_count(&objects, reports, size.nodes, |it| it["status"]["configVersion"]["current"].is_string()).await?;
    meter.await_quiet()?.report("nodes")?;
    create(&objects, ("", "Pod"), size.pods, |index| pod(index, size)).await?;
    let each = (size.pods / size.quotas).to_string();
    let is_counted =
        |it: &Value| it["status"]["total"]["used"]["pods"] == each && it["status"]["reservations"].is_null();
    await_count(&objects, QUOTAS, size.quotas, is_counted).await?;
    meter.await_quiet()?.report("pods")?;
    tokio::time::sleep(SETTLING * 3).await;
    meter.report("at rest")?;

    for process in ["base", "platform"] {
        signal(cluster.pid(process)?, Signal::KILL)?;
    }
    let mut extra = pod(0, size);
    extra["metadata"]["name"] = "extra".into();
    create(&objects, ("", "Pod"), 1, |_| extra.clone()).await?;
    meter.report("killed, to a pod")?;
    await_count(&objects, QUOTAS, 1, |it| it["status"]["total"]["used"]["pods"] != each).await?;
    cluster.garboard(&["up"])?;
    meter.await_quiet()?.report("and to rest")
}

fn is_ours(namespace: &Value) -> bool {
    namespace.as_str().is_some_and(|name| name.starts_with("scale-"))
}

fn namespace(index: usize, size: Size) -> Value {
    json!({"metadata": {"name": format!("scale-{index}"), "labels": {"team": (index * size.quotas / size.namespaces).to_string()}}})
}

fn quota(index: usize) -> Value {
    let selector = json!({"labels": {"matchLabels": {"team": index.to_string()}}});
    let hard = json!({"pods": "100", "requests.cpu": "100", "requests.memory": "100Gi"});
    json!({"metadata": {"name": format!("team-{index}")}, "spec": {"selector": selector, "quota": {"hard": hard}}})
}

/// A namespace's come together, as a workload's do. Each is already bound, since the scheduler is not what is measured.
fn pod(index: usize, size: Size) -> Value {
    let container =
        json!({"name": "c", "image": "example.invalid/c", "resources": {"requests": {"cpu": "10m", "memory": "16Mi"}}});
    json!({
        "metadata": {
            "name": format!("pod-{index}"), "namespace": format!("scale-{}", index * size.namespaces / size.pods),
            "annotations": {"openshift.io/required-scc": "restricted-v2"},
        },
        "spec": {"nodeName": format!("simulated-{}", index % size.nodes + 1), "containers": [container]},
    })
}

async fn create(
    objects: &Objects,
    (group, kind): (&str, &str),
    count: usize,
    make: impl Fn(usize) -> Value,
) -> Result<()> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
    let one = async |mut object: Value| {
        (object["apiVersion"], object["kind"]) = (resource.api_version.clone().into(), kind.into());
        let namespace = object["metadata"]["namespace"].as_str();
        let at = Kind { resource: resource.clone(), namespaced: namespace.is_some() }
            .locate(namespace.unwrap_or_default(), "");
        let began = Instant::now();
        while let Some(error) = objects.create(&at, &object).await.err().filter(|error| !ApiError::is_conflict(error)) {
            ensure!(began.elapsed() < PATIENCE / 5, "cannot create a {kind}: {error}");
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        Ok(())
    };
    stream::iter(0..count).map(|index| one(make(index))).buffer_unordered(AT_ONCE).try_collect().await
}

async fn await_count(
    objects: &Objects,
    kind: (&str, &str, &str),
    wanted: usize,
    counts: impl Fn(&Value) -> bool,
) -> Result<()> {
    let began = Instant::now();
    loop {
        let mut count = 0;
        match objects.list_all(kind, false, |object| count += usize::from(counts(&object))).await {
            Ok(_) if count >= wanted => return Ok(()),
            _ if began.elapsed() > PATIENCE => bail!("only {count} of {wanted} {} have settled", kind.2),
            _ => tokio::time::sleep(Duration::from_secs(2)).await,
        }
    }
}

struct Meter<'a> {
    cluster: &'a Cluster,
    began: Instant,
    /// Each process's id and CPU seconds, at the last report.
    earlier: [(u32, f64); PROCESSES.len()],
}

impl<'a> Meter<'a> {
    fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, began: Instant::now(), earlier: Default::default() }
    }

    /// Until `base` and `platform` have done what the step gave them to do.
    fn await_quiet(&mut self) -> Result<&mut Self> {
        let (pids, began) = ([self.cluster.pid("base")?, self.cluster.pid("platform")?], Instant::now());
        let spent = || pids.into_iter().map(cpu_seconds).sum::<Result<f64>>();
        loop {
            let before = spent()?;
            std::thread::sleep(Duration::from_secs(3));
            if spent()? - before < 0.045 {
                return Ok(self);
            }
            ensure!(began.elapsed() < PATIENCE, "base and platform do not come to rest");
        }
    }

    fn report(&mut self, step: &str) -> Result<()> {
        let mut row = format!("{step:20} {:7.1}", self.began.elapsed().as_secs_f64());
        for (process, earlier) in PROCESSES.iter().zip(&mut self.earlier) {
            let (pid, mut memory) = (self.cluster.pid(process)?, Memory::new());
            memory::add_memory(pid, &mut memory)?;
            let ([_, proportional], seconds) = (memory["~ all"], cpu_seconds(pid)?);
            let spent = seconds - if earlier.0 == pid { earlier.1 } else { 0.0 };
            let (anonymous, peak) = (mebibytes(pid, "RssAnon:")?, mebibytes(pid, "VmHWM:")?);
            row += &format!(" {spent:7.1} s {proportional:6.1} {anonymous:6.1} {peak:4.0}");
            *earlier = (pid, seconds);
        }
        println!("{row}");
        self.began = Instant::now();
        Ok(())
    }
}

fn read(pid: u32, file: &str) -> Result<String> {
    Ok(std::fs::read_to_string(Path::new("/proc").join(pid.to_string()).join(file))?)
}

/// User and system time, which Linux gives in hundredths of a second.
fn cpu_seconds(pid: u32) -> Result<f64> {
    let stat = read(pid, "stat")?;
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    Ok(fields.skip(11).take(2).filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0)
}

fn mebibytes(pid: u32, label: &str) -> Result<f64> {
    let status = read(pid, "status")?;
    let amount =
        status.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next()?.parse::<f64>().ok());
    Ok(amount.unwrap_or_default() / 1024.0)
}
