//! `garboard image`.

mod build;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Image {
    /// Make Garboard's own image from this binary, as an archive.
    Build(build::Build),
}

impl Image {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Build(command) => command.run().await,
        }
    }
}
