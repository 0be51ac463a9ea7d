//! Decides what a hosted control plane is made of, who may reach what, and what to report.
//!
//! ```text
//! HostedCluster ─▶ Settings ─┐          ┌─▶ credentials ◀─ Mint
//!       release ─▶ Pinned ───┼─▶ plan ──┼─▶ Component ─▶ workload, token, RBAC, NetworkPolicy
//!    management ─▶ Site ─────┘     │    └─▶ Handoff ─▶ the supervisor's machines
//!                                  ▼
//!                     guest ─▶ status, pools
//! ```

pub mod claim;
mod component;
mod components;
pub mod credentials;
pub mod guest;
pub mod handoff;
mod isolation;
pub mod object;
pub mod pause;
mod plan;
pub mod pools;
mod publishing;
pub mod release;
mod rollout;
mod settings;
pub mod shared;
pub mod site;
pub mod status;
pub mod teardown;
#[cfg(test)]
mod tests;
pub mod webhook_client;

pub use component::COMPONENT_LABEL;
pub use isolation::{ACCESS_LABEL, KUBECONFIG_FLAGS};
pub use plan::{Plan, Plane, plan};
pub use publishing::url;
pub use settings::{Fault, Settings};

/// Holds the shared etcd, and what the controller and the supervisor tell each other.
pub const NAMESPACE: &str = "garboard-hosted";

/// On HostedClusters and NodePools.
pub const FINALIZER: &str = "hypershift.openshift.io/finalizer";

/// The platform type of the local cloud.
pub const LOCAL_CLOUD: &str = "External";

/// The annotation `hypershift.openshift.io/NAME` of a HostedCluster.
fn annotation<'a>(cluster: &'a garboard_api::hypershift::HostedCluster, name: &str) -> Option<&'a str> {
    cluster.metadata.annotations.as_ref()?.get(&format!("hypershift.openshift.io/{name}")).map(String::as_str)
}
