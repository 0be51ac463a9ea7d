//! What a real node's tunnels are made of: strongSwan's settings, the firewall, and who gets a certificate.
//!
//! Standing tunnels change nothing by themselves. Routes, or with kernel ESP a packet mark, make a node send through
//! them, and the firewall makes it refuse clear traffic. So each phase is one atomic switch.

mod daemon;
mod firewall;
mod record;
pub mod signing;
mod survey;
#[cfg(test)]
mod tests;
pub mod vici;

use ipnet::Ipv4Net;

pub use self::daemon::{CHILD, Credentials, SOCKET, connection, settings};
pub use self::firewall::{Scope, closed_firewall, firewall, preparation, removal};
pub use self::record::{Record, UnreadableRecord};
pub use self::survey::{Survey, survey};
use crate::ipsec::wanted::{Member, Mesh};

/// Every pod's, with IPsec or without, so that switching it on changes nothing for pods that are running.
pub const POD_MTU: u32 = 1400;
/// For IKE, and for ESP in UDP. Ports 500 and 4500 stay free for an IKE daemon of the host's own.
pub const PORT: u16 = 22450;
/// The link that strongSwan makes for [`Engine::Userland`].
pub const LINK: &str = "ipsec0";
/// Has the routes that lead into [`LINK`].
pub const ROUTING_TABLE: u32 = 22450;
/// The place of the rule that consults [`ROUTING_TABLE`]: before the main table.
pub const RULE_PRIORITY: u32 = 220;
/// On IKE and ESP packets, which must not enter a tunnel themselves.
pub const OUTER_MARK: u32 = 0x10_0000;
/// On what the kernel has decrypted.
const DECRYPTED_MARK: u32 = 0x20_0000;
/// On what the kernel is to encrypt.
const ENCRYPT_MARK: u32 = 0x40_0000;
/// The bits of the packet mark that are taken. Each of the kernel's associations and policies has one.
pub const MARKS: u32 = OUTER_MARK | DECRYPTED_MARK | ENCRYPT_MARK;

/// What encrypts the packets.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Engine {
    /// The kernel's ESP.
    Kernel,
    /// strongSwan itself, behind [`LINK`].
    Userland,
}

/// All of a node's peers.
pub fn peers(mesh: &Mesh) -> impl Iterator<Item = &Member> {
    mesh.earlier.iter().chain(&mesh.later)
}

/// What a tunnel to `member` carries. Its own address counts, since kube-proxy and the masquerade put pods behind it.
pub fn networks(member: &Member) -> [Ipv4Net; 2] {
    [member.pods, member.address.into()]
}
