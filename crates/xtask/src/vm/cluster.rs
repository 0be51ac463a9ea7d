//! A cluster without nodes on the host's loopback, for the guest's agent. It stays up while the guest reboots.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::jobs;
use crate::run;

const PATIENCE: Duration = Duration::from_secs(300);

/// It is deleted when it is dropped, and stops when this process is killed.
pub struct Cluster {
    garboard: PathBuf,
    dir: PathBuf,
    supervisor: Child,
}

impl Cluster {
    /// Also puts its kubeconfig where the guest finds it.
    pub fn start(folder: &Path, garboard: &Path) -> Result<Self> {
        let dir = folder.join("cluster");
        run(Command::new(garboard).args(["down", "--delete", "--dir"]).arg(&dir).stdout(Stdio::null()))?;
        let mut up = Command::new("setpriv");
        up.args(["--pdeathsig", "TERM"]).arg(garboard).args(["up", "--foreground", "--nodes", "0", "--dir"]).arg(&dir);
        let supervisor = up.stdout(Stdio::null()).spawn().context("cannot run setpriv")?;
        let (mut cluster, began) = (Self { garboard: garboard.into(), dir, supervisor }, Instant::now());
        while !cluster.garboard(&["status"]).output()?.status.success() {
            let is_starting = cluster.supervisor.try_wait()?.is_none() && began.elapsed() < PATIENCE;
            ensure!(is_starting, "the host's cluster has not become ready");
            std::thread::sleep(Duration::from_secs(1));
        }
        fs::copy(cluster.dir.join("auth/kubeconfig"), folder.join(jobs::FOLDER).join("kubeconfig"))?;
        Ok(cluster)
    }

    pub fn api_port(&self) -> Result<u64> {
        let record: Value = serde_json::from_slice(&fs::read(self.dir.join("garboard.json"))?)?;
        record["apiPort"].as_u64().context("garboard.json has no API port")
    }

    fn garboard(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.garboard);
        command.args(arguments).arg("--dir").arg(&self.dir);
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        drop((self.garboard(&["down", "--delete"]).output(), self.supervisor.kill(), self.supervisor.wait()));
    }
}
