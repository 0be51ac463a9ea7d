//! `machineconfiguration.openshift.io/v1`: what is on a node's disk, and how changes roll out.

mod config;
mod pool;

pub use config::*;
pub use pool::*;
