//! What of a release would be applied, and why the rest would not.

use std::collections::BTreeSet;

use serde::Serialize;

use crate::bundle::{LoadError, Verdict};
use crate::supplant::Supplanter;
use crate::{Manifest, ObjectId, Release, Selection, Source, platform};

/// The answer of `release plan`. It serialises to that command's JSON.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// The release's version.
    pub version: String,
    /// The capabilities that are on.
    pub enabled_capabilities: BTreeSet<String>,
    /// The capabilities that could be.
    pub known_capabilities: BTreeSet<String>,
    /// The feature gates that are on.
    pub enabled_gates: BTreeSet<String>,
    /// Selected objects, in the order in which they are applied.
    pub included: Vec<Included>,
    /// The others.
    pub excluded: Vec<Excluded>,
}

/// A selected object.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Included {
    /// Which object.
    #[serde(flatten)]
    pub id: ObjectId,
    /// The file that holds it.
    pub file: String,
    /// `apply`, `create-only`, `delete` or `await`.
    pub action: &'static str,
    /// Whether Garboard stands in its place, so that it is not applied.
    pub supplanted: bool,
    /// Why it is supplanted.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub supplanted_because: Option<&'static str>,
}

/// An object that is not selected.
#[derive(Debug, Serialize)]
pub struct Excluded {
    /// Which object.
    #[serde(flatten)]
    pub id: ObjectId,
    /// The file that holds it.
    pub file: String,
    /// The first rule that it fails.
    pub reason: String,
}

impl Plan {
    /// Judges every manifest of `release`.
    pub fn new(release: &Release, selection: &Selection) -> Result<Self, LoadError> {
        let platform = platform::bundle()?;
        let supplanter = Supplanter::new(&platform, selection);
        let (mut included, mut excluded) = (Vec::new(), Vec::new());
        for verdict in release.bundle.judge(selection, Source::Cluster) {
            match verdict {
                Verdict::Included(manifest) => {
                    let supplanted_because = supplanter.reason(manifest.id());
                    included.push(Included {
                        id: manifest.id().clone(),
                        file: manifest.file().into(),
                        action: action(manifest),
                        supplanted: supplanted_because.is_some(),
                        supplanted_because,
                    });
                }
                Verdict::Excluded { id, file, why } => {
                    excluded.push(Excluded { id: id.clone(), file: file.into(), reason: why.to_string() });
                }
            }
        }
        Ok(Self {
            version: release.version().to_string(),
            enabled_capabilities: selection.capabilities().enabled.clone(),
            known_capabilities: selection.capabilities().known.clone(),
            enabled_gates: selection.gates().enabled.clone(),
            included,
            excluded,
        })
    }
}

fn action(manifest: &Manifest) -> &'static str {
    if manifest.deletion().is_some() {
        "delete"
    } else if manifest.id().is_cluster_operator() {
        "await"
    } else if manifest.is_create_only() {
        "create-only"
    } else {
        "apply"
    }
}
