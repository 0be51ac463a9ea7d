//! Writes an OCI archive that also has Docker's `manifest.json`. It appears whole or not at all.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Read, Seek, Write};
use std::os::unix::fs::{FileExt, PermissionsExt};
use std::path::Path;

use oci_spec::distribution::Reference;
use serde_json::json;
use tar::{EntryType, Header};
use tempfile::NamedTempFile;

use super::compression::BUFFER;
use super::digest::{Digest, Hashing};
use super::documents::{Descriptor, DockerImage, IMAGE_NAME, INDEX, Manifest, REF_NAME};
use super::platform::Platform;
use super::{Error, Image};

const BLOCK: usize = 512;

/// An image whose blobs have been written.
pub(super) struct Listed {
    pub names: Vec<Reference>,
    pub descriptor: Descriptor,
    pub manifest: Manifest,
}

pub(super) struct Writer<'a> {
    out: &'a Path,
    file: NamedTempFile,
    written: BTreeSet<Digest>,
}

/// The folder for temporary files: the destination's, so that renaming works.
pub(super) fn folder_of(out: &Path) -> &Path {
    out.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Says nothing of the machine, the user or the time.
pub(crate) fn header(kind: EntryType, mode: u32, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(mode);
    header.set_size(size);
    header.set_uid(0);
    header.set_gid(0);
    header.set_mtime(0);
    header
}

fn header_at(path: &str, kind: EntryType, size: u64) -> io::Result<Header> {
    let mut header = header(kind, if kind.is_dir() { 0o755 } else { 0o644 }, size);
    header.set_path(path)?;
    header.set_cksum();
    Ok(header)
}

impl<'a> Writer<'a> {
    pub fn create(out: &'a Path) -> Result<Self, Error> {
        let steps = || {
            // The rename would replace the likes of /dev/stdout.
            if out.symlink_metadata().is_ok_and(|existing| !existing.is_file()) {
                return Err(io::Error::other("it is not a regular file"));
            }
            // Asked first, since an error in making the temporary file would name that file.
            folder_of(out).metadata()?;
            let mut builder = tempfile::Builder::new();
            let mut file =
                builder.prefix(".partial-").permissions(Permissions::from_mode(0o666)).tempfile_in(folder_of(out))?;
            for folder in ["blobs/", "blobs/sha256/"] {
                file.write_all(header_at(folder, EntryType::Directory, 0)?.as_bytes())?;
            }
            Ok(file)
        };
        Ok(Self { out, file: steps().map_err(Error::writing(out))?, written: BTreeSet::new() })
    }

    /// Adds a blob unless the archive has it. The caller has verified `contents`.
    pub fn blob(&mut self, descriptor: &Descriptor, contents: impl Read) -> Result<(), Error> {
        if self.written.insert(descriptor.digest.clone()) {
            self.entry(&descriptor.digest.path(), descriptor.size, contents).map_err(Error::writing(self.out))?;
        }
        Ok(())
    }

    /// Adds a blob in one pass: its header, which needs the digest, is filled in afterwards.
    pub fn stream(
        &mut self,
        media_type: &str,
        produce: impl FnOnce(&mut dyn Write) -> Result<(), Error>,
    ) -> Result<Descriptor, Error> {
        let (mut file, failed) = (self.file.as_file(), Error::writing(self.out));
        let start = file.stream_position().map_err(&failed)?;
        file.write_all(&[0; BLOCK]).map_err(&failed)?;
        let mut contents = BufWriter::with_capacity(BUFFER, Hashing::new(file));
        produce(&mut contents)?;
        let steps = || {
            let (digest, size) = contents.into_inner()?.finish()?;
            pad(file, size)?;
            file.write_all_at(header_at(&digest.path(), EntryType::Regular, size)?.as_bytes(), start)?;
            Ok(Descriptor::new(media_type, digest, size))
        };
        let descriptor = steps().map_err(failed)?;
        self.written.insert(descriptor.digest.clone());
        Ok(descriptor)
    }

    pub fn finish(self, images: &[Listed]) -> Result<(), Error> {
        let manifests: Vec<_> = images.iter().flat_map(Listed::index_entries).collect();
        let documents = [
            ("oci-layout", json!({"imageLayoutVersion": "1.0.0"})),
            ("index.json", json!({"manifests": manifests, "mediaType": INDEX, "schemaVersion": 2})),
            ("manifest.json", json!(Vec::from_iter(images.iter().map(Listed::for_docker)))),
        ];
        let out = self.out;
        let steps = || {
            for (path, document) in documents {
                let text = document.to_string();
                self.entry(path, text.len() as u64, text.as_bytes())?;
            }
            self.file.as_file().write_all(&[0; 2 * BLOCK])?;
            self.file.as_file().sync_all()?;
            self.file.persist(out)?;
            Ok(())
        };
        steps().map_err(Error::writing(out))
    }

    fn entry(&self, path: &str, size: u64, mut contents: impl Read) -> io::Result<()> {
        let mut file = self.file.as_file();
        file.write_all(header_at(path, EntryType::Regular, size)?.as_bytes())?;
        io::copy(&mut contents, &mut file)?;
        pad(file, size)
    }
}

fn pad(mut file: &File, size: u64) -> io::Result<()> {
    file.write_all(&vec![0; (size.next_multiple_of(BLOCK as u64) - size) as usize])
}

impl Listed {
    /// containerd takes one name from each.
    fn index_entries(&self) -> impl Iterator<Item = Descriptor> {
        self.names.iter().map(|name| {
            let tag = name.tag().map(|tag| (REF_NAME.to_owned(), tag.to_owned()));
            let annotations = BTreeMap::from_iter(tag.into_iter().chain([(IMAGE_NAME.to_owned(), name.whole())]));
            Descriptor { annotations, platform: Some(Platform::of_this_machine()), ..self.descriptor.clone() }
        })
    }

    fn for_docker(&self) -> DockerImage {
        DockerImage {
            config: self.manifest.config.digest.path(),
            repo_tags: self.names.iter().filter(|name| name.digest().is_none()).map(Reference::whole).collect(),
            layers: self.manifest.layers.iter().map(|layer| layer.digest.path()).collect(),
        }
    }

    pub fn summary(&self) -> Image {
        Image {
            names: self.names.iter().map(Reference::whole).collect(),
            digest: self.descriptor.digest.to_string(),
            id: self.manifest.config.digest.to_string(),
        }
    }
}
