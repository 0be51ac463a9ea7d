//! `config.openshift.io/v1`: what the cluster is, and how its operators are doing.

mod cluster_operator;
mod cluster_version;
mod condition;
mod dns;
mod feature_gate;
mod infrastructure;
mod ingress;
mod mirror_set;
mod network;
mod platform;
mod proxy;

pub use cluster_operator::*;
pub use cluster_version::*;
pub use condition::*;
pub use dns::*;
pub use feature_gate::*;
pub use infrastructure::*;
pub use ingress::*;
pub use mirror_set::*;
pub use network::*;
pub use platform::*;
pub use proxy::*;
