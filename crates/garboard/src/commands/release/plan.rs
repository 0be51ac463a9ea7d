//! `garboard release plan`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use garboard_release::update::Changes;
use garboard_release::{self as release, Selection};
use serde::Serialize;

use super::choice::Choice;
use crate::BadInput;
use crate::output::{self, Output};
use crate::registries::Registries;

#[derive(Args)]
pub struct Plan {
    /// The release: an image, or a folder in OpenShift's payload layout.
    release: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// Plan an update from this release: the objects, images and capabilities that it would change.
    #[arg(long, value_name = "RELEASE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    registries: Registries,
}

#[derive(Serialize)]
struct Report {
    #[serde(flatten)]
    plan: release::Plan,
    #[serde(skip_serializing_if = "Option::is_none")]
    update: Option<Changes>,
}

impl Plan {
    pub async fn run(self) -> Result<()> {
        let request = self.choice.request()?;
        let open = async |name: &Path| {
            let given = self.registries.release(name, self.choice.install_config.as_deref()).await?;
            let release = given.load(self.choice.profile)?;
            let selection = Selection::new(request.clone(), &release).map_err(BadInput::because)?;
            anyhow::Ok((release, selection))
        };
        let (release, selection) = open(&self.release).await?;
        let (update, selection) = match &self.from {
            Some(from) => {
                let (old, was) = open(from).await?;
                Changes::between((&old, &was), (&release, selection)).map(|(changes, now)| (Some(changes), now))?
            }
            None => (None, selection),
        };
        let report = Report { plan: release::Plan::new(&release, &selection)?, update };
        self.output.print(&report, |Report { plan, update }| match update {
            Some(changes) => describe_update(changes, &plan.version),
            None => describe(plan),
        })
    }
}

fn describe_update(changes: &Changes, version: &str) -> String {
    let Changes { from, added, changed, deleted, abandoned, images, capabilities } = changes;
    let groups = [("add", added), ("change", changed), ("delete", deleted), ("abandon", abandoned)];
    let objects = groups.iter().flat_map(|(action, changes)| {
        changes.iter().map(|change| {
            let more =
                if change.fields.len() > 3 { format!(" and {} more", change.fields.len() - 3) } else { String::new() };
            let fields = change.fields[..change.fields.len().min(3)].join(", ") + &more;
            [action.to_string(), change.id.kind.clone(), change.id.path(), change.file.clone(), fields]
        })
    });
    let moves = images.iter().map(|entry| {
        let [from, to] = [&entry.from, &entry.to].map(|image| image.as_deref().unwrap_or("nothing"));
        format!("{}: {from} becomes {to}", entry.name)
    });
    format!(
        "{}{}{}\nUpdate from {from} to {version}: {} added, {} changed, {} deleted, {} abandoned\n",
        output::table(["ACTION", "KIND", "OBJECT", "FILE", "FIELDS"], objects),
        output::list("Images", &Vec::from_iter(moves)),
        output::list("Capabilities that it switches on", &Vec::from_iter(capabilities.iter().cloned())),
        added.len(),
        changed.len(),
        deleted.len(),
        abandoned.len(),
    )
}

fn describe(plan: &release::Plan) -> String {
    let included = plan.included.iter().map(|entry| {
        let action = if entry.supplanted { "supplanted" } else { entry.action };
        [
            action.into(),
            entry.id.kind.clone(),
            entry.id.path(),
            entry.file.clone(),
            entry.supplanted_because.unwrap_or_default().into(),
        ]
    });
    let excluded = plan
        .excluded
        .iter()
        .map(|entry| [entry.id.kind.clone(), entry.id.path(), entry.reason.clone(), entry.file.clone()]);
    let supplanted = plan.included.iter().filter(|entry| entry.supplanted).count();
    format!(
        "Selected, in order:\n{}\nExcluded:\n{}\nRelease {}: {} selected ({supplanted} supplanted), {} excluded\nCapabilities: {}\n",
        output::table(["ACTION", "KIND", "OBJECT", "FILE", "NOTE"], included),
        output::table(["KIND", "OBJECT", "REASON", "FILE"], excluded),
        plan.version,
        plan.included.len(),
        plan.excluded.len(),
        output::inert(&plan.enabled_capabilities.iter().cloned().collect::<Vec<_>>().join(", ")),
    )
}
