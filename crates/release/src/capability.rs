//! The names of capabilities, baseline sets and feature sets, as OpenShift's API spells them.

use std::collections::BTreeSet;
use std::fmt;

/// Every capability, sorted as ClusterVersion's status lists them.
pub const ALL: [&str; 19] = [
    "Build",
    "CSISnapshot",
    "CloudControllerManager",
    "CloudCredential",
    "ClusterAPI",
    "CompatibilityRequirements",
    "Console",
    "DeploymentConfig",
    "ImageRegistry",
    "Ingress",
    "Insights",
    "MachineAPI",
    "NodeTuning",
    "OperatorLifecycleManager",
    "OperatorLifecycleManagerV1",
    "Storage",
    "baremetal",
    "marketplace",
    "openshift-samples",
];

/// Every baseline set, smallest first.
pub const BASELINES: [&str; 10] =
    ["None", "v4.11", "v4.12", "v4.13", "v4.14", "v4.15", "v4.16", "v4.17", "v4.18", "vCurrent"];

/// The baseline of a cluster that names none.
pub const DEFAULT_BASELINE: &str = "vCurrent";

/// Every feature set, as manifests' annotations spell it. FeatureGate's spec writes `Default` as `""`.
pub const FEATURE_SETS: [&str; 5] =
    ["Default", "TechPreviewNoUpgrade", "DevPreviewNoUpgrade", "CustomNoUpgrade", "OKD"];

/// What each of [`BASELINES`] adds to the one before it.
const ADDITIONS: [&[&str]; BASELINES.len()] = [
    &[],
    &["baremetal", "marketplace", "openshift-samples", "MachineAPI"],
    &["Console", "Insights", "Storage", "CSISnapshot"],
    &["NodeTuning"],
    &["Build", "DeploymentConfig", "ImageRegistry"],
    &["OperatorLifecycleManager", "CloudCredential"],
    &["Ingress", "CloudControllerManager"],
    &[],
    &["OperatorLifecycleManagerV1"],
    &["CompatibilityRequirements", "ClusterAPI"],
];

/// The capabilities of a baseline set, whatever the feature gates. Ingress is not added to those that lack it.
pub fn baseline(name: &str) -> Result<BTreeSet<&'static str>, UnknownName> {
    let name = parse_baseline(name)?;
    let older = BASELINES.iter().take_while(|baseline| **baseline != name).count();
    Ok(ADDITIONS.into_iter().take(older + 1).flatten().copied().collect())
}

/// The capabilities that exist under these feature gates.
pub fn known(enabled_gates: &BTreeSet<String>) -> BTreeSet<&'static str> {
    let cluster_api = enabled_gates.contains("ClusterAPIMachineManagement");
    let exists = |capability: &&str| match *capability {
        "ClusterAPI" => cluster_api,
        "CompatibilityRequirements" => cluster_api || enabled_gates.contains("CRDCompatibilityRequirementOperator"),
        _ => true,
    };
    ALL.into_iter().filter(exists).collect()
}

/// Checks a capability's name.
pub fn parse(name: &str) -> Result<&'static str, UnknownName> {
    one_of("capability", name, &ALL)
}

/// Checks a baseline set's name.
pub fn parse_baseline(name: &str) -> Result<&'static str, UnknownName> {
    one_of("baseline capability set", name, &BASELINES)
}

/// Checks a feature set's name. The empty name is `Default`.
pub fn parse_feature_set(name: &str) -> Result<&'static str, UnknownName> {
    one_of("feature set", if name.is_empty() { "Default" } else { name }, &FEATURE_SETS)
}

pub(crate) fn one_of(what: &'static str, given: &str, valid: &[&'static str]) -> Result<&'static str, UnknownName> {
    valid.iter().copied().find(|name| *name == given).ok_or_else(|| UnknownName::new(what, given, valid))
}

/// A name that is not among the valid ones. It is shown with the nearest, or with all of them if none is near.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownName {
    what: &'static str,
    given: String,
    advice: String,
}

impl UnknownName {
    /// `what` is the kind of name, such as `"capability"`.
    pub fn new(what: &'static str, given: &str, valid: &[&str]) -> Self {
        let advice = match nearest(given, valid).or_else(|| completion(given, valid)) {
            Some(name) => format!("did you mean {name:?}?"),
            None => format!("use one of {}", valid.join(", ")),
        };
        Self { what, given: leading_name(given), advice }
    }
}

