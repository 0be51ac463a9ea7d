//! The cache on disk.
//!
//! ```text
//! programs/oc-4.20.2/{oc,sha256}   one folder per program and version; it appears whole, by a rename
//! programs/versions                the memo
//! programs/lock                    held while installing
//! programs/.partial-*              work in progress; stale if nobody holds the lock
//! ```

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use semver::Version;
use tempfile::{NamedTempFile, TempDir};

use super::tool::Tool;
use super::{Error, checksum};

const PARTIAL: &str = ".partial-";
const DIGEST: &str = "sha256";

#[derive(Clone, Debug)]
pub(super) struct Cache {
    root: PathBuf,
}

/// The right to install. The kernel releases it when its holder dies.
pub(super) struct Lock(File);

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing is not enough while a child that has yet to exec shares the descriptor.
        let _ = flock(&self.0, FlockOperation::Unlock);
    }
}

impl Cache {
    pub fn new(cache: &Path) -> Result<Self, Error> {
        Ok(Self { root: std::path::absolute(cache).map_err(Error::writing(cache))?.join("programs") })
    }

    pub fn memo(&self) -> PathBuf {
        self.root.join("versions")
    }

    /// The installed copies of `program`, newest first.
    pub fn copies(&self, program: Tool) -> Vec<PathBuf> {
        let prefix = format!("{program}-");
        let mut versions: Vec<Version> =
            self.names().filter_map(|name| name.strip_prefix(&prefix)?.parse().ok()).collect();
        versions.sort();
        versions.iter().rev().map(|version| self.folder(program, version).join(program.name())).collect()
    }

    /// Whether `path` is in the cache and is no longer what was installed.
    pub fn is_damaged(&self, path: &Path) -> bool {
        let intact = || io::Result::Ok(fs::read_to_string(path.with_file_name(DIGEST))? == checksum::of_file(path)?);
        path.starts_with(&self.root) && !intact().unwrap_or(false)
    }

    /// Takes the lock unless another process has it, and removes what interrupted runs left.
    pub fn try_lock(&self) -> Result<Option<Lock>, Error> {
        fs::create_dir_all(&self.root).map_err(Error::writing(&self.root))?;
        let path = self.root.join("lock");
        let file = File::options().create(true).append(true).open(&path).map_err(Error::writing(&path))?;
        match flock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => {}
            Err(Errno::WOULDBLOCK) => return Ok(None),
            Err(cause) => return Err(Error::Cache { path, cause: cause.into() }),
        }
        for partial in self.partials() {
            // What stays costs only space.
            let _ = fs::remove_dir_all(&partial).or_else(|_| fs::remove_file(&partial));
        }
        Ok(Some(Lock(file)))
    }

    /// Cleans up after an interrupted run, even if nothing needs installing now.
    pub fn sweep(&self) {
        if self.partials().next().is_some() {
            let _ = self.try_lock();
        }
    }

    pub fn partial_file(&self) -> io::Result<NamedTempFile> {
        fs::create_dir_all(&self.root)?;
        NamedTempFile::with_prefix_in(PARTIAL, &self.root)
    }

    /// A place to work, on the same file system as the final folders. Only the lock's holder may have one.
    pub fn staging(&self) -> Result<Staging, Error> {
        TempDir::with_prefix_in(PARTIAL, &self.root).map(Staging).map_err(Error::writing(&self.root))
    }

    /// Makes a staged program durable and then visible, replacing any damaged copy. Returns its path.
    pub fn commit(&self, staging: &Staging, program: Tool, version: &Version) -> Result<PathBuf, Error> {
        let (staged, folder) = (staging.folder(program), self.folder(program, version));
        let steps = || {
            let mut digest = File::create(staged.join(DIGEST))?;
            digest.write_all(checksum::of_file(&staging.program(program))?.as_bytes())?;
            digest.sync_all()?;
            sync(&staging.program(program))?;
            sync(&staged)?;
            if folder.symlink_metadata().is_ok() {
                fs::rename(&folder, staged.with_extension("damaged"))?;
            }
            fs::rename(&staged, &folder)?;
            sync(&self.root)
        };
        steps().map_err(Error::writing(&folder))?;
        Ok(folder.join(program.name()))
    }

    fn folder(&self, program: Tool, version: &Version) -> PathBuf {
        self.root.join(format!("{program}-{version}"))
    }

    fn names(&self) -> impl Iterator<Item = String> {
        fs::read_dir(&self.root).into_iter().flatten().filter_map(|entry| entry.ok()?.file_name().into_string().ok())
    }

    fn partials(&self) -> impl Iterator<Item = PathBuf> {
        self.names().filter(|name| name.starts_with(PARTIAL)).map(|name| self.root.join(name))
    }
}

fn sync(path: &Path) -> io::Result<()> {
    File::open(path)?.sync_all()
}

/// Holds one download and the programs unpacked from it. Dropping it removes whatever was not committed.
pub(super) struct Staging(TempDir);

impl Staging {
    pub fn download(&self) -> PathBuf {
        self.0.path().join("download")
    }

    pub fn folder(&self, program: Tool) -> PathBuf {
        self.0.path().join(program.name())
    }

    pub fn program(&self, program: Tool) -> PathBuf {
        self.folder(program).join(program.name())
    }
}
