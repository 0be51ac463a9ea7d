//! Writes the shared folder, which nodes may read at any moment.

use std::fs;
use std::path::Path;

use garboard_host::FileError;
use garboard_host::files::{self, Doing};

use super::layout::{Layout, TRUST_FILE};

const HOSTS_FILE: &str = "hosts.toml";

pub(super) fn write(shared: &Path, layout: &Layout) -> Result<(), FileError> {
    let trust = shared.join(TRUST_FILE);
    files::create_folder(trust.parent().unwrap_or(shared))?;
    files::write(&shared.join("config.json"), layout.auth.as_bytes())?;
    // No `hosts.toml` may name the CAs' file while that is empty.
    if layout.trust.is_empty() {
        write_hosts(shared, layout)?;
        files::write(&trust, b"")
    } else {
        files::write(&trust, layout.trust.as_bytes())?;
        write_hosts(shared, layout)
    }
}

/// A registry's folder comes and goes in one step: an empty one would hide `_default`, and so what that forbids.
fn write_hosts(shared: &Path, layout: &Layout) -> Result<(), FileError> {
    let (all, aside) = (shared.join("certs.d"), shared.join(format!("certs{}", files::UNFINISHED)));
    files::create_folder(&all)?;
    files::remove(&aside)?;
    for (name, text) in &layout.hosts {
        let folder = all.join(name);
        if folder.is_dir() {
            files::write(&folder.join(HOSTS_FILE), text.as_bytes())?;
        } else {
            files::create_folder(&aside)?;
            files::write(&aside.join(HOSTS_FILE), text.as_bytes())?;
            fs::rename(&aside, &folder).doing("create", &folder)?;
        }
    }
    for name in files::names(&all)?.into_iter().filter(|name| !layout.hosts.contains_key(name)) {
        let folder = all.join(name);
        fs::rename(&folder, &aside).doing("remove", &folder)?;
        files::remove(&aside)?;
    }
    Ok(())
}
