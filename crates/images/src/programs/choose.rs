//! Decides which of the programs on this machine to use.

use std::collections::BTreeMap;
use std::path::PathBuf;

use semver::Version;

use super::found::Located;
use super::tool::{Family, Tool};
use super::{Error, KubernetesVersion};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Origin {
    /// A folder of `GARBOARD_PROGRAMS`.
    Named,
    Path,
    Cache,
}

impl Origin {
    pub const SEARCH_ORDER: [Self; 3] = [Self::Named, Self::Path, Self::Cache];
}

/// A file that has a program's name.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub program: Tool,
    pub origin: Origin,
    pub path: PathBuf,
    /// Its version or, as the rest of a sentence, why it has none.
    pub version: Result<Version, String>,
}

#[derive(Debug)]
pub(super) struct Choice {
    pub kubernetes: KubernetesVersion,
    wanted: &'static [Tool],
    pub chosen: BTreeMap<Tool, Located>,
    /// Why candidates were passed over.
    pub notes: Vec<String>,
}

impl Choice {
    pub fn missing(&self) -> Vec<Tool> {
        self.wanted.iter().copied().filter(|program| !self.chosen.contains_key(program)).collect()
    }

    /// The programs to look for further on. Until the servers are found, the Kubernetes version may still change.
    pub fn unsettled(&self) -> Vec<Tool> {
        let missing = self.missing();
        let version_is_open = missing.iter().any(|program| program.family() == Family::KubernetesServer);
        let open = |program: &Tool| missing.contains(program) || version_is_open && program.family().is_kubernetes();
        self.wanted.iter().copied().filter(open).collect()
    }
}

/// Takes the first suitable candidate for each program. `candidates` are in search order.
pub(super) fn choose(
    wanted: &'static [Tool],
    candidates: &[Candidate],
    requested: Option<KubernetesVersion>,
) -> Result<Choice, Error> {
    require_named_to_be_usable(candidates)?;
    let kubernetes = requested.or_else(|| first_complete_set(candidates)).unwrap_or(KubernetesVersion::NEWEST);
    let mut choice = Choice { kubernetes, wanted, chosen: BTreeMap::new(), notes: Vec::new() };
    for candidate in candidates {
        if choice.chosen.contains_key(&candidate.program) {
            continue;
        }
        match candidate.suits(kubernetes) {
            Ok(version) => {
                let located = Located { path: candidate.path.clone(), version: version.clone() };
                choice.chosen.insert(candidate.program, located);
            }
            // The cache is meant to hold several versions.
            Err(_) if candidate.origin == Origin::Cache && candidate.version.is_ok() => {}
            Err(problem) => choice.notes.push(format!("passing over {}: it {problem}", candidate.path.display())),
        }
    }
    Ok(choice)
}

/// The user asked for what is in `GARBOARD_PROGRAMS`, so running something else instead would mislead.
fn require_named_to_be_usable(candidates: &[Candidate]) -> Result<(), Error> {
    let named = || candidates.iter().filter(|candidate| candidate.origin == Origin::Named);
    for candidate in named() {
        if let Some(problem) = candidate.why_unsupported()
            && !named().any(|other| other.program == candidate.program && other.why_unsupported().is_none())
        {
            return Err(Error::Unusable { path: candidate.path.clone(), problem });
        }
    }
    Ok(())
}

/// The minor version of the first API server for which the other servers exist too.
fn first_complete_set(candidates: &[Candidate]) -> Option<KubernetesVersion> {
    let has = |program, kubernetes| candidates.iter().any(|c| c.program == program && c.suits(kubernetes).is_ok());
    let servers = || Tool::FOR_CLUSTERS.into_iter().filter(|program| program.family() == Family::KubernetesServer);
    candidates
        .iter()
        .filter(|candidate| candidate.program == Tool::KubeApiserver)
        .filter_map(|candidate| KubernetesVersion::exactly(candidate.version.as_ref().ok()?))
        .map(KubernetesVersion::without_patch)
        .find(|&kubernetes| servers().all(|server| has(server, kubernetes)))
}

impl Candidate {
    fn suits(&self, kubernetes: KubernetesVersion) -> Result<&Version, String> {
        let version = self.version.as_ref().map_err(String::clone)?;
        if fits(self.program.family(), version, kubernetes) {
            Ok(version)
        } else {
            Err(self.mismatch(version, &kubernetes.to_string()))
        }
    }

    /// Why no supported cluster could use it.
    fn why_unsupported(&self) -> Option<String> {
        match &self.version {
            Err(problem) => Some(problem.clone()),
            Ok(version) if KubernetesVersion::supported().any(|k| fits(self.program.family(), version, k)) => None,
            Ok(version) => Some(self.mismatch(version, &KubernetesVersion::supported_in_words())),
        }
    }

