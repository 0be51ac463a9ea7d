//! The only way to name an image in a workload.

use std::fmt;

use serde::Serialize;

/// An image that a release lists, pinned by digest. [`Release::image_for`](crate::Release::image_for) makes one.
///
/// ```
/// # use garboard_release::{Image, Release};
/// fn controller(release: &Release) -> Option<Image> {
///     release.image_for("openstack-cloud-controller-manager").ok()
/// }
/// ```
///
/// Nothing else does: not a conversion,
///
/// ```compile_fail,E0277
/// let image: garboard_release::Image = String::from("example.com/controller:latest").into();
/// ```
///
/// ```compile_fail,E0277
/// let image: garboard_release::Image = "example.com/controller:latest".into();
/// ```
///
/// a parser,
///
/// ```compile_fail,E0277
/// let image = "example.com/controller:latest".parse::<garboard_release::Image>();
/// ```
///
/// ```compile_fail,E0277
/// let image = serde_json::from_str::<garboard_release::Image>("\"example.com/controller:latest\"");
/// ```
///
/// a default,
///
/// ```compile_fail,E0599
/// let image = garboard_release::Image::default();
/// ```
///
/// or its constructor.
///
/// ```compile_fail,E0423
/// let image = garboard_release::Image(String::from("example.com/controller:latest"));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(transparent)]
pub struct Image(String);

/// A release cannot supply an image.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MissingImage {
    /// Its table has no such entry.
    #[error("release {version} lists no image named {name:?}; use a release whose image-references has one")]
    Unlisted {
        /// The release's version.
        version: String,
        /// The entry that was asked for.
        name: String,
    },
    /// The entry names a tag, which could come to mean another image.
    #[error("release {version} lists {name:?} as {reference:?}, with no digest; pin it with `garboard release new`")]
    Unpinned {
        /// The release's version.
        version: String,
        /// The entry that was asked for.
        name: String,
        /// What the entry holds.
        reference: String,
    },
}

impl Image {
    pub(crate) fn of_entry(version: &str, name: &str, entry: Option<&String>) -> Result<Self, MissingImage> {
        let (version, name) = (version.into(), name.into());
        match entry {
            Some(reference) if digest_of(reference).is_some() => Ok(Self(reference.clone())),
            Some(reference) => Err(MissingImage::Unpinned { version, name, reference: reference.clone() }),
            None => Err(MissingImage::Unlisted { version, name }),
        }
    }

    /// The pull spec.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The `sha256:…` by which `reference` is pinned, if it is.
pub fn digest_of(reference: &str) -> Option<&str> {
    let (_, digest) = reference.rsplit_once('@')?;
    let hex = digest.strip_prefix("sha256:")?;
    (hex.len() == 64 && hex.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))).then_some(digest)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Release;

    #[test]
    fn only_a_listed_and_pinned_entry_is_an_image() {
        let pinned = format!("example.com/a@sha256:{}", "0".repeat(64));
        let entries = [("a", pinned.as_str()), ("b", "example.com/b:1"), ("c", "example.com/c@sha256:00")];
        let release =
            Release::of_images(semver::Version::new(1, 0, 0), entries.map(|(n, r)| (n.into(), r.into())).into());
        assert_eq!(release.image_for("a").unwrap().as_str(), pinned);
        assert!(["b", "c"].iter().all(|name| matches!(release.image_for(name), Err(MissingImage::Unpinned { .. }))));
        assert!(release.image_for("d").unwrap_err().to_string().contains(r#"1.0.0 lists no image named "d""#));
    }
}
