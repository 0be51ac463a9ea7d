//! SCC admission: which security context constraint a pod runs under, and what that fills in.
//!
//! ```text
//! SCC ── constraint ──┐
//!                     ├─ rules ──┐           ┌─ defaults ──── patch
//! namespace ──────────┘          ├─ trial ───┤
//! pod JSON ── pod ───────────────┘           └─ violations ── message, hint
//! ```
//!
//! `admission` says what each kind of request demands, and `search` tries the SCCs in order.

mod admission;
mod constraint;
mod hint;
mod level;
mod message;
mod patch;
mod pod;
mod rules;
mod search;
mod seccomp;
mod trial;
mod update;
mod volumes;

use std::cmp::Reverse;
use std::fmt;

use garboard_api::security::{SecurityContextConstraints, default_constraints};
use serde_json::Value;

use self::constraint::Constraint;
pub use self::hint::Edits;
pub use self::level::Level;
pub use self::rules::first_block;
use crate::namespace::Namespace;
use crate::rbac::User;

/// The annotation that records a pod's SCC.
pub const RECORDED_SCC: &str = "openshift.io/scc";
/// The annotation with which a pod asks for one SCC.
pub const REQUIRED_SCC: &str = "openshift.io/required-scc";
/// The annotation that records whether the `serviceaccount` or the `user` could use the SCC.
pub const SUBJECT_TYPE: &str = "security.openshift.io/validated-scc-subject-type";

/// Without all of these a pod might get a looser SCC than it should, so none is admitted.
const STANDARD: [&str; 10] = [
    "anyuid",
    "hostaccess",
    "hostmount-anyuid",
    "hostnetwork",
    "hostnetwork-v2",
    "nonroot",
    "nonroot-v2",
    "privileged",
    "restricted",
    "restricted-v2",
];

/// All the SCCs of a cluster, in the order in which they are tried.
#[derive(Clone, Debug, Default)]
pub struct Constraints {
    ordered: Vec<Constraint>,
    complete: bool,
}

impl Constraints {
    /// Prepares a cluster's SCCs.
    pub fn new(sccs: impl IntoIterator<Item = SecurityContextConstraints>) -> Self {
        let mut ordered: Vec<_> = sccs.into_iter().map(Constraint::new).collect();
        ordered.sort_by_cached_key(|scc| (Reverse(scc.spec.priority.unwrap_or(0)), scc.score, scc.name.clone()));
        let mut constraints = Self { ordered, complete: false };
        constraints.complete = constraints.missing().is_empty();
        constraints
    }

    /// The SCCs of a new cluster.
    pub fn defaults() -> Self {
        Self::new(default_constraints().into_iter().filter_map(|scc| serde_json::from_value(scc).ok()))
    }

    /// Whether the ten standard SCCs are there. Until they are, every pod is refused.
    pub fn is_complete(&self) -> bool {
        self.complete
    }

    fn missing(&self) -> Vec<&'static str> {
        STANDARD.into_iter().filter(|name| self.ordered.iter().all(|scc| scc.name != *name)).collect()
    }
}

/// What is being done to a pod.
#[derive(Clone, Copy, Debug)]
pub enum Operation<'a> {
    /// It is created.
    Create,
    /// It is updated, directly or through `pods/resize`.
    Update {
        /// The stored pod.
        old: &'a Value,
    },
    /// It is updated through `pods/ephemeralcontainers`.
    EphemeralContainers {
        /// The stored pod.
        old: &'a Value,
    },
}

/// A pod to decide on.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// The pod.
    pub pod: &'a Value,
    /// What is being done to it.
    pub operation: Operation<'a>,
    /// Its namespace.
    pub namespace: &'a Namespace,
    /// Who asks.
    pub requester: &'a User,
    /// Its service account, from [`service_account_of`].
    pub service_account: &'a User,
    /// Whether RBAC lets a user use the SCC of that name in the namespace.
    pub may_use: &'a dyn Fn(&User, &str) -> bool,
}

/// The service account that a pod runs as. A mirror pod has none, and gets a user without name or groups.
pub fn service_account_of(pod: &Value, namespace: &str) -> User {
    let named = |field: &str| pod["spec"][field].as_str().filter(|name| !name.is_empty());
    match named("serviceAccountName").or_else(|| named("serviceAccount")) {
        Some(name) => User::service_account(namespace, name),
        None if pod["metadata"]["annotations"]["kubernetes.io/config.mirror"].is_string() => User::default(),
        None => User::service_account(namespace, "default"),
    }
}

/// Whether an update changes only the metadata of a pod that no SCC has admitted, and claims no SCC for it.
pub fn only_relabels_older_pod(old: &Value, new: &Value) -> bool {
    update::relabels_unadmitted_pod(old, new) && pod::annotation(new, RECORDED_SCC).is_none()
}

/// A pod may go ahead.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Admission {
    /// The SCC chosen. `None` when the pod is exempt, or the change needs no SCC recorded.
    pub scc: Option<String>,
    /// The SCC's defaults, and the annotations that record it.
    pub patch: json_patch::Patch,
}

/// A pod may not go ahead.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// What OpenShift says after `pods "name" is forbidden: `.
    pub message: String,
    /// What to do about it, in one line.
    pub hint: Option<String>,
    /// The SCCs that would admit the pod if they could be used, in trial order.
    pub unusable_admitters: Vec<String>,
}

impl Refusal {
    fn new(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { message: message.into(), hint: Some(hint.into()), unusable_admitters: Vec::new() }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.hint.iter().try_for_each(|hint| write!(f, "; hint: {hint}"))
    }
}

impl std::error::Error for Refusal {}

#[cfg(test)]
mod tests;
