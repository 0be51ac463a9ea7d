//! `garboard image build`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Args;
use garboard_images::oci::{self, Image, OwnImage};
use serde::Serialize;

use crate::output::{self, Output};

#[derive(Args)]
pub struct Build {
    /// The image's name.
    #[arg(long, short = 't', value_name = "NAME", default_value = OwnImage::NAME)]
    tag: String,
    /// The archive to write, replacing any that exists.
    #[arg(long, value_name = "FILE", default_value = "garboard-image.tar")]
    to: PathBuf,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    image: Image,
    file: String,
}

impl Build {
    pub async fn run(self) -> Result<()> {
        let Self { tag, to, output } = self;
        let file = to.to_string_lossy().into_owned();
        let image = tokio::task::spawn_blocking(move || assemble(&tag, &to)).await??;
        output.print(&Report { image, file }, |Report { image, file }| {
            output::table(["NAME", "DIGEST", "FILE"], [[image.names.join(", "), image.digest.clone(), file.clone()]])
        })
    }
}

fn assemble(name: &str, to: &Path) -> Result<Image> {
    let binary = std::env::current_exe().map_err(|cause| anyhow!("cannot find Garboard's own binary: {cause}"))?;
    Ok(oci::assemble(&OwnImage::of(&binary).recipe(name), to)?)
}
