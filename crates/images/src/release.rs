//! Releases as images.
//!
//! ```text
//! registry ──▶ remote ──▶ layer ──▶ tree ──▶ Payload ◀──▶ store
//!     ▲                                        │
//!     └───────────────── packed ◀──────────────┘
//! ```
//!
//! Layers are read as they arrive, and only `manifests/` and `release-manifests/` are kept, in memory. No name from an
//! image is ever a path on this machine, other than a plain file name.

mod components;
mod entry;
mod error;
mod layer;
mod limits;
mod packed;
mod remote;
mod retry;
mod store;
#[cfg(test)]
mod tests;
mod tree;

pub use components::look_up;
pub use entry::{parcel, unparcel};
pub use error::{Error, Fault};
pub use packed::Packed;
pub use store::{Fetched, Store};

use crate::programs::Progress;

/// The label that holds the format of an image that Garboard made.
const FORMAT_LABEL: &str = "io.garboard.release.format";
const FORMAT: &str = "1";

/// Progress that nobody hears.
pub struct Silent;

impl Progress for Silent {
    fn start(&self, _: &str, _: Option<u64>) {}
    fn advance(&self, _: &str, _: u64) {}
    fn finish(&self, _: &str) {}
    fn note(&self, _: &str) {}
}
