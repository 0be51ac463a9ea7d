//! The time of one planning pass, beside that of only finding each node's pool; and the API writes of a rollout.

mod planning;

use std::collections::BTreeMap;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use garboard_machines::pools;
use serde_json::{Value, from_value};

use self::planning::Cluster;
use crate::common::{garboard, median};

const ROUNDS: usize = 101;
const PATIENCE: Duration = Duration::from_secs(45);

pub fn run() -> Result<()> {
    println!("Median ms     nodes  membership alone  pools, settled  pools, choosing");
    for size in [200, 2000] {
        let mut cluster = Cluster::settled(size)?;
        let labels = cluster.objects.values().map(|node| from_value(node["metadata"]["labels"].clone()));
        let labels: Vec<BTreeMap<String, String>> = labels.collect::<Result<_, _>>()?;
        let baseline = time(|| labels.iter().filter(|labels| pools::owner(labels, &cluster.pools).is_ok()).count());
        let settled = time(|| cluster.plan());
        cluster.add("50-change", "worker")?;
        cluster.finish_wave()?;
        ensure!(!cluster.plan().writes.is_empty(), "the pass has nothing to choose");
        println!("{size:19} {baseline:17.3} {settled:15.3} {:16.3}", time(|| cluster.plan()));
    }

    println!("\nA rollout     nodes  seconds  controller's writes  per node  nodes' writes  per node");
    for size in [25, 100] {
        let folder = tempfile::tempdir()?;
        let (dir, count) = (folder.path().join("cluster"), size.to_string());
        let flag = format!("--dir={}", dir.display());
        let measured =
            garboard(&["up", "--nodes=0", "--simulated-nodes", &count, &flag]).and_then(|_| roll_out(&dir, size));
        garboard(&["down", "--delete", &flag])?;
        let (seconds, [own, theirs]) = measured?;
        let each = |writes| writes as f64 / size as f64;
        println!("{size:19} {seconds:8.1} {own:20} {:9.1} {theirs:14} {:9.1}", each(own), each(theirs));
    }
    Ok(())
}

fn time<T>(pass: impl Fn() -> T) -> f64 {
    median((0..ROUNDS).map(|_| {
        let began = Instant::now();
        black_box(pass());
        began.elapsed().as_secs_f64() * 1000.0
    }))
}

/// Ten nodes at a time, each with a drain and a reboot. Gives the seconds, and the controller's and the nodes' writes.
fn roll_out(dir: &Path, size: usize) -> Result<(f64, [usize; 2])> {
    let oc = |arguments: &[&str]| -> Result<Vec<u8>> {
        let mut command = Command::new(dir.join("bin/oc"));
        command.env("KUBECONFIG", dir.join("auth/kubeconfig")).env("KUBECACHEDIR", dir.with_extension("cache"));
        let output = command.args(arguments).output()?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    };
    let await_sources = |count: usize| -> Result<()> {
        let began = Instant::now();
        loop {
            let pool: Value = serde_json::from_slice(&oc(&["get", "mcp", "worker", "-ojson"])?)?;
            let reports =
                oc(&["get", "machineconfignodes", r#"-ojsonpath={..conditions[?(@.type=="Updated")].status}"#])?;
            if pool["status"]["configuration"]["source"].as_array().map(Vec::len) == Some(count)
                && String::from_utf8_lossy(&reports).matches("True").count() == size
            {
                return Ok(());
            }
            ensure!(began.elapsed() < PATIENCE, "the rollout has not ended: {}", pool["status"]);
            std::thread::sleep(Duration::from_millis(500));
        }
    };
    let writes = || -> Result<[usize; 2]> {
        let log = String::from_utf8(garboard(&["logs", "audit", &format!("--dir={}", dir.display())])?)?;
        let is_write = |event: &Value| {
            !matches!(event["verb"].as_str(), Some("get" | "list" | "watch"))
                && event["objectRef"]["resource"] != "leases"
        };
        let writes = Vec::from_iter(log.lines().filter_map(|line| serde_json::from_str(line).ok()).filter(is_write));
        let by =
            |name| writes.iter().filter(|event| event["user"]["username"] == format!("system:garboard:{name}")).count();
        Ok(["pools", "simulator"].map(by))
    };

    oc(&["patch", "mcp", "worker", "--type=merge", r#"-p={"spec":{"maxUnavailable":10}}"#])?;
    await_sources(1)?;
    let (file, before, began) = (dir.with_extension("json"), writes()?, Instant::now());
    std::fs::write(&file, planning::config("50-change", "worker").to_string())?;
    oc(&["create", "-f", &file.to_string_lossy()])?;
    await_sources(2)?;
    let (seconds, after) = (began.elapsed().as_secs_f64(), writes()?);
    Ok((seconds, [0, 1].map(|side| after[side].saturating_sub(before[side]))))
}
