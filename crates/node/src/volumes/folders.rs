//! The volumes' folders. All work on them is done off the runtime's thread.

use std::fs::{self, Permissions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::name::Name;

#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}", path.display())]
pub(super) struct FolderError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

/// A folder is first made as a draft, under a hidden name, so that it never appears with the wrong mode.
pub(super) struct Folders {
    root: PathBuf,
}

impl Folders {
    pub(super) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    fn paths(&self, name: &Name) -> (PathBuf, PathBuf) {
        (self.root.join(name.as_str()), self.root.join(format!(".{}", name.as_str())))
    }

    /// Removes the drafts that a crash has left.
    pub(super) async fn sweep(&self) -> Result<(), FolderError> {
        off_thread("tidy", self.root.clone(), |root| {
            fs::create_dir_all(root)?;
            for entry in fs::read_dir(root)? {
                let entry = entry?;
                if entry.file_name().to_str().and_then(|name| Name::parse(name.strip_prefix('.')?)).is_some() {
                    fs::remove_dir(entry.path())?;
                }
            }
            Ok(())
        })
        .await
    }

    pub(super) async fn draft(&self, name: &Name) -> Result<(), FolderError> {
        let (folder, draft) = self.paths(name);
        off_thread("make", folder, move |_| make_open(&draft)).await
    }

    pub(super) async fn discard_draft(&self, name: &Name) -> Result<(), FolderError> {
        off_thread("remove", self.paths(name).1, |draft| ignoring(ErrorKind::NotFound, fs::remove_dir(draft))).await
    }

    /// Makes the folder unless it exists, in which case its mode is its user's business.
    pub(super) async fn ensure(&self, name: &Name) -> Result<(), FolderError> {
        let (folder, draft) = self.paths(name);
        off_thread("make", folder, move |folder| match fs::symlink_metadata(folder) {
            Ok(_) => ignoring(ErrorKind::NotFound, fs::remove_dir(&draft)),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                make_open(&draft).and_then(|()| fs::rename(&draft, folder))
            }
            Err(error) => Err(error),
        })
        .await
    }

    /// Links are removed, and never followed.
    pub(super) async fn remove(&self, name: &Name) -> Result<(), FolderError> {
        let (folder, _) = self.paths(name);
        off_thread("remove", folder, |folder| ignoring(ErrorKind::NotFound, fs::remove_dir_all(folder))).await
    }

    pub(super) async fn remove_if_empty(&self, name: &Name) -> Result<(), FolderError> {
        off_thread("remove", self.paths(name).0, |folder| {
            ignoring(ErrorKind::DirectoryNotEmpty, ignoring(ErrorKind::NotFound, fs::remove_dir(folder)))
        })
        .await
    }
}

/// Pods run under UIDs that cannot be known here.
fn make_open(folder: &Path) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    fs::set_permissions(folder, Permissions::from_mode(0o777))
}

fn ignoring(kind: ErrorKind, outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == kind { Ok(()) } else { Err(error) })
}

async fn off_thread(
    action: &'static str,
    path: PathBuf,
    work: impl FnOnce(&Path) -> io::Result<()> + Send + 'static,
) -> Result<(), FolderError> {
    let target = path.clone();
    let outcome = tokio::task::spawn_blocking(move || work(&target)).await;
    outcome.unwrap_or_else(|error| Err(io::Error::other(error))).map_err(|cause| FolderError { action, path, cause })
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;
    use crate::volumes::name::tests::NAME;

    #[tokio::test]
    async fn nothing_is_removed_but_drafts_and_the_folder_named() {
        let (root, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (folders, name) = (Folders::new(root.path().into()), Name::parse(NAME).unwrap());
        let (folder, precious) = (root.path().join(NAME), outside.path().join("precious"));
        let count = || fs::read_dir(root.path()).unwrap().count();
        fs::write(&precious, "").unwrap();

        folders.ensure(&name).await.unwrap();
        folders.draft(&name).await.unwrap();
        folders.sweep().await.unwrap();
        assert_eq!((count(), folder.metadata().unwrap().permissions().mode() & 0o777), (1, 0o777));

        symlink(outside.path(), folder.join("link")).unwrap();
        folders.remove_if_empty(&name).await.unwrap();
        assert_eq!(count(), 1);
        folders.remove(&name).await.unwrap();
        symlink(outside.path(), &folder).unwrap();
        for _ in 0..2 {
            folders.remove(&name).await.unwrap();
        }
        assert_eq!((count(), precious.exists()), (0, true));
    }
}
