//! An image as the readers of both formats report it.

use std::collections::BTreeSet;

use super::digest::Digest;
use super::documents::{Descriptor, Manifest};
use super::naming::Label;
use super::platform::Platform;
use super::spool::Blob;

/// One entry of an archive's list of images.
pub(super) struct Found {
    pub labels: Vec<Label>,
    /// The image, or the platforms that it exists for instead.
    pub image: Result<Verified, BTreeSet<Platform>>,
}

/// An image for this machine, of which every blob is present and has the right digest.
pub(super) struct Verified {
    pub descriptor: Descriptor,
    pub manifest: Manifest,
    /// `None` in Docker's format, which keeps no manifest.
    pub manifest_blob: Option<Blob>,
    /// The configuration, then the layers.
    pub blobs: Vec<Blob>,
    /// The digests by which a registry may know it: its manifest's, and those of the indexes above.
    pub known_as: Vec<Digest>,
}
