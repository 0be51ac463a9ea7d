//! From `hosted create` to Available, beside bare etcd and kube-apiserver; a plane's memory; and ten planes at once.

use std::time::Instant;

use anyhow::{Context, Result, anyhow};
use garboard_host::user;
use serde_json::Value;

use crate::bare;
use crate::common::{garboard, median, own_host};
use crate::memory::{Memory, SETTLING, add_memory};

const ROUNDS: usize = 5;
const PLANES: usize = 10;
/// As the kernel shortens their names.
const PLANE: [&str; 7] =
    ["etcd", "kube-apiserver", "kube-controller", "kube-scheduler", "guest-base", "guest-platform", "cloud"];

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    if !user::is_root() {
        println!("Hosted control planes need real nodes and so root; their benchmark is skipped.");
        return Ok(());
    }
    let programs: Value = serde_json::from_slice(&garboard(&["programs", "--nodes", "-o", "json"])?)?;
    let _own_host = own_host().await?;
    let folder = tempfile::tempdir()?;
    let dir = format!("--dir={}", folder.path().join("cluster").display());
    let status: Value = serde_json::from_slice(&garboard(&["up", "-o", "json", &dir])?)?;
    let host = Host { dir, status };
    let outcome = async { host.one_at_a_time(&programs).await.and_then(|idle| host.many_at_once(idle)) }.await;
    garboard(&["down", "--delete", &host.dir])?;
    outcome
}

struct Host {
    dir: String,
    status: Value,
}

impl Host {
    fn hosted(&self, verb: &str, name: &str) -> Result<f64> {
        let began = Instant::now();
        garboard(&["hosted", verb, name, "--timeout=15m", &self.dir]).map(|_| began.elapsed().as_secs_f64())
    }

    fn memory_of(&self, process: &str) -> Result<Memory> {
        let found = self.status["processes"].as_array().into_iter().flatten().find(|it| it["name"] == process);
        let (pid, mut memory) = (found.and_then(|it| it["pid"].as_u64()).context("no such process")?, Memory::new());
        add_memory(pid.try_into()?, &mut memory).map(|()| memory)
    }

    fn platform_mib(&self) -> Result<f64> {
        Ok(self.memory_of("platform")?.get("platform").context("platform has ended")?[0])
    }

    /// Gives the memory of the management `platform` before it has hosted anything.
    async fn one_at_a_time(&self, programs: &Value) -> Result<f64> {
        let idle = self.platform_mib()?;
        println!("The first plane, with its images: {:.1} s\n", self.hosted("create", "first")?);
        self.hosted("destroy", "first")?;
        let (mut times, mut memories) = ([const { Vec::new() }; 3], Vec::new());
        for _ in 0..ROUNDS {
            let baseline = bare::time(programs, tempfile::tempdir()?.path()).await?.as_secs_f64();
            let created = self.hosted("create", "one")?;
            std::thread::sleep(SETTLING);
            memories.push(self.memory_of("node-1")?);
            let round = [baseline, created, self.hosted("destroy", "one")?];
            times.iter_mut().zip(round).for_each(|(times, time)| times.push(time));
        }
        bare::print_times(["bare etcd and apiserver", "hosted create", "hosted destroy"], times);
        println!("\nMedian MiB                   RSS      PSS");
        let rows = PLANE
            .map(|name| (name, [0, 1].map(|side| median(memories.iter().filter_map(|it| Some(it.get(name)?[side]))))));
        let all = ("~ the plane", [0, 1].map(|side| rows.iter().map(|(_, sizes)| sizes[side]).sum()));
        rows.into_iter().chain([all]).for_each(|(name, [rss, pss])| println!("{name:24} {rss:7.1}  {pss:7.1}"));
        Ok(idle)
    }

    fn many_at_once(&self, idle: f64) -> Result<()> {
        let times = std::thread::scope(|scope| {
            let creations = Vec::from_iter(
                (0..PLANES).map(|index| scope.spawn(move || self.hosted("create", &format!("many-{index}")))),
            );
            creations
                .into_iter()
                .map(|it| it.join().map_err(|_| anyhow!("a thread has failed"))?)
                .collect::<Result<Vec<_>>>()
        })?;
        std::thread::sleep(SETTLING);
        let (busy, memory) = (self.platform_mib()?, self.memory_of("node-1")?);
        let each = PLANE.iter().filter_map(|name| Some(memory.get(*name)?[1])).sum::<f64>() / PLANES as f64;
        println!(
            "\n{PLANES} at once: all available after {:.0} s, in {each:.0} MiB of PSS each",
            times.into_iter().fold(0.0, f64::max)
        );
        println!(
            "platform's RSS: {idle:.1} MiB with none, {busy:.1} with all, {:.2} more for each",
            (busy - idle) / PLANES as f64
        );
        Ok(())
    }
}
