//! What can be chosen.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use serde::Serialize;

/// A part of Garboard that works without the others, except that hosting needs releases.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Feature {
    /// ID ranges, SCCs and cluster quotas.
    Policy,
    /// The Projects API.
    Projects,
    /// Approval of kubelets' certificates.
    Certificates,
    /// ClusterVersion and updates.
    Releases,
    /// Machine pools and the node agent.
    Machines,
    /// Hosted control planes.
    Hosted,
}

impl Feature {
    /// Every one.
    pub const ALL: [Self; 6] =
        [Self::Policy, Self::Projects, Self::Certificates, Self::Releases, Self::Machines, Self::Hosted];

    /// As `--features` takes it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Policy => "policy",
            Self::Projects => "projects",
            Self::Certificates => "certificates",
            Self::Releases => "releases",
            Self::Machines => "machines",
            Self::Hosted => "hosted",
        }
    }

    /// Each acts as the user `system:garboard:<name>`.
    fn controllers(self) -> &'static [&'static str] {
        match self {
            Self::Policy => &["base", "cluster-quota", "namespace-security", "scc-admission"],
            Self::Projects => &["platform", "projects"],
            Self::Certificates => &["platform", "approver"],
            Self::Releases => &["platform", "release-applier"],
            Self::Machines => &["platform", "pools"],
            Self::Hosted => &["platform", "hosted"],
        }
    }
}

/// A choice of features, with those that they need. It is never empty.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Features(BTreeSet<Feature>);

impl Default for Features {
    fn default() -> Self {
        Self([Feature::Policy].into())
    }
}

impl Features {
    /// Whether it is chosen.
    pub fn has(&self, feature: Feature) -> bool {
        self.0.contains(&feature)
    }

    /// Those that `others` lacks.
    pub fn beyond<'a>(&'a self, others: &'a Self) -> impl Iterator<Item = Feature> {
        self.0.difference(&others.0).copied()
    }

    /// Whether any needs the `platform` process.
    pub fn needs_platform(&self) -> bool {
        self.0.iter().any(|feature| *feature != Feature::Policy)
    }

    /// Whether ClusterOperators are served.
    pub fn has_operators(&self) -> bool {
        self.has(Feature::Releases) || self.has(Feature::Machines)
    }

    /// The users that the controllers of `base`, or of `platform`, act as.
    pub(crate) fn users(&self, of_base: bool) -> BTreeSet<String> {
        let features = self.0.iter().filter(|feature| (**feature == Feature::Policy) == of_base);
        features.flat_map(|feature| feature.controllers()).map(|name| format!("system:garboard:{name}")).collect()
    }
}

impl FromStr for Features {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut chosen = BTreeSet::new();
        for word in text.split(',').map(str::trim) {
            let named = Feature::ALL.into_iter().filter(|feature| word == "all" || word == feature.name());
            let named = Vec::from_iter(named);
            if named.is_empty() {
                let known = Feature::ALL.map(Feature::name).join(", ");
                return Err(format!("there is no feature {word:?}; choose from {known}, or all"));
            }
            chosen.extend(named);
        }
        chosen.extend(chosen.contains(&Feature::Hosted).then_some(Feature::Releases));
        Ok(Self(chosen))
    }
}

impl fmt::Display for Features {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(|feature| feature.name())).join(","))
    }
}