    fn mismatch(&self, version: &Version, kubernetes: &str) -> String {
        let needed = match self.program.family() {
            Family::Etcd => "3.4 or later".to_owned(),
            Family::KubernetesServer => kubernetes.to_owned(),
            Family::KubernetesClient => format!("within one minor version of {kubernetes}"),
            Family::OpenshiftClient => "4.x".to_owned(),
            Family::Coredns => "1.8.4 or later".to_owned(),
            Family::Helm => "3 or later".to_owned(),
        };
        format!("is version {version}, and {} must be {needed}", self.program)
    }
}

pub(super) fn fits(family: Family, version: &Version, kubernetes: KubernetesVersion) -> bool {
    match family {
        Family::Etcd => (version.major, version.minor) >= (3, 4),
        Family::KubernetesServer => kubernetes.matches(version),
        Family::KubernetesClient => version.major == 1 && version.minor.abs_diff(kubernetes.minor()) <= 1,
        Family::OpenshiftClient => version.major == 4,
        // The first to read version 1 of EndpointSlices.
        Family::Coredns => *version >= Version::new(1, 8, 4),
        Family::Helm => version.major >= 3,
    }
}

#[cfg(test)]
mod tests {
    use super::Origin::{Cache, Named, Path};
    use super::Tool::{Coredns, Etcd, Helm, KubeApiserver, KubeControllerManager, KubeScheduler, Kubectl, Kubelet, Oc};
    use super::*;

    fn one(origin: Origin, program: Tool, version: &str) -> Vec<Candidate> {
        let path = format!("/{origin:?}/{version}/{program}").into();
        vec![Candidate { program, origin, path, version: version.parse().map_err(|_| "does not run".to_owned()) }]
    }

    fn servers(origin: Origin, version: &str) -> Vec<Candidate> {
        [KubeApiserver, KubeControllerManager, KubeScheduler].map(|program| one(origin, program, version)).concat()
    }

    fn pick(candidates: &[Vec<Candidate>], requested: Option<&str>) -> Result<Choice, Error> {
        choose(&Tool::FOR_CLUSTERS, &candidates.concat(), requested.map(|text| text.parse().unwrap()))
    }

    #[test]
    fn the_first_complete_set_wins_over_a_newer_one() {
        let found = [one(Named, KubeApiserver, "1.34.1"), servers(Path, "1.33.2")];
        let choice = pick(&found, None).unwrap();
        assert_eq!(choice.kubernetes.to_string(), "1.33");
        assert_eq!(choice.missing(), [Etcd, Kubectl, Oc]);
        let choice = pick(&[servers(Path, "1.33.2"), servers(Cache, "1.34.3")], None).unwrap();
        assert_eq!(choice.kubernetes.to_string(), "1.33");
    }

    #[test]
    fn without_a_complete_set_the_newest_is_wanted() {
        let choice = pick(&[servers(Path, "1.30.0"), one(Path, KubeApiserver, "1.33.2")], None).unwrap();
        assert_eq!(choice.kubernetes.to_string(), "1.34");
        assert_eq!(choice.missing(), Tool::FOR_CLUSTERS);
    }

    #[test]
    fn a_requested_patch_is_exact_and_other_supported_versions_are_passed_over() {
        let found = [servers(Named, "1.33.4"), servers(Cache, "1.34.3"), servers(Cache, "1.34.1")];
        let choice = pick(&found, Some("1.34.1")).unwrap();
        assert_eq!(choice.chosen[&KubeScheduler].version.to_string(), "1.34.1");
        assert_eq!(choice.notes.len(), 3, "only the named ones deserve a note: {:?}", choice.notes);
    }

    #[test]
    fn each_family_has_its_bounds() {
        for (program, good, bad) in [
            (Etcd, ["3.4.0", "3.6.5"], ["3.3.27", "2.9.0"]),
            (Kubectl, ["1.33.0", "1.35.9"], ["1.32.9", "1.36.0"]),
            (Oc, ["4.2.0", "4.22.1"], ["3.11.0", "5.0.0"]),
            (Kubelet, ["1.34.0", "1.34.9"], ["1.33.4", "1.35.0"]),
            (Coredns, ["1.8.4", "1.12.1"], ["1.8.3", "0.9.9"]),
            (Helm, ["3.0.0", "4.1.0"], ["2.17.0", "1.0.0"]),
        ] {
            let taken = |version| !pick(&[one(Path, program, version)], Some("1.34")).unwrap().chosen.is_empty();
            assert_eq!((good.map(taken), bad.map(taken)), ([true; 2], [false; 2]), "{program}");
        }
    }

    #[test]
    fn a_named_program_must_be_usable_in_some_form() {
        let message = pick(&[servers(Named, "1.30.2"), servers(Cache, "1.34.3")], None).unwrap_err().to_string();
        assert!(message.starts_with("/Named/1.30.2/kube-apiserver is version 1.30.2"), "{message}");
        assert!(message.contains("1.33 or 1.34"), "{message}");
        assert!(pick(&[one(Named, Etcd, "broken"), one(Path, Etcd, "3.5.0")], None).is_err());
        assert!(pick(&[one(Named, Etcd, "broken"), one(Named, Etcd, "3.5.0")], None).is_ok());
    }
}
