//! `garboard crds`.

use anyhow::Result;
use clap::Args;
use serde_json::json;

use crate::output::Output;

#[derive(Args)]
pub struct Crds {
    #[command(flatten)]
    output: Output,
}

impl Crds {
    pub fn run(self) -> Result<()> {
        let crds =
            Vec::from_iter(garboard_api::crds().iter().map(|crd| json!(crd)).chain(garboard_api::stored::crds()));
        self.output.print_objects(&crds)
    }
}
