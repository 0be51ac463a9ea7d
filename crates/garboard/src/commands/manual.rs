//! Completions and man pages, both made from the commands' own definitions.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Args, CommandFactory};
use clap_complete::Shell;

use crate::{Cli, output};

#[derive(Args)]
pub struct Completions {
    /// The shell.
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "garboard", &mut script);
        output::raw(&script)
    }
}

#[derive(Args)]
pub struct ManPages {
    folder: PathBuf,
}

impl ManPages {
    pub fn run(self) -> Result<()> {
        let written =
            std::fs::create_dir_all(&self.folder).and_then(|()| clap_mangen::generate_to(Cli::command(), &self.folder));
        written.map_err(|error| anyhow!("cannot write into {}: {error}", self.folder.display()))
    }
}
