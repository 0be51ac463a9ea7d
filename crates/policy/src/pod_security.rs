//! The labels that make Kubernetes' pod security agree with the SCCs that a namespace may use.

use std::collections::{BTreeMap, BTreeSet};

use crate::namespace::Namespace;

/// The annotation that records the level, whoever sets the labels.
pub const ANNOTATION: &str = "security.openshift.io/MinimallySufficientPodSecurityStandard";
/// The feature gate that, when off, leaves the `enforce` labels out.
pub const ENFORCEMENT_GATE: &str = "OpenShiftPodSecurityAdmission";

const SWITCH: &str = "security.openshift.io/scc.podSecurityLabelSync";
const ENFORCE: (&str, &str) = ("pod-security.kubernetes.io/enforce", "pod-security.kubernetes.io/enforce-version");
/// Each mode's label for the level, and for the version.
const MODES: [(&str, &str); 3] = [
    ENFORCE,
    ("pod-security.kubernetes.io/warn", "pod-security.kubernetes.io/warn-version"),
    ("pod-security.kubernetes.io/audit", "pod-security.kubernetes.io/audit-version"),
];

/// Every label that is synced.
pub fn labels() -> impl Iterator<Item = &'static str> {
    MODES.into_iter().flat_map(|(level, version)| [level, version])
}

/// What to change on a namespace. A label without a value is to be removed.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Changes {
    /// The labels that differ.
    pub labels: BTreeMap<&'static str, Option<&'static str>>,
    /// The value for [`ANNOTATION`], if it differs.
    pub annotation: Option<&'static str>,
}

/// The changes for `namespace`, of whose labels Garboard set `own`. `level` is asked only if it matters.
pub fn sync(
    namespace: &Namespace,
    own: &BTreeSet<&str>,
    enforce: bool,
    level: impl FnOnce() -> Option<&'static str>,
) -> Changes {
    let name = namespace.name.as_str();
    let is_system = matches!(name, "default" | "kube-public" | "kube-system");
    let is_forced = namespace.label(SWITCH) == Some("true");
    let is_left_alone = namespace.label(SWITCH) == Some("false")
        || name == "kube-node-lease"
        || (name.starts_with("openshift-") && !is_forced);
    let (level, annotation) = if is_system {
        (Some("privileged"), None)
    } else if namespace.is_exempt_from_sccs() {
        // No SCC defaults the pods here, so a level taken from SCCs would refuse nearly all of them.
        (None, None)
    } else if let Some(level) = (!is_left_alone).then(level).flatten() {
        (Some(level), Some(level))
    } else {
        return Changes::default();
    };

    let wanted = MODES.into_iter().flat_map(|mode| {
        let level = level.filter(|_| enforce || is_system || mode != ENFORCE);
        [(mode.0, level), (mode.1, level.filter(|_| !is_system).map(|_| "latest"))]
    });
    let may_change = |label: &str, value: Option<&str>| {
        own.contains(label) || (value.is_some() && (is_forced || is_system || namespace.label(label).is_none()))
    };
    Changes {
        labels: wanted.filter(|(label, value)| namespace.label(label) != *value && may_change(label, *value)).collect(),
        annotation: annotation.filter(|level| namespace.annotation(ANNOTATION) != Some(level)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What becomes of the `enforce` label: a level, "removed" or "kept".
    fn enforce_label(name: &str, labels: &[(&str, &str)], is_own: bool, enforce: bool) -> &'static str {
        let labels = labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let namespace = Namespace { name: name.into(), labels, ..Default::default() };
        let own = is_own.then_some(ENFORCE.0).into_iter().collect();
        sync(&namespace, &own, enforce, || Some("baseline"))
            .labels
            .get(ENFORCE.0)
            .map_or("kept", |level| level.unwrap_or("removed"))
    }

    #[test]
    fn only_absent_and_own_labels_change_unless_forced() {
        let set = (ENFORCE.0, "restricted");
        assert_eq!(enforce_label("a", &[], false, true), "baseline");
        assert_eq!(enforce_label("a", &[set], true, true), "baseline");
        assert_eq!(enforce_label("a", &[set], false, true), "kept");
        assert_eq!(enforce_label("a", &[set, (SWITCH, "true")], false, true), "baseline");
        assert_eq!(enforce_label("a", &[set, (SWITCH, "false")], true, true), "kept");
    }

    #[test]
    fn platform_and_exempt_namespaces_have_rules_of_their_own() {
        let (set, exempt) = ((ENFORCE.0, "restricted"), ("openshift.io/run-level", "1"));
        assert_eq!(enforce_label("default", &[set], false, false), "privileged");
        assert_eq!(enforce_label("openshift-a", &[], false, true), "kept");
        assert_eq!(enforce_label("openshift-a", &[(SWITCH, "true")], false, true), "baseline");
        assert_eq!([true, false].map(|is_own| enforce_label("a", &[set, exempt], is_own, true)), ["removed", "kept"]);
    }

    #[test]
    fn the_gate_takes_away_enforcement_alone() {
        assert_eq!(enforce_label("a", &[(ENFORCE.0, "baseline")], true, false), "removed");
        let changes =
            sync(&Namespace { name: "a".into(), ..Default::default() }, &BTreeSet::new(), false, || Some("baseline"));
        assert_eq!((changes.labels.len(), changes.annotation), (4, Some("baseline")));
    }
}
