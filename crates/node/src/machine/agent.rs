//! Keeps the agent running inside a node. The node is ready without it.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use garboard_host::supervise::{self, State, Supervised};
use tokio::process::Command;
use tokio::sync::watch;

use super::{Report, Service, paths};

/// The name of the agent's log, beside those of the [services](Service).
pub const AGENT: &str = "agent";

/// A node that has a file of this name in its mailbox runs no agent.
pub const WITHOUT_AGENT: &str = "without-agent";

struct Agent<'a> {
    node: &'a str,
}

/// Starts it once the kubelet, whose identity it borrows, has one.
pub(super) async fn keep_running(node: &str, mut reports: watch::Receiver<Report>) {
    if Path::new(paths::MAILBOX).join(WITHOUT_AGENT).exists() {
        return;
    }
    drop(reports.wait_for(|report| report.has_client_certificate && report.is_ready(Service::Containerd)).await);
    while !Path::new(paths::KUBELET_KUBECONFIG).exists() {
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
    supervise::supervise(&Agent { node }, std::future::pending()).await;
}

impl Supervised for Agent<'_> {
    fn name(&self) -> &str {
        AGENT
    }

    fn log(&self) -> PathBuf {
        Path::new(paths::LOGS).join(format!("{AGENT}.log"))
    }

    fn command(&self) -> io::Result<Command> {
        let mut command = Command::new(paths::GARBOARD);
        command.args(["run", "node", "--local-node", "--root", "/", "--node", self.node]);
        command.args(["--kubeconfig", paths::KUBELET_KUBECONFIG]);
        Ok(command)
    }

    async fn probe(&self) -> bool {
        true
    }

    fn report(&self, _: &State) {}
}
