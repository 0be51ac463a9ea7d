//! A release in OpenShift's payload layout.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::bundle::{Bundle, File, LoadError};
use crate::{Image, MissingImage, Profile, digest, template};

const METADATA: &str = "release-metadata";
const IMAGES: &str = "image-references";

/// The files of a payload, as read from its two folders.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Payload {
    /// From `manifests/`.
    pub templates: Vec<File>,
    /// From `release-manifests/`.
    pub files: Vec<File>,
}

impl Payload {
    /// The folder of templates.
    pub const TEMPLATES: &str = "manifests";
    /// The folder of everything else.
    pub const FILES: &str = "release-manifests";
    /// The file that marks a folder as a release.
    pub const MARKER: &str = METADATA;

    /// Whether a file of this name is part of a release.
    pub fn includes(name: &str) -> bool {
        File::is_manifest(name) || name == METADATA || name == IMAGES
    }

    fn record<T: DeserializeOwned>(&self, name: &str) -> Result<T, LoadError> {
        let fault = |message: String| LoadError::new(name, None, message);
        let file = self.files.iter().find(|file| file.name == name);
        let file = file.ok_or_else(|| fault(format!("the release has no such file; add it to {}/", Self::FILES)))?;
        let document = file.documents()?.into_iter().next();
        let document = document.ok_or_else(|| fault("the file is empty; extract the release again".into()))?;
        serde_path_to_error::deserialize(document.value).map_err(|error| fault(format!("{error}; correct the file")))
    }
}

#[derive(Deserialize)]
struct Metadata {
    kind: String,
    version: String,
    metadata: Option<BTreeMap<String, serde_json::Value>>,
}

#[derive(Deserialize)]
struct ImageStream {
    metadata: Named,
    spec: Option<ImageStreamSpec>,
}

#[derive(Deserialize)]
struct ImageStreamSpec {
    tags: Option<Vec<Tag>>,
}

#[derive(Deserialize)]
struct Tag {
    name: String,
    from: Named,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

/// A loaded release.
#[derive(Clone, Debug, PartialEq)]
pub struct Release {
    version: Version,
    description: garboard_api::config::Release,
    images: BTreeMap<String, String>,
    pub(crate) bundle: Bundle,
}

impl Release {
    /// Loads a payload. Its templates are rendered for `profile`.
    pub fn load(payload: &Payload, profile: Profile) -> Result<Self, LoadError> {
        Self::load_as(payload, profile, None)
    }

    /// Loads the payload of the image `pull_spec`, which is pinned by digest.
    pub fn load_image(payload: &Payload, profile: Profile, pull_spec: &str) -> Result<Self, LoadError> {
        Self::load_as(payload, profile, Some(pull_spec))
    }

    fn load_as(payload: &Payload, profile: Profile, pull_spec: Option<&str>) -> Result<Self, LoadError> {
        let metadata: Metadata = payload.record(METADATA)?;
        let version = version_of(&metadata)?;
        let images = image_table(payload.record(IMAGES)?, &metadata.version)?;
        let literal = Bundle::load(&payload.files)?;

        let render = |release_image: &str| {
            let values = template::Values { release_image, cluster_profile: profile.name(), images: &images };
            let templates = payload.templates.iter().filter(|file| File::is_manifest(&file.name));
            Bundle::load(&templates.map(|file| template::render(file, &values)).collect::<Result<Vec<_>, _>>()?)
        };
        let image = match pull_spec {
            Some(pull_spec) => pull_spec.to_owned(),
            // Templates can name the release, so its name is made from them as they read without it.
            None => {
                let content = json!([metadata.version, images, render("unnamed")?.digest(), literal.digest()]);
                format!("directory:sha256:{}", digest::of([&content]))
            }
        };
        let bundle = render(&image)?.followed_by(literal);

        let description = described(&version.to_string(), &image, metadata.metadata.as_ref());
        Ok(Self { version, description, images, bundle })
    }

    /// The release of a cluster that was given none: a version, and no manifests.
    pub fn empty(version: Version) -> Self {
        Self::of_images(version, BTreeMap::new())
    }

    /// A release with no manifests, whose table lists the locally assembled `images`.
    pub fn of_images(version: Version, images: BTreeMap<String, String>) -> Self {
        let description = described(&version.to_string(), &format!("default:{version}"), None);
        Self { version, description, images, bundle: Bundle::default() }
    }

