//! The files of a release in the making, and which component each is from.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::yaml;

use super::mentions::{Examiner, Remarks};
use super::rewrite::Rewriter;
use super::{Component, Findings, located};
use crate::records::{Kind, Share};
use crate::update::{MARK, STORE, verification_map};
use crate::{File, LoadError, Payload, Profile, Records};

pub(super) const VERIFICATION_FILE: &str = "0000_90_release-verification_configmap.yaml";

struct Placed {
    /// The path of what it was made from.
    origin: String,
    bytes: Vec<u8>,
    is_inherited: bool,
}

pub(super) struct Draft<'a> {
    rewriter: Rewriter<'a>,
    templates: BTreeMap<String, Placed>,
    files: BTreeMap<String, Placed>,
    shares: BTreeMap<String, Share>,
    /// Placeholders for which the release has no image.
    unmet: BTreeSet<String>,
}

pub(super) struct Checked {
    /// Without its records.
    pub payload: Payload,
    pub shares: BTreeMap<String, Share>,
    pub unlisted: Vec<LoadError>,
    pub doubts: Vec<LoadError>,
}

impl<'a> Draft<'a> {
    pub fn new(rewriter: Rewriter<'a>) -> Self {
        let (templates, files, shares, unmet) = Default::default();
        Self { rewriter, templates, files, shares, unmet }
    }

    /// Starts from the base's files.
    pub fn inherit(
        &mut self,
        origin: &str,
        payload: &Payload,
        base: &Records,
        findings: &Findings,
    ) -> Result<(), LoadError> {
        for (files, into) in [(&payload.templates, &mut self.templates), (&payload.files, &mut self.files)] {
            for file in manifests(files) {
                let origin = format!("{origin}/{}", file.name);
                let bytes = self.rewriter.inherited(file).map_err(|fault| located(&origin, fault))?;
                into.insert(file.name.clone(), Placed { origin, bytes, is_inherited: true });
            }
        }
        self.shares = base.shares.clone();
        // `oc` keeps no record, so its naming is gone through again.
        let mut taken = BTreeSet::from_iter(base.shares.values().flat_map(|share| share.files.clone()));
        for (name, entry) in base.images.iter().filter(|(name, _)| !base.shares.contains_key(*name)) {
            let Some((kind, component)) = findings.get(&entry.image).map(|found| found.component(name)) else {
                continue;
            };
            let mut files = BTreeSet::new();
            for file in manifests(&component.files) {
                let placed = File::free_name(&name_in_release(name, kind, file), |name| taken.contains(name));
                taken.insert(placed.clone());
                files.insert(placed);
            }
            self.shares.insert(name.clone(), Share { kind, files });
        }
        Ok(())
    }

    pub fn is_from_folder(&self, name: &str) -> bool {
        self.shares.get(name).is_some_and(|share| share.kind == Kind::Folder)
    }

    /// Takes a component's files out. Returns whether there was such a component.
    pub fn remove(&mut self, name: &str) -> bool {
        let count = self.files.len();
        match self.shares.remove(name) {
            Some(Share { kind, files }) => {
                self.folder(kind).retain(|file, _| !files.contains(file));
                true
            }
            // Without a record, the names tell.
            None => {
                let is_owned = |file: &String| self.shares.values().any(|share| share.files.contains(file));
                self.files.retain(|file, _| {
                    file.splitn(3, '_').nth(2).is_none_or(|rest| !rest.starts_with(&format!("{name}_")))
                        || is_owned(file)
                });
                self.files.len() < count
            }
        }
    }

    pub fn add(
        &mut self,
        name: &str,
        kind: Kind,
        Component { origin, files: sources }: &Component,
    ) -> Result<(), LoadError> {
        let place = |fault: LoadError| located(&format!("{origin}/{}", fault.file), fault);
        let placeholders = Records::table_in(sources).map_err(place)?;
        self.unmet.extend(self.rewriter.unmet(&placeholders));
        let mut files = BTreeSet::new();
        for file in manifests(sources) {
            let bytes = self.rewriter.fresh(file, &placeholders).map_err(place)?;
            let folder = self.folder(kind);
            let target = File::free_name(&name_in_release(name, kind, file), |name| folder.contains_key(name));
            folder.insert(
                target.clone(),
                Placed { origin: format!("{origin}/{}", file.name), bytes, is_inherited: false },
            );
            files.insert(target);
        }
        self.shares.insert(name.into(), Share { kind, files });
        Ok(())
    }

    /// Replaces what the base says about the next release's signatures. Without `stores`, it keeps the base's.
    pub fn ask_for(&mut self, keyrings: &[String], stores: &[String]) -> Result<(), LoadError> {
        let mut inherited = Vec::new();
        self.files.retain(|_, placed| {
            let is_marked = placed.bytes.windows(MARK.len()).any(|part| part == MARK.as_bytes());
            let documents = is_marked.then(|| yaml::read(&placed.bytes).ok()).flatten().unwrap_or_default();
            let [map] = &documents[..] else { return true };
            let data = map.value["data"].as_object().into_iter().flatten().filter(|(key, _)| key.starts_with(STORE));
            inherited.extend(data.filter_map(|(_, url)| Some(url.as_str()?.to_owned())));
            map.value["metadata"]["annotations"].get(MARK).is_none()
        });
        let map = verification_map(keyrings, if stores.is_empty() { &inherited } else { stores });
        let File { name, bytes } = File::of_objects(VERIFICATION_FILE, &[&map])?;
        self.files.insert(name.clone(), Placed { origin: name, bytes, is_inherited: false });
        Ok(())
    }

    /// Fails if a cluster could not load it.
    pub fn check(self, records: &Records, base: Option<&Records>) -> Result<Checked, LoadError> {
        let as_files = |placed: &BTreeMap<String, Placed>| {
            Vec::from_iter(placed.iter().map(|(name, it)| File { name: name.clone(), bytes: it.bytes.clone() }))
        };
        let payload = Payload { templates: as_files(&self.templates), files: as_files(&self.files) };
        let rendered = payload.rendered("", Profile::default(), &records.pull_specs());
        let rendered = rendered.map_err(|fault| located(&self.templates[&fault.file].origin, fault))?;
        let examiner = Examiner { records, base, unmet: &self.unmet };
        let (mut unlisted, mut doubts) = (Vec::new(), Vec::new());
        for (file, placed) in
            rendered.iter().zip(self.templates.values()).chain(payload.files.iter().zip(self.files.values()))
        {
            let place = |fault| located(&placed.origin, fault);
            let Remarks { unlisted: images, if_inherited, if_fresh } = examiner.examine(file).map_err(place)?;
            unlisted.extend(images.into_iter().map(place));
            doubts.extend(if placed.is_inherited { if_inherited } else { if_fresh }.into_iter().map(place));
        }
        Ok(Checked { payload, shares: self.shares, unlisted, doubts })
    }

    fn folder(&mut self, kind: Kind) -> &mut BTreeMap<String, Placed> {
        if kind == Kind::Templates { &mut self.templates } else { &mut self.files }
    }
}

fn manifests(files: &[File]) -> impl Iterator<Item = &File> {
    files.iter().filter(|file| File::is_manifest(&file.name))
}

/// A file that does not choose its level gets the middle one.
fn name_in_release(component: &str, kind: Kind, File { name, .. }: &File) -> String {
    if kind == Kind::Templates || name.starts_with("0000_") {
        name.clone()
    } else {
        format!("0000_50_{component}_{name}")
    }
}
