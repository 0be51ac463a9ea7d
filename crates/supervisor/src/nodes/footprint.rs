//! What a cluster with nodes has on the host, outside its folder: a link, firewall rules and perhaps a cgroup.
//!
//! Their name is noted in the folder before any is made, so that `down` finds them after any crash.

use std::convert::Infallible;
use std::path::{Path, PathBuf};
use std::time::Duration;

use garboard_host::firewall::{Firewall, LINK_PREFIX};
use garboard_host::netlink::Netlink;
use garboard_host::{cgroup, files, user};
use ipnet::Ipv4Net;
use tokio::sync::watch;
use uuid::Uuid;

use crate::snapshot::Snapshot;
use crate::{Error, Folder};

/// A firewall that is reloaded forgets the rules.
const RECHECK: Duration = Duration::from_secs(10);
/// With the prefix, one less than the longest name of a link.
const RANDOM_DIGITS: usize = 6;

pub(crate) struct Footprint(Firewall);

impl Footprint {
    pub(super) fn claim(folder: &Folder, nft: PathBuf, iptables: PathBuf) -> Result<Self, Error> {
        let link = format!("{LINK_PREFIX}{:.RANDOM_DIGITS$}", Uuid::new_v4().simple().to_string());
        let firewall = Firewall { link, nft, iptables };
        files::write(&folder.footprint(), serde_json::json!(firewall).to_string().as_bytes())?;
        Ok(Self(firewall))
    }

    /// The name of the link, which the rest share.
    pub(super) fn link(&self) -> &str {
        &self.0.link
    }

    /// Keeps the way out open. Without it the cluster still works, so a failure is only reported.
    pub(super) async fn keep_open(&self, network: Ipv4Net, snapshot: &watch::Sender<Snapshot>) -> Infallible {
        loop {
            let fault = self.0.open(network).await.err().map(|error| error.to_string());
            snapshot
                .send_if_modified(|snapshot| std::mem::replace(&mut snapshot.without_egress, fault.clone()) != fault);
            tokio::time::sleep(RECHECK).await;
        }
    }
}

/// Removes the footprint of the cluster in `folder`, if it has one. None of its nodes may be running.
pub(crate) async fn clear(folder: &Folder) -> Result<(), Error> {
    let note = folder.footprint();
    if !note.exists() {
        return Ok(());
    }
    if !user::is_root() {
        return Err(Error::NeedsRoot("removing this cluster's link and firewall rules"));
    }
    let is_ours = |firewall: &Firewall| {
        let digits = firewall.link.strip_prefix(LINK_PREFIX);
        digits.is_some_and(|digits| digits.len() == RANDOM_DIGITS && digits.bytes().all(|it| it.is_ascii_hexdigit()))
    };
    // Only a power cut leaves the note unreadable, and that has taken all the rest.
    if let Some(firewall) = crate::folder::read_json(&note).ok().filter(is_ours) {
        let unplug = async { Netlink::open()?.remove(&firewall.link).await };
        unplug.await.map_err(Error::system("remove the nodes' link"))?;
        firewall.close().await.map_err(Error::system("remove the nodes' firewall rules"))?;
        cgroup::remove(&Path::new(cgroup::ROOT).join(&firewall.link))?;
    }
    Ok(files::remove(&note)?)
}
