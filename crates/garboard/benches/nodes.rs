//! From `garboard up` to a developer's running pod, beside bare etcd and kube-apiserver; and that cluster's memory.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use garboard_host::user;
use serde_json::Value;

use crate::bare;
use crate::common::{garboard, median, own_host};
use crate::memory::{Memory, SETTLING, add_memory};

const ROUNDS: usize = 5;

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    if !user::is_root() {
        println!("Real nodes need root, so their benchmark is skipped.");
        return Ok(());
    }
    let programs: Value = serde_json::from_slice(&garboard(&["programs", "--nodes", "-o", "json"])?)?;
    let _own_host = own_host().await?;

    let (mut times, mut memories) = ([const { Vec::new() }; 3], Vec::new());
    // The first round only warms the page cache.
    for round in 0..=ROUNDS {
        let folder = tempfile::tempdir()?;
        let baseline = bare::time(&programs, folder.path()).await?;
        let dir = folder.path().join("cluster");
        let measured = measure(&dir);
        garboard(&["down", "--delete", &format!("--dir={}", dir.display())])?;
        let (up, pod, memory) = measured?;
        if round > 0 {
            times.iter_mut().zip([baseline, up, pod]).for_each(|(times, time)| times.push(time.as_secs_f64()));
            memories.push(memory);
        }
    }
    bare::print_times(["bare etcd and apiserver", "up, with one node", "and a running pod"], times);
    println!("\nMedian MiB                   RSS      PSS");
    for name in memories[0].keys() {
        let [rss, pss] = [0, 1].map(|side| median(memories.iter().filter_map(|it| Some(it.get(name)?[side]))));
        println!("{name:24} {rss:7.1}  {pss:7.1}");
    }
    Ok(())
}

fn measure(dir: &Path) -> Result<(Duration, Duration, Memory)> {
    let (began, flag) = (Instant::now(), format!("--dir={}", dir.display()));
    let status: Value = serde_json::from_slice(&garboard(&["up", "-o", "json", &flag])?)?;
    let up = began.elapsed();
    for arguments in [
        "new-project demo",
        "run web --image=garboard.local/busybox:local --command -- httpd -f -p 8080",
        "wait --for=jsonpath={.status.phase}=Running pod/web",
    ] {
        let mut oc = Command::new(dir.join("bin/oc"));
        oc.env("KUBECONFIG", dir.join("auth/kubeconfig-developer")).env("KUBECACHEDIR", dir.with_file_name("cache"));
        let output = oc.args(arguments.split(' ')).output()?;
        ensure!(output.status.success(), "oc {arguments}: {}", String::from_utf8_lossy(&output.stderr));
    }
    let pod = began.elapsed();
    std::thread::sleep(SETTLING);
    let supervisor = status["processes"][0]["pid"].as_u64().context("no supervisor")?.try_into()?;
    let mut memory = Memory::new();
    add_memory(supervisor, &mut memory)?;
    Ok((up, pod, memory))
}
