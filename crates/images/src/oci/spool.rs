//! Reads an archive once, into one nameless temporary file, so that its entries can be had in any order.
//!
//! Entries' names are only ever keys of a map.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use tar::EntryType;

use super::Error;
use super::compression::{self, BUFFER, Compression};
use super::digest::{Digest, Hashing};
use super::limits::Limits;
use super::writer::folder_of;

const TAR_MAGIC_OFFSET: usize = 257;
/// tar pads an archive to a whole record, which is 10 KiB unless it is told otherwise.
const MAX_PADDING: u64 = 16 << 20;
const ROOT_FOLDERS: [&str; 8] = [".dockerenv", "bin", "dev", "etc", "lib", "proc", "usr", "var"];

/// A file of the archive.
#[derive(Clone, Debug)]
pub(super) struct Blob {
    offset: u64,
    pub size: u64,
    pub digest: Digest,
}

enum Entry {
    File(Blob),
    /// To another entry, by its whole name.
    Link(String),
    Other,
}

pub(super) struct Spool<'a> {
    out: &'a Path,
    file: File,
    size: u64,
    entries: BTreeMap<String, Entry>,
    /// The one folder that holds everything, in the archive of someone who ran `tar cf image.tar folder`.
    root: String,
    /// Whether the archive has its closing block. Some writers omit it, so it only explains other faults.
    is_closed: bool,
    pub limits: Limits,
}

/// Stops the tar reader, which would hold a header of any size in memory.
pub(crate) struct Rationed<'a, R> {
    pub inner: R,
    pub ration: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ration.get() == 0 {
            return Err(io::Error::other("an entry's header, or what follows the last entry, is too long"));
        }
        let length = self.inner.by_ref().take(self.ration.get()).read(buffer)?;
        self.ration.set(self.ration.get() - length as u64);
        Ok(length)
    }
}

impl<'a> Spool<'a> {
    /// The temporary file is beside `out`, since `/tmp` is often memory.
    pub fn read(archive: impl Read, out: &'a Path, limits: Limits) -> Result<Self, Error> {
        let file = tempfile::tempfile_in(folder_of(out)).map_err(Error::writing(out))?;
        let mut spool =
            Self { out, file, size: 0, entries: BTreeMap::new(), root: String::new(), is_closed: false, limits };
        spool.fill(open_tar(archive)?)?;
        let mut tops = spool.entries.keys().filter_map(|name| name.split('/').next()).filter(|top| !top.is_empty());
        let root = tops.next().filter(|first| tops.all(|top| top == *first)).unwrap_or_default().to_owned();
        let is_wrapped =
            ["index.json", "manifest.json"].iter().any(|name| spool.entries.contains_key(&resolve(&root, name)));
        Ok(if is_wrapped { Self { root, ..spool } } else { spool })
    }

    fn fill(&mut self, stream: impl Read) -> Result<(), Error> {
        let ration = Cell::new(self.limits.header_bytes);
        let mut archive = tar::Archive::new(Rationed { inner: stream, ration: &ration });
        let mut buffer = vec![0; BUFFER];
        for (count, entry) in archive.entries().map_err(Error::damaged)?.enumerate() {
            let mut entry = entry.map_err(Error::damaged)?;
            if count == self.limits.entries {
                let excess = format!("more than {count} entries");
                return Err(if self.is_root_file_system() {
                    Error::RootFileSystem
                } else {
                    Error::TooLarge { excess }
                });
            }
            if entry.size() > self.limits.bytes - self.size {
                return Err(Error::TooLarge { excess: format!("more than {} bytes", self.limits.bytes) });
            }
            let name = resolve("", &String::from_utf8_lossy(&entry.path_bytes()));
            let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
            ration.set(u64::MAX);
            let blob = self.store(&mut entry, &mut buffer)?;
            ration.set(self.limits.header_bytes);
            if blob.size != entry.size() {
                return Err(Error::damaged(format!("it is cut short in {name:?}")));
            }
            let entry = match entry.header().entry_type() {
                EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => Entry::File(blob),
                EntryType::Symlink => Entry::Link(resolve(&format!("{name}/.."), &target)),
                EntryType::Link => Entry::Link(resolve("", &target)),
                _ => Entry::Other,
            };
            self.entries.insert(name, entry);
        }
        self.is_closed = self.limits.header_bytes - ration.get() >= 512;
        // Reading to the end checks the compression's own checksum, and spares the writer of a pipe an error.
        ration.set(MAX_PADDING);
        io::copy(&mut archive.into_inner(), &mut io::sink()).map(drop).map_err(Error::damaged)
    }

