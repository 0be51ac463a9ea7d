//! `garboard crds`.

use anyhow::Result;
use clap::Args;
use garboard_api::yaml;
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
        let documents = crds.iter().map(yaml::write).collect::<Result<Vec<_>, _>>()?;
        self.output.print(&json!({ "apiVersion": "v1", "kind": "List", "items": crds }), |_| documents.join("---\n"))
    }
}
