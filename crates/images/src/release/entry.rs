//! A payload as a tar file, and as the cache keeps it: a line with the format and a checksum, and then that file.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use garboard_release::{File, Payload};
use tar::{Archive, Builder, EntryType};

use super::limits::Limits;
use crate::oci::digest::Digest as Checksum;
use crate::oci::header;
use crate::registry::Digest;

const FORMAT: u32 = 1;

/// The same files give the same bytes, whatever their order.
pub(super) fn tar(payload: &Payload) -> io::Result<Vec<u8>> {
    let mut archive = Builder::new(Vec::new());
    for (folder, files) in [(Payload::TEMPLATES, &payload.templates), (Payload::FILES, &payload.files)] {
        if !files.is_empty() {
            archive.append_data(&mut header(EntryType::Directory, 0o755, 0), format!("{folder}/"), io::empty())?;
        }
        let mut files: Vec<&File> = files.iter().collect();
        files.sort_by_key(|file| &file.name);
        for File { name, bytes } in files {
            let mut header = header(EntryType::Regular, 0o444, bytes.len() as u64);
            archive.append_data(&mut header, format!("{folder}/{name}"), bytes.as_slice())?;
        }
    }
    archive.into_inner()
}

/// What precedes `tar` in the entry of the image that has `digest`.
pub(super) fn heading(digest: &Digest, tar: &[u8]) -> String {
    format!("garboard release cache {FORMAT} {digest} {}\n", Checksum::of(tar))
}

/// Nothing if the entry is damaged, or of another image or format.
pub(super) fn read(digest: &Digest, entry: &[u8]) -> Option<Payload> {
    let (first_line, tar) = entry.split_at(entry.iter().position(|byte| *byte == b'\n')? + 1);
    if first_line != heading(digest, tar).as_bytes() {
        return None;
    }
    untar(tar)
}

/// A payload as one compressed file, for handing to another process.
pub fn parcel(payload: &Payload) -> io::Result<Vec<u8>> {
    let mut parcel = GzEncoder::new(Vec::new(), Compression::default());
    parcel.write_all(&tar(payload)?)?;
    parcel.finish()
}

/// The payload in a [`parcel`], unless that is damaged.
pub fn unparcel(parcel: &[u8]) -> Option<Payload> {
    let mut tar = Vec::new();
    GzDecoder::new(parcel).take(2 * Limits::default().kept_bytes).read_to_end(&mut tar).ok()?;
    untar(&tar)
}

fn untar(tar: &[u8]) -> Option<Payload> {
    let mut payload = Payload::default();
    for item in Archive::new(tar).entries().ok()? {
        let mut item = item.ok()?;
        if item.header().entry_type().is_file() {
            let mut bytes = Vec::with_capacity(item.size() as usize);
            item.read_to_end(&mut bytes).ok()?;
            let path = item.path_bytes();
            let (folder, name) = std::str::from_utf8(&path).ok()?.split_once('/')?;
            let files = if folder == Payload::FILES { &mut payload.files } else { &mut payload.templates };
            files.push(File { name: name.into(), bytes });
        }
    }
    Some(payload)
}
