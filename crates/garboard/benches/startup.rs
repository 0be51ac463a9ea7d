//! How long `garboard up --nodes 0` takes, beside bare etcd and kube-apiserver in the same run.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde_json::Value;

use crate::bare;
use crate::common::garboard;
use crate::load::Cluster;
use crate::memory::SETTLING;

const ROUNDS: usize = 7;
const AT_REST: Duration = Duration::from_secs(20);

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    let programs: Value = serde_json::from_slice(&garboard(&["programs", "-o", "json"])?)?;
    let mut times = [const { Vec::new() }; 3];
    // In turn, so that whatever else the machine does falls on all alike. The first round only warms the page cache.
    for round in 0..=ROUNDS {
        let folder = tempfile::tempdir()?;
        let baseline = bare::time(&programs, folder.path()).await?;
        let dir = format!("--dir={}/cluster", folder.path().display());
        let created = timed_up(&dir).and_then(|time| garboard(&["down", &dir]).map(|_| time));
        let resumed = timed_up(&dir);
        garboard(&["down", "--delete", &dir])?;
        for (times, time) in times.iter_mut().zip([baseline, created?, resumed?]).filter(|_| round > 0) {
            times.push(time.as_secs_f64());
        }
    }
    bare::print_times(["bare etcd and apiserver", "up, creating", "up, resuming"], times);
    writes_at_rest().await
}

/// The audit log leaves out leases.
async fn writes_at_rest() -> Result<()> {
    let cluster = Cluster::up()?;
    tokio::time::sleep(SETTLING).await;
    let [before, ..] = cluster.own_requests()?;
    tokio::time::sleep(AT_REST).await;
    let [after, ..] = cluster.own_requests()?;
    println!("Garboard's writes: {before} until the cluster has settled, and {} in {AT_REST:?} more", after - before);
    Ok(())
}

fn timed_up(dir: &str) -> Result<Duration> {
    let began = Instant::now();
    garboard(&["up", "--nodes", "0", dir]).map(|_| began.elapsed())
}
