//! `garboard image build`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Args;
use garboard_images::oci::{self, Image, OwnImage};
use garboard_images::registry::Reference;
use garboard_images::release::Packed;
use serde::Serialize;

use crate::output::{self, Output};
use crate::registries::Registries;
use crate::{BadInput, progress};

#[derive(Args)]
pub struct Build {
    /// The image's name.
    #[arg(long, short = 't', value_name = "NAME", default_value = OwnImage::NAME)]
    tag: String,
    /// The archive to write, replacing any that exists.
    #[arg(long, value_name = "FILE", default_value = "garboard-image.tar")]
    to: PathBuf,
    /// Write no archive, and push the image under this name.
    #[arg(long, value_name = "NAME", conflicts_with_all = ["tag", "to"])]
    push: Option<Reference>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    registries: Registries,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    image: Image,
    file: String,
}

impl Build {
    pub async fn run(self) -> Result<()> {
        let Self { tag, to, push, output, registries } = self;
        if let Some(name) = push {
            let image = self::push(&name, &registries).await?;
            return output.print(&image, |image| format!("{}@{}\n", name.repository, image.digest));
        }
        let file = to.to_string_lossy().into_owned();
        let image = tokio::task::spawn_blocking(move || assemble(&tag, &to)).await??;
        output.print(&Report { image, file }, |Report { image, file }| {
            output::table(["NAME", "DIGEST", "FILE"], [[image.names.join(", "), image.digest.clone(), file.clone()]])
        })
    }
}

fn own_binary() -> Result<PathBuf> {
    std::env::current_exe().map_err(|cause| anyhow!("cannot find Garboard's own binary: {cause}"))
}

async fn push(name: &Reference, registries: &Registries) -> Result<Image> {
    if name.digest().is_some() {
        return Err(BadInput("--push takes a name with a tag; the digest follows from the image".into()).into());
    }
    let (access, binary) = (registries.access([name], None)?, own_binary()?);
    let packed = Packed::of_recipe(&OwnImage::of(&binary).recipe(OwnImage::NAME))?;
    packed.push(&access, name, &progress::Downloads::default()).await?;
    let names = vec![name.to_string(), format!("{}@{}", name.repository, packed.digest())];
    Ok(Image { names, digest: packed.digest(), id: packed.id().into() })
}

fn assemble(name: &str, to: &Path) -> Result<Image> {
    let binary = own_binary()?;
    Ok(oci::assemble(&OwnImage::of(&binary).recipe(name), to)?)
}
