//! What can keep a task from being done, and how much that holds up.

use crate::graph::Mode;
use crate::{Manifest, ObjectId};

/// Why a task is not done.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// The manifest is malformed, or the API server says so.
    Invalid,
    /// RBAC or admission refused the write.
    Forbidden,
    /// The API server does not serve the kind.
    TypeMissing,
    /// The object's namespace does not exist.
    NamespaceMissing,
    /// Something else undoes every repair.
    Contested,
    /// Any other failed request.
    Failed,
    /// The API server has yet to finish with the object: a new CRD, or a deletion.
    Pending,
    /// A Deployment cannot roll out.
    WorkloadNotProgressing,
    /// A Deployment is neither available nor on its way.
    WorkloadNotAvailable,
    /// A ClusterOperator manifest lists no versions to wait for.
    OperatorNoVersions,
    /// An operator is not Available.
    OperatorNotAvailable,
    /// An operator is Degraded, or does not say.
    OperatorDegraded,
    /// An operator has not reached the release's versions.
    OperatorUpdating,
}

/// A task that is not done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The object concerned.
    pub id: ObjectId,
    /// The kind of fault.
    pub reason: Reason,
    /// The cause in a line, naming the object.
    pub message: String,
    /// Whether only a node could mend it, and the cluster has none.
    pub needs_node: bool,
}

impl Problem {
    pub(crate) fn new(id: &ObjectId, reason: Reason, message: String) -> Self {
        Self { id: id.clone(), reason, message, needs_node: false }
    }

    /// `manifest` could not be written, for `cause`.
    pub fn unapplied(manifest: &Manifest, reason: Reason, cause: &str) -> Self {
        let cause = cause.split_whitespace().collect::<Vec<_>>().join(" ");
        Self::new(manifest.id(), reason, format!("Could not apply {} ({}): {cause}", manifest.id(), manifest.file()))
    }

    /// Every repair of `manifest`'s object is undone.
    pub fn contested(manifest: &Manifest) -> Self {
        let cause = "something else keeps changing or deleting it; stop that, or mark it unmanaged in spec.overrides";
        Self::unapplied(manifest, Reason::Contested, cause)
    }

    /// Whether trying again may help although the object has not changed.
    pub fn is_worth_retrying(&self) -> bool {
        use Reason::*;
        matches!(self.reason, Invalid | Forbidden | TypeMissing | NamespaceMissing | Contested | Failed | Pending)
    }

    /// Whether a change to the object `changed` may have mended it.
    pub fn awaits(&self, changed: &ObjectId) -> bool {
        match self.reason {
            Reason::TypeMissing => {
                changed.is_crd() && changed.name.split_once('.').is_some_and(|(_, group)| group == self.id.group)
            }
            Reason::NamespaceMissing => changed.is_namespace() && changed.name == self.id.namespace,
            _ => false,
        }
    }

    /// Whether the tasks that come after this one have to wait.
    pub fn holds_dependants(&self, mode: Mode) -> bool {
        match mode {
            // What is merely not there yet may well be waiting for something further on.
            Mode::Initializing => matches!(self.reason, Reason::Invalid | Reason::Forbidden | Reason::Failed),
            Mode::Updating => !self.needs_node,
            Mode::Reconciling => false,
        }
    }

    /// Whether the release counts as applied in spite of it.
    pub fn allows_completion(&self, mode: Mode) -> bool {
        self.needs_node || (mode == Mode::Initializing && self.reason == Reason::OperatorDegraded)
    }
}
