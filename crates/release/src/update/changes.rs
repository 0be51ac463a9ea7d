//! What an update would do to a cluster.

use std::collections::{BTreeMap, BTreeSet};

use json_patch::PatchOperation;
use serde::Serialize;

use crate::bundle::LoadError;
use crate::sources::cluster_tasks;
use crate::{Manifest, ObjectId, Release, Selection, Task, platform};

/// The part that `--from` adds to `release plan`. It serialises to that command's JSON.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// The version that the cluster has.
    pub from: String,
    /// Objects that are created.
    pub added: Vec<Change>,
    /// Objects that are written.
    pub changed: Vec<Change>,
    /// Objects that the new release deletes, and the old one did not.
    pub deleted: Vec<Change>,
    /// Objects that the new release merely lacks. They stay, and are no longer kept as written.
    pub abandoned: Vec<Change>,
    /// The entries of the image table that differ.
    pub images: Vec<Move>,
    /// The capabilities that the update switches on.
    pub capabilities: BTreeSet<String>,
}

/// One object.
#[derive(Debug, Serialize)]
pub struct Change {
    /// Which.
    #[serde(flatten)]
    pub id: ObjectId,
    /// The file that holds it.
    pub file: String,
    /// JSON pointers to what differs. Values are left out, as they may be a Secret's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<String>,
}

/// One entry of the image table.
#[derive(Debug, Serialize)]
pub struct Move {
    /// Its name.
    pub name: String,
    /// Its old pull spec, unless it is new.
    pub from: Option<String>,
    /// Its new one, unless it is dropped.
    pub to: Option<String>,
}

impl Changes {
    /// Compares a cluster that has `old` with what it gets of `new`. Also gives the new selection, with the
    /// capabilities that keep running components running.
    pub fn between(
        (old, was): (&Release, &Selection),
        (new, asked): (&Release, Selection),
    ) -> Result<(Self, Selection), LoadError> {
        let platform = platform::bundle()?;
        let before = cluster_tasks(old, &platform, was);
        let had: BTreeMap<_, _> = before.iter().map(|task| (task.manifest.id(), &*task.manifest)).collect();
        let present = |id: &ObjectId| had.get(id).filter(|manifest| manifest.deletion().is_none());
        let selection = asked.keeping(new, |id| present(id).is_some());
        let after = cluster_tasks(new, &platform, &selection);

        let (mut added, mut changed, mut deleted) = (Vec::new(), Vec::new(), Vec::new());
        for Task { manifest, .. } in &after {
            let id = manifest.id();
            match (present(id), manifest.deletion()) {
                (None, Some(_)) if had.contains_key(id) => {}
                (_, Some(_)) => deleted.push(Change::of(manifest)),
                (None, None) => added.push(Change::of(manifest)),
                (Some(_), None) if manifest.is_create_only() || id.is_cluster_operator() => {}
                (Some(old), None) if old.body() == manifest.body() => {}
                (Some(old), None) => {
                    changed.push(Change { fields: differences(old, manifest), ..Change::of(manifest) })
                }
            }
        }
        let kept: BTreeSet<_> = after.iter().map(|task| task.manifest.id()).collect();
        let abandoned = had.keys().filter(|id| !kept.contains(*id)).filter_map(|id| Some(Change::of(present(id)?)));

        let names: BTreeSet<_> = old.images().keys().chain(new.images().keys()).collect();
        let entry = |name: &String| Move {
            name: name.clone(),
            from: old.images().get(name).cloned(),
            to: new.images().get(name).cloned(),
        };
        let changes = Self {
            from: old.version().to_string(),
            added,
            changed,
            deleted,
            abandoned: abandoned.collect(),
            images: names.into_iter().map(entry).filter(|entry| entry.from != entry.to).collect(),
            capabilities: &selection.capabilities().enabled - &was.capabilities().enabled,
        };
        Ok((changes, selection))
    }
}

impl Change {
    fn of(manifest: &Manifest) -> Self {
        Self { id: manifest.id().clone(), file: manifest.file().into(), fields: Vec::new() }
    }
}

fn differences(old: &Manifest, new: &Manifest) -> Vec<String> {
    let patch = json_patch::diff(old.body(), new.body());
    let fields: BTreeSet<_> = patch.iter().map(|operation| PatchOperation::path(operation).to_string()).collect();
    fields.into_iter().collect()
}