    /// Copies by hand to tell a bad archive from a full disk.
    fn store(&mut self, contents: &mut impl Read, buffer: &mut [u8]) -> Result<Blob, Error> {
        let mut file = Hashing::new(&self.file);
        loop {
            match contents.read(buffer) {
                Ok(0) => break,
                Ok(length) => file.write_all(&buffer[..length]).map_err(Error::writing(self.out))?,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(Error::damaged(cause)),
            }
        }
        let (digest, size) = file.finish().map_err(Error::writing(self.out))?;
        let offset = self.size;
        self.size += size;
        Ok(Blob { offset, size, digest })
    }

    pub fn find(&self, name: &str) -> Option<&Blob> {
        let mut entry = self.entries.get(&resolve(&self.root, name))?;
        for _ in 0..self.limits.depth {
            let Entry::Link(target) = entry else { break };
            entry = self.entries.get(target)?;
        }
        if let Entry::File(blob) = entry { Some(blob) } else { None }
    }

    pub fn require(&self, name: &str) -> Result<&Blob, Error> {
        self.find(name).ok_or_else(|| Error::damaged(format!("it lacks {name:?}")))
    }

    /// Readers share one position, so each must be finished before the next is opened.
    pub fn open(&self, blob: &Blob) -> Result<Take<&File>, Error> {
        (&self.file).seek(SeekFrom::Start(blob.offset)).map_err(Error::writing(self.out))?;
        Ok((&self.file).take(blob.size))
    }

    /// `what` says in messages which document it is.
    pub fn parse<T: DeserializeOwned>(&self, blob: &Blob, what: &str) -> Result<T, Error> {
        if blob.size > self.limits.document_bytes {
            return Err(Error::TooLarge {
                excess: format!("{what} of more than {} bytes", self.limits.document_bytes),
            });
        }
        let mut bytes = Vec::new();
        self.open(blob)?.read_to_end(&mut bytes).map_err(Error::writing(self.out))?;
        serde_json::from_slice(&bytes).map_err(|cause| Error::damaged(format!("{what} cannot be read ({cause})")))
    }

    /// What to say of an archive that lists no image.
    pub fn explain_emptiness(&self) -> Error {
        if self.is_root_file_system() {
            Error::RootFileSystem
        } else if self.is_closed {
            Error::NotAnArchive { problem: "it has no index.json or manifest.json that lists a container image".into() }
        } else {
            Error::damaged("it is cut short before its list of images")
        }
    }

    pub fn is_root_file_system(&self) -> bool {
        self.entries.keys().filter_map(|name| name.split('/').next()).any(|top| ROOT_FOLDERS.contains(&top))
    }
}

fn open_tar<'a>(archive: impl Read + 'a) -> Result<impl Read + 'a, Error> {
    let refusal = |problem: String| Error::NotAnArchive { problem };
    let (compression, stream) =
        compression::decompress(archive).map_err(|cause| refusal(format!("it cannot be read ({cause})")))?;
    let (start, stream) = compression::peek(stream, 512).map_err(Error::damaged)?;
    match start.get(TAR_MAGIC_OFFSET..) {
        _ if compression == Compression::Xz => Err(Error::Xz),
        _ if start.is_empty() => Err(refusal("it is empty".into())),
        Some(rest) if rest.starts_with(b"ustar") => Ok(stream),
        _ => Err(refusal("it is no tar file, plain or compressed with gzip, zstd or bzip2".into())),
    }
}

/// `path` as seen from `folder`, without `.`, `..` or a leading slash.
pub(crate) fn resolve(folder: &str, path: &str) -> String {
    let folder = if path.starts_with('/') { "" } else { folder };
    let mut parts = Vec::new();
    for part in folder.split('/').chain(path.split('/')) {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    parts.join("/")
}
