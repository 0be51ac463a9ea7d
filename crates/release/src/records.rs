//! The two files that say what a release is: its metadata, and its table of images.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Payload;
use crate::bundle::{File, LoadError};

pub(crate) const METADATA: &str = "release-metadata";
pub(crate) const IMAGES: &str = "image-references";
/// An annotation of the table.
const SHARES: &str = "io.garboard.release.components";
const KIND: &str = "cincinnati-metadata-v0";

/// What a release says of itself. Reading it parses no manifest.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Records {
    /// The release's version.
    pub version: Version,
    /// Versions that may update to it.
    pub previous: Vec<String>,
    /// Versions that it may update to.
    pub next: Vec<String>,
    /// Free notes, such as `url`.
    pub metadata: Map<String, Value>,
    /// Its images, by name.
    pub images: Table,
    /// Which files are whose, by component. It is empty if `oc` made the release.
    #[serde(skip)]
    pub(crate) shares: BTreeMap<String, Share>,
}

/// What one component has put into a release.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Share {
    pub kind: Kind,
    pub files: BTreeSet<String>,
}

/// Where a component's files came from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Kind {
    Image,
    Folder,
    /// An image whose files are templates.
    Templates,
}

/// Images by name.
pub type Table = BTreeMap<String, Entry>;

/// One image of a table.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Entry {
    /// The pull spec.
    pub image: String,
    /// Where it was built from, and the versions of what it holds.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct Metadata {
    kind: String,
    version: String,
    previous: Option<Vec<String>>,
    next: Option<Vec<String>>,
    metadata: Option<Map<String, Value>>,
}

#[derive(Deserialize)]
struct Stream {
    metadata: Option<Named>,
    spec: Option<StreamSpec>,
}

#[derive(Deserialize)]
struct StreamSpec {
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    annotations: Option<BTreeMap<String, String>>,
    from: Source,
}

#[derive(Deserialize)]
struct Source {
    name: String,
}

#[derive(Default, Deserialize)]
struct Named {
    name: Option<String>,
    annotations: Option<Map<String, Value>>,
}

impl Records {
    /// Reads them from a payload.
    pub fn of(payload: &Payload) -> Result<Self, LoadError> {
        let file = |name: &str| {
            let missing = format!("the release has no such file; add it to {}/", Payload::FILES);
            payload.files.iter().find(|file| file.name == name).ok_or_else(|| LoadError::new(name, None, missing))
        };
        let Metadata { kind, version, previous, next, metadata } = parse(file(METADATA)?)?;
        let fault = |message: String| LoadError::new(METADATA, None, message);
        if kind != KIND {
            return Err(fault(format!("kind {kind:?} is unknown; this Garboard reads {KIND:?}")));
        }
        let not_semver = |_| fault(format!("version {version:?} is not SemVer; write it like 4.21.0"));
        let parsed = Version::parse(&version).map_err(not_semver)?;

        let Stream { metadata: named, spec } = parse(file(IMAGES)?)?;
        let Named { name, annotations } = named.unwrap_or_default();
        let name = name.unwrap_or_default();
        let shares = annotations.and_then(|it| serde_json::from_str(it.get(SHARES)?.as_str()?).ok());
        if name != version {
            let message = format!("it is named {name:?}, but {METADATA} says {version:?}; make the two agree");
            return Err(LoadError::new(IMAGES, None, message));
        }
        Ok(Self {
            version: parsed,
            previous: previous.unwrap_or_default(),
            next: next.unwrap_or_default(),
            metadata: metadata.unwrap_or_default(),
            images: entries(spec),
            shares: shares.unwrap_or_default(),
        })
    }

    /// The table alone, from the `image-references` among `files`. It is empty without that file.
    pub fn table_in(files: &[File]) -> Result<Table, LoadError> {
        let stream = files.iter().find(|file| file.name == IMAGES).map(parse::<Stream>).transpose()?;
        Ok(entries(stream.and_then(|stream| stream.spec)))
    }

    /// Each image's pull spec.
    pub fn pull_specs(&self) -> BTreeMap<String, String> {
        self.images.iter().map(|(name, entry)| (name.clone(), entry.image.clone())).collect()
    }

    /// The two files. They hold no time, so the same records give the same bytes.
    pub(crate) fn files(&self) -> [File; 2] {
        let Self { version, previous, next, metadata, images, shares } = self;
        let mut about = json!({"kind": KIND, "version": version, "previous": previous});
        if !next.is_empty() {
            about["next"] = json!(next);
        }
        if !metadata.is_empty() {
            about["metadata"] = json!(metadata);
        }
        let tag = |(name, Entry { image, annotations }): (&String, &Entry)| json!({"name": name, "annotations": annotations, "from": {"kind": "DockerImage", "name": image}});
        let stream = json!({
            "kind": "ImageStream", "apiVersion": "image.openshift.io/v1",
            "metadata": {"name": version, "annotations": {SHARES: json!(shares).to_string()}},
            "spec": {"tags": Value::from_iter(images.iter().map(tag))},
        });
        [(METADATA, about), (IMAGES, stream)]
            .map(|(name, content)| File { name: name.into(), bytes: format!("{content:#}\n").into() })
    }
}

fn entries(spec: Option<StreamSpec>) -> Table {
    let entry = |tag: Tag| (tag.name, Entry { image: tag.from.name, annotations: tag.annotations.unwrap_or_default() });
    spec.and_then(|spec| spec.tags).unwrap_or_default().into_iter().map(entry).collect()
}

fn parse<T: DeserializeOwned>(file: &File) -> Result<T, LoadError> {
    let fault = |message: String| LoadError::new(&file.name, None, message);
    let document = file.documents()?.into_iter().next();
    let document = document.ok_or_else(|| fault("the file is empty; extract the release again".into()))?;
    serde_path_to_error::deserialize(document.value).map_err(|error| fault(format!("{error}; correct the file")))
}
