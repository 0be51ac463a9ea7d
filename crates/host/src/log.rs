//! Logs of bounded size.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::files::{self, Doing, FileError};

/// A log is its current file and the one before, each of about this many bytes at most.
pub const FILE_BYTES: u64 = 10 << 20;

/// Where the part of the log at `path` goes that came before.
pub fn previous(path: &Path) -> PathBuf {
    path.with_added_extension("1")
}

/// Appends to a log. What cannot be written is dropped: a full disk must not also block the process that logs.
#[derive(Debug)]
pub struct Writer {
    path: PathBuf,
    limit: u64,
    file: Option<File>,
}

impl Writer {
    /// Appends to the log at `path`.
    pub fn new(path: PathBuf) -> Self {
        Self { path, limit: FILE_BYTES, file: None }
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        let open = || files::open_private(&self.path, File::options().append(true));
        let mut file = self.file.take().map_or_else(open, Ok)?;
        if file.metadata()?.len() + bytes.len() as u64 > self.limit {
            fs::rename(&self.path, previous(&self.path))?;
            file = open()?;
        }
        file.write_all(bytes)?;
        self.file = Some(file);
        Ok(())
    }
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        drop(self.append(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// Reads a log as it grows, across rotations.
#[derive(Debug)]
pub struct Reader {
    path: PathBuf,
    file: Option<File>,
}

impl Reader {
    /// Starts at the beginning of the older file.
    pub fn new(path: PathBuf) -> Self {
        Self { file: File::open(previous(&path)).ok(), path }
    }

    /// What has been written since the last call.
    pub fn read_on(&mut self) -> Result<Vec<u8>, FileError> {
        let mut bytes = Vec::new();
        self.read_into(&mut bytes).doing("read", &self.path)?;
        Ok(bytes)
    }

    fn read_into(&mut self, bytes: &mut Vec<u8>) -> io::Result<()> {
        let current = match File::open(&self.path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            file => Some(file?),
        };
        if let Some(file) = &mut self.file {
            file.read_to_end(bytes)?;
        }
        let inode = |file: &File| file.metadata().map(|about| about.ino()).ok();
        if let Some(mut current) = current.filter(|current| self.file.as_ref().and_then(inode) != inode(current)) {
            current.read_to_end(bytes)?;
            self.file = Some(current);
        }
        Ok(())
    }
}

/// The last line of the log at `path`, or nothing.
pub fn last_line(path: &Path) -> String {
    let mut bytes = Vec::new();
    if let Ok(mut file) = File::open(path) {
        drop(file.seek(SeekFrom::End(-4096)));
        drop(file.read_to_end(&mut bytes));
    }
    String::from_utf8_lossy(&bytes).trim_end().lines().next_back().unwrap_or_default().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_stays_bounded_and_a_reader_follows_its_rotation() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.log");
        let mut writer = Writer { limit: 10, ..Writer::new(path.clone()) };
        let mut follower = Reader::new(path.clone());
        let mut followed = Vec::new();
        for line in ["one\n", "two\n", "three\n", "four\n", "five\n"] {
            writer.write_all(line.as_bytes()).unwrap();
            followed.extend(follower.read_on().unwrap());
        }
        assert_eq!(followed, b"one\ntwo\nthree\nfour\nfive\n");
        assert_eq!(Reader::new(path.clone()).read_on().unwrap(), b"three\nfour\nfive\n");
        assert_eq!(last_line(&path), "five");
    }
}
