//! Decides what of a release a cluster gets, in which order, and what to report.
//!
//! ```text
//! files ─▶ Release, Bundle ─▶ Sources ──Selection──▶ Work ─▶ graph ─▶ apply::next ─▶ status
//!                                                      └─▶ Plan
//! ```
//!
//! A [`Manifest`] cannot be had from a [`Release`] or a [`Bundle`] except through a [`Selection`], so bootstrap,
//! reconciliation and `release plan` cannot disagree about what a cluster's capabilities exclude.

pub mod apply;
pub mod assembly;
mod bundle;
pub mod capability;
mod digest;
pub mod graph;
mod image;
pub mod install_config;
mod ledger;
mod manifest;
pub mod parts;
mod payload;
mod plan;
mod platform;
mod problem;
mod records;
pub mod selection;
mod sources;
pub mod status;
mod supplant;
mod template;
#[cfg(test)]
mod testing;
pub mod update;

pub use bundle::{Bundle, File, LoadError};
pub use image::{Image, MissingImage, digest_of};
pub use ledger::{Ledger, LedgerError};
pub use manifest::{Manifest, ObjectId};
pub use payload::{Payload, Release};
pub use plan::Plan;
pub use platform::{AUDIT_POLICY, LocalNodes, NAMESPACE, NodeWorkloads, VERSION};
pub use problem::{Problem, Reason};
pub use records::{Entry, Records, Table};
pub use selection::{Profile, Selection};
pub use sources::{Live, Source, Sources, Task, Work};
