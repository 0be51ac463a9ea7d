//! Decides what Garboard puts on an existing cluster, whether it may, and what it takes away again.
//!
//! ```text
//! stored Installation, Wishes ─▶ Installation ─┬─▶ manifests: the platform release's parts, access, workloads
//!                                              ├─▶ preflight
//!                                              └─▶ removal
//! ```

mod access;
pub mod config;
mod feature;
mod manifests;
pub mod preflight;
pub mod removal;
pub mod rollout;
mod settings;
#[cfg(test)]
mod tests;
pub mod workloads;

pub use feature::{Feature, Features};
pub use manifests::LABEL;
pub use settings::{Installation, Wishes};
