//! Decides what of a release a cluster gets, in which order, and what to report.

pub mod capability;
pub mod install_config;
