//! What a cluster is created from. The folder keeps a copy, so the originals may move or change.

use std::net::SocketAddrV4;
use std::path::{Path, PathBuf};

use garboard_api::yaml;
use garboard_host::files::{self, Limits};
use garboard_host::{FileError, archive};
use garboard_node::machine::API_HOST;
use garboard_release::install_config::InstallConfig;
use garboard_release::{Bundle, File, LoadError, NodeWorkloads, Payload, Profile, Release, Sources, Task, parts};

use crate::given_release::GivenRelease;
use crate::image_store::table::{DNS, Table};
use crate::networks::Networks;
use crate::{Error, Folder, Record};

const LIMITS: Limits = Limits { depth: 16, entries: 20_000, file_bytes: yaml::MAX_BYTES, total_bytes: 512 << 20 };

/// Names in the archive.
const INSTALL_CONFIG: &str = "install-config.yaml";
const TEMPLATES: &str = "release/manifests/";
const RELEASE: &str = "release/release-manifests/";
const RELEASE_IMAGE: &str = "release/image";
const MANIFESTS: &str = "manifests/";

/// Something read from the user's files, and where from, for messages.
struct Given<T> {
    origin: PathBuf,
    content: T,
}

/// The files behind `--install-config`, `--release` and `--manifests`.
#[derive(Default)]
pub struct Inputs {
    install_config: Option<Given<Vec<u8>>>,
    release: Option<GivenRelease>,
    manifests: Option<Given<Vec<File>>>,
    /// What has been assembled for the cluster, if these are its stored inputs.
    images: Table,
    pub(crate) is_stock: bool,
}

/// Reads an install-config. Its warnings come as lines for people.
pub fn load_install_config(path: &Path) -> Result<(InstallConfig, Vec<String>), Error> {
    read_install_config(path)?.load()
}

/// Reads a release from a directory.
pub fn load_release(path: &Path, profile: Profile) -> Result<Release, Error> {
    GivenRelease::read(path)?.load(profile)
}

impl Inputs {
    /// Reads the files that are named.
    pub fn read(
        install_config: Option<&Path>,
        release: Option<&Path>,
        manifests: Option<&Path>,
    ) -> Result<Self, Error> {
        Ok(Self {
            install_config: install_config.map(read_install_config).transpose()?,
            release: release.map(GivenRelease::read).transpose()?,
            manifests: manifests.map(read_manifests).transpose()?,
            ..Self::default()
        })
    }

    /// Those of a cluster of Kubernetes alone, which has none of Garboard's APIs.
    pub fn stock() -> Self {
        Self { is_stock: true, ..Self::default() }
    }

    /// The same, with this cluster release.
    pub fn with_release(self, release: GivenRelease) -> Self {
        Self { release: Some(release), ..self }
    }

    /// Checks that a cluster can be made of them. Returns warnings.
    pub fn check(&self) -> Result<Vec<String>, Error> {
        let (config, mut warnings) = self
            .install_config
            .as_ref()
            .map_or(Ok((InstallConfig::minimal(""), Vec::new())), Given::<Vec<u8>>::load)?;
        let identity =
            garboard_release::install_config::ClusterIdentity { cluster_id: uuid::Uuid::nil(), api_url: String::new() };
        let sources = self.assemble(config.objects(&identity), semver::Version::new(4, 0, 0))?;
        warnings.extend(sources.extra_left_out().map_err(|error| Error::Input(error.to_string()))?);
        Ok(warnings)
    }

    /// The inputs that `folder` was created from.
    pub fn stored(folder: &Folder) -> Result<Self, Error> {
        let path = folder.inputs();
        let entries =
            archive::read(&path).map_err(|error| Error::Damaged { path: path.clone(), cause: error.to_string() })?;
        let (mut install_config, mut payload, mut manifests) = (None, Payload::default(), Vec::new());
        let mut image = None;
        for (name, bytes) in entries {
            let lists =
                [(TEMPLATES, &mut payload.templates), (RELEASE, &mut payload.files), (MANIFESTS, &mut manifests)];
            match lists.into_iter().find_map(|(prefix, list)| Some((name.strip_prefix(prefix)?, list))) {
                Some((name, list)) => list.push(File { name: name.into(), bytes }),
                None if name == INSTALL_CONFIG => install_config = Some(bytes),
                None if name == RELEASE_IMAGE => image = Some(String::from_utf8_lossy(&bytes).into_owned()),
                None => {}
            }
        }
        Ok(Self {
            install_config: install_config.map(|content| Given { origin: path.join(INSTALL_CONFIG), content }),
            release: (!payload.files.is_empty()).then(|| GivenRelease { origin: path.join(RELEASE), payload, image }),
            manifests: (!manifests.is_empty()).then(|| Given { origin: path.join(MANIFESTS), content: manifests }),
            images: Table::read(folder)?,
            is_stock: false,
        })
    }

    pub(crate) fn store(&self, folder: &Folder) -> Result<(), FileError> {
        let release = self
            .release
            .iter()
            .flat_map(|given| [(TEMPLATES, &given.payload.templates), (RELEASE, &given.payload.files)]);
        let lists = release.chain(self.manifests.iter().map(|given| (MANIFESTS, &given.content)));
        let files = lists
            .flat_map(|(prefix, files)| files.iter().map(move |file| (format!("{prefix}{}", file.name), &*file.bytes)));
        let install_config = self.install_config.iter().map(|given| (INSTALL_CONFIG.to_owned(), &*given.content));
        let image =
            self.release.iter().filter_map(|given| Some((RELEASE_IMAGE.to_owned(), given.image.as_ref()?.as_bytes())));
        archive::write(&folder.inputs(), install_config.chain(image).chain(files))
    }

