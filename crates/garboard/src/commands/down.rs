//! `garboard down`.

use anyhow::Result;
use clap::Args;
use garboard_supervisor::Error;

use crate::output;
use crate::place::Which;

#[derive(Args)]
pub struct Down {
    #[command(flatten)]
    which: Which,
    /// Also remove the cluster's data. Files that Garboard did not make are kept.
    #[arg(long)]
    delete: bool,
}

impl Down {
    pub async fn run(self) -> Result<()> {
        let folder = self.which.folder()?;
        let (name, path) = (folder.name(), folder.path().display());
        let outcome = match self.delete {
            true => garboard_supervisor::delete(&folder).await.map(|removal| match removal.kept.join(", ") {
                kept if kept.is_empty() => format!("Deleted cluster {name}."),
                kept => format!("Deleted cluster {name}. Kept in {path}, as Garboard did not make it: {kept}"),
            }),
            false => garboard_supervisor::stop(&folder).await.map(|was_running| match was_running {
                true => format!("Stopped cluster {name}. `garboard up{}` resumes it.", self.which.flag()),
                false => format!("Cluster {name} was not running."),
            }),
        };
        match outcome {
            // Clean-up steps run whether or not `up` got anywhere.
            Err(Error::NoCluster(_)) => output::note(format_args!("There is no cluster at {path}.")),
            other => output::note(other?),
        }
        Ok(())
    }
}
