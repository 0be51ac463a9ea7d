//! The one filter between a release and a cluster.

mod gates;
mod profile;
mod rules;

use std::collections::BTreeSet;

use garboard_api::config::{ClusterVersion, ComponentOverride, FeatureGate};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

pub use self::gates::{GateChoice, Gates};
pub use self::profile::Profile;
pub use self::rules::Exclusion;
use crate::capability::{self, UnknownName};
use crate::install_config::{ClusterIdentity, InstallConfig};
use crate::{ObjectId, Release};

/// The version operator enables this capability whether or not it is asked for.
const ALWAYS_ENABLED: &str = "Ingress";

/// What a cluster's owner asked for. No part can be left out, because a filter with a part left out selects too much.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The kind of cluster.
    pub profile: Profile,
    /// `Default`, or another feature set's name.
    pub feature_set: String,
    /// Where the enabled feature gates come from.
    pub gates: GateChoice,
    /// The name of a baseline capability set.
    pub baseline: String,
    /// Capabilities on top of the baseline.
    pub additional: Vec<String>,
    /// Capabilities that have been on before. None is ever switched off.
    pub once_enabled: Vec<String>,
    /// The identifier in `exclude.release.openshift.io/<id>`; empty for none.
    pub exclude_id: String,
    /// Objects that the owner manages by hand.
    pub overrides: Vec<ComponentOverride>,
}

impl Request {
    /// What a cluster that is created from `config` asks for.
    pub fn of_install_config(config: &InstallConfig) -> Self {
        fn find<T: DeserializeOwned + Default>(objects: &[Value], kind: &str) -> T {
            let object = objects.iter().find(|object| object["kind"] == kind);
            object.and_then(|object| T::deserialize(object).ok()).unwrap_or_default()
        }
        let objects = config.objects(&ClusterIdentity { cluster_id: Uuid::nil(), api_url: String::new() });
        Self::of_cluster(&find(&objects, "ClusterVersion"), &find(&objects, "FeatureGate"))
    }

    /// What a cluster with these two objects asks for.
    pub fn of_cluster(version: &ClusterVersion, features: &FeatureGate) -> Self {
        let capabilities = version.spec.capabilities.clone().unwrap_or_default();
        let custom = features.spec.custom_no_upgrade.clone().unwrap_or_default();
        let baseline = capabilities.baseline_capability_set.filter(|name| !name.is_empty());
        Self {
            profile: Profile::default(),
            feature_set: features.spec.feature_set.clone().unwrap_or_default(),
            gates: GateChoice::FromRelease { enable: custom.enabled, disable: custom.disabled },
            baseline: baseline.unwrap_or_else(|| capability::DEFAULT_BASELINE.into()),
            additional: capabilities.additional_enabled_capabilities,
            once_enabled: version.status.iter().flat_map(|s| s.capabilities.enabled_capabilities.clone()).collect(),
            exclude_id: String::new(),
            overrides: version.spec.overrides.clone(),
        }
    }
}

/// A cluster's capabilities, as ClusterVersion reports them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capabilities {
    /// Those that are on.
    pub enabled: BTreeSet<String>,
    /// Those that could be.
    pub known: BTreeSet<String>,
    /// Those that are on without having been asked for.
    pub implicit: BTreeSet<String>,
}

impl Capabilities {
    fn enable_unasked(&mut self, name: &str) {
        self.known.insert(name.into());
        if self.enabled.insert(name.into()) {
            self.implicit.insert(name.into());
        }
    }
}

/// Everything that decides whether a manifest belongs in a cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Selection {
    profile: Profile,
    feature_set: &'static str,
    gates: Gates,
    major_version: u64,
    capabilities: Capabilities,
    exclude_id: String,
    overrides: Vec<ComponentOverride>,
}

impl Selection {
    /// Resolves `request` against the cluster release, which supplies the major version and the feature gates.
    pub fn new(request: Request, release: &Release) -> Result<Self, UnknownName> {
        let feature_set = capability::parse_feature_set(&request.feature_set)?;
        let gates = Gates::resolve(request.gates, release, request.profile, feature_set);

        let mut requested = capability::baseline(&request.baseline)?;
        for name in &request.additional {
            requested.insert(capability::parse(name)?);
        }
        let known = capability::known(&gates.enabled);
        let mut capabilities = Capabilities {
            enabled: requested.intersection(&known).map(ToString::to_string).collect(),
            known: known.iter().map(ToString::to_string).collect(),
            implicit: BTreeSet::new(),
        };
        for name in request.once_enabled.iter().map(String::as_str).chain([ALWAYS_ENABLED]) {
            capabilities.enable_unasked(name);
        }

        let Request { profile, exclude_id, overrides, .. } = request;
        let major_version = release.version().major;
        Ok(Self { profile, feature_set, gates, major_version, capabilities, exclude_id, overrides })
    }

    /// The selection after a move to `release`: a capability that it puts on an object which the cluster `already_has`
    /// is switched on, even one that Garboard has never heard of, so that no running component is abandoned.
    pub fn keeping(mut self, release: &Release, already_has: impl Fn(&ObjectId) -> bool) -> Self {
        let withheld = release.bundle.withheld(&self).into_iter().filter(|(id, _)| already_has(id));
        let needed = withheld.flat_map(|(_, why)| match why {
            Exclusion::Capabilities { disabled, unknown } => [disabled, unknown].concat(),
            Exclusion::Other(_) => Vec::new(),
        });
        for name in needed.collect::<Vec<_>>() {
            self.capabilities.enable_unasked(&name);
        }
        self
    }

    /// The resolved capabilities.
    pub fn capabilities(&self) -> &Capabilities {
        &self.capabilities
    }

    /// The resolved feature gates.
    pub fn gates(&self) -> &Gates {
        &self.gates
    }

    /// The parts whose change starts an update.
    pub(crate) fn fingerprint(&self) -> Value {
        let unmanaged: Vec<_> = self.overrides.iter().filter(|entry| entry.unmanaged).collect();
        json!([self.feature_set, self.gates.enabled, self.capabilities.enabled, unmanaged])
    }
}

#[cfg(test)]
mod tests;
