//! `config.openshift.io/v1`: what the cluster is, and how its operators are doing.

mod cluster_operator;
mod cluster_version;
mod condition;
mod feature_gate;

pub use cluster_operator::*;
pub use cluster_version::*;
pub use condition::*;
pub use feature_gate::*;
