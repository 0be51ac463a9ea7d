//! The flags that say what kind of cluster a release is for.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use garboard_release::Profile;
use garboard_release::install_config::InstallConfig;
use garboard_release::selection::{GateChoice, Request};
use garboard_supervisor::load_install_config;

use crate::output;

#[derive(Args)]
pub struct Choice {
    /// Take the feature set and capabilities from this install-config. The flags below win over it.
    #[arg(long, value_name = "FILE")]
    pub install_config: Option<PathBuf>,
    /// The cluster profile.
    #[arg(long, default_value = Profile::default().name())]
    pub profile: Profile,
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
}

impl Choice {
    pub fn request(&self) -> Result<Request> {
        let config = self.install_config.as_deref().map(load_install_config).transpose()?;
        let (config, warnings) = config.unwrap_or_else(|| (InstallConfig::minimal(""), Vec::new()));
        warnings.iter().for_each(output::warn);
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
