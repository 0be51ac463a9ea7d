//! Decides about nodes: their addresses, certificates, configuration and encryption, and what the local cloud does.

pub mod addressing;
pub mod agent;
pub mod certificates;
pub mod cloud;
pub mod config;
pub mod ipsec;
pub mod local;
pub mod network_policy;
pub mod pools;
pub mod protocol;
pub mod selector;
pub mod tunnel;
