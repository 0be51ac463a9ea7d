//! `garboard release extract`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{ArgGroup, Args};
use garboard_release::{File, Selection};
use serde_json::json;

use super::choice::Choice;
use super::folder;
use crate::BadInput;
use crate::output::{self, Output};
use crate::registries::Registries;

#[derive(Args)]
#[command(group(ArgGroup::new("source").required(true)), mut_group("Choice", |group| group.requires("included")))]
pub struct Extract {
    /// The release: an image or a folder.
    #[arg(group = "source")]
    release: Option<PathBuf>,
    /// The same, as oc takes it.
    #[arg(long, value_name = "RELEASE", group = "source")]
    from: Option<PathBuf>,
    /// The folder to write to. It must hold no other manifests.
    #[arg(long, value_name = "DIR", default_value = ".")]
    to: PathBuf,
    /// Print this one file instead.
    #[arg(long, value_name = "NAME", conflicts_with = "to")]
    file: Option<String>,
    /// Keep only the objects that a cluster would select, as `release plan` does.
    #[arg(long)]
    included: bool,
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    registries: Registries,
}

impl Extract {
    pub async fn run(self) -> Result<()> {
        let (name, profile) = (self.release.or(self.from).unwrap_or_default(), self.choice.profile);
        let request = self.choice.request()?;
        let given = self.registries.release(&name, self.choice.install_config.as_deref()).await?;
        let files = if self.included {
            let release = given.load(profile)?;
            let selected = release.selected_files(&Selection::new(request, &release).map_err(BadInput::because)?)?;
            given.payload.files.into_iter().filter(|file| !File::is_manifest(&file.name)).chain(selected).collect()
        } else if given.payload.templates.is_empty() {
            // Unparsed, so that a broken release can be looked into.
            given.payload.files
        } else {
            given.payload.flattened(&given.load(profile)?, profile)?
        };

        if let Some(wanted) = self.file {
            let missing = || anyhow!("the release has no file named {wanted:?}; leave out --file to get them all");
            return output::raw(&files.iter().find(|file| file.name == wanted).ok_or_else(missing)?.bytes);
        }
        folder::write(&[(&self.to, &files)])?;
        let report = json!({"image": given.image, "folder": self.to.to_string_lossy(), "files": files.len()});
        let headline = format!("Extracted {} files to {}", files.len(), self.to.display());
        self.output.print(&report, |_| format!("{}\n", output::inert(&headline)))
    }
}