impl fmt::Display for UnknownName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "unknown {} {:?}; {}", self.what, self.given, self.advice)
    }
}

impl std::error::Error for UnknownName {}

/// The valid name that `given` is most likely a slip for, ignoring case and punctuation.
pub(crate) fn nearest<'a>(given: &str, valid: &[&'a str]) -> Option<&'a str> {
    let given = folded(given);
    let slips = |name: &'a str| {
        let folded = folded(name);
        // One slip in four letters. In a version number, a different digit is no slip.
        let allowed = if name.contains('.') { usize::from(!given.starts_with('v')) } else { folded.len().div_ceil(4) };
        let comparable = given.len().abs_diff(folded.len()) <= allowed;
        let slips = comparable.then(|| strsim::osa_distance(&given, &folded))?;
        (slips <= allowed).then_some((slips, name))
    };
    valid.iter().copied().filter_map(slips).min_by_key(|(slips, _)| *slips).map(|(_, name)| name)
}

/// The one valid name of which `given` is a part, as `TechPreview` is of `TechPreviewNoUpgrade`.
fn completion<'a>(given: &str, valid: &[&'a str]) -> Option<&'a str> {
    let given = folded(given);
    let mut candidates = valid.iter().copied().filter(|name| folded(name).contains(&given));
    candidates.next().filter(|_| candidates.next().is_none())
}

fn folded(name: &str) -> String {
    name.chars().filter(char::is_ascii_alphanumeric).map(|letter| letter.to_ascii_lowercase()).collect()
}

/// As much of `text` as looks like a name. A slip in a file can run a name into what follows, which may be secret.
pub(crate) fn leading_name(text: &str) -> String {
    const LONGEST: usize = 60;
    let in_name = |letter: &char| letter.is_alphanumeric() || "-_.,+ ".contains(*letter);
    let name: String = text.chars().take_while(in_name).take(LONGEST).collect();
    if name.len() < text.len() { name + "..." } else { name }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_baseline_holds_the_earlier_ones() {
        let sizes = BASELINES.map(|name| baseline(name).unwrap().len());
        assert_eq!(sizes, [0, 4, 8, 9, 12, 14, 16, 16, 17, 19]);
        assert!(!baseline("v4.15").unwrap().contains("Ingress"));
        assert_eq!(Vec::from_iter(baseline(DEFAULT_BASELINE).unwrap()), ALL);
    }

    #[test]
    fn gated_capabilities_need_their_gates() {
        let missing = |gate: &str| {
            let known = known(&BTreeSet::from([gate.to_owned()]));
            ALL.into_iter().filter(|name| !known.contains(name)).collect::<Vec<_>>()
        };
        assert_eq!(missing("Other"), ["ClusterAPI", "CompatibilityRequirements"]);
        assert_eq!(missing("CRDCompatibilityRequirementOperator"), ["ClusterAPI"]);
        assert!(missing("ClusterAPIMachineManagement").is_empty());
    }

    #[test]
    fn the_empty_feature_set_is_the_default() {
        assert_eq!(parse_feature_set(""), Ok("Default"));
        assert_eq!(parse_feature_set("OKD"), Ok("OKD"));
    }

    #[test]
    fn a_wrong_name_gets_the_nearest_or_the_list() {
        let message = parse("MachineApi").unwrap_err().to_string();
        assert_eq!(message, r#"unknown capability "MachineApi"; did you mean "MachineAPI"?"#);
        for (error, advice) in [
            (parse("Consoel"), r#"did you mean "Console"?"#),
            (parse("node-tuning"), r#"did you mean "NodeTuning"?"#),
            (parse("samples"), r#"did you mean "openshift-samples"?"#),
            (parse("Monitoring"), "use one of Build, CSISnapshot,"),
            (parse_baseline("4.14"), r#"did you mean "v4.14"?"#),
            (parse_baseline("v4.19"), "use one of None, v4.11,"),
            (parse_feature_set("TechPreview"), r#"did you mean "TechPreviewNoUpgrade"?"#),
            (parse("Build key:secret"), r#""Build key...";"#),
        ] {
            let message = error.unwrap_err().to_string();
            assert!(message.contains(advice), "{message}");
        }
    }
}
