//! What can be at a place.

use rustix::process::{getegid, geteuid};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Item {
    Absent,
    File(Regular),
    /// With its target.
    Link(String),
    Folder(Access),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Regular {
    /// SHA-256, in hex.
    pub digest: String,
    pub access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Access {
    pub mode: u32,
    pub user: u32,
    pub group: u32,
}

/// An item, and its bytes if it is a file.
pub(super) type Filled = (Item, Vec<u8>);

/// A file's inode and the time of its last change, which no program can set.
pub(super) type Stamp = (u64, i64, i64);

pub(super) const NOTHING: Filled = (Item::Absent, Vec::new());

impl Access {
    /// For root. An agent that is not root stands in for it, since it could give a file to nobody else.
    pub fn roots(mode: u32) -> Self {
        let (user, group) = if geteuid().is_root() { (0, 0) } else { (geteuid().as_raw(), getegid().as_raw()) };
        Self { mode, user, group }
    }
}

impl Item {
    pub fn digest(&self) -> Option<&str> {
        if let Self::File(file) = self { Some(&file.digest) } else { None }
    }
}

pub(super) fn digest(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(super) fn file(bytes: impl Into<Vec<u8>>, access: Access) -> Filled {
    let bytes = bytes.into();
    (Item::File(Regular { digest: digest(&bytes), access }), bytes)
}

pub(super) fn link(target: &str) -> Filled {
    (Item::Link(target.into()), Vec::new())
}

/// The folder that a place is in, and its name there.
pub(super) fn split(place: &str) -> (&str, &str) {
    let (folder, name) = place.rsplit_once('/').unwrap_or_default();
    (if folder.is_empty() { "/" } else { folder }, name)
}

/// The folders above a place, from the top, without `/`.
pub(super) fn folders_above(place: &str) -> impl Iterator<Item = &str> {
    place.match_indices('/').skip(1).map(|(at, _)| &place[..at])
}

pub(super) fn is_within(place: &str, folder: &str) -> bool {
    place.strip_prefix(folder).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
