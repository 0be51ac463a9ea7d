//! `garboard image load`.

use std::fs::File;
use std::io::Read;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use garboard_host::files::Doing;
use garboard_images::oci::Image;
use garboard_supervisor::ImageStore;
use serde::Serialize;

use crate::BadInput;
use crate::output::{self, Output};
use crate::place::Which;

#[derive(Args)]
pub struct Load {
    /// OCI or Docker archives, or - for standard input.
    #[arg(value_name = "FILE", required = true)]
    archives: Vec<PathBuf>,
    /// The name to give the image, for an archive that has none.
    #[arg(long, short = 't', value_name = "NAME")]
    tag: Option<String>,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Report {
    images: Vec<Image>,
}

impl Load {
    pub async fn run(self) -> Result<()> {
        let (store, mut images) = (ImageStore::of(&self.which.folder()?), Vec::new());
        if self.tag.is_some() && self.archives.len() > 1 {
            return Err(BadInput::because("--tag names one image; load one archive at a time").into());
        }
        for path in &self.archives {
            let archive: Box<dyn Read> = match path.to_str() {
                Some("-") => Box::new(std::io::stdin()),
                _ => Box::new(File::open(path).doing("read", path).map_err(BadInput::because)?),
            };
            images.extend(store.load(archive, self.tag.as_deref()).await.map_err(
                |error| match error.is_bad_input() {
                    true => BadInput(format!("{}: {error}", path.display())).into(),
                    false => anyhow::Error::from(error),
                },
            )?);
        }
        for name in images.iter().flat_map(|image| &image.names).filter(|name| name.ends_with(":latest")) {
            output::note(format_args!("note: pods pull {name} anew unless they set imagePullPolicy: IfNotPresent"));
        }
        self.output.print(&Report { images }, |report| {
            let row = |image: &Image| {
                let names = image.names.iter().enumerate().filter(|(index, name)| *index == 0 || !name.contains('@'));
                [Vec::from_iter(names.map(|(_, name)| name.as_str())).join(", "), image.digest.clone()]
            };
            output::table(["NAME", "DIGEST"], report.images.iter().map(row))
        })
    }
}
