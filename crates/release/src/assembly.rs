//! Makes a release from an older one, from components' manifests, and from images.
//!
//! ```text
//! Order ─▶ lookups ─▶ (registries) ─▶ Findings ─▶ assemble ─▶ Payload
//!                                                   ├─ rewrite: placeholders become digests and versions
//!                                                   └─ mentions: no manifest names any other image
//! ```

mod mentions;
mod rewrite;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde_json::{Map, Value};

use self::rewrite::Rewriter;
use crate::update::{MARK, verification_map};
use crate::{Bundle, Entry, File, LoadError, Payload, Profile, Records, Table, digest_of};

/// The label of an image whose `/manifests` are part of a release.
pub const OPERATOR_LABEL: &str = "io.openshift.release.operator";
/// The entry on whose image `oc` builds a release, so that its `/manifests` are the release's templates.
pub const BASE_ENTRY: &str = "cluster-version-operator";
/// The labels that become annotations of an image's entry.
const BUILD_LABELS: &str = "io.openshift.build.";
const VERIFICATION_FILE: &str = "0000_90_release-verification_configmap.yaml";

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
    /// Where its signatures will be.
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

/// A file of the new release, and the path of what it was made from.
struct Placed {
    origin: String,
    bytes: Vec<u8>,
}

impl Order {
    /// The entries whose images have to be looked up. A base's are, only if they would give something new.
    pub fn lookups(&self) -> Result<BTreeSet<(String, String)>, LoadError> {
        let base = self.base_records()?;
        let is_renamed = base.as_ref().zip(self.version.as_ref()).is_some_and(|(base, new)| base.version != *new);
        let inherited = base.iter().flat_map(Records::pull_specs).filter(|(name, image)| match self.replaces(name) {
            // For the names of its files, which go with it.
            true => self.images.get(name) != Some(image),
            false => is_renamed || digest_of(image).is_none(),
        });
        let given = self.images.clone().into_iter().filter(|(name, _)| !self.excluded.contains(name));
        Ok(inherited.chain(given).collect())
    }

