//! What a cluster with nodes has on the host, outside its folder: a link, firewall rules and perhaps a cgroup.
//!
//! Their name is noted in the folder before any is made, so that `down` finds them after any crash.

use std::convert::Infallible;
use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};
use std::time::Duration;

use garboard_host::firewall::{Firewall, LINK_PREFIX};
use garboard_host::netlink::Netlink;
use garboard_host::{cgroup, files, user};
use garboard_machines::addressing::Addressing;
use garboard_node::machine::MIRROR_PORT;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use uuid::Uuid;

use crate::snapshot::Snapshot;
use crate::{Error, Folder};

/// A firewall that is reloaded forgets the rules.
const RECHECK: Duration = Duration::from_secs(10);
/// With the prefix, one less than the longest name of a link.
const RANDOM_DIGITS: usize = 6;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Footprint {
    firewall: Firewall,
    /// None of it outlasts the host's boot.
    boot_id: String,
}

fn boot_id() -> String {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default()
}

impl Footprint {
    pub(super) async fn claim(folder: &Folder, nft: PathBuf, iptables: PathBuf) -> Result<Self, Error> {
        let link = format!("{LINK_PREFIX}{:.RANDOM_DIGITS$}", Uuid::new_v4().simple().to_string());
        let firewall =
            Firewall::survey(link, nft, iptables).await.map_err(Error::system("read the host's firewall"))?;
        let this = Self { firewall, boot_id: boot_id() };
        let note = serde_json::to_vec(&this).map_err(Error::system("note the nodes' link"))?;
        files::write(&folder.footprint(), &note)?;
        Ok(this)
    }

    /// The footprint that the cluster in `folder` has. Only a power cut leaves the note unreadable.
    pub(crate) fn of(folder: &Folder) -> Option<Self> {
        crate::folder::read_json(&folder.footprint()).ok().filter(|this: &Self| {
            let digits = this.link().strip_prefix(LINK_PREFIX).unwrap_or_default();
            this.boot_id == boot_id()
                && digits.len() == RANDOM_DIGITS
                && digits.bytes().all(|it| it.is_ascii_hexdigit())
        })
    }

    /// The name of the link, which the rest share.
    pub(super) fn link(&self) -> &str {
        &self.firewall.link
    }

    /// Keeps the way out open. Without it the cluster still works, so a failure is only reported.
    pub(super) async fn keep_open(&self, addressing: &Addressing, snapshot: &watch::Sender<Snapshot>) -> Infallible {
        let mirrors = SocketAddrV4::new(addressing.hub(), MIRROR_PORT);
        loop {
            let fault = self.firewall.open(addressing.machines, mirrors).await.err().map(|error| error.to_string());
            snapshot.send_modify(|snapshot| snapshot.without_egress = fault);
            tokio::time::sleep(RECHECK).await;
        }
    }

    /// Removes all that it can, and the note if that is all. None of the nodes may be running.
    pub(crate) async fn clear(&self, folder: &Folder) -> Result<(), Error> {
        if !user::is_root() {
            return Err(Error::NeedsRoot("removing this cluster's link and firewall rules"));
        }
        let link = async { Netlink::open()?.remove(self.link()).await }.await;
        let rules = self.firewall.close().await;
        cgroup::remove(&Path::new(cgroup::ROOT).join(self.link()))?;
        link.map_err(Error::system("remove the nodes' link"))?;
        rules.map_err(Error::system("remove the nodes' firewall rules"))?;
        Ok(files::remove(&folder.footprint())?)
    }
}
