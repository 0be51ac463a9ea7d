//! Reads what one layer does to the wanted folders.

use std::cell::Cell;
use std::io::{self, Read};

use tar::{Archive, Entry, EntryType};

use super::Fault;
use super::limits::Limits;
use super::tree::{Item, Tree};
use crate::oci::compression::decompress;
use crate::oci::{Rationed, resolve};

const WHITEOUT: &str = ".wh.";
const OPAQUE: &str = ".wh..wh..opq";

/// Paths are from the image's root, with no slash at either end.
#[derive(Debug, Default)]
pub(super) struct Changes {
    /// Paths that lower layers lose, with all below them. The root is the empty one.
    pub removed: Vec<String>,
    pub added: Tree,
}

/// Blocks. `folders` are names at the root.
pub(super) fn read(stream: impl Read, folders: &[&str], limits: Limits) -> Result<Changes, Fault> {
    let too_large = || Fault::over("a layer, once unpacked,", limits.unpacked_bytes);
    let mut stream = decompress(stream).map_err(damaged)?.1.take(limits.unpacked_bytes + 1);
    let ration = Cell::new(limits.header_bytes);
    let mut archive = Archive::new(Rationed { inner: &mut stream, ration: &ration });
    let (mut changes, mut declared) = (Changes::default(), 0_u64);
    let outcome = archive.entries().map_err(damaged)?.enumerate().try_for_each(|(count, entry)| {
        let mut entry = entry.map_err(damaged)?;
        if count == limits.entries {
            return Err(Fault::TooLarge(format!("a layer of more than {count} entries")));
        }
        declared = declared.saturating_add(entry.size());
        if declared > limits.unpacked_bytes {
            return Err(too_large());
        }
        ration.set(u64::MAX);
        changes.note(&mut entry, folders, limits)?;
        io::copy(&mut entry, &mut io::sink()).map_err(damaged)?;
        ration.set(limits.header_bytes);
        Ok(())
    });
    if stream.limit() == 0 { Err(too_large()) } else { outcome.map(|()| changes) }
}

fn damaged(cause: io::Error) -> Fault {
    Fault::Malformed(format!("a layer cannot be read as a tar file ({})", cause.to_string().escape_debug()))
}

impl Changes {
    fn note(&mut self, entry: &mut Entry<impl Read>, folders: &[&str], limits: Limits) -> Result<(), Fault> {
        let written = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        if written.split('/').any(|part| part == "..") {
            return Err(Fault::Escapes(format!("the path {written:?}")));
        }
        let path = resolve("", &written);
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", &path));
        let folder_of = |path: &str| folders.iter().copied().find(|folder| path.split('/').next() == Some(folder));
        if let Some(hidden) = name.strip_prefix(WHITEOUT) {
            let removed = if name == OPAQUE { parent.to_owned() } else { resolve(parent, hidden) };
            if folder_of(&removed).is_some() || path == OPAQUE {
                self.removed.push(removed);
            }
            return Tree::check_count(self.removed.len(), limits);
        }
        let Some(folder) = folder_of(&path) else { return Ok(()) };

        let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        let inside = |from: &str| {
            let resolved = resolve(from, &target);
            let is_inside = !parent.is_empty() && folder_of(&resolved) == Some(folder);
            is_inside.then_some(resolved).ok_or_else(|| Fault::Escapes(format!("the link {path:?} to {target:?}")))
        };
        let item = match entry.header().entry_type() {
            EntryType::Directory => return Ok(()),
            EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
                Item::File(contents(entry, &path, limits)?)
            }
            EntryType::Symlink => Item::Link(inside(parent)?),
            // Unlike a symbolic link, it keeps its content when a later layer replaces the target.
            EntryType::Link => {
                let target = inside("")?;
                self.added.get(&target).cloned().unwrap_or(Item::Link(target))
            }
            _ => return Err(Fault::Malformed(format!("{path:?} is neither a file nor a link"))),
        };
        // It takes the place of a folder of the same name.
        if parent.is_empty() {
            self.removed.push(path.clone());
        }
        self.added.insert(path, item, limits)
    }
}

fn contents(entry: &mut Entry<impl Read>, path: &str, limits: Limits) -> Result<Vec<u8>, Fault> {
    if entry.size() > limits.file_bytes {
        return Err(Fault::over(&format!("a file, {path:?},"), limits.file_bytes));
    }
    let mut bytes = vec![0; entry.size() as usize];
    entry.read_exact(&mut bytes).map_err(damaged)?;
    Ok(bytes)
}
