//! A release in OpenShift's payload layout.

use std::collections::{BTreeMap, BTreeSet};

use semver::Version;
use serde_json::json;

use crate::bundle::{Bundle, File, LoadError};
use crate::records::{IMAGES, METADATA};
use crate::{Image, MissingImage, Profile, Records, Selection, Source, digest, template};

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

    /// All its files in one folder, which is how `oc adm release extract` writes a release. Templates are rendered as
    /// for `release`, which is this payload loaded.
    pub fn flattened(&self, release: &Release, profile: Profile) -> Result<Vec<File>, LoadError> {
        let mut files = self.files.clone();
        for template in self.rendered(release.image(), profile, &release.images)? {
            files.push(File {
                name: File::free_name(&template.name, |name| files.iter().any(|it| it.name == name)),
                ..template
            });
        }
        Ok(files)
    }

    pub(crate) fn rendered(
        &self,
        release_image: &str,
        profile: Profile,
        images: &BTreeMap<String, String>,
    ) -> Result<Vec<File>, LoadError> {
        let values = template::Values { release_image, cluster_profile: profile.name(), images };
        let templates = self.templates.iter().filter(|file| File::is_manifest(&file.name));
        templates.map(|file| template::render(file, &values)).collect()
    }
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
        let records = Records::of(payload)?;
        let (images, Records { version, metadata, .. }) = (records.pull_specs(), records);
        let literal = Bundle::load(&payload.files)?;

        let render = |release_image: &str| Bundle::load(&payload.rendered(release_image, profile, &images)?);
        let image = match pull_spec {
            Some(pull_spec) => pull_spec.to_owned(),
            // Templates can name the release, so its name is made from them as they read without it.
            None => {
                let content = json!([version, images, render("unnamed")?.digest(), literal.digest()]);
                format!("directory:sha256:{}", digest::of([&content]))
            }
        };
        let bundle = render(&image)?.followed_by(literal);

        let description = described(&version.to_string(), &image, Some(&metadata.into_iter().collect()));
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

    /// The objects that `selection` lets through, each in a file of the name that it came from.
    pub fn selected_files(&self, selection: &Selection) -> Result<Vec<File>, LoadError> {
        let mut files: BTreeMap<&str, Vec<&serde_json::Value>> = BTreeMap::new();
        for manifest in self.bundle.included(selection, Source::Cluster) {
            files.entry(manifest.file()).or_default().push(manifest.body());
        }
        files.into_iter().map(|(name, objects)| File::of_objects(name, &objects)).collect()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Plan;
    use crate::testing::{file, payload, selection};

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