    /// Makes the release. The same order and findings give the same bytes.
    pub fn assemble(&self, findings: &Findings) -> Result<Assembled, Faults> {
        let base = self.base_records()?;
        let old = base.as_ref().map(|base| base.images.clone()).unwrap_or_default();
        let records = self.records(base.as_ref(), findings)?;
        let written = self.written(&old);
        // A manifest may also name an image just as the base or the command did.
        let spellings = old.iter().map(|(name, entry)| (name, &entry.image)).chain(&self.images);
        let rewriter = Rewriter::new(&records, spellings, &self.versions);

        let (mut templates, mut files, mut warnings) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        if let Some((origin, payload)) = &self.base {
            let gone = self.files_of_replaced(&old, findings);
            let kept = |(file, into): (&File, &mut BTreeMap<String, Placed>)| {
                let origin = format!("{origin}/{}", file.name);
                let bytes = rewriter.inherited(file).map_err(|fault| located(&origin, fault))?;
                into.insert(file.name.clone(), Placed { origin, bytes });
                Ok::<_, LoadError>(())
            };
            let is_kept = |file: &&File| File::is_manifest(&file.name) && !gone.contains(&file.name);
            let asks_for_keys = |file: &&File| !self.keyrings.is_empty() && holds_only_trust(file);
            payload
                .files
                .iter()
                .filter(is_kept)
                .filter(|it| !asks_for_keys(it))
                .try_for_each(|it| kept((it, &mut files)))?;
            payload.templates.iter().filter(is_kept).try_for_each(|it| kept((it, &mut templates)))?;
        }

        let mut fresh = BTreeSet::new();
        for (name, Component { origin, files: sources }) in self.all_components(&written, findings) {
            let place = |fault: LoadError| located(&format!("{origin}/{}", fault.file), fault);
            let placeholders = Records::table_in(&sources).map_err(place)?;
            for file in sources.iter().filter(|file| File::is_manifest(&file.name)) {
                let bytes = rewriter.fresh(file, &placeholders).map_err(place)?;
                let target = File::free_name(&name_in_release(&name, &file.name), |name| fresh.contains(name));
                files.insert(target.clone(), Placed { origin: format!("{origin}/{}", file.name), bytes });
                fresh.insert(target);
            }
        }
        if let Some(found) =
            written.get(BASE_ENTRY).and_then(|image| findings.get(image)).filter(|it| !it.is_operator())
        {
            let placed =
                |file: &File| Placed { origin: format!("{}/{}", found.origin(), file.name), bytes: file.bytes.clone() };
            let wanted = found.files.iter().filter(|file| File::is_manifest(&file.name));
            templates.extend(wanted.map(|file| (file.name.clone(), placed(file))));
        }
        if !self.keyrings.is_empty() {
            let file = File::of_objects(VERIFICATION_FILE, &[&verification_map(&self.keyrings, &self.stores)])?;
            files.insert(file.name.clone(), Placed { origin: file.name, bytes: file.bytes });
        }

        let as_files = |placed: &BTreeMap<String, Placed>| {
            Vec::from_iter(placed.iter().map(|(name, it)| File { name: name.clone(), bytes: it.bytes.clone() }))
        };
        let payload = Payload { templates: as_files(&templates), files: as_files(&files) };
        let rendered = payload.rendered("", Profile::default(), &records.pull_specs());
        let rendered = rendered.map_err(|fault| located(&templates[&fault.file].origin, fault))?;
        let mut unlisted = Vec::new();
        for (file, placed) in rendered.iter().zip(templates.values()).chain(payload.files.iter().zip(files.values())) {
            let remarks =
                mentions::examine(file, &records, base.as_ref()).map_err(|fault| located(&placed.origin, fault))?;
            unlisted.extend(remarks.unlisted.into_iter().map(|fault| located(&placed.origin, fault)));
            let doubts = remarks.stale.into_iter().chain(remarks.profileless.filter(|_| fresh.contains(&file.name)));
            warnings.extend(doubts.map(|doubt| located(&placed.origin, doubt).to_string()));
        }
        if !unlisted.is_empty() && !self.allows_missing_images {
            return Err(Faults(unlisted));
        }
        warnings.extend(unlisted.iter().map(ToString::to_string));
        let payload = Payload { files: records.files().into_iter().chain(payload.files).collect(), ..payload };
        Ok(Assembled { payload, records, warnings })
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
            images: self.written(&old).into_iter().map(entry).collect::<Result<_, _>>()?,
        })
    }

    /// The base's files that came from images which the new release does not have.
    fn files_of_replaced(&self, old: &Table, findings: &Findings) -> BTreeSet<String> {
        let replaced = old.iter().filter(|(name, _)| self.replaces(name));
        let found = replaced.filter_map(|(name, entry)| Some((name, findings.get(&entry.image)?)));
        let files = found.flat_map(|(name, found)| {
            let place = move |file: &File| {
                if found.is_operator() { name_in_release(name, &file.name) } else { file.name.clone() }
            };
            found.files.iter().map(place)
        });
        files.collect()
    }

    fn all_components(&self, written: &BTreeMap<String, String>, findings: &Findings) -> BTreeMap<String, Component> {
        let of_images = written.iter().filter_map(|(name, image)| {
            let found = findings.get(image).filter(|found| found.is_operator())?;
            Some((name.clone(), Component { origin: found.origin(), files: found.files.clone() }))
        });
        of_images.chain(self.components.clone()).filter(|(name, _)| !self.excluded.contains(name)).collect()
    }
}

impl Finding {
    fn is_operator(&self) -> bool {
        self.labels.get(OPERATOR_LABEL).is_some_and(|value| !value.is_empty())
    }

    fn origin(&self) -> String {
        format!("{}/{}", self.pinned, Payload::TEMPLATES)
    }

    fn entry(&self) -> Entry {
        let annotations = self.labels.clone().into_iter().filter(|(key, _)| key.starts_with(BUILD_LABELS));
        Entry { image: self.pinned.clone(), annotations: annotations.collect() }
    }
}

/// A file that does not choose its level gets the middle one.
fn name_in_release(component: &str, file: &str) -> String {
    if file.starts_with("0000_") { file.into() } else { format!("0000_50_{component}_{file}") }
}

fn holds_only_trust(file: &File) -> bool {
    let bundle = Bundle::load(std::slice::from_ref(file));
    bundle.is_ok_and(|bundle| bundle.holds_only(|manifest| manifest.annotation(MARK).is_some()))
}

fn located(path: &str, fault: LoadError) -> LoadError {
    LoadError { file: path.into(), ..fault }
}
