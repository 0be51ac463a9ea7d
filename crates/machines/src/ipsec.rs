//! Switches the encryption of pod traffic on and off without losing a packet.
//!
//! ```text
//! Network ─▶ plan ─▶ Directive ─▶ each node's Wanted ─▶ its datapath
//!             ▲                                              │
//!             └──────────── Evidence, on each Node ◀─────────┘
//! ```

mod directive;
mod evidence;
mod members;
#[cfg(test)]
mod model;
mod plan;
mod report;
mod request;
mod snapshot;
#[cfg(test)]
mod tests;
mod waits;
pub mod wanted;

pub use self::directive::{CONFIG_MAP, Directive, Head, NAMESPACE, Seat, Unreadable};
pub use self::evidence::{EVIDENCE, Evidence};
pub use self::plan::{Plan, plan};
pub use self::report::{OPERATOR, Record, Report};
pub use self::request::{Mode, Request};
pub use self::snapshot::{HOST_PART, Node, Snapshot, TAINT, host_part};

/// The extension that gives a node the host's part of IPsec.
pub const EXTENSION: &str = "ipsec";
