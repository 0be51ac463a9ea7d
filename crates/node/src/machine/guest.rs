//! What sets a hosted cluster's node apart from one of the cluster that hosts it.

use std::net::Ipv4Addr;
use std::path::Path;

use serde::{Deserialize, Serialize};

/// A guest's node has this in its mailbox, beside its description.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Guesthood {
    /// Its API server's address, which may be a load balancer's.
    pub api_address: Option<Ipv4Addr>,
    /// The same for all nodes of its cluster, and for no others.
    pub mark: [u8; 4],
    /// The label that names its pool.
    pub label: String,
    /// What it registers with.
    pub taints: Vec<String>,
    /// The endings of the names of image archives that it has no use for.
    pub spared: Vec<String>,
}

impl Guesthood {
    pub(super) const FIRST_BYTE: u8 = 0x0e;

    /// The file's name.
    pub const FILE: &str = "guest.json";

    pub(super) fn read(mailbox: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(mailbox.join(Self::FILE)).ok()?).ok()
    }

    /// A guest's node shows whose it is in its hardware address, which no pod can forge.
    pub(super) fn hardware_address(&self, slot: u8) -> [u8; 6] {
        let [a, b, c, d] = self.mark;
        [Self::FIRST_BYTE, a, b, c, d, slot]
    }

    /// That of the node which this process is in.
    pub(super) fn own() -> Option<Self> {
        Self::read(Path::new(super::paths::MAILBOX))
    }
}
