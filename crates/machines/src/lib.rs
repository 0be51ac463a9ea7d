//! Decides about nodes: their addresses, and which certificates they may have.

pub mod addressing;
pub mod certificates;
pub mod local;
