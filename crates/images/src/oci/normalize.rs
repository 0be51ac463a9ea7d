//! Rewrites the archive of any tool as one that containerd imports under the right names.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::found::{Found, Verified};
use super::limits::Limits;
use super::naming::{self, Subject};
use super::platform::Platform;
use super::spool::Spool;
use super::writer::{Listed, Writer};
use super::{Error, Image, docker, layout};

/// Verifies `archive` and writes its images for this machine's platform to `out`, atomically.
///
/// `name` replaces the names of an only image; among several it goes to those that have none.
/// The folder of `out` needs room for twice the archive, decompressed.
pub fn normalize(archive: impl Read, name: Option<&str>, out: &Path) -> Result<Vec<Image>, Error> {
    normalize_within(Limits::default(), archive, name, out)
}

pub(super) fn normalize_within(
    limits: Limits,
    archive: impl Read,
    name: Option<&str>,
    out: &Path,
) -> Result<Vec<Image>, Error> {
    let name = name.map(naming::parse).transpose()?;
    let mut writer = Writer::create(out)?;
    let spool = Spool::read(archive, out, limits)?;
    let (subjects, images): (Vec<_>, Vec<_>) = distinct_images(find_images(&spool)?)?.into_iter().unzip();

    let mut listed = Vec::new();
    for (names, image) in naming::assign(&subjects, name.as_ref())?.into_iter().zip(images) {
        let Verified { descriptor, manifest, manifest_blob, blobs, .. } = image;
        for (part, blob) in [&manifest.config].into_iter().chain(&manifest.layers).zip(&blobs) {
            writer.blob(part, spool.open(blob)?)?;
        }
        match &manifest_blob {
            Some(blob) => writer.blob(&descriptor, spool.open(blob)?)?,
            None => writer.blob(&descriptor, manifest.to_bytes().as_slice())?,
        }
        listed.push(Listed { names, descriptor, manifest });
    }
    writer.finish(&listed)?;
    Ok(listed.iter().map(Listed::summary).collect())
}

/// Of an archive in both formats the OCI one is read, since it keeps digests. Docker 25 may leave that one empty.
fn find_images(spool: &Spool) -> Result<Vec<Found>, Error> {
    for read in [layout::read, docker::read] {
        // A container's files may well include a manifest.json of their own.
        let found =
            read(spool).map_err(|error| if spool.is_root_file_system() { Error::RootFileSystem } else { error })?;
        if !found.is_empty() {
            return Ok(found);
        }
    }
    Err(spool.explain_emptiness())
}

/// Joins the entries that are one image. One for another platform is dropped only if it has a twin for this one.
fn distinct_images(found: Vec<Found>) -> Result<Vec<(Subject, Verified)>, Error> {
    let has_twin = |entry: &Found| found.iter().any(|other| other.image.is_ok() && other.labels == entry.labels);
    let foreign = found.iter().filter(|entry| !has_twin(entry)).filter_map(|entry| entry.image.as_ref().err());
    let platforms: BTreeSet<_> = foreign.flatten().cloned().collect();
    if !platforms.is_empty() {
        return Err(Platform::mismatch(&platforms));
    }

    let mut images: Vec<(Subject, Verified)> = Vec::new();
    for Found { labels, image } in found {
        let Ok(image) = image else { continue };
        match images.iter_mut().find(|(_, earlier)| earlier.descriptor.digest == image.descriptor.digest) {
            Some((subject, _)) => {
                subject.labels.extend(labels);
                subject.known_as.extend(image.known_as);
            }
            None => images.push((Subject { labels, known_as: image.known_as.clone() }, image)),
        }
    }
    Ok(images)
}
