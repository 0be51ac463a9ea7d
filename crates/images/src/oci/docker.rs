//! Reads Docker's format: `manifest.json`, which refers to configurations and layers by path.

use std::collections::BTreeMap;
use std::io::{self, Read};

use super::Error;
use super::compression::{self, Compression};
use super::digest::{Digest, Hashing};
use super::documents::{CONFIG, Config, Descriptor, DockerImage, LAYER, MANIFEST, Manifest};
use super::found::{Found, Verified};
use super::naming::Label;
use super::spool::{Blob, Spool};

/// Each layer's media type and uncompressed digest, by its digest. Images share layers, and decompressing is slow.
type Inspected = BTreeMap<Digest, (String, Digest)>;

pub(super) fn read(spool: &Spool) -> Result<Vec<Found>, Error> {
    let Some(list) = spool.find("manifest.json") else { return Ok(Vec::new()) };
    let images: Vec<DockerImage> = spool.parse(list, "manifest.json")?;
    if images.iter().map(|image| image.repo_tags.len().max(1)).sum::<usize>() > spool.limits.images {
        return Err(Error::TooLarge { excess: format!("more than {} images and tags", spool.limits.images) });
    }
    let mut inspected = Inspected::new();
    images.into_iter().map(|image| read_image(spool, image, &mut inspected)).collect()
}

fn read_image(spool: &Spool, image: DockerImage, inspected: &mut Inspected) -> Result<Found, Error> {
    let wrong = |path: &str| Error::damaged(format!("{path:?} does not have the digest that it should"));
    let labels = image.repo_tags.into_iter().map(Label::Name).collect();
    let config_blob = spool.require(&image.config)?;
    if digest_in(&image.config).is_some_and(|digest| digest != config_blob.digest) {
        return Err(wrong(&image.config));
    }
    let config: Config = spool.parse(config_blob, "a configuration")?;
    if !config.platform.runs_here() {
        return Ok(Found { labels, image: Err([config.platform].into()) });
    }
    if config.rootfs.diff_ids.len() != image.layers.len() {
        return Err(Error::damaged(format!("manifest.json and {:?} disagree on the number of layers", image.config)));
    }

    let (mut blobs, mut layers) = (vec![config_blob.clone()], Vec::new());
    for (path, expected) in image.layers.iter().zip(&config.rootfs.diff_ids) {
        let blob = spool.require(path)?;
        let (media_type, uncompressed) =
            inspected.remove(&blob.digest).map_or_else(|| inspect(spool, blob, path), Ok)?;
        if uncompressed != *expected {
            return Err(wrong(path));
        }
        layers.push(Descriptor::new(&media_type, blob.digest.clone(), blob.size));
        blobs.push(blob.clone());
        inspected.insert(blob.digest.clone(), (media_type, uncompressed));
    }
    let manifest = Manifest { config: Descriptor::new(CONFIG, config_blob.digest.clone(), config_blob.size), layers };
    let descriptor = Descriptor::of(MANIFEST, &manifest.to_bytes());
    Ok(Found { labels, image: Ok(Verified { descriptor, manifest, manifest_blob: None, blobs, known_as: Vec::new() }) })
}

/// A configuration is called `HEX.json`, `sha256:HEX` or `blobs/sha256/HEX`, depending on the tool.
fn digest_in(path: &str) -> Option<Digest> {
    Digest::from_hex(path.trim_end_matches(".json").rsplit(['/', ':']).next()?)
}

fn inspect(spool: &Spool, layer: &Blob, path: &str) -> Result<(String, Digest), Error> {
    let unreadable = |cause| Error::damaged(format!("{path:?} cannot be decompressed ({cause})"));
    let (compression, contents) = compression::decompress(spool.open(layer)?).map_err(unreadable)?;
    let suffix = match compression {
        Compression::None => return Ok((LAYER.to_owned(), layer.digest.clone())),
        Compression::Gzip => "+gzip",
        Compression::Zstd => "+zstd",
        Compression::Bzip2 | Compression::Xz => {
            return Err(Error::NotAnArchive { problem: format!("containerd cannot decompress its layer {path:?}") });
        }
    };
    let (mut sink, limit) = (Hashing::new(io::sink()), spool.limits.bytes);
    if io::copy(&mut contents.take(limit + 1), &mut sink).map_err(unreadable)? > limit {
        return Err(Error::TooLarge { excess: format!("a layer of more than {limit} bytes") });
    }
    Ok((format!("{LAYER}{suffix}"), sink.finish().map_err(unreadable)?.0))
}
