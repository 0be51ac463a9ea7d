//! Finds strongSwan on a node.

use std::path::{Path, PathBuf};

use crate::machine::SEARCH_PATH;

/// Unlike plain `charon` it has no pid file at a fixed path, and it runs without systemd too.
const DAEMONS: [&str; 2] = ["usr/sbin/charon-systemd", "usr/bin/charon-systemd"];

/// Whether the node under `root` has strongSwan. The error is a cause and a next step.
pub fn check_installed(root: &Path) -> Result<(), String> {
    daemon(root).map(drop)
}

/// The IKE daemon of the node under `root`.
pub(super) fn daemon(root: &Path) -> Result<PathBuf, String> {
    DAEMONS.iter().map(|path| root.join(path)).find(|path| path.is_file()).ok_or_else(|| {
        "strongSwan is not installed: there is no charon-systemd in /usr/sbin or /usr/bin; \
         run `sudo garboard programs --nodes --with-deps` on the node's host"
            .into()
    })
}

/// It has to be the node's own, so that an agent with a mere folder for its root leaves the host's firewall alone.
pub(super) fn nft(root: &Path) -> Result<PathBuf, String> {
    let mut paths = SEARCH_PATH.split(':').map(|folder| root.join(folder.trim_start_matches('/')).join("nft"));
    paths.find(|path| path.is_file()).ok_or_else(|| "the node has no nft; install nftables".into())
}
