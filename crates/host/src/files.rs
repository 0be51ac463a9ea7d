//! Files that are whole or absent, private to their owner, and read within limits.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::user;

/// The ending of a file that is still being written.
pub const UNFINISHED: &str = ".unfinished";

/// A file operation failed.
#[derive(Debug, thiserror::Error)]
#[error("cannot {action} {}: {cause}{}", path.display(), advice(cause))]
pub struct FileError {
    action: &'static str,
    path: PathBuf,
    cause: io::Error,
}

impl FileError {
    /// Whether the file does not exist.
    pub fn is_not_found(&self) -> bool {
        self.cause.kind() == ErrorKind::NotFound
    }
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "; the disk is full, so free some space and try again",
        ErrorKind::PermissionDenied => "; run as its owner, or choose another path",
        ErrorKind::ReadOnlyFilesystem => "; choose a path that can be written",
        ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory => "; check the path",
        _ => "",
    }
}

/// Says what was being done, and to which file.
pub trait Doing<T> {
    /// `action` is a verb, such as "read".
    fn doing(self, action: &'static str, path: &Path) -> Result<T, FileError>;
}

impl<T, E: Into<io::Error>> Doing<T> for Result<T, E> {
    fn doing(self, action: &'static str, path: &Path) -> Result<T, FileError> {
        self.map_err(|cause| FileError { action, path: path.into(), cause: cause.into() })
    }
}

/// Makes a folder, and those above it, for the owner alone.
pub fn create_folder(path: &Path) -> Result<(), FileError> {
    let missing: Vec<&Path> = path.ancestors().take_while(|folder| !folder.exists()).collect();
    DirBuilder::new().recursive(true).mode(0o700).create(path).doing("create", path)?;
    missing.into_iter().rev().for_each(user::inherit_owner);
    Ok(())
}

/// Opens a file, creating it for the owner alone if need be.
pub(crate) fn open_private(path: &Path, options: &mut OpenOptions) -> io::Result<File> {
    options.create(true).mode(0o600).open(path).inspect(|_| user::inherit_owner(path))
}

/// Makes `path` hold `bytes`, with mode 0600, in one step that outlasts a power cut.
pub fn write_durably(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    replace(path, bytes, File::sync_all)?;
    sync_parent(path)
}

/// Makes `path` hold `bytes`, with mode 0600, in one step. For files that can be made again.
pub fn write(path: &Path, bytes: &[u8]) -> Result<(), FileError> {
    let is_private = fs::metadata(path).is_ok_and(|about| about.permissions().mode() & 0o077 == 0);
    if is_private && fs::read(path).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    replace(path, bytes, |_| Ok(()))
}

fn replace(path: &Path, bytes: &[u8], finish: impl Fn(&File) -> io::Result<()>) -> Result<(), FileError> {
    let mut draft = path.as_os_str().to_owned();
    draft.push(UNFINISHED);
    let attempt = || {
        let mut file = open_private(draft.as_ref(), File::options().write(true).truncate(true))?;
        file.write_all(bytes)?;
        finish(&file)?;
        fs::rename(&draft, path)
    };
    attempt().inspect_err(|_| drop(fs::remove_file(&draft))).doing("write", path)
}

/// Makes the creation or removal of `path` outlast a power cut.
pub fn sync_parent(path: &Path) -> Result<(), FileError> {
    let folder = path.parent().unwrap_or(path);
    File::open(folder).and_then(|folder| folder.sync_all()).doing("flush", folder)
}

/// Makes `path` a symbolic link to `target`.
pub fn link(target: &Path, path: &Path) -> Result<(), FileError> {
    if fs::read_link(path).is_ok_and(|present| present == target) {
        return Ok(());
    }
    remove(path)?;
    std::os::unix::fs::symlink(target, path).doing("create", path)
}

/// Removes a file, or a folder with all in it, if it is there. A link is removed, never followed.
pub fn remove(path: &Path) -> Result<(), FileError> {
    let removed = fs::symlink_metadata(path)
        .and_then(|about| if about.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) });
    match removed {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        other => other.doing("remove", path),
    }
}

/// The content of a file, unless it has more than `limit` bytes.
pub fn read(path: &Path, limit: usize) -> Result<Vec<u8>, FileError> {
    let mut bytes = Vec::new();
    File::open(path).and_then(|file| file.take(limit as u64 + 1).read_to_end(&mut bytes)).doing("read", path)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it is over the limit of {} MiB; split it", limit >> 20)))
            .doing("read", path);
    }
    Ok(bytes)
}