    /// Fails if any of these inputs means something else than the `stored` one. Those not given are not compared.
    pub(crate) fn check_same_as(&self, stored: &Self, record: &Record) -> Result<(), Error> {
        let unchanged = |holds: bool, what: &str| if holds { Ok(()) } else { Err(Error::Unchangeable(what.into())) };
        unchanged(!self.is_stock || record.stock, "Garboard on it")?;
        if self.install_config.is_some() {
            unchanged(self.config(&record.name)? == stored.config(&record.name)?, "a different --install-config")?;
        }
        match (&self.release, &stored.release) {
            (Some(given), Some(stored)) => unchanged(
                given.means_the_same_as(stored)?,
                "a different --release (updates go through `oc adm upgrade`)",
            )?,
            (Some(_), None) => unchanged(false, "the default release")?,
            _ => {}
        }
        unchanged(self.manifests.is_none() || self.extra()? == stored.extra()?, "different --manifests")
    }

    /// The install-config of the cluster `name`.
    pub(crate) fn config(&self, name: &str) -> Result<InstallConfig, Error> {
        self.install_config.as_ref().map_or_else(|| Ok(InstallConfig::minimal(name)), |given| Ok(given.load()?.0))
    }

    /// What the release engine works from.
    pub fn sources(&self, record: &Record) -> Result<Sources, Error> {
        let config = self.config(&record.name)?;
        let mut sources = self.assemble(config.objects(&record.identity()), record.kubernetes.openshift())?;
        if config.has_local_cloud() {
            sources = sources.with_local_cloud().map_err(Error::system("load the platform release"))?;
        }
        let Some(workloads) = self.node_workloads(record)? else { return Ok(sources) };
        sources.with_node_workloads(&workloads).map_err(Error::system("load the platform release"))
    }

    /// All that a cluster of Kubernetes alone gets.
    pub(crate) fn stock_tasks(&self, record: &Record) -> Result<Vec<Task>, Error> {
        let tasks = self.node_workloads(record)?.as_ref().map(parts::for_stock_nodes).transpose();
        Ok(tasks.map_err(Error::system("load the nodes' objects"))?.unwrap_or_default())
    }

    fn node_workloads(&self, record: &Record) -> Result<Option<NodeWorkloads>, Error> {
        let Some(addressing) = Networks::of(&self.config(&record.name)?, record).addressing else { return Ok(None) };
        let api_address = SocketAddrV4::new(addressing.hub(), record.api_port);
        let dns_image = self.images.image_for(DNS)?;
        Ok(Some(NodeWorkloads { dns_address: addressing.dns(), dns_image, api_address, api_host: API_HOST }))
    }

    fn assemble(&self, config: Vec<serde_json::Value>, default_version: semver::Version) -> Result<Sources, Error> {
        let release = self
            .release
            .as_ref()
            .map_or(Ok(self.images.release(default_version)), |given| given.load(Profile::default()))?;
        let origin = self.manifests.as_ref().map_or(Path::new(""), |given| &given.origin);
        Sources::new(release, config, self.extra()?).map_err(|error| located(origin, error))
    }

    fn extra(&self) -> Result<Bundle, Error> {
        let load =
            |given: &Given<Vec<File>>| Bundle::load(&given.content).map_err(|error| located(&given.origin, error));
        self.manifests.as_ref().map_or(Ok(Bundle::default()), load)
    }
}

impl Given<Vec<u8>> {
    fn load(&self) -> Result<(InstallConfig, Vec<String>), Error> {
        let at = |line, message| LoadError { file: self.origin.display().to_string(), line, message }.to_string();
        let config =
            InstallConfig::read(&self.content).map_err(|error| Error::Input(at(error.line, error.to_string())))?;
        let warnings = config.warnings().iter().map(|warning| at(warning.line, warning.message.clone())).collect();
        Ok((config, warnings))
    }
}

pub(crate) fn located(folder: &Path, error: LoadError) -> Error {
    Error::Input(LoadError { file: folder.join(&error.file).display().to_string(), ..error }.to_string())
}

fn unreadable(error: FileError) -> Error {
    Error::Input(error.to_string())
}

fn read_install_config(path: &Path) -> Result<Given<Vec<u8>>, Error> {
    Ok(Given { origin: path.into(), content: files::read(path, yaml::MAX_BYTES).map_err(unreadable)? })
}

pub(crate) fn read_files(folder: &Path, depth: usize, wanted: fn(&str) -> bool) -> Result<Vec<File>, Error> {
    let files = files::read_tree(folder, Limits { depth, ..LIMITS }, wanted).map_err(unreadable)?;
    Ok(files.into_iter().map(|(name, bytes)| File { name, bytes }).collect())
}

fn read_manifests(folder: &Path) -> Result<Given<Vec<File>>, Error> {
    Ok(Given { origin: folder.into(), content: read_files(folder, LIMITS.depth, File::is_manifest)? })
}
