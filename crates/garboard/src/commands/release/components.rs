//! Reads the folder of `release new --from-dir`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use garboard_host::files;
use garboard_release::assembly::{Component, Order};
use garboard_release::{File, Payload, Records};
use garboard_supervisor::read_component;

use crate::output;
use crate::registries::bad_file;

/// It becomes part of file names.
pub fn name(name: &str) -> Result<String, String> {
    let is_valid = name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_valid { Ok(name.into()) } else { Err(format!("{name:?} cannot name a component; use letters, digits and -")) }
}

/// An `image-references` beside manifests lists placeholders. Beside folders alone, it lists the release's images.
pub fn add(order: &mut Order, root: &Path) -> Result<()> {
    let top = read_component(root)?;
    let mut found = Vec::new();
    if has_manifests(&top) {
        found.push((root.canonicalize().unwrap_or_else(|_| root.into()), top));
    } else {
        let table = Records::table_in(&top.files).map_err(|fault| bad_file(root, fault))?;
        order.images.extend(table.into_iter().map(|(name, entry)| (name, entry.image)));
    }
    for folder in folders_in(root)? {
        match component_in(&folder)? {
            Some(component) => found.push((folder, component)),
            None => output::warn(format_args!("{} has no manifests, and is passed over", folder.display())),
        }
    }
    if found.is_empty() {
        return Err(bad_file(
            root,
            "it has no manifests; name a folder that has, or that has a folder for each component",
        ));
    }
    for (folder, component) in found {
        let name = name(&folder.file_name().unwrap_or_default().to_string_lossy())
            .map_err(|cause| bad_file(&folder, cause))?;
        if order.components.insert(name, component).is_some() {
            return Err(bad_file(&folder, "the folder above it has the same name; rename one"));
        }
    }
    Ok(())
}

/// Its own manifests, or else those in `manifests/`, as an operator's source has them.
fn component_in(folder: &Path) -> Result<Option<Component>> {
    let inner = folder.join(Payload::TEMPLATES);
    let folder = if inner.is_dir() && !has_manifests(&read_component(folder)?) { &inner } else { folder };
    for below in folders_in(folder)? {
        if has_manifests(&read_component(&below)?) || !folders_in(&below)?.is_empty() {
            return Err(bad_file(&below, "a component has no folders; move its manifests up, or move it away"));
        }
    }
    Ok(Some(read_component(folder)?).filter(has_manifests))
}

fn has_manifests(component: &Component) -> bool {
    component.files.iter().any(|file| File::is_manifest(&file.name))
}

/// Without the litter of editors and archivers.
fn folders_in(folder: &Path) -> Result<Vec<PathBuf>> {
    let names = files::names(folder)?.into_iter().filter(|name| !name.starts_with('.') && name != "__MACOSX");
    Ok(names.map(|name| folder.join(name)).filter(|path| path.is_dir()).collect())
}
