//! `garboard release`.

mod choice;
mod components;
mod extract;
mod folder;
mod info;
mod new;
mod plan;
mod sign;

use anyhow::Result;
use clap::Subcommand;

#[derive(Subcommand)]
pub enum Release {
    /// Make a release from components' manifests and images, with every image pinned by digest.
    New(new::New),
    /// Show a release's version and images.
    Info(info::Info),
    /// Write a release's manifests to a folder.
    Extract(extract::Extract),
    /// Sign a release, so that clusters which trust the key accept it as an update.
    Sign(sign::Sign),
    /// Show what of a release would be applied, in order, and why the rest would not.
    Plan(plan::Plan),
}

impl Release {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::New(command) => command.run().await,
            Self::Info(command) => command.run().await,
            Self::Extract(command) => command.run().await,
            Self::Sign(command) => command.run().await,
            Self::Plan(command) => command.run().await,
        }
    }
}
