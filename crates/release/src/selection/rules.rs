//! The annotations that exclude a manifest, one rule each.

use std::collections::BTreeSet;
use std::fmt;

use super::Selection;
use crate::{Manifest, Source, capability};

pub(super) const INCLUDE: &str = "include.release.openshift.io/";
pub(super) const FEATURE_SET: &str = "release.openshift.io/feature-set";
const FEATURE_GATE: &str = "release.openshift.io/feature-gate";
const MAJOR_VERSION: &str = "release.openshift.io/major-version";
const CAPABILITY: &str = "capability.openshift.io/name";

/// Why a manifest does not belong in a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exclusion {
    /// It needs capabilities that are off.
    Capabilities {
        /// Those that could be enabled.
        disabled: Vec<String>,
        /// Those that the cluster does not have.
        unknown: Vec<String>,
    },
    /// Any other rule, in words.
    Other(String),
}

impl fmt::Display for Exclusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Capabilities { disabled, unknown } => {
                let disabled = disabled.iter().map(|name| format!("capability {name} is disabled"));
                let unknown = unknown.iter().map(|name| format!("capability {name} is unknown"));
                f.write_str(&disabled.chain(unknown).collect::<Vec<_>>().join("; "))
            }
            Self::Other(reason) => f.write_str(reason),
        }
    }
}

type Rule = Result<(), Exclusion>;

fn require(holds: bool, otherwise: impl FnOnce() -> String) -> Rule {
    if holds { Ok(()) } else { Err(Exclusion::Other(otherwise())) }
}

impl Selection {
    /// Capabilities are judged last, so that naming one means that enabling it is enough.
    pub(crate) fn judge(&self, manifest: &Manifest, source: Source) -> Rule {
        self.profile(manifest, source)?;
        self.exclude_id(manifest)?;
        self.features(manifest)?;
        major_version(manifest, self.major_version)?;
        self.overrides(manifest)?;
        self.capability(manifest)
    }

    fn profile(&self, manifest: &Manifest, source: Source) -> Rule {
        let key = self.profile.annotation();
        match manifest.annotation(&key) {
            Some("true") => Ok(()),
            Some(value) => Err(Exclusion::Other(format!("{key} is {value:?}, not \"true\""))),
            None => {
                // Only a release has to name its profiles; any other manifest that names none is for all.
                let mut keys = manifest.body()["metadata"]["annotations"].as_object().into_iter().flatten();
                let for_all = source != Source::Cluster && !keys.any(|(key, _)| key.starts_with(INCLUDE));
                require(for_all, || format!("not for profile {}", self.profile.name()))
            }
        }
    }

    fn exclude_id(&self, manifest: &Manifest) -> Rule {
        let key = format!("exclude.release.openshift.io/{}", self.exclude_id);
        require(manifest.annotation(&key) != Some("true"), || format!("excluded by {key}"))
    }

    fn features(&self, manifest: &Manifest) -> Rule {
        match (manifest.annotation(FEATURE_SET), manifest.annotation(FEATURE_GATE)) {
            (None, None) => Ok(()),
            (Some(sets), None) => feature_set(sets, self.feature_set),
            (None, Some(gates)) => items(gates).try_for_each(|gate| match gate.strip_prefix('-') {
                Some(gate) => require(!self.gates.enabled.contains(gate), || format!("feature gate {gate} is enabled")),
                None => require(self.gates.enabled.contains(gate), || format!("feature gate {gate} is disabled")),
            }),
            (Some(_), Some(_)) => Err(Exclusion::Other("names both a feature set and a feature gate".into())),
        }
    }

    fn overrides(&self, manifest: &Manifest) -> Rule {
        let id = manifest.id();
        let entry = self.overrides.iter().find(|entry| {
            (&entry.group, &entry.kind, &entry.name) == (&id.group, &id.kind, &id.name)
                && (id.namespace.is_empty() || entry.namespace == id.namespace)
        });
        require(!entry.is_some_and(|entry| entry.unmanaged), || "unmanaged by a ClusterVersion override".into())
    }

    fn capability(&self, manifest: &Manifest) -> Rule {
        let Some(names) = manifest.annotation(CAPABILITY).filter(|names| !names.is_empty()) else { return Ok(()) };
        let off = names.split('+').filter(|name| !self.capabilities.enabled.contains(*name)).map(String::from);
        let (disabled, unknown): (Vec<_>, Vec<_>) = off.partition(|name| self.capabilities.known.contains(name));
        if disabled.is_empty() && unknown.is_empty() {
            Ok(())
        } else {
            Err(Exclusion::Capabilities { disabled, unknown })
        }
    }
}

/// Unlike the other lists, this one is not trimmed: upstream takes a space as part of the name.
pub(super) fn feature_set(sets: &str, wanted: &str) -> Rule {
    for name in sets.split(',') {
        require(capability::FEATURE_SETS.contains(&name), || format!("feature set {name:?} is unknown"))?;
    }
    require(sets.split(',').any(|name| name == wanted), || format!("only for feature set {sets}, not {wanted}"))
}

pub(super) fn major_version(manifest: &Manifest, major: u64) -> Rule {
    let Some(list) = manifest.annotation(MAJOR_VERSION) else { return Ok(()) };
    let id = manifest.id();
    let may_have_one = id.is_crd() || id.group_kind() == ("config.openshift.io", "FeatureGate");
    require(may_have_one, || format!("only CRDs and FeatureGates may have {MAJOR_VERSION}"))?;

    let (mut allowed, mut forbidden) = (BTreeSet::new(), BTreeSet::new());
    for item in items(list) {
        let (set, number) = item.strip_prefix('-').map_or((&mut allowed, item), |number| (&mut forbidden, number));
        set.insert(number.parse::<u64>().map_err(|_| Exclusion::Other(format!("{item:?} is not a major version")))?);
    }
    require(allowed.is_disjoint(&forbidden), || format!("major versions {list} contradict each other"))?;
    let fits = !forbidden.contains(&major) && (allowed.is_empty() || allowed.contains(&major));
    require(fits, || format!("only for major version {list}, not {major}"))
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}
