//! Root, and the person behind `sudo`.

use std::os::unix::fs::{MetadataExt, lchown};
use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};

use crate::files::{self, Doing, FileError};

/// Whether this process runs as root.
pub fn is_root() -> bool {
    Uid::effective().is_root()
}

/// Whoever ran this process through `sudo`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Caller {
    user: u32,
    group: Option<u32>,
}

impl Caller {
    /// The caller, if there is one other than root.
    pub fn find() -> Option<Self> {
        let id = |variable: &str| std::env::var(variable).ok()?.parse().ok();
        let user = id("SUDO_UID").filter(|user| *user != 0 && is_root())?;
        Some(Self { user, group: id("SUDO_GID") })
    }

    /// Their home folder, if they have one. `sudo` sets `HOME` to root's.
    pub fn home(self) -> Option<PathBuf> {
        User::from_uid(self.user.into()).ok().flatten().map(|user| user.dir).filter(|home| home.is_dir())
    }

    /// Makes `path` theirs. A link is not followed.
    pub fn give(self, path: &Path) -> Result<(), FileError> {
        lchown(path, Some(self.user), self.group).doing("hand over", path)
    }
}

/// Does [`inherit_owner`] for all that is in `folder`.
pub fn inherit_owners(folder: &Path) {
    if is_root() && folder.symlink_metadata().is_ok_and(|about| about.is_dir() && about.uid() != 0) {
        for path in files::names(folder).unwrap_or_default().iter().map(|name| folder.join(name)) {
            inherit_owner(&path);
            inherit_owners(&path);
        }
    }
}

/// What root makes in somebody's folder becomes theirs, so that they can read it without `sudo`.
pub fn inherit_owner(path: &Path) {
    if is_root()
        && let Some(folder) = path.parent().and_then(|folder| folder.metadata().ok())
        && folder.uid() != 0
    {
        // On a file system without owners there is nothing to hand over.
        drop(lchown(path, Some(folder.uid()), Some(folder.gid())));
    }
}
