//! The name of one image.

use std::fmt;
use std::str::FromStr;

use super::name::{DOCKER_HUB, checked};
use super::{Digest, NameError, Repository, Version};

/// `registry/path:tag` or `registry/path@digest`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reference {
    /// Where the image is.
    pub repository: Repository,
    /// Which one it is.
    pub version: Version,
}

impl Reference {
    /// The image of the same repository that has `digest`.
    pub fn pinned_to(&self, digest: Digest) -> Self {
        Self { repository: self.repository.clone(), version: Version::Digest(digest) }
    }

    /// Its digest, if it is named by one.
    pub fn digest(&self) -> Option<&Digest> {
        if let Version::Digest(digest) = &self.version { Some(digest) } else { None }
    }

    /// Whether `text` starts with a registry, as against leaving Docker Hub to be assumed.
    pub fn names_a_registry(text: &str) -> bool {
        text.split_once('/').is_some_and(|(first, _)| first == "localhost" || first.contains(['.', ':']))
    }
}

/// Completes a name as container runtimes do. Beside a digest, a tag means nothing.
impl FromStr for Reference {
    type Err = NameError;

    fn from_str(text: &str) -> Result<Self, NameError> {
        if let Some((scheme, _)) = text.split_once("://") {
            // The rest may hold a password.
            checked(&format!("{scheme}://"), false, "part of an image's name; leave it out")?;
        }
        let (tagged, digest) = text.split_once('@').map_or((text, None), |(tagged, digest)| (tagged, Some(digest)));
        let (name, tag) = tagged.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).unwrap_or((tagged, "latest"));
        let (registry, path) = match name.split_once('/').filter(|_| Self::names_a_registry(name)) {
            Some(("index.docker.io", path)) => (DOCKER_HUB, path),
            Some(parts) => parts,
            None => (DOCKER_HUB, name),
        };
        let library = if registry == DOCKER_HUB && !path.contains('/') { "library/" } else { "" };
        let repository = Repository::new(registry.parse()?, &format!("{library}{path}"))?;
        let tag = tag.parse()?;
        Ok(Self { repository, version: digest.map(str::parse).transpose()?.map_or(tag, Version::Digest) })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.repository, if self.digest().is_some() { '@' } else { ':' }, self.version)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_completed_and_a_digest_outranks_a_tag() {
        let parsed = |text: &str| text.parse::<Reference>().ok().map(|image| image.to_string());
        let digest = format!("sha256:{}", "0".repeat(64));
        for (text, whole) in [
            ("web", "docker.io/library/web:latest"),
            ("team/web:V1", "docker.io/team/web:V1"),
            ("index.docker.io/web:1", "docker.io/library/web:1"),
            ("localhost/web", "localhost/web:latest"),
            ("[::1]:5000/a/b", "[::1]:5000/a/b:latest"),
            (&format!("a.b:1/c:2@{digest}"), &format!("a.b:1/c@{digest}")),
        ] {
            assert_eq!(parsed(text).as_deref(), Some(whole));
        }
        for text in ["", "Web", "./web", "/web", "a.b/c:", "a.b/c@v1", "a.b/c@sha256:00", "https://a.b/c", "a.b/c:é"] {
            assert_eq!(parsed(text), None, "{text}");
        }
    }
}
