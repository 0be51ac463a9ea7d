//! Many files kept as one tar file, so that they are stored together or not at all.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use crate::files::{self, Doing, FileError};

/// Stores `entries`, each a relative name and its content, durably at `path`.
pub fn write<'a>(path: &Path, entries: impl IntoIterator<Item = (String, &'a [u8])>) -> Result<(), FileError> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, bytes) in entries {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o600);
        archive.append_data(&mut header, name, bytes).doing("write", path)?;
    }
    files::write_durably(path, &archive.into_inner().doing("write", path)?)
}

/// The entries stored at `path`.
pub fn read(path: &Path) -> Result<Vec<(String, Vec<u8>)>, FileError> {
    let entry = |entry: io::Result<tar::Entry<'_, _>>| {
        let (mut entry, mut bytes) = (entry?, Vec::new());
        if entry.read_to_end(&mut bytes)? as u64 != entry.size() {
            return Err(io::Error::other("it has been cut short; restore it from a backup"));
        }
        Ok((entry.path()?.to_string_lossy().into_owned(), bytes))
    };
    File::open(path)
        .and_then(|file| tar::Archive::new(BufReader::new(file)).entries()?.map(entry).collect())
        .doing("read", path)
}
