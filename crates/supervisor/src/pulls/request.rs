//! What containerd asks of a mirror.

use std::fmt;

use garboard_images::registry::{Digest, PullKind, Repository, Version};

#[derive(Debug)]
pub(super) enum Item {
    Manifest(Version),
    Blob(Digest),
}

#[derive(Debug)]
pub(super) struct Request {
    /// As the pod names it.
    pub repository: Repository,
    pub item: Item,
    /// The kind of pull that this request begins; `None` if it goes on with one.
    pub begins: Option<PullKind>,
}

impl Request {
    /// From a URL's path, not decoded, and its `ns` parameter.
    pub fn parse(is_head: bool, path: &str, registry: &str) -> Option<Self> {
        let (collection, name) = path.strip_prefix("/v2/")?.rsplit_once('/')?;
        let (path, item) = match collection.rsplit_once('/')? {
            (path, "manifests") => (path, Item::Manifest(name.parse().ok()?)),
            (path, "blobs") => (path, Item::Blob(name.parse().ok()?)),
            _ => return None,
        };
        // containerd begins with a HEAD of the name as written. After that it GETs by digest, whatever the name was.
        let begins = match item {
            Item::Manifest(Version::Digest(_)) | Item::Blob(_) => is_head.then_some(PullKind::ByDigest),
            Item::Manifest(_) => Some(PullKind::ByTag),
        };
        Some(Self { repository: Repository::new(registry.parse().ok()?, path).ok()?, item, begins })
    }

    pub fn url_at_source(&self) -> String {
        format!("https://{}/v2/{}/{}", self.repository.registry().api_address(), self.repository.path(), self.item)
    }
}

impl fmt::Display for Item {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Manifest(version) => write!(f, "manifests/{version}"),
            Self::Blob(digest) => write!(f, "blobs/{digest}"),
        }
    }
}
