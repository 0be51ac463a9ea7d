//! Decides which cloud controllers a cluster runs, with which configuration, and what to report.
//!
//! ```text
//! Snapshot ─▶ Provider ─▶ cloud.conf, trust bundle ─┐
//!                                                   ├─▶ plan ─▶ apply::next ─▶ status
//! Release ──▶ Image ────▶ Layout ───────────────────┘
//! ```
//!
//! A workload is made only of [`Container`](object::Container)s, and a container only from an
//! [`Image`](garboard_release::Image), so no controller can run an image that the release does not list.

pub mod apply;
mod config;
mod layout;
pub mod object;
mod plan;
mod platforms;
mod provider;
pub mod status;
#[cfg(test)]
mod testing;
mod trust;

pub use plan::{Fault, Live, Snapshot, plan};
pub use provider::{Facts, Provider};

/// The capability without which nothing here applies.
pub const CAPABILITY: &str = "CloudControllerManager";

/// Where the controllers run.
pub const NAMESPACE: &str = "openshift-cloud-controller-manager";

/// The name of the ClusterOperator.
pub const OPERATOR: &str = "cloud-controller-manager";
