//! `machineconfiguration.openshift.io/v1`: what is on a node's disk, and how changes roll out.

mod config;
mod node;
mod pool;

pub use config::*;
pub use node::*;
pub use pool::*;
