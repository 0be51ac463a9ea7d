//! Writes the image that a recipe describes.

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use serde_json::json;
use tar::{Builder, EntryType};

use super::documents::{CONFIG, Descriptor, LAYER, MANIFEST, Manifest};
use super::platform::Platform;
use super::rootfs::{self, Item, Tree};
use super::writer::{Listed, Writer, header};
use super::{Error, Image, Recipe, libraries, naming};

const PATH: &str = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const EPOCH: &str = "1970-01-01T00:00:00Z";

/// Writes an archive of one image to `out`, atomically. The same files give the same bytes.
pub fn assemble(recipe: &Recipe, out: &Path) -> Result<Image, Error> {
    write(recipe, out, |_| {})
}

/// As [`assemble`], but the image is also called `REPOSITORY@DIGEST`. Gives that name.
pub fn assemble_pinned(recipe: &Recipe, out: &Path) -> Result<String, Error> {
    let name = naming::tagged(recipe.name)?;
    let image =
        write(recipe, out, |image| image.names.push(name.clone_with_digest(image.descriptor.digest.to_string())))?;
    Ok(name.clone_with_digest(image.digest).whole())
}

/// The image's one layer, uncompressed, and its configuration.
pub(crate) fn in_memory(recipe: &Recipe) -> Result<(Vec<u8>, Vec<u8>), Error> {
    let mut layer = Vec::new();
    write_layer(&tree(recipe)?, &mut layer, Path::new(recipe.name))?;
    let config = config(recipe, &Descriptor::of(LAYER, &layer));
    Ok((layer, config))
}

fn tree(recipe: &Recipe) -> Result<Tree, Error> {
    let libraries: Result<Vec<_>, _> = recipe.programs.iter().map(|(file, _)| libraries::needed_by(file)).collect();
    rootfs::plan(recipe, &libraries?.concat())
}

fn write(recipe: &Recipe, out: &Path, add_names: impl FnOnce(&mut Listed)) -> Result<Image, Error> {
    let name = naming::tagged(recipe.name)?;
    let tree = tree(recipe)?;

    let mut writer = Writer::create(out)?;
    let layer = writer.stream(LAYER, |stream| write_layer(&tree, stream, out))?;
    let config_bytes = config(recipe, &layer);
    let manifest = Manifest { config: Descriptor::of(CONFIG, &config_bytes), layers: vec![layer] };
    let manifest_bytes = manifest.to_bytes();
    let descriptor = Descriptor::of(MANIFEST, &manifest_bytes);
    writer.blob(&manifest.config, config_bytes.as_slice())?;
    writer.blob(&descriptor, manifest_bytes.as_slice())?;

    let mut image = Listed { names: vec![name], descriptor, manifest };
    add_names(&mut image);
    writer.finish(std::slice::from_ref(&image))?;
    Ok(image.summary())
}

fn config(recipe: &Recipe, layer: &Descriptor) -> Vec<u8> {
    let platform = Platform::of_this_machine();
    let config = json!({
        "architecture": platform.architecture,
        "config": {"Entrypoint": recipe.entrypoint, "Env": [PATH], "User": recipe.user, "WorkingDir": "/"},
        "created": EPOCH,
        "history": [{"created": EPOCH, "created_by": "garboard"}],
        "os": platform.os,
        "rootfs": {"diff_ids": [layer.digest], "type": "layers"},
    });
    config.to_string().into()
}

fn write_layer(tree: &Tree, stream: &mut dyn Write, out: &Path) -> Result<(), Error> {
    let mut layer = Builder::new(stream);
    for (path, item) in tree {
        let written = match item {
            Item::Folder { mode } => layer.append_data(&mut header(EntryType::Directory, *mode, 0), path, io::empty()),
            Item::Text(text) => {
                layer.append_data(&mut header(EntryType::Regular, 0o644, text.len() as u64), path, text.as_bytes())
            }
            Item::Link(target) => layer.append_link(&mut header(EntryType::Symlink, 0o777, 0), path, target),
            Item::Executable(source) => {
                let (file, size) = open(source).map_err(|cause| Error::program(source, cause))?;
                let mut contents = file.take(size);
                let written = layer.append_data(&mut header(EntryType::Regular, 0o755, size), path, &mut contents);
                if written.is_ok() && contents.limit() > 0 {
                    return Err(Error::program(source, "it shrank while it was read"));
                }
                written
            }
        };
        written.map_err(Error::writing(out))?;
    }
    layer.finish().map_err(Error::writing(out))
}

fn open(path: &Path) -> io::Result<(File, u64)> {
    let file = File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() { Ok((file, metadata.len())) } else { Err(io::Error::other("it is not a regular file")) }
}
