//! A second `base`, on the port of the supervised one.

use std::fs::{self, File};
use std::process::{Child, Stdio};

use super::Cluster;

/// Its name in the Lease is `second`, and it logs to `second.log` in the cluster's scratch folder.
pub struct Replica(Child);

impl Replica {
    pub fn start(cluster: &Cluster) -> Self {
        let command_line = fs::read_to_string(format!("/proc/{}/cmdline", cluster.pids()["base"])).unwrap();
        let address = command_line.split('\0').find(|argument| argument.starts_with("--serve-address=")).unwrap();
        let mut command =
            cluster.garboard(&["run", "base", address, "--health-address=127.0.0.1:0", "--holder=second"]);
        let log = File::create(cluster.scratch.join("second.log")).unwrap();
        Self(command.env("GARBOARD_LOG", "debug").stdout(Stdio::null()).stderr(log).spawn().unwrap())
    }
}

impl Drop for Replica {
    fn drop(&mut self) {
        drop((self.0.kill(), self.0.wait()));
    }
}
