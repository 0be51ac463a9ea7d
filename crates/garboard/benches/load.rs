//! Runs a workload of `platform-load` against one of Garboard's processes, and with the driver making its writes.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use garboard_host::process::{Signal, signal};
use serde_json::Value;

use crate::common::{binary, garboard, median};

const ROUNDS: usize = 3;

pub struct Cluster(tempfile::TempDir);

impl Cluster {
    pub fn up() -> Result<Self> {
        let cluster = Self(tempfile::tempdir()?);
        cluster.garboard(&["up", "--nodes", "0"])?;
        Ok(cluster)
    }

    pub fn garboard(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        garboard(&[arguments, &["--dir", &self.0.path().to_string_lossy()]].concat())
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.0.path().join("auth/kubeconfig")
    }

    pub fn oc(&self, arguments: &[&str]) -> Result<()> {
        let mut oc = Command::new(self.0.path().join("bin/oc"));
        oc.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.0.path().join("cache"));
        let output = oc.args(arguments).output()?;
        ensure!(output.status.success(), "oc {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(())
    }

    /// How many writes the audit log has by Garboard, how many of them by `base`, and how many lists.
    pub fn own_requests(&self) -> Result<[usize; 3]> {
        let log = self.garboard(&["logs", "audit"])?;
        let [mut writes, mut by_base, mut lists] = [0; 3];
        for event in serde_json::Deserializer::from_slice(&log).into_iter::<Value>().map_while(Result::ok) {
            let user = event["user"]["username"].as_str().and_then(|name| name.strip_prefix("system:garboard:"));
            match (user, event["verb"].as_str()) {
                (None, _) | (_, Some("get" | "watch")) => {}
                (_, Some("list")) => lists += 1,
                (Some(user), _) => {
                    writes += 1;
                    by_base += usize::from(garboard_base::CONTROLLERS.contains(&user));
                }
            }
        }
        Ok([writes, by_base, lists])
    }

    pub fn pid(&self, name: &str) -> Result<u32> {
        // It fails while the cluster is not ready, and still lists the processes.
        let status = Command::new(binary()).args(["status", "-ojson", "--dir"]).arg(self.0.path()).output()?;
        let status: Value = serde_json::from_slice(&status.stdout)?;
        let process = status["processes"].as_array().into_iter().flatten().find(|process| process["name"] == name);
        Ok(process.and_then(|it| it["pid"].as_u64()).with_context(|| format!("{name} is not running"))?.try_into()?)
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop(self.garboard(&["down", "--delete"]));
    }
}

/// Readies a new cluster, and is told whether the driver will make the writes.
type Prepare = fn(&Cluster, bool) -> Result<()>;

pub struct Driver {
    script: PathBuf,
    process: &'static str,
    prepare: Prepare,
}

impl Driver {
    /// Nothing without the corpus, which has the script.
    pub fn find(process: &'static str, prepare: Prepare) -> Option<Self> {
        let Some(corpus) = std::env::var_os("GARBOARD_CORPUS").map(PathBuf::from) else {
            println!("GARBOARD_CORPUS is not set, so the benchmarks with platform-load are skipped.");
            return None;
        };
        Some(Self { script: corpus.join("bench/platform-load"), process, prepare })
    }

    pub fn compare(&self, workload: [&str; 2], figures: &[&str]) -> Result<()> {
        let round = |_| Ok([self.load(workload, false)?, self.load(workload, true)?]);
        let rounds: Vec<[Value; 2]> = (0..ROUNDS).map(round).collect::<Result<_>>()?;
        let (title, process) = (workload.join(" "), self.process);
        println!("{title:20} {process:>9} {:>9} {:>7}   (medians of {ROUNDS})", "--direct", "ratio");
        for figure in figures {
            let [ours, direct] = [0, 1].map(|side| median(rounds.iter().filter_map(|it| it[side][figure].as_f64())));
            let beside = if direct.is_nan() { String::new() } else { format!(" {direct:9.1} {:7.2}", ours / direct) };
            println!("  {figure:18} {ours:9.1}{beside}");
        }
        Ok(())
    }

    /// Runs a workload on a new cluster: against the process, or with that held still.
    fn load(&self, workload: [&str; 2], is_direct: bool) -> Result<Value> {
        let cluster = Cluster::up()?;
        let (pid, mut command) = (cluster.pid(self.process)?, Command::new("python3"));
        // The API server's NodeRestriction refuses this one of the bad requests outright, which would end the script.
        let script = std::fs::read_to_string(&self.script)?;
        let (copy, lines) =
            (cluster.0.path().join("driver"), script.lines().filter(|line| !line.contains("-wrong-requester")));
        std::fs::write(&copy, Vec::from_iter(lines).join("\n"))?;
        command.arg(copy).args(workload).arg("--kubeconfig").arg(cluster.kubeconfig());
        if is_direct {
            signal(pid, Signal::STOP)?;
            command.arg("--direct");
        } else {
            command.arg(format!("--pid={pid}"));
        }
        (self.prepare)(&cluster, is_direct)?;
        let before = cluster.own_requests()?;
        let output = command.output()?;
        signal(pid, Signal::CONT)?;
        let [out, err] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
        ensure!(output.status.success(), "{out}{err}");
        let mut figures: Value = serde_json::from_str(&out)?;
        if !is_direct {
            // The driver's own counts take in the controller manager's requests.
            let after = cluster.own_requests()?;
            for (index, figure) in ["own_writes", "writes_by_base", "own_lists"].into_iter().enumerate() {
                figures[figure] = (after[index] - before[index]).into();
            }
        }
        Ok(figures)
    }
}
