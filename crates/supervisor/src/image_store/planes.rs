//! Assembles the images of hosted control planes. They are large, so a cluster has them only once it hosts one.

use std::path::{Path, PathBuf};

use garboard_host::process;
use garboard_hosted::release::{DNS, ETCD, GARBOARD, KUBERNETES};
use garboard_images::oci::{OwnImage, Recipe};
use garboard_images::programs::{ETCD_TOOLS, NodeProgram, NodePrograms, Program, Programs};

use super::ImageStore;
use super::system::{USER, applets};
use super::table::Table;
use crate::Error;
use crate::roster::Kind;

/// Their entries in the table, which also end their archives' names.
pub(crate) const PLANE_SUBJECTS: [&str; 3] = [ETCD, KUBERNETES, GARBOARD];

/// The image of one of a hosted cluster's programs, other than Garboard.
pub struct PlaneImage {
    /// Its entry in a release's table.
    pub entry: &'static str,
    /// The first is the one that runs.
    programs: Vec<(PathBuf, String)>,
    links: Vec<(String, String)>,
}

fn installed(path: &Path, name: &str) -> (PathBuf, String) {
    (path.into(), format!("/usr/bin/{name}"))
}

impl PlaneImage {
    /// etcd, with its tools and a shell, and Kubernetes' servers.
    pub async fn servers(programs: &Programs, busybox: &Path) -> Result<[Self; 2], Error> {
        let of = |program: Program| installed(programs.path(program), program.name());
        let tools = ETCD_TOOLS.map(|name| installed(&programs.path(Program::Etcd).with_file_name(name), name));
        let mut etcd = vec![of(Program::Etcd), (busybox.into(), "/bin/busybox".into())];
        etcd.extend(tools.into_iter().filter(|(path, _)| path.exists()));
        let kubernetes = [Program::KubeApiserver, Program::KubeControllerManager, Program::KubeScheduler].map(of);
        Ok([
            Self { entry: ETCD, programs: etcd, links: applets(busybox).await? },
            Self { entry: KUBERNETES, programs: kubernetes.into(), links: Vec::new() },
        ])
    }

    /// CoreDNS.
    pub fn dns(coredns: &Path) -> Self {
        Self { entry: DNS, programs: vec![installed(coredns, DNS)], links: Vec::new() }
    }

    /// Gives `make` its recipe.
    pub fn with_recipe<T>(&self, make: impl FnOnce(&Recipe<'_>) -> T) -> T {
        let programs = Vec::from_iter(self.programs.iter().map(|(file, path)| (&**file, &**path)));
        let (name, entrypoint) =
            (format!("garboard.local/{}:local", self.entry), Vec::from_iter(programs.first().map(|it| it.1)));
        make(&Recipe { name: &name, programs: &programs, links: &self.links, entrypoint: &entrypoint, user: USER })
    }
}

impl ImageStore {
    /// Returns once every running node has them.
    pub(crate) async fn ensure_plane_images(&self, programs: &Programs, for_nodes: &NodePrograms) -> Result<(), Error> {
        let (store, servers) =
            (Self::of(&self.0), PlaneImage::servers(programs, for_nodes.path(NodeProgram::Busybox)).await?);
        let assemble = move || {
            for image in servers {
                image.with_recipe(|recipe| store.ensure(image.entry, image.entry, recipe))?;
            }
            store.ensure(GARBOARD, GARBOARD, &OwnImage::of(&process::own_binary()).recipe(OwnImage::NAME))
        };
        tokio::task::spawn_blocking(assemble).await.map_err(Error::system("assemble the control planes' images"))??;

        let (roster, table) = (self.0.record()?.nodes, Table::read(&self.0)?);
        let archives = PLANE_SUBJECTS.iter().filter_map(|entry| table.images.get(*entry));
        let nodes = || roster.real.difference(&roster.stopped).map(|slot| Kind::Real.name(*slot));
        // This is the supervisor, which would lose its lock by looking at it.
        let imports =
            archives.flat_map(|entry| nodes().map(|node| self.await_import(node, &entry.archive, || Ok(true))));
        futures::future::try_join_all(imports).await.map(drop)
    }
}
