//! A release as the user named it: a folder, or an image that has been fetched.

use std::path::{Path, PathBuf};

use garboard_release::assembly::Component;
use garboard_release::{LoadError, Payload, Profile, Records, Release};

use crate::Error;
use crate::inputs::{located, read_files};

/// A release's files, and where they are from.
pub struct GivenRelease {
    /// The folder of literal files, for messages. Templates are beside it.
    pub origin: PathBuf,
    /// The files.
    pub payload: Payload,
    /// The image that they came from, pinned by digest.
    pub image: Option<String>,
}

impl GivenRelease {
    /// Takes an image's root, or the flat folder that `oc adm release extract` writes.
    pub fn read(root: &Path) -> Result<Self, Error> {
        let (literal, templates) = (root.join(Payload::FILES), root.join(Payload::TEMPLATES));
        let read = |folder: &Path| read_files(folder, 0, Payload::includes);
        let (shown, files, marker) = (root.display(), Payload::FILES, Payload::MARKER);
        if literal.is_dir() {
            let templates = if templates.is_dir() { read(&templates)? } else { Vec::new() };
            Ok(Self { payload: Payload { templates, files: read(&literal)? }, origin: literal, image: None })
        } else if root.join(marker).exists() {
            Ok(Self {
                payload: Payload { templates: Vec::new(), files: read(root)? },
                origin: root.into(),
                image: None,
            })
        } else if root.is_dir() {
            let cause = format!("it has neither {files}/ nor {marker}");
            Err(Error::Input(format!("{shown} is not a release: {cause}; name a folder that has")))
        } else {
            let example = "registry.example.com/release:1.0.0";
            Err(Error::Input(format!(
                "{shown} is not a folder; name one, or an image with its registry and tag, as in {example}"
            )))
        }
    }

    /// The release in the image `pinned`.
    pub fn of_image(pinned: String, payload: Payload) -> Self {
        Self { origin: Path::new(&pinned).join(Payload::FILES), payload, image: Some(pinned) }
    }

    /// Parses every manifest.
    pub fn load(&self, profile: Profile) -> Result<Release, Error> {
        let loaded = match &self.image {
            Some(image) => Release::load_image(&self.payload, profile, image),
            None => Release::load(&self.payload, profile),
        };
        loaded.map_err(|error| self.locate(error))
    }

    /// What it says of itself.
    pub fn records(&self) -> Result<Records, Error> {
        Records::of(&self.payload).map_err(|error| self.locate(error))
    }

    /// Wherever they came from, and however their files were saved.
    pub(crate) fn means_the_same_as(&self, other: &Self) -> Result<bool, Error> {
        let name = |given: &Self| {
            let release = Release::load(&given.payload, Profile::default()).map_err(|error| given.locate(error))?;
            Ok::<_, Error>(release.image().to_owned())
        };
        Ok(self.payload == other.payload || name(self)? == name(other)?)
    }

    fn locate(&self, error: LoadError) -> Error {
        let Payload { templates, files } = &self.payload;
        let [is_template, is_literal] = [templates, files].map(|list| list.iter().any(|file| file.name == error.file));
        located(
            &if is_template && !is_literal {
                self.origin.with_file_name(Payload::TEMPLATES)
            } else {
                self.origin.clone()
            },
            error,
        )
    }
}

/// The manifests directly in `folder`, with its `image-references`.
pub fn read_component(folder: &Path) -> Result<Component, Error> {
    Ok(Component { origin: folder.display().to_string(), files: read_files(folder, 0, Payload::includes)? })
}
