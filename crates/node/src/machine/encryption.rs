//! What IPsec needs from a local node.

use std::io;
use std::path::Path;

use garboard_host::process;
use garboard_machines::tunnel::{self, Engine, Scope};

use super::{Description, Guesthood, WITHOUT_AGENT, paths};
use crate::ipsec::strongswan;

/// Keeps the pods of a node that is new, or has had tunnels, from sending in clear before its agent has read the phase.
pub(super) async fn close_if_on(description: &Description) -> io::Result<()> {
    // Only an agent would ever open it.
    if Guesthood::own().is_some() || Path::new(paths::MAILBOX).join(WITHOUT_AGENT).exists() {
        return Ok(());
    }
    let is_first_boot = !Path::new(paths::ADDRESSES).exists();
    if is_first_boot {
        strongswan::begin_closed(Path::new("/")).map_err(io::Error::other)?;
    }
    if strongswan::is_on(Path::new("/")) {
        let rules = tunnel::closed_firewall(&scope_of(description), Engine::Userland);
        process::run(Path::new("nft"), &["--file", "-"], &rules).await?;
    }
    Ok(())
}

/// That of the node under `root`, if it is a local one. A guest's shares its network with other clusters.
pub(crate) fn scope(root: &Path) -> Option<Scope> {
    let mailbox = root.join(paths::MAILBOX.trim_start_matches('/'));
    Description::read(&mailbox).ok().as_ref().filter(|_| Guesthood::read(&mailbox).is_none()).map(scope_of)
}

fn scope_of(Description { machine, has_cloud, .. }: &Description) -> Scope {
    Scope::local(&machine.addressing, machine.slot, *has_cloud)
}
