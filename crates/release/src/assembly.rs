//! Makes a release from an older one, from components' manifests, and from images.
//!
//! ```text
//! Order ─▶ lookups ─▶ (registries) ─▶ Findings ─▶ assemble ─▶ Payload
//!                                                   ├─ draft: which file is whose
//!                                                   ├─ rewrite: placeholders become digests and versions
//!                                                   └─ mentions: no manifest names any other image
//! ```

mod draft;
mod mentions;
mod rewrite;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde_json::{Map, Value};

use self::draft::{Checked, Draft};
use self::rewrite::Rewriter;
use crate::records::Kind;
use crate::{Entry, File, LoadError, Payload, Records, Table, digest_of};

/// The label of an image whose `/manifests` are part of a release.
pub const OPERATOR_LABEL: &str = "io.openshift.release.operator";
/// The entry on whose image `oc` builds a release, so that its `/manifests` are the release's templates.
pub const BASE_ENTRY: &str = "cluster-version-operator";
/// The labels that become annotations of an image's entry.
const BUILD_LABELS: &str = "io.openshift.build.";

/// What a release is to be made of.
#[derive(Default)]
pub struct Order {
    /// The release to start from, and how to name it in messages.
    pub base: Option<(String, Payload)>,
    /// The version, if not the base's.
    pub version: Option<Version>,
    /// Versions that may update to it, if not the base's.
    pub previous: Option<Vec<Version>>,
    /// Versions that it may update to, if not the base's.
    pub next: Option<Vec<Version>>,
    /// Free notes, if not the base's.
    pub metadata: Option<Map<String, Value>>,
    /// Images by name, with tags or digests. They replace the base's.
    pub images: BTreeMap<String, String>,
    /// Names to leave out.
    pub excluded: BTreeSet<String>,
    /// Manifests by component. They replace those of the image of the same name.
    pub components: BTreeMap<String, Component>,
    /// Versions of software that no image's label gives.
    pub versions: BTreeMap<String, Version>,
    /// Armoured keyrings that must sign the next release. With none, the base's stay.
    pub keyrings: Vec<String>,
    /// Where its signatures will be. With none, the base's stay.
    pub stores: Vec<String>,
    /// Whether an image that is not listed is only warned of.
    pub allows_missing_images: bool,
}

/// The manifests of one part of a release.
#[derive(Clone, Default)]
pub struct Component {
    /// Their folder, for messages.
    pub origin: String,
    /// With placeholders, which an `image-references` among them lists.
    pub files: Vec<File>,
}

/// What a registry has under a name.
#[derive(Clone, Default)]
pub struct Finding {
    /// The name with its digest.
    pub pinned: String,
    /// The image's labels.
    pub labels: BTreeMap<String, String>,
    /// The files of its `/manifests`, if it is an operator or the [`BASE_ENTRY`].
    pub files: Vec<File>,
}

/// Findings by the name that was looked up. An image that is named by digest need not have one.
pub type Findings = BTreeMap<String, Finding>;

/// A release that has been made.
pub struct Assembled {
    /// Its files.
    pub payload: Payload,
    /// What it says of itself.
    pub records: Records,
    /// What is probably not meant.
    pub warnings: Vec<String>,
}

/// Every fault that keeps a release from being made, one to a line.
#[derive(Debug, thiserror::Error)]
#[error("{}", Vec::from_iter(.0.iter().map(ToString::to_string)).join("\n"))]
pub struct Faults(pub Vec<LoadError>);

impl From<LoadError> for Faults {
    fn from(fault: LoadError) -> Self {
        Self(vec![fault])
    }
}

impl Order {
    /// The entries whose images have to be looked up. A base's are, only if they would give something new.
    pub fn lookups(&self) -> Result<BTreeSet<(String, String)>, LoadError> {
        let mut wanted =
            BTreeSet::from_iter(self.images.clone().into_iter().filter(|(name, _)| !self.excluded.contains(name)));
        if let Some(base) = self.base_records()? {
            let is_renamed = self.version.as_ref().is_some_and(|new| base.version != *new);
            let changes =
                is_renamed || !(self.images.is_empty() && self.excluded.is_empty() && self.components.is_empty());
            // Of a release that `oc` made, only the images can tell which files are whose.
            let is_unknown = |name: &String| changes && !base.shares.contains_key(name);
            let is_rebuilt =
                |name: &String, image: &str| !self.replaces(name) && (is_renamed || digest_of(image).is_none());
            wanted.extend(
                base.pull_specs().into_iter().filter(|(name, image)| is_unknown(name) || is_rebuilt(name, image)),
            );
        }
        Ok(wanted)
    }

