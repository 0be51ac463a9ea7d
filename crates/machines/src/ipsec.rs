//! Switches the encryption of pod traffic on and off without losing a packet.

pub mod wanted;

/// The extension that gives a node the host's part of IPsec.
pub const EXTENSION: &str = "ipsec";