    /// The entry `name` of the release's table.
    pub fn image_for(&self, name: &str) -> Result<Image, MissingImage> {
        Image::of_entry(&self.version.to_string(), name, self.images.get(name))
    }

    /// The whole table, for reports.
    pub fn images(&self) -> &BTreeMap<String, String> {
        &self.images
    }

    /// The version that the release declares.
    pub fn version(&self) -> &Version {
        &self.version
    }

    /// What ClusterVersion reports as the release's image. It differs whenever the content does.
    pub fn image(&self) -> &str {
        &self.description.image
    }

    /// The release as ClusterVersion's `status.desired` describes it.
    pub(crate) fn description(&self) -> garboard_api::config::Release {
        self.description.clone()
    }
}

/// Reads the `metadata` that a release and an update graph's node both have.
pub(crate) fn described(
    version: &str,
    image: &str,
    metadata: Option<&BTreeMap<String, serde_json::Value>>,
) -> garboard_api::config::Release {
    let note = |key: &str| metadata?.get(key)?.as_str();
    let listed = note("io.openshift.upgrades.graph.release.channels").unwrap_or_default().split(',').map(str::trim);
    // The API server refuses a status that names one twice.
    let mut seen = BTreeSet::from([""]);
    let channels = listed.filter(|name| seen.insert(name)).map(String::from).collect();
    let url = note("url").map(String::from);
    garboard_api::config::Release { version: version.into(), image: image.into(), url, channels, ..Default::default() }
}

fn version_of(Metadata { kind, version, .. }: &Metadata) -> Result<Version, LoadError> {
    let fault = |message: String| LoadError::new(METADATA, None, message);
    if kind != "cincinnati-metadata-v0" {
        return Err(fault(format!("kind {kind:?} is unknown; this Garboard reads \"cincinnati-metadata-v0\"")));
    }
    Version::parse(version).map_err(|_| fault(format!("version {version:?} is not SemVer; write it like 4.21.0")))
}

fn image_table(stream: ImageStream, version: &str) -> Result<BTreeMap<String, String>, LoadError> {
    let name = stream.metadata.name;
    if name != version {
        let message = format!("it is named {name:?}, but {METADATA} says {version:?}; make the two agree");
        return Err(LoadError::new(IMAGES, None, message));
    }
    let tags = stream.spec.and_then(|spec| spec.tags).unwrap_or_default();
    Ok(tags.into_iter().map(|tag| (tag.name, tag.from.name)).collect())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{file, payload, selection};
    use crate::{Plan, Source};

    fn error(change: impl FnOnce(&mut Payload)) -> String {
        let mut payload = payload("1.0.0", &[]);
        change(&mut payload);
        Release::load(&payload, Profile::default()).unwrap_err().to_string()
    }

    #[test]
    fn templates_come_first_and_only_they_are_rendered() {
        let map = |name: &str| {
            format!(
                "apiVersion: v1\nkind: ConfigMap\ndata: {{p: '{{{{ .ClusterProfile }}}}'}}\nmetadata:\n  name: {name}\n  \
                 annotations: {{include.release.openshift.io/self-managed-high-availability: 'true'}}"
            )
        };
        let mut payload = payload("1.0.0", &[]);
        payload.files.push(file("a.yaml", &map("literal")));
        payload.templates.push(file("z.yaml", &map("template")));
        let release = Release::load(&payload, Profile::default()).unwrap();
        let selection = selection(&release, |_| {});
        let values: Vec<_> =
            release.bundle.included(&selection, Source::Cluster).map(|m| &m.body()["data"]["p"]).collect();
        assert_eq!(values, ["self-managed-high-availability", "{{ .ClusterProfile }}"]);
        assert_eq!(Plan::new(&release, &selection).unwrap().included[0].file, "z.yaml");
    }

    #[test]
    fn a_broken_payload_names_the_file_at_fault() {
        assert!(error(|p| drop(p.files.remove(0))).starts_with("release-metadata: the release has no such file"));
        assert!(error(|p| p.files[0] = file(METADATA, "{kind: x, version: '1'}")).contains(r#"kind "x" is unknown"#));
        assert!(error(|p| *p = payload("four", &[])).contains("is not SemVer"));
        assert!(error(|p| p.files[1] = file(IMAGES, "metadata: {name: 2.0.0}")).contains("make the two agree"));
    }
}
