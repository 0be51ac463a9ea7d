//! `garboard release plan`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use garboard_release::install_config::InstallConfig;
use garboard_release::selection::{GateChoice, Request};
use garboard_release::{self as release, ObjectId, Profile, Selection};
use garboard_supervisor::{load_install_config, load_release};

use crate::BadInput;
use crate::output::{self, Output};

#[derive(Args)]
pub struct Plan {
    /// The release: a folder in OpenShift's payload layout.
    release: PathBuf,
    /// Take the feature set and capabilities from this install-config. The flags below win over it.
    #[arg(long, value_name = "FILE")]
    install_config: Option<PathBuf>,
    /// The cluster profile.
    #[arg(long, default_value = Profile::default().name())]
    profile: Profile,
    /// The feature set, such as TechPreviewNoUpgrade [default: Default].
    #[arg(long, value_name = "SET")]
    feature_set: Option<String>,
    /// The baseline capability set, such as None or v4.14 [default: vCurrent].
    #[arg(long, value_name = "SET")]
    baseline: Option<String>,
    /// A capability on top of the baseline. May be repeated.
    #[arg(long, value_name = "CAPABILITY", value_delimiter = ',')]
    enable: Vec<String>,
    /// The whole set of enabled feature gates [default: those of the release's FeatureGate manifests].
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    gates: Option<Vec<String>>,
    /// Leave out manifests annotated exclude.release.openshift.io/ID.
    #[arg(long, value_name = "ID", default_value = "", hide_default_value = true)]
    exclude_id: String,
    /// Plan an update from this release, with the capabilities that the update would switch on.
    #[arg(long, value_name = "RELEASE")]
    from: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
}

impl Plan {
    pub fn run(self) -> Result<()> {
        let request = self.request()?;
        let release = load_release(&self.release, self.profile)?;
        let mut selection = Selection::new(request.clone(), &release).map_err(BadInput::because)?;
        if let Some(from) = &self.from {
            let old = load_release(from, self.profile)?;
            let old = release::Plan::new(&old, &Selection::new(request, &old).map_err(BadInput::because)?)?;
            let present = old.included.iter().filter(|entry| !entry.supplanted && entry.action != "delete");
            let present: BTreeSet<&ObjectId> = present.map(|entry| &entry.id).collect();
            selection = selection.keeping(&release, |id| present.contains(id));
        }
        self.output.print(&release::Plan::new(&release, &selection)?, describe)
    }

    fn request(&self) -> Result<Request> {
        let config = self.install_config.as_deref().map(load_install_config).transpose()?;
        let (config, warnings) = config.unwrap_or_else(|| (InstallConfig::minimal(""), Vec::new()));
        warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
        let names = |list: &[String]| {
            list.iter().map(|name| name.trim().to_owned()).filter(|name| !name.is_empty()).collect::<Vec<_>>()
        };
        let asked = Request::of_install_config(&config);
        Ok(Request {
            profile: self.profile,
            feature_set: self.feature_set.clone().unwrap_or(asked.feature_set),
            gates: self
                .gates
                .as_deref()
                .map_or(asked.gates, |gates| GateChoice::Exactly(names(gates).into_iter().collect())),
            baseline: self.baseline.clone().unwrap_or(asked.baseline),
            additional: [asked.additional, names(&self.enable)].concat(),
            exclude_id: self.exclude_id.clone(),
            ..asked
        })
    }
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
