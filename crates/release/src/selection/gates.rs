//! Which feature gates are on.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Profile, rules};
use crate::{ObjectId, Release};

const CUSTOM: &str = "CustomNoUpgrade";

/// Where the enabled feature gates come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GateChoice {
    /// The release's FeatureGate manifest for the feature set. The two lists count under `CustomNoUpgrade` alone,
    /// where they adjust the default set.
    FromRelease {
        /// Gates to switch on.
        enable: Vec<String>,
        /// Gates to switch off.
        disable: Vec<String>,
    },
    /// These and no others.
    Exactly(BTreeSet<String>),
}

/// Feature gates, as FeatureGate `cluster` reports them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gates {
    /// Gates that are on.
    pub enabled: BTreeSet<String>,
    /// Gates that are known and off.
    pub disabled: BTreeSet<String>,
}

impl Gates {
    pub(super) fn resolve(choice: GateChoice, release: &Release, profile: Profile, feature_set: &str) -> Self {
        match choice {
            GateChoice::Exactly(enabled) => Self { enabled, disabled: BTreeSet::new() },
            GateChoice::FromRelease { enable, disable } if feature_set == CUSTOM => {
                let mut gates = Self::listed(release, profile, "Default");
                gates.enabled.extend(enable);
                gates.enabled.retain(|name| !disable.contains(name));
                gates.disabled.extend(disable);
                gates.disabled.retain(|name| !gates.enabled.contains(name));
                gates
            }
            GateChoice::FromRelease { .. } => Self::listed(release, profile, feature_set),
        }
    }

    fn listed(release: &Release, profile: Profile, feature_set: &str) -> Self {
        let id = ObjectId::config("FeatureGate", "cluster");
        let lists_for = |profile: Profile| {
            let mut manifests = release.bundle.describing(&id).filter(|manifest| {
                let declared = manifest.body()["spec"]["featureSet"].as_str().filter(|name| !name.is_empty());
                let set_matches = match manifest.annotation(rules::FEATURE_SET) {
                    Some(sets) => rules::feature_set(sets, feature_set).is_ok(),
                    None => declared.unwrap_or("Default") == feature_set,
                };
                set_matches
                    && manifest.annotation(&profile.annotation()).is_some()
                    && rules::major_version(manifest, release.version().major).is_ok()
            });
            manifests.find_map(|manifest| manifest.body().pointer("/status/featureGates/0"))
        };
        let lists = lists_for(profile).or_else(|| lists_for(profile.for_gates()));
        lists.map_or_else(Self::default, |lists| Self {
            enabled: names(&lists["enabled"]),
            disabled: names(&lists["disabled"]),
        })
    }
}

fn names(gates: &Value) -> BTreeSet<String> {
    gates.as_array().into_iter().flatten().filter_map(|gate| gate["name"].as_str()).map(String::from).collect()
}
