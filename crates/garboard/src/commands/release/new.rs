//! `garboard release new`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use clap::{ArgGroup, Args};
use garboard_api::yaml;
use garboard_images::registry::Reference;
use garboard_images::release::{Packed, look_up};
use garboard_images::signature::check_keyring;
use garboard_release::assembly::{Assembled, BASE_ENTRY, Findings, Order};
use garboard_release::{File, Payload};
use semver::Version;
use serde_json::{Map, Value, json};

use super::{components, folder};
use crate::output::{self, Output};
use crate::registries::{Registries, bad_file, read, read_text};
use crate::{BadInput, progress};

#[derive(Args)]
#[command(group(ArgGroup::new("target").required(true).multiple(true)))]
#[command(group(ArgGroup::new("source").required(true).multiple(true)))]
pub struct New {
    /// The release's images. One labelled io.openshift.release.operator also gives the manifests in its /manifests.
    #[arg(value_name = "NAME=IMAGE", value_parser = pair::<Written>, group = "source")]
    images: Vec<(String, Written)>,
    /// A file with a NAME=IMAGE on each line. May be repeated.
    #[arg(long, value_name = "FILE", group = "source")]
    mapping_file: Vec<PathBuf>,
    /// Manifests: a folder for each component, or those of one. An image-references beside the folders lists images.
    #[arg(long, value_name = "DIR", group = "source")]
    from_dir: Option<PathBuf>,
    /// Start from this release: an image or a folder.
    #[arg(long, value_name = "RELEASE", group = "source")]
    from_release: Option<PathBuf>,
    /// Leave out these images and components.
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    exclude: Vec<String>,
    /// The version, such as 1.0.0. It replaces 0.0.1-snapshot in manifests.
    #[arg(long, value_name = "VERSION", required_unless_present = "from_release")]
    name: Option<Version>,
    /// Versions that may update to this one.
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    previous: Option<Vec<Version>>,
    /// Versions that this one may update to.
    #[arg(long, value_name = "VERSION", value_delimiter = ',')]
    next: Option<Vec<Version>>,
    /// Notes, as a JSON object, such as {"url": "https://example.com/notes"}.
    #[arg(long, value_name = "JSON", value_parser = |text: &str| serde_json::from_str::<Map<String, Value>>(text))]
    metadata: Option<Map<String, Value>>,
    /// What replaces 0.0.1-snapshot-NAME where no image's label says.
    #[arg(long, value_name = "NAME=VERSION", value_delimiter = ',', value_parser = pair::<Version>)]
    component_versions: Vec<(String, Version)>,
    /// An armoured public keyring, which must sign the releases that follow this one. May be repeated.
    #[arg(long, value_name = "FILE")]
    verify_with: Vec<PathBuf>,
    /// Where those signatures are published. May be repeated.
    #[arg(long, value_name = "URL", requires = "verify_with", value_parser = store)]
    signature_store: Vec<String>,
    /// Only warn of a manifest that names an image which the release does not list.
    #[arg(long)]
    allow_missing_images: bool,
    /// Read no component's image. Each must then be named by digest, and gives no manifests.
    #[arg(long)]
    offline: bool,
    /// Push the release as this image. Without a tag, its version is the tag.
    #[arg(long, value_name = "IMAGE", group = "target")]
    to_image: Option<String>,
    /// Write the release to this folder.
    #[arg(long, value_name = "DIR", group = "target")]
    to_dir: Option<PathBuf>,
    /// Check everything, and neither push nor write.
    #[arg(long, group = "target")]
    dry_run: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    registries: Registries,
}

/// A valid image, spelt as it was given, since manifests may spell it so too.
#[derive(Clone)]
struct Written(String);

impl std::str::FromStr for Written {
    type Err = garboard_images::registry::NameError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Reference>().map(|_| Self(text.into()))
    }
}

fn pair<T: std::str::FromStr<Err: ToString>>(text: &str) -> Result<(String, T), String> {
    let (name, value) = text.split_once('=').ok_or("write a name, = and a value")?;
    Ok((components::name(name.trim())?, value.trim().parse().map_err(|error: T::Err| error.to_string())?))
}

fn store(url: &str) -> Result<String, &'static str> {
    let is_known = ["https://", "http://", "file://"].iter().any(|scheme| url.starts_with(scheme));
    if is_known { Ok(url.into()) } else { Err("write an https, http or file URL") }
}

