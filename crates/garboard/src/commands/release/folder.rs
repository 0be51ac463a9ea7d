//! Writes a release into a folder.

use std::path::Path;

use anyhow::Result;
use garboard_host::files::{self, Doing};
use garboard_release::{File, Payload};

use crate::registries::bad_file;

/// Each of `parts` is a folder and its files. Nothing is written if a folder has other files of a release, since those
/// would be overwritten, or would mix with the new ones.
pub fn write(parts: &[(&Path, &[File])]) -> Result<()> {
    for (folder, new) in parts.iter().filter(|(folder, _)| folder.exists()) {
        for name in files::names(folder)?.into_iter().filter(|name| Payload::includes(name) || name == Payload::FILES) {
            let (path, new) = (folder.join(&name), new.iter().find(|file| file.name == name));
            if !path.is_file()
                || new.is_none_or(|new| files::read(&path, new.bytes.len()).ok().as_ref() != Some(&new.bytes))
            {
                return Err(bad_file(folder, format_args!("it already holds {name}; name an empty folder")));
            }
        }
    }
    for (folder, new) in parts {
        std::fs::create_dir_all(folder).doing("create", folder)?;
        // The marker last, so that an interrupted folder does not pass for a release.
        let (marker, others): (Vec<_>, Vec<_>) = new.iter().partition(|file| file.name == Payload::MARKER);
        others.into_iter().chain(marker).try_for_each(|file| files::write(&folder.join(&file.name), &file.bytes))?;
    }
    Ok(())
}
