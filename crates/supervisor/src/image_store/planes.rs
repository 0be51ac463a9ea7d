//! Assembles the images of hosted control planes. They are large, so a cluster has them only once it hosts one.

use std::path::{Path, PathBuf};

use garboard_host::process;
use garboard_hosted::release::{ETCD, GARBOARD, KUBERNETES};
use garboard_images::oci::{OwnImage, Recipe};
use garboard_images::programs::{ETCD_TOOLS, NodeProgram, NodePrograms, Program, Programs};

use super::ImageStore;
use super::system::{USER, applets};
use super::table::Table;
use crate::Error;
use crate::roster::Kind;

/// Their entries in the table, which also end their archives' names.
pub(crate) const PLANE_SUBJECTS: [&str; 3] = [ETCD, KUBERNETES, GARBOARD];

impl ImageStore {
    /// Returns once every running node has them.
    pub(crate) async fn ensure_plane_images(&self, programs: &Programs, for_nodes: &NodePrograms) -> Result<(), Error> {
        let installed = |program: Program| (programs.path(program).to_owned(), format!("/usr/bin/{}", program.name()));
        let kubernetes =
            [Program::KubeApiserver, Program::KubeControllerManager, Program::KubeScheduler].map(installed);
        let tools =
            ETCD_TOOLS.map(|name| (programs.path(Program::Etcd).with_file_name(name), format!("/usr/bin/{name}")));
        let mut etcd =
            vec![installed(Program::Etcd), (for_nodes.path(NodeProgram::Busybox).into(), "/bin/busybox".into())];
        etcd.extend(tools.into_iter().filter(|(path, _)| path.exists()));
        let (store, links) = (Self::of(&self.0), applets(for_nodes).await?);
        let assemble = move || {
            let ensure = |entry: &str, programs: &[(PathBuf, String)], links| {
                let programs: Vec<(&Path, &str)> = programs.iter().map(|(file, path)| (&**file, &**path)).collect();
                let (name, entrypoint) =
                    (format!("garboard.local/{entry}:local"), Vec::from_iter(programs.first().map(|it| it.1)));
                store.ensure(
                    entry,
                    entry,
                    &Recipe { name: &name, programs: &programs, links, entrypoint: &entrypoint, user: USER },
                )
            };
            ensure(ETCD, &etcd, &links)?;
            ensure(KUBERNETES, &kubernetes, &[])?;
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
