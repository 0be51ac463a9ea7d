//! Decides about nodes: their addresses, which certificates they may have, and what the local cloud does for them.

pub mod addressing;
pub mod certificates;
pub mod cloud;
pub mod local;
