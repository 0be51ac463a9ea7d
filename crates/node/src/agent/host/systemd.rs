//! A host whose services systemd runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use garboard_host::process;

use super::{Action, Changes, Config, Host, Root};

/// By default systemd gives a unit 90 s to stop, and as long to start.
const PATIENCE: Duration = Duration::from_secs(300);

/// The `systemctl` that reaches it, and that program's first arguments.
pub(in crate::agent) struct Systemd(pub Option<PathBuf>, pub Vec<String>);

impl Systemd {
    async fn run(&self, arguments: &[&str]) -> Result<String, String> {
        let failed = |cause: &str| format!("`systemctl {}` failed: {cause}", arguments.join(" "));
        let program = self.0.as_ref().ok_or_else(|| failed("the agent's root is not /; start it with --systemctl"))?;
        let all = Vec::from_iter(self.1.iter().map(String::as_str).chain(arguments.iter().copied()));
        match tokio::time::timeout(PATIENCE, process::run(program, &all, "")).await {
            Ok(Ok(output)) => Ok(output),
            Ok(Err(error)) => Err(failed(&format!("{error}; see the node's journal"))),
            Err(_) => Err(failed("it did not end within five minutes; see the node's journal")),
        }
    }
}

impl Host for Systemd {
    fn open(&self, root: &Path) -> Result<Root, String> {
        Root::open(root)
    }

    fn only_stores(&self, _: &Changes, _: &Config) -> Vec<String> {
        Vec::new()
    }

    async fn act(&self, action: &Action) -> Result<Option<String>, String> {
        // It may have left with its config, or be CRI-O on a host with containerd. No retry would mend that.
        if let Action::Reload(unit) | Action::Restart(unit) = action {
            let state = self.run(&["show", "--property=LoadState", "--value", "--", unit]).await?;
            if matches!(state.trim(), "not-found" | "masked") {
                return Ok(Some(format!("{unit} was not restarted or reloaded, as it is {}", state.trim())));
            }
        }
        // A unit's name may begin with a dash.
        let arguments: &[&str] = match action {
            Action::DaemonReload => &["daemon-reload"],
            Action::Reload(unit) => &["reload", "--", unit],
            Action::Restart(unit) => &["restart", "--", unit],
        };
        self.run(arguments).await.map(|_| None)
    }

    async fn reboot(&self) -> Result<(), String> {
        self.run(&["reboot"]).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn each_action_is_one_call_and_a_failure_is_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let fake = folder.path().join("systemctl");
        let script = r#"#!/bin/sh
            [ "$1" != show ] || { [ "$5" = gone.service ] && echo not-found || echo loaded; exit; }
            echo "$*" >> "$0.calls"
            [ "$3" != broken.service ] || { echo 'no such unit' >&2; exit 5; }"#;
        // Written by a child, since a program cannot be run while any process has it open for writing.
        let install = ["-c", r#"cat > "$0"; chmod +x "$0""#, fake.to_str().unwrap()];
        process::run(Path::new("sh"), &install, script).await.unwrap();

        let host = Systemd(Some(fake.clone()), Vec::new());
        for action in [Action::DaemonReload, Action::Reload("-.mount".into()), Action::Restart("a.service".into())] {
            assert_eq!(host.act(&action).await, Ok(None));
        }
        let note = host.act(&Action::Restart("gone.service".into())).await.unwrap();
        assert_eq!(note.unwrap(), "gone.service was not restarted or reloaded, as it is not-found");
        host.reboot().await.unwrap();
        let calls = std::fs::read_to_string(fake.with_extension("calls")).unwrap();
        assert_eq!(calls, "daemon-reload\nreload -- -.mount\nrestart -- a.service\nreboot\n");
        let error = host.act(&Action::Restart("broken.service".into())).await.unwrap_err();
        assert!(error.contains("restart -- broken.service") && error.contains("no such unit"), "{error}");
        assert!(Systemd(None, Vec::new()).reboot().await.unwrap_err().contains("--systemctl"));
    }
}
