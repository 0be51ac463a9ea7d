//! An image of one layer, on its way to a registry.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::Compression;
use flate2::write::GzEncoder;
use garboard_release::Payload;
use serde_json::json;

use super::remote::Remote;
use super::{Error, FORMAT, FORMAT_LABEL, entry, retry};
use crate::oci;
use crate::oci::digest::Digest;
use crate::oci::documents::{CONFIG, Descriptor, LAYER, MANIFEST, Manifest};
use crate::programs::Progress;
use crate::registry::{Access, Reference};

/// An image in memory. It says nothing of the time or the machine, so the same payload has the same digest.
pub struct Packed {
    blobs: [(String, Bytes); 2],
    manifest: Bytes,
}

impl Packed {
    /// The image of the release `version`.
    pub fn new(payload: &Payload, version: &str) -> io::Result<Self> {
        let tar = entry::tar(payload)?;
        // Nothing in it runs, but tools expect a platform.
        let config = json!({
            "architecture": "amd64", "os": "linux",
            "config": {"Labels": {"io.openshift.release": version, FORMAT_LABEL: FORMAT}},
            "rootfs": {"type": "layers", "diff_ids": [Digest::of(&tar)]},
        });
        Self::of_layer(&tar, config.to_string().into_bytes())
    }

    /// The image that `recipe` describes.
    pub fn of_recipe(recipe: &oci::Recipe) -> Result<Self, oci::Error> {
        let (tar, config) = oci::in_memory(recipe)?;
        Self::of_layer(&tar, config).map_err(oci::Error::writing(recipe.name.as_ref()))
    }

    fn of_layer(tar: &[u8], config: Vec<u8>) -> io::Result<Self> {
        let mut layer = GzEncoder::new(Vec::new(), Compression::default());
        layer.write_all(tar)?;
        let layer = layer.finish()?;
        let layers = vec![Descriptor::of(&format!("{LAYER}+gzip"), &layer)];
        let manifest = Manifest { config: Descriptor::of(CONFIG, &config), layers }.to_bytes().into();
        Ok(Self { blobs: [layer, config].map(|blob| (Digest::of(&blob).to_string(), blob.into())), manifest })
    }

    /// Its `sha256:…`.
    pub fn digest(&self) -> String {
        Digest::of(&self.manifest).to_string()
    }

    /// The digest of its configuration.
    pub fn id(&self) -> &str {
        &self.blobs[1].0
    }

    /// Stores it as `image`, never in a mirror.
    pub async fn push(&self, access: &Access, image: &Reference, progress: &dyn Progress) -> Result<(), Error> {
        let (client, credentials) = (&Remote::new(access, progress).client, access.auth.credentials(&image.repository));
        let push = |place| async move {
            client.push((&place, &image.version), &self.blobs, (MANIFEST, &self.manifest), credentials).await
        };
        let pushed = retry::ask(&mut [image.repository.clone()], push).await;
        pushed.map_err(|attempts| Error::Unpushed { image: image.to_string(), attempts })
    }
}
