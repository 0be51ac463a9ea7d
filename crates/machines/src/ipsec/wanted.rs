//! What a node's datapath is asked for, and what it answers.

use std::collections::BTreeSet;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

/// How far a node is. Two nodes lose no packet as long as they are at most one phase apart.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Phase {
    /// It has no tunnels.
    #[default]
    Off,
    /// It has tunnels and accepts from them, and still sends in clear.
    AcceptBoth,
    /// It sends through them, and still accepts clear traffic.
    SendEncrypted,
    /// No pod traffic enters or leaves it in clear.
    RefuseClear,
}

/// A node that takes part.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Member {
    /// The Node's name, which its certificate has too.
    pub name: String,
    /// Where its IKE daemon is.
    pub address: Ipv4Addr,
    /// Its pods' subnet.
    pub pods: Ipv4Net,
}

/// The state that one node's datapath is to have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Wanted {
    /// It does not know yet what its peers expect, so no pod traffic passes between it and them.
    Closed,
    /// [`Phase::Off`].
    Off,
    /// A later phase.
    On(Mesh),
}

/// One node's view of the others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mesh {
    /// Never [`Phase::Off`].
    pub phase: Phase,
    /// This node.
    pub own: Member,
    /// Those that joined before it. It answers for the tunnels to these.
    pub earlier: Vec<Member>,
    /// Those that joined after it.
    pub later: Vec<Member>,
    /// Whether ESP is wrapped in UDP even without a NAT.
    pub encapsulates: bool,
}

/// The peers, by name, with which a tunnel stands in both directions.
pub type Tunnels = BTreeSet<String>;
