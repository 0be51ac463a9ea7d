//! What the engine must remember across restarts and cannot read from the objects themselves.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{ObjectId, Release, Work, digest};

const FORMAT: u32 = 1;

/// The engine's record. Objects appear as short digests of their identity, so that 20,000 fit in a ConfigMap.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ledger {
    /// The cluster release that `included` describes.
    release: String,
    /// Its selected objects, for telling which capabilities the next release must switch on.
    included: BTreeSet<String>,
    /// The enabled capabilities, which would otherwise go with a deleted ClusterVersion.
    capabilities: BTreeSet<String>,
    /// The fingerprint of the last work that was completed.
    completed: Option<String>,
    /// The `--manifests` objects that have been created, and so never will be again.
    created: BTreeSet<String>,
    /// For each object that the API server stores otherwise than written, a digest of that difference.
    residues: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
struct Stored<L> {
    format: u32,
    #[serde(flatten)]
    ledger: L,
}

/// A stored ledger cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum LedgerError {
    /// A later Garboard wrote it.
    #[error("it has format {0}, and this Garboard reads up to {FORMAT}; use a newer Garboard")]
    Newer(u32),
    /// It is not a ledger.
    #[error("it is damaged ({0}); delete it, and it is rebuilt")]
    Damaged(#[from] serde_json::Error),
}

fn key(id: &ObjectId) -> String {
    digest::short(&json!(id))
}

impl Ledger {
    /// Reads what [`Ledger::to_json`] wrote.
    pub fn from_json(text: &str) -> Result<Self, LedgerError> {
        let Stored::<BTreeMap<String, serde::de::IgnoredAny>> { format, .. } = serde_json::from_str(text)?;
        if format > FORMAT {
            return Err(LedgerError::Newer(format));
        }
        Ok(serde_json::from_str(text)?)
    }

    /// The stored form.
    pub fn to_json(&self) -> String {
        json!(Stored { format: FORMAT, ledger: self }).to_string()
    }

    /// The image of the cluster release that was last applied, which would otherwise go with a deleted ClusterVersion.
    pub fn release(&self) -> &str {
        &self.release
    }

    pub(crate) fn is_for(&self, release: &Release) -> bool {
        self.release == release.image()
    }

    pub(crate) fn includes(&self, id: &ObjectId) -> bool {
        self.included.contains(&key(id))
    }

    pub(crate) fn capabilities(&self) -> &BTreeSet<String> {
        &self.capabilities
    }

    pub(crate) fn completed(&self) -> Option<&str> {
        self.completed.as_deref()
    }

    /// Notes the work that is being applied. Call it only once ClusterVersion reports that work's capabilities:
    /// from here on they are no longer worked out from the previous release.
    pub fn begin(&mut self, release: &Release, work: &Work) {
        let present = work.cluster.iter().filter(|task| task.manifest.deletion().is_none());
        self.release = release.image().into();
        self.capabilities.clone_from(&work.selection.capabilities().enabled);
        self.included = present.map(|task| key(task.manifest.id())).collect();
        let wanted: BTreeSet<_> = work.tasks().map(|task| key(task.manifest.id())).collect();
        self.residues.retain(|key, _| wanted.contains(key));
    }

    /// Notes that all of `work` has been applied.
    pub fn complete(&mut self, work: &Work) {
        self.completed = Some(work.fingerprint.clone());
    }

    /// Whether this `--manifests` object has been created before.
    pub fn was_created(&self, id: &ObjectId) -> bool {
        self.created.contains(&key(id))
    }

    /// Notes that a `--manifests` object exists.
    pub fn note_created(&mut self, id: &ObjectId) {
        self.created.insert(key(id));
    }

    /// The object's [residue](crate::apply::residue) after the engine last wrote it.
    pub fn residue(&self, id: &ObjectId) -> Option<&str> {
        self.residues.get(&key(id)).map(String::as_str)
    }

    /// Notes the object's residue.
    pub fn note_residue(&mut self, id: &ObjectId, residue: Option<String>) {
        match residue {
            Some(residue) => self.residues.insert(key(id), residue),
            None => self.residues.remove(&key(id)),
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Format 1 as released. It must stay readable, digests of identities included.
    #[test]
    fn format_1_is_read_and_written() {
        let stored = r#"{"capabilities":["Build"],"completed":"f","created":["38a79f2155495439"],"format":1,"included":[],"release":"r","residues":{}}"#;
        let ledger = Ledger::from_json(stored).unwrap();
        assert!(ledger.was_created(&ObjectId::new("", "Namespace", "", "demo")));
        assert_eq!(ledger.to_json(), stored);
    }

    #[test]
    fn a_newer_format_is_refused_whatever_it_holds() {
        assert!(matches!(Ledger::from_json(r#"{"format":2,"created":7}"#), Err(LedgerError::Newer(2))));
        assert!(matches!(Ledger::from_json("[]"), Err(LedgerError::Damaged(_))));
    }
}