/// The names in a folder, sorted.
pub fn names(folder: &Path) -> Result<Vec<String>, FileError> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>).doing("read", folder)?;
    let mut names: Vec<_> = entries.iter().map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    Ok(names)
}

/// How much of a folder may be read.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How many levels of folders to go into; with 0, folders are passed over.
    pub depth: usize,
    /// The most entries to look at.
    pub entries: usize,
    /// The most bytes in one file.
    pub file_bytes: usize,
    /// The most bytes in all.
    pub total_bytes: usize,
}

/// The files under `root` whose names are `wanted`, each with its path relative to `root`. Hidden ones are passed over.
pub fn read_tree(
    root: &Path,
    limits: Limits,
    wanted: impl Fn(&str) -> bool,
) -> Result<Vec<(String, Vec<u8>)>, FileError> {
    let refuse = |cause: String| Err(io::Error::other(cause)).doing("read", root);
    let (mut files, mut entries, mut bytes) = (Vec::new(), 0, 0);
    let mut folders = vec![(String::new(), 0)];
    while let Some((prefix, depth)) = folders.pop() {
        for name in names(&root.join(&prefix))?.into_iter().filter(|name| !name.starts_with('.')) {
            let relative = format!("{prefix}{name}");
            let path = root.join(&relative);
            if path.is_dir() {
                match limits.depth {
                    0 => {}
                    most if depth < most => folders.push((format!("{relative}/"), depth + 1)),
                    most => {
                        return refuse(format!(
                            "its folders nest more than {most} deep; does a link lead in a circle?"
                        ));
                    }
                }
            } else if wanted(&name) {
                // A pipe would block for ever.
                if !fs::metadata(&path).doing("read", &path)?.is_file() {
                    return refuse(format!("{relative} is not a regular file; move it away"));
                }
                let content = read(&path, limits.file_bytes)?;
                bytes += content.len();
                files.push((relative, content));
            }
            entries += 1;
            if entries > limits.entries || bytes > limits.total_bytes {
                let most = format!("{} files or {} MiB", limits.entries, limits.total_bytes >> 20);
                return refuse(format!("it holds more than {most}; name a folder with only the manifests"));
            }
        }
    }
    files.sort();
    Ok(files)
}

/// The bytes that can still be written on the disk that holds `path`.
pub fn free_bytes(path: &Path) -> Result<u64, FileError> {
    let disk = rustix::fs::statvfs(path).doing("measure", path)?;
    Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
}

#[cfg(test)]
mod tests {
    use super::*;

    const LIMITS: Limits = Limits { depth: 3, entries: 100, file_bytes: 8, total_bytes: 12 };

    #[test]
    fn a_written_file_is_private_even_if_it_was_not() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("key");
        fs::write(&path, "same").unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o644)).unwrap();
        write(&path, b"same").unwrap();
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(names(folder.path()).unwrap(), ["key"]);
    }

    #[test]
    fn a_full_disk_is_named_and_the_old_content_stays() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("record");
        write(&path, b"old").unwrap();
        link(Path::new("/dev/full"), &folder.path().join("record.unfinished")).unwrap();
        assert!(write_durably(&path, b"new").unwrap_err().to_string().ends_with("free some space and try again"));
        assert_eq!(fs::read(&path).unwrap(), b"old");
    }

    #[test]
    fn a_tree_is_read_within_its_limits() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path();
        let read = |limits| read_tree(root, limits, |name| name != "skip").map_err(|error| error.to_string());
        create_folder(&root.join("sub")).unwrap();
        for name in ["z", "skip", ".hidden", "sub/a"] {
            write(&root.join(name), b"12345").unwrap();
        }
        let found = |limits| read(limits).unwrap().into_iter().map(|(name, _)| name).collect::<Vec<_>>();
        assert_eq!(found(LIMITS), ["sub/a", "z"]);
        assert_eq!(found(Limits { depth: 0, ..LIMITS }), ["z"]);
        assert!(read(Limits { file_bytes: 4, ..LIMITS }).unwrap_err().contains("over the limit"));
        assert!(read(Limits { total_bytes: 9, ..LIMITS }).unwrap_err().contains("holds more than"));
        link(root, &root.join("sub/loop")).unwrap();
        assert!(read(Limits { total_bytes: 999, ..LIMITS }).unwrap_err().contains("in a circle"));
    }

    #[test]
    fn removing_a_link_spares_its_target() {
        let (folder, other) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        write(&other.path().join("mine"), b"").unwrap();
        link(other.path(), &folder.path().join("etcd")).unwrap();
        remove(&folder.path().join("etcd")).unwrap();
        assert_eq!((names(folder.path()).unwrap().len(), names(other.path()).unwrap().len()), (0, 1));
    }
}
