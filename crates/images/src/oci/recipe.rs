//! What an assembled image is to hold.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::digest::Digest;

/// Rewritten whenever a library is installed or upgraded, so it stands in for them all.
const LIBRARY_CACHE: &str = "/etc/ld.so.cache";

/// An image made of programs on this machine.
#[derive(Clone, Copy, Debug)]
pub struct Recipe<'a> {
    /// Completed as the kubelet would: `web:1` is `docker.io/library/web:1`.
    pub name: &'a str,
    /// Each a file on this machine, and its absolute path in the image.
    pub programs: &'a [(&'a Path, &'a str)],
    /// Each the path of a symbolic link, and its target.
    pub links: &'a [(String, String)],
    /// The program to run, and its first arguments.
    pub entrypoint: &'a [&'a str],
    /// `UID` or `UID:GID`, for a pod that names none.
    pub user: &'a str,
}

impl Recipe<'_> {
    /// 64 hex digits that change with the settings, the programs' sizes and times, and the system's libraries.
    ///
    /// No file is read. A missing one has a fingerprint too, and is reported by [`assemble`](super::assemble).
    pub fn fingerprint(&self) -> String {
        let files = self.programs.iter().map(|(file, _)| *file).chain([Path::new(LIBRARY_CACHE)]);
        let stamp = |file| fs::metadata(file).ok().map(|file| (file.size(), file.mtime(), file.mtime_nsec()));
        let stamps: Vec<_> = files.map(stamp).collect();
        let everything = (env!("CARGO_PKG_VERSION"), self, stamps);
        Digest::of(format!("{everything:?}").as_bytes()).hex().to_owned()
    }
}
