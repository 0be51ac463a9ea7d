//! `garboard programs`.

use std::collections::BTreeMap;

use anyhow::Result;
use clap::Args;
use garboard_images::programs::{self, Finder, KubernetesVersion, Program};
use serde::Serialize;

use crate::output::{self, Output};
use crate::{place, progress};

#[derive(Args)]
pub struct Programs {
    /// The version of Kubernetes: 1.33 or 1.34 [default: the one at hand, else 1.34].
    #[arg(long, value_name = "VERSION")]
    kubernetes: Option<KubernetesVersion>,
    #[command(flatten)]
    output: Output,
}

#[derive(Serialize)]
struct Found {
    version: String,
    path: String,
}

/// Finds the programs, and downloads those that are missing.
pub async fn ensure(kubernetes: Option<KubernetesVersion>) -> Result<programs::Programs> {
    Ok(Finder::from_env(place::cache()?)?.ensure(kubernetes, &progress::Downloads::default()).await?)
}

impl Programs {
    pub async fn run(self) -> Result<()> {
        let programs = ensure(self.kubernetes).await?;
        let found = |program| Found {
            version: programs.version(program).to_string(),
            path: programs.path(program).to_string_lossy().into_owned(),
        };
        let report = BTreeMap::from(Program::ALL.map(|program| (program.name(), found(program))));
        self.output.print(&report, |report| {
            let rows = report.iter().map(|(name, found)| [name.to_string(), found.version.clone(), found.path.clone()]);
            output::table(["PROGRAM", "VERSION", "PATH"], rows)
        })
    }
}
