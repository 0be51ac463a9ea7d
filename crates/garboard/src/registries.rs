//! How commands reach registries, and the releases in them.

use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::Args;
use garboard_api::yaml;
use garboard_host::files;
use garboard_images::registry::{Access, AuthFile, AuthProblem, HostSettings, Mirrors, Reference};
use garboard_images::release::Store;
use garboard_platform::pulls::Observed;
use garboard_release::LoadError;
use garboard_release::install_config::ClusterIdentity;
use garboard_supervisor::{GivenRelease, load_install_config};

use crate::{BadInput, output, place, progress};

const CACHED_RELEASES: usize = 16;

#[derive(Args)]
#[command(next_help_heading = "Registries")]
pub struct Registries {
    /// Logins, in an auth file or a pull secret [default: those of Podman and Docker].
    #[arg(short = 'a', long, value_name = "FILE")]
    registry_config: Option<PathBuf>,
    /// Trust these CAs, in PEM, beside the system's. May be repeated.
    #[arg(long, value_name = "FILE")]
    certificate_authority: Vec<PathBuf>,
    /// Try the mirrors of these ImageDigestMirrorSets or ImageTagMirrorSets first. May be repeated.
    #[arg(long, value_name = "FILE", alias = "icsp-file")]
    idms_file: Vec<PathBuf>,
    /// Accept any certificate, and plain HTTP. A registry on loopback may speak HTTP without this.
    #[arg(long)]
    insecure: bool,
}

impl Registries {
    /// Reads a folder, or fetches an image. An `install_config` adds its pull secret, CAs and mirrors.
    pub async fn release(&self, name: &Path, install_config: Option<&Path>) -> Result<GivenRelease> {
        let Some(image) = name.to_str().filter(|text| !name.exists() && is_meant_as_image(text)) else {
            return Ok(GivenRelease::read(name)?);
        };
        let image: Reference = image.parse().map_err(BadInput::because)?;
        let access = self.access([&image], install_config)?;
        place::with_cache(async |cache| {
            let store = Store::new(cache.join("releases"));
            let fetched = store.fetch(&access, &image, &progress::Downloads::default()).await?;
            store.keep_newest(CACHED_RELEASES);
            Ok(GivenRelease::of_image(fetched.pinned.to_string(), fetched.payload))
        })
        .await
    }

    /// All that it takes to reach `images`.
    pub fn access<'a>(
        &self,
        images: impl IntoIterator<Item = &'a Reference>,
        install_config: Option<&Path>,
    ) -> Result<Access> {
        let (mut access, warnings) = self.objects(install_config)?.access();
        access.insecure = self.insecure;
        for path in &self.certificate_authority {
            if !access.trust.add(&read_text(path)?) {
                return Err(bad_file(path, "a certificate is missing or damaged; name a file in PEM"));
            }
        }
        let mut host = HostSettings::new(place::home().as_deref(), |name| std::env::var_os(name));
        if let Some(path) = &self.registry_config {
            let (mut auth, problems) = AuthFile::parse(read_text(path)?.as_bytes());
            if problems.contains(&AuthProblem::NotAnAuthFile) {
                return Err(bad_file(path, AuthProblem::NotAnAuthFile));
            }
            problems.iter().for_each(|problem| output::warn(format_args!("{}: {problem}", path.display())));
            auth.complete_with(access.auth);
            (access.auth, host) = (auth, host.without_logins());
        }
        warnings.into_iter().chain(host.complete(&mut access, images)).for_each(output::warn);
        Ok(access)
    }

    fn objects(&self, install_config: Option<&Path>) -> Result<Observed> {
        let mut observed = Observed::default();
        if let Some((config, _)) = install_config.map(load_install_config).transpose()? {
            for object in config.objects(&ClusterIdentity { cluster_id: Default::default(), api_url: String::new() }) {
                observed.add(&object);
            }
        }
        for path in &self.idms_file {
            let at = |line, message| BadInput::because(LoadError { file: path.display().to_string(), line, message });
            let documents = yaml::read(&read(path)?).map_err(|error| at(error.line, error.to_string()))?;
            let mut own = Observed::default();
            for list in documents.iter().map(|document| &document.value) {
                for object in list["items"].as_array().map_or(std::slice::from_ref(list), Vec::as_slice) {
                    own.add(object);
                    observed.add(object);
                }
            }
            // Going on without a mirror would contact its source.
            let (access, faults) = own.access();
            let none = "it names no mirror; give a mirror set whose entries have `source` and `mirrors`".to_owned();
            if let Some(fault) = faults.into_iter().next().or((access.mirrors == Mirrors::default()).then_some(none)) {
                return Err(at(None, fault).into());
            }
        }
        Ok(observed)
    }
}

/// Only with a registry and a tag or digest, so that a mistyped path is never sent to the network.
pub fn is_meant_as_image(text: &str) -> bool {
    let has_version = text.rsplit('/').next().is_some_and(|last| last.contains(':'));
    !text.starts_with('.') && Reference::names_a_registry(text) && has_version
}

/// A small file that the user named.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    Ok(files::read(path, 4 << 20).map_err(BadInput::because)?)
}

/// The same, as text however it was saved.
pub fn read_text(path: &Path) -> Result<String> {
    yaml::text(&read(path)?).ok_or_else(|| bad_file(path, "it is not text; name another file"))
}

pub fn bad_file(path: &Path, cause: impl std::fmt::Display) -> anyhow::Error {
    BadInput(format!("{}: {cause}", path.display())).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistyped_path_is_not_taken_for_an_image() {
        assert_eq!(["localhost:5000/a:1", "a.example/b/c@sha256:00"].map(is_meant_as_image), [true; 2]);
        assert!(!["payload", "out/a:1", "../a:1", "/tmp/a.b/c:1", "v1.0/payload"].into_iter().any(is_meant_as_image));
    }
}