impl New {
    pub async fn run(self) -> Result<()> {
        let order = self.order().await?;
        let findings = if self.offline { Findings::new() } else { self.look_up(&order).await? };
        let Assembled { payload, records, warnings } = order.assemble(&findings).map_err(BadInput::because)?;
        warnings.iter().for_each(output::warn);
        let version = records.version.to_string();
        let target = self.to_image.as_deref().map(|name| target(name, &version)).transpose()?;
        let packed = Packed::new(&payload, &version)?;

        if let Some(root) = self.to_dir.as_ref().filter(|_| !self.dry_run) {
            let Payload { templates, files } = &payload;
            match templates.is_empty() {
                true => folder::write(&[(root, files)])?,
                false => {
                    folder::write(&[(&root.join(Payload::TEMPLATES), templates), (&root.join(Payload::FILES), files)])?
                }
            }
        }
        if let Some(target) = target.as_ref().filter(|_| !self.dry_run) {
            packed.push(&self.registries.access([target], None)?, target, &progress::Downloads::default()).await?;
        }

        let (digest, files) = (
            packed.digest(),
            payload.files.iter().filter(|it| File::is_manifest(&it.name)).count() + payload.templates.len(),
        );
        let image = target.map(|target| format!("{}@{digest}", target.repository));
        let verb = if self.dry_run { "Would make" } else { "Made" };
        output::note(format_args!(
            "{verb} release {version}. Manifest files: {files}. Images: {}.",
            records.images.len()
        ));
        let report =
            json!({"version": version, "image": image, "digest": digest, "files": files, "images": records.images});
        self.output.print(&report, |_| format!("{}\n", image.as_ref().unwrap_or(&digest)))
    }

    async fn order(&self) -> Result<Order> {
        let mut order = Order {
            version: self.name.clone(),
            previous: self.previous.clone(),
            next: self.next.clone(),
            metadata: self.metadata.clone(),
            excluded: self.exclude.iter().cloned().collect(),
            versions: self.component_versions.iter().cloned().collect(),
            keyrings: self.verify_with.iter().map(|path| keyring(path)).collect::<Result<_>>()?,
            stores: self.signature_store.clone(),
            allows_missing_images: self.allow_missing_images,
            ..Order::default()
        };
        self.from_dir.as_deref().map(|root| components::add(&mut order, root)).transpose()?;
        let listed = self.mapping_file.iter().map(|path| mappings(path)).collect::<Result<Vec<_>>>()?;
        let mut given = BTreeMap::new();
        for (name, Written(image)) in listed.concat().into_iter().chain(self.images.clone()) {
            if given.insert(name.clone(), image).is_some() {
                bail!(BadInput(format!("the image {name:?} is given twice; remove one")));
            }
        }
        order.images.extend(given);
        if let Some(name) = &self.from_release {
            let base = self.registries.release(name, None).await?;
            order.base = Some((base.origin.display().to_string(), base.payload));
        }
        Ok(order)
    }

    async fn look_up(&self, order: &Order) -> Result<Findings> {
        let mut wanted: BTreeMap<String, bool> = BTreeMap::new();
        for (name, image) in order.lookups().map_err(BadInput::because)? {
            *wanted.entry(image).or_default() |= name == BASE_ENTRY;
        }
        let parse = |(image, is_base): (&String, &bool)| Ok((image.parse().map_err(BadInput::because)?, *is_base));
        let images: Vec<(Reference, bool)> = wanted.iter().map(parse).collect::<Result<_>>()?;
        let access = self.registries.access(images.iter().map(|(image, _)| image), None)?;
        let found = look_up(&access, &images, &progress::Downloads::default()).await;
        let found = found.inspect_err(|_| output::note("note: with --offline, images named by digest are not read"))?;
        Ok(wanted.into_keys().zip(found).collect())
    }
}

fn target(name: &str, version: &str) -> Result<Reference> {
    let has_tag = name.rsplit('/').next().is_some_and(|last| last.contains(':'));
    let name = if has_tag { name.into() } else { format!("{name}:{}", version.replace('+', "_")) };
    let image: Reference = name.parse().map_err(BadInput::because)?;
    if image.digest().is_some() || !Reference::names_a_registry(&name) {
        bail!(BadInput(format!(
            "cannot push to {name}; name a registry and no digest, as in registry.example.com/release"
        )));
    }
    Ok(image)
}

fn mappings(path: &Path) -> Result<Vec<(String, Written)>> {
    let text = read_text(path)?;
    let lines = text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()).zip(1..);
    let parse =
        |(line, number)| Ok(pair(line).map_err(|cause| BadInput(format!("{}:{number}: {cause}", path.display())))?);
    let pairs: Vec<_> = lines.filter(|(line, _)| !line.is_empty()).map(parse).collect::<Result<_>>()?;
    if pairs.is_empty() { Err(bad_file(path, "it is empty; write a NAME=IMAGE on each line")) } else { Ok(pairs) }
}

fn keyring(path: &Path) -> Result<String> {
    let text = yaml::text(&read(path)?).unwrap_or_default();
    check_keyring(&text).map_err(|cause| bad_file(path, cause))?;
    Ok(text)
}
