//! Makes image archives for containerd: from programs on this machine, or from the archives that other tools save.
//!
//! ```text
//! Recipe ──▶ libraries ──▶ rootfs ──────────▶ assemble ──┐
//!                                                        ├──▶ writer
//! archive ──▶ spool ──▶ layout or docker ──▶ normalize ──┘
//! ```
//!
//! `rootfs`, `naming` and `platform` decide and do no I/O. Every function here blocks.

mod assemble;
pub(crate) mod compression;
pub(crate) mod digest;
mod docker;
pub(crate) mod documents;
mod error;
mod found;
mod layout;
mod libraries;
mod limits;
mod naming;
mod normalize;
mod own;
pub(crate) mod platform;
mod recipe;
mod rootfs;
mod spool;
#[cfg(test)]
mod tests;
mod writer;

pub(crate) use assemble::in_memory;
pub use assemble::{assemble, assemble_pinned};
pub use error::Error;
pub use normalize::normalize;
pub use own::OwnImage;
pub use recipe::Recipe;
use serde::{Deserialize, Serialize};
pub(crate) use spool::{Rationed, resolve};
pub(crate) use writer::header;

/// An image in an archive that has been written.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// In full, as the kubelet asks for them. Tags come before digests.
    pub names: Vec<String>,
    /// The digest of its manifest.
    pub digest: String,
    /// The digest of its configuration, which container runtimes show as its ID.
    pub id: String,
}
