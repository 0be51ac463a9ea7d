//! What differs between a host with systemd and a local node.

mod local;
mod systemd;

use std::path::Path;

use garboard_machines::agent::{Action, Changes};
use garboard_machines::config::Config;

pub(super) use self::local::LocalNode;
pub(super) use self::systemd::Systemd;
use super::disk::Root;

/// Each error is a cause and a next step.
pub(super) trait Host {
    /// The root, with the places closed that a config must leave alone here.
    fn open(&self, root: &Path) -> Result<Root, String>;

    /// What of `changes` is written here and has no effect.
    fn only_stores(&self, changes: &Changes, config: &Config) -> Vec<String>;

    /// Does `action`, or says why there is nothing here to do it to.
    async fn act(&self, action: &Action) -> Result<Option<String>, String>;

    /// Begins a reboot.
    async fn reboot(&self) -> Result<(), String>;
}
