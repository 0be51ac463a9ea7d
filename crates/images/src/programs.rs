//! Finds or installs etcd, Kubernetes, `oc`, Helm and what nodes need.
//!
//! ```text
//! search ──▶ probe, memo ──▶ choose ──▶ Programs
//!                              │ missing     ▲
//!                              ▼             │
//!       catalog ──▶ download ──▶ unpack ──▶ cache
//! ```
//!
//! `choose` and `catalog` decide and do no I/O. `finder` drives the upper row and `install` the lower.
//!
//! What only a distribution supplies is listed in `needs` and found by `system`. For the missing, `packages` decides
//! and `distribution` runs the package manager.

mod cache;
mod catalog;
mod checksum;
mod choose;
mod distribution;
mod download;
mod error;
mod finder;
mod found;
mod haproxy;
mod install;
mod limits;
mod memo;
mod needs;
mod node_programs;
mod packages;
mod probe;
mod program;
mod search;
mod settings;
mod strongswan;
mod system;
#[cfg(test)]
mod tests;
mod tool;
mod unpack;
mod version;

pub(crate) use download::{Bar, Label};
pub use error::Error;
pub use finder::Finder;
pub use found::Programs;
pub use haproxy::haproxy;
pub use node_programs::NodePrograms;
pub use program::{NodeProgram, Program};
pub use version::KubernetesVersion;

/// Hears what [`Finder::ensure`] is doing. Several downloads run at once, each under its own name.
pub trait Progress: Sync {
    /// A download began. A retry finishes the name and starts it again.
    fn start(&self, name: &str, total_bytes: Option<u64>);
    /// `bytes` more arrived.
    fn advance(&self, name: &str, bytes: u64);
    /// A download ended, well or badly. Every start has one.
    fn finish(&self, name: &str);
    /// One line for the user, such as why a program was passed over.
    fn note(&self, message: &str);
}

/// Keeps file work off the runtime's only thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|cause| Error::Interrupted { cause })
}

/// What takes and restores etcd's snapshots. They are looked for beside etcd, and nothing else needs them.
pub const ETCD_TOOLS: [&str; 2] = ["etcdctl", "etcdutl"];
