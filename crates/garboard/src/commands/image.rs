//! `garboard image`.

mod build;
mod load;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Image {
    /// Put the images of an archive on a local cluster's nodes, present and future.
    Load(load::Load),
    /// Make Garboard's own image from this binary, as an archive.
    Build(build::Build),
}

impl Image {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Load(command) => command.run().await,
            Self::Build(command) => command.run().await,
        }
    }
}
