//! What policy reads of a namespace, and which namespaces it leaves alone.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::json;

/// The annotation with a namespace's user IDs.
pub const UID_RANGE: &str = "openshift.io/sa.scc.uid-range";
/// The annotation with its group IDs.
pub const SUPPLEMENTAL_GROUPS: &str = "openshift.io/sa.scc.supplemental-groups";
/// The annotation with its SELinux level.
pub const MCS: &str = "openshift.io/sa.scc.mcs";

/// Namespaces in which neither SCCs nor cluster quotas are enforced: upstream's, and Garboard's own.
pub const EXEMPT_NAMES: [&str; 7] =
    ["default", "garboard-system", "kube-public", "kube-system", "openshift", "openshift-infra", "openshift-node"];
/// The label, and its values, that exempt a namespace from both.
pub const RUN_LEVEL: (&str, &[&str]) = ("openshift.io/run-level", &["0", "1"]);
/// The label, and its value, that exempt a namespace from SCCs alone.
pub const NO_SCCS: (&str, &[&str]) = ("security.openshift.io/disable-securitycontextconstraints", &["true"]);

/// A namespace, as far as policy looks.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Namespace {
    /// Its name.
    pub name: String,
    /// Its labels.
    pub labels: BTreeMap<String, String>,
    /// Its annotations.
    pub annotations: BTreeMap<String, String>,
}

impl Namespace {
    /// The value of an annotation.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.get(key).map(String::as_str)
    }

    /// The value of a label.
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    fn has(&self, (key, values): (&str, &[&str])) -> bool {
        self.label(key).is_some_and(|value| values.contains(&value))
    }

    /// Whether pods here are admitted without an SCC.
    pub fn is_exempt_from_sccs(&self) -> bool {
        EXEMPT_NAMES.contains(&self.name.as_str()) || self.has(RUN_LEVEL) || self.has(NO_SCCS)
    }
}

/// Reads `start/size` or `start-end`, up to the first comma. It is never empty.
///
/// Allocation and SCC admission share it, so that no pod runs with an ID that allocation takes to be free.
pub(crate) fn first_ids(text: &str) -> Option<Range<u64>> {
    let block = text.split_once(',').map_or(text, |(first, _)| first);
    let (start, second) = block.split_once(['/', '-'])?;
    let (start, second): (u64, u64) = (start.trim().parse().ok()?, second.trim().parse().ok()?);
    let end = if block.contains('/') { start.saturating_add(second) } else { second.saturating_add(1) };
    (start < end).then_some(start..end)
}

/// A namespace as JSON, which takes a fifth of the memory, and can be searched as it is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packed(Box<str>);

/// A label or an annotation, as it stands in a [`Packed`] namespace with each of the values that it may have.
pub struct Pair(Vec<String>);

impl Pair {
    pub(crate) fn new(key: &str, values: &[String]) -> Self {
        Self(values.iter().map(|value| format!("{}:{}", json!(key), json!(value))).collect())
    }
}

impl From<&Namespace> for Packed {
    fn from(Namespace { name, labels, annotations }: &Namespace) -> Self {
        Self(serde_json::to_string(&(name, labels, annotations)).unwrap_or_default().as_str().into())
    }
}

impl Packed {
    /// The namespace.
    pub fn unpack(&self) -> Namespace {
        let (name, labels, annotations) = serde_json::from_str(&self.0).unwrap_or_default();
        Namespace { name, labels, annotations }
    }

    /// False only if the namespace lacks one of the `pairs`.
    pub fn may_have(&self, pairs: &[Pair]) -> bool {
        pairs.iter().all(|Pair(texts)| texts.iter().any(|text| self.0.contains(text.as_str())))
    }
}
