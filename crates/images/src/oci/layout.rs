//! Reads an OCI layout: `index.json`, and blobs named by their digests.

use std::collections::BTreeSet;

use super::Error;
use super::documents::{
    CONFIG, Config, DOCKER_CONFIG, DOCKER_INDEX, DOCKER_MANIFEST, Descriptor, IMAGE_NAME, INDEX, Index, MANIFEST,
    Manifest, REF_NAME,
};
use super::found::{Found, Verified};
use super::naming::Label;
use super::platform::Platform;
use super::spool::{Blob, Spool};

/// Leaves out what is no container image, such as signatures and attestations.
pub(super) fn read(spool: &Spool) -> Result<Vec<Found>, Error> {
    let Some(index) = spool.find("index.json") else { return Ok(Vec::new()) };
    let mut walk = Walk { spool, visits: 0, others: BTreeSet::new() };
    let mut found = Vec::new();
    for descriptor in spool.parse::<Index>(index, "index.json")?.manifests {
        let image = walk.visit(&descriptor, 0)?;
        let others = std::mem::take(&mut walk.others);
        if image.is_some() || !others.is_empty() {
            found.push(Found { labels: label(&descriptor).into_iter().collect(), image: image.ok_or(others) });
        }
    }
    Ok(found)
}

fn label(descriptor: &Descriptor) -> Option<Label> {
    let annotation = |key| descriptor.annotations.get(key).filter(|text| !text.is_empty()).cloned();
    let either = |text: String| if text.contains([':', '/', '@']) { Label::Name(text) } else { Label::BareTag(text) };
    annotation(IMAGE_NAME).map(Label::Name).or_else(|| annotation(REF_NAME).map(either))
}

struct Walk<'a> {
    spool: &'a Spool<'a>,
    visits: usize,
    /// The platforms of the images passed over.
    others: BTreeSet<Platform>,
}

impl<'a> Walk<'a> {
    /// The image for this machine at or below `descriptor`.
    fn visit(&mut self, descriptor: &Descriptor, depth: usize) -> Result<Option<Verified>, Error> {
        let limits = self.spool.limits;
        self.visits += 1;
        if self.visits > limits.images {
            return Err(Error::TooLarge { excess: format!("more than {} manifests", limits.images) });
        }
        if descriptor.platform.as_ref().is_some_and(|platform| !self.accepts(platform)) {
            return Ok(None);
        }
        match descriptor.media_type.as_str() {
            INDEX | DOCKER_INDEX if depth == limits.depth => {
                Err(Error::TooLarge { excess: format!("indexes nested more than {depth} deep") })
            }
            INDEX | DOCKER_INDEX => self.index(descriptor, depth),
            MANIFEST | DOCKER_MANIFEST => self.manifest(descriptor),
            _ => Ok(None),
        }
    }

    fn index(&mut self, descriptor: &Descriptor, depth: usize) -> Result<Option<Verified>, Error> {
        let mut children = self.spool.parse::<Index>(self.blob(descriptor)?, "an index")?.manifests;
        // Docker saves the whole index, but only the platforms that it has pulled.
        children.retain(|child| self.spool.find(&child.digest.path()).is_some());
        // The lowest variant, such as amd64 before amd64/v3, runs on every processor.
        children.sort_by_key(|child| child.platform.as_ref().and_then(|platform| platform.variant.clone()));
        for child in &children {
            if let Some(mut image) = self.visit(child, depth + 1)? {
                image.known_as.push(descriptor.digest.clone());
                return Ok(Some(image));
            }
        }
        if children.is_empty() {
            return Err(Error::damaged(format!("it holds no image of the index {}", descriptor.digest)));
        }
        Ok(None)
    }

    fn manifest(&mut self, descriptor: &Descriptor) -> Result<Option<Verified>, Error> {
        let manifest_blob = self.blob(descriptor)?;
        let manifest: Manifest = self.spool.parse(manifest_blob, "a manifest")?;
        // Signatures and attestations may have an image's configuration, but their layers are no tar files.
        let is_image = [CONFIG, DOCKER_CONFIG].contains(&manifest.config.media_type.as_str())
            && manifest.layers.iter().all(|layer| layer.media_type.contains(".tar"));
        if !is_image
            || !self.accepts(&self.spool.parse::<Config>(self.blob(&manifest.config)?, "a configuration")?.platform)
        {
            return Ok(None);
        }
        let blobs = [&manifest.config].into_iter().chain(&manifest.layers).map(|part| self.blob(part).cloned());
        Ok(Some(Verified {
            blobs: blobs.collect::<Result<_, _>>()?,
            descriptor: descriptor.clone(),
            manifest,
            manifest_blob: Some(manifest_blob.clone()),
            known_as: vec![descriptor.digest.clone()],
        }))
    }

    fn accepts(&mut self, platform: &Platform) -> bool {
        if !platform.runs_here() && !platform.is_unknown() {
            self.others.insert(platform.clone());
        }
        platform.runs_here()
    }

    fn blob(&self, descriptor: &Descriptor) -> Result<&'a Blob, Error> {
        let path = descriptor.digest.path();
        let blob = self.spool.require(&path)?;
        if (&blob.digest, blob.size) != (&descriptor.digest, descriptor.size) {
            return Err(Error::damaged(format!("{path:?} does not have the digest and size that it should")));
        }
        Ok(blob)
    }
}
