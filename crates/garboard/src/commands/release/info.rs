//! `garboard release info`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use garboard_release::{File, MissingImage, Records, digest_of};
use serde::Serialize;

use crate::output::{self, Output};
use crate::registries::Registries;

#[derive(Args)]
pub struct Info {
    /// The release: an image or a folder.
    release: PathBuf,
    /// Print only the pull spec of this image.
    #[arg(long, value_name = "NAME")]
    image_for: Option<String>,
    /// Pull specs are always shown. This is for scripts written for oc.
    #[arg(long, hide = true)]
    pullspecs: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    registries: Registries,
}

#[derive(Serialize)]
struct Report<'a> {
    image: Option<&'a str>,
    digest: Option<&'a str>,
    files: usize,
    #[serde(flatten)]
    records: Records,
}

impl Info {
    pub async fn run(self) -> Result<()> {
        let given = self.registries.release(&self.release, None).await?;
        let (records, image) = (given.records()?, given.image.as_deref());
        if let Some(name) = self.image_for {
            let entry = records.images.get(&name);
            let entry =
                entry.ok_or_else(|| anyhow!(MissingImage::Unlisted { version: records.version.to_string(), name }))?;
            return self.output.print(&entry.image, |image| format!("{}\n", output::inert(image)));
        }
        let files = given.payload.files.iter().chain(&given.payload.templates).filter(|it| File::is_manifest(&it.name));
        self.output.print(&Report { image, digest: image.and_then(digest_of), files: files.count(), records }, describe)
    }
}

fn describe(Report { image, files, records, .. }: &Report) -> String {
    let facts = [
        ("Version:", records.version.to_string()),
        ("Image:", image.unwrap_or_default().into()),
        ("Updates from:", records.previous.join(", ")),
        ("Updates to:", records.next.join(", ")),
        ("Manifest files:", files.to_string()),
    ];
    let facts = facts.iter().filter(|(_, fact)| !fact.is_empty());
    let facts: String = facts.map(|(label, fact)| format!("{label:16}{}\n", output::inert(fact))).collect();
    let notes = records
        .metadata
        .iter()
        .map(|(key, value)| format!("{key}: {}", value.as_str().map_or(value.to_string(), String::from)));
    let images = records.images.iter().map(|(name, entry)| [name.clone(), entry.image.clone()]);
    format!("{facts}{}\n{}", output::list("Metadata", &Vec::from_iter(notes)), output::table(["NAME", "IMAGE"], images))
}