    /// Makes the release. The same order and findings give the same bytes.
    pub fn assemble(&self, findings: &Findings) -> Result<Assembled, Faults> {
        let base = self.base_records()?;
        let old = base.as_ref().map(|base| base.images.clone()).unwrap_or_default();
        let mut records = self.records(base.as_ref(), findings)?;
        // A manifest may also name an image just as the base or the command did.
        let spellings = old.iter().map(|(name, entry)| (name, &entry.image)).chain(&self.images);
        let mut draft = Draft::new(Rewriter::new(&records, spellings, &self.versions));
        if let Some(((origin, payload), base)) = self.base.as_ref().zip(base.as_ref()) {
            draft.inherit(origin, payload, base, findings)?;
        }

        for name in &self.excluded {
            if !draft.remove(name)
                && !old.contains_key(name)
                && !self.images.contains_key(name)
                && !self.components.contains_key(name)
            {
                return Err(LoadError::new(
                    "--exclude",
                    None,
                    format!("nothing is named {name:?}; see `release info`"),
                )
                .into());
            }
        }
        let mut fresh = BTreeMap::new();
        for (name, image) in self.written(&old).into_iter().filter(|(name, _)| !draft.is_from_folder(name)) {
            fresh.extend(findings.get(&image).map(|found| (name.clone(), found.component(&name))));
        }
        let folders = self.components.iter().filter(|(name, _)| !self.excluded.contains(*name));
        fresh.extend(folders.map(|(name, component)| (name.clone(), (Kind::Folder, component.clone()))));
        fresh.keys().for_each(|name| _ = draft.remove(name));
        fresh.iter().try_for_each(|(name, (kind, component))| draft.add(name, *kind, component))?;
        if !self.keyrings.is_empty() {
            draft.ask_for(&self.keyrings, &self.stores)?;
        }

        let Checked { payload, shares, unlisted, doubts } = draft.check(&records, base.as_ref())?;
        if !unlisted.is_empty() && !self.allows_missing_images {
            return Err(Faults(unlisted));
        }
        records.shares = shares;
        let payload = Payload { files: records.files().into_iter().chain(payload.files).collect(), ..payload };
        Ok(Assembled { payload, records, warnings: doubts.iter().chain(&unlisted).map(ToString::to_string).collect() })
    }

    fn base_records(&self) -> Result<Option<Records>, LoadError> {
        let read = |(origin, payload): &(String, Payload)| {
            Records::of(payload).map_err(|fault| located(&format!("{origin}/{}", fault.file), fault))
        };
        self.base.as_ref().map(read).transpose()
    }

    fn replaces(&self, name: &str) -> bool {
        self.images.contains_key(name) || self.excluded.contains(name)
    }

    /// The new table, as its images were written.
    fn written(&self, old: &Table) -> BTreeMap<String, String> {
        let inherited = old.iter().map(|(name, entry)| (name.clone(), entry.image.clone()));
        inherited.chain(self.images.clone()).filter(|(name, _)| !self.excluded.contains(name)).collect()
    }

    fn records(&self, base: Option<&Records>, findings: &Findings) -> Result<Records, LoadError> {
        let old = base.map(|base| base.images.clone()).unwrap_or_default();
        let entry = |(name, image): (String, String)| {
            let entry = match (findings.get(&image), old.get(&name).filter(|entry| entry.image == image)) {
                (Some(found), _) => found.entry(),
                (None, inherited) if digest_of(&image).is_some() => {
                    inherited.cloned().unwrap_or(Entry { image, annotations: BTreeMap::new() })
                }
                (None, _) => {
                    let message = format!("{image} has no digest; give one, or let `release new` ask its registry");
                    return Err(LoadError::new(&name, None, message));
                }
            };
            Ok((name, entry))
        };
        let version = self.version.clone().or_else(|| Some(base?.version.clone()));
        let listed = |given: &Option<Vec<Version>>, inherited: Option<&Vec<String>>| match given {
            Some(versions) => BTreeSet::from_iter(versions).into_iter().map(Version::to_string).collect(),
            None => inherited.cloned().unwrap_or_default(),
        };
        Ok(Records {
            version: version
                .ok_or_else(|| LoadError::new("--name", None, "give the release's version, such as 1.0.0"))?,
            previous: listed(&self.previous, base.map(|base| &base.previous)),
            next: listed(&self.next, base.map(|base| &base.next)),
            metadata: self.metadata.clone().or_else(|| Some(base?.metadata.clone())).unwrap_or_default(),
            shares: BTreeMap::new(),
            images: self.written(&old).into_iter().map(entry).collect::<Result<_, _>>()?,
        })
    }
}

impl Finding {
    /// Whether the image's labels say that it has manifests for the release.
    pub fn is_operator(&self) -> bool {
        self.labels.get(OPERATOR_LABEL).is_some_and(|value| !value.is_empty())
    }

    /// What the image gives as the entry `name`, which for an operand is nothing.
    fn component(&self, name: &str) -> (Kind, Component) {
        let (kind, files) = match self.is_operator() {
            false if name == BASE_ENTRY => (Kind::Templates, self.files.clone()),
            false => (Kind::Image, Vec::new()),
            true => (Kind::Image, self.files.clone()),
        };
        (kind, Component { origin: format!("{}/{}", self.pinned, Payload::TEMPLATES), files })
    }

    fn entry(&self) -> Entry {
        let annotations = self.labels.clone().into_iter().filter(|(key, _)| key.starts_with(BUILD_LABELS));
        Entry { image: self.pinned.clone(), annotations: annotations.collect() }
    }
}

fn located(path: &str, fault: LoadError) -> LoadError {
    LoadError { file: path.into(), ..fault }
}
