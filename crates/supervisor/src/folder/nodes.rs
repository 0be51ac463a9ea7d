//! Where the files of real nodes are.

use std::collections::BTreeSet;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use garboard_host::files::{self, Doing};
use garboard_host::{log, process};

use super::Folder;
use crate::roster::{guest_name, guest_slot};
use crate::{Error, Kind, Record};

impl Folder {
    pub(crate) fn node_programs(&self) -> PathBuf {
        self.run("node-programs.json")
    }

    pub(crate) fn footprint(&self) -> PathBuf {
        self.run("footprint.json")
    }

    pub(crate) fn shared_with_nodes(&self) -> PathBuf {
        self.run("pulls")
    }

    pub(crate) fn images(&self) -> PathBuf {
        self.root.join("node-images")
    }

    pub(crate) fn image_table(&self) -> PathBuf {
        self.images().join("table.json")
    }

    pub(crate) fn volumes(&self) -> PathBuf {
        self.root.join("volumes")
    }

    pub(crate) fn node_root(&self, name: &str) -> PathBuf {
        self.node_roots().join(name)
    }

    fn node_roots(&self) -> PathBuf {
        self.root.join("nodes")
    }

    pub(crate) fn node_logs(&self, name: &str) -> PathBuf {
        self.root.join("logs").join(name)
    }

    pub(crate) fn mailbox(&self, name: &str) -> PathBuf {
        self.run("nodes").join(name)
    }

    /// Holds the identity of the node's process 1.
    pub(crate) fn node_process(&self, name: &str) -> PathBuf {
        self.mailbox(name).with_added_extension("process")
    }

    /// Only those that have been in use, since until then folders of these names are somebody else's.
    pub(super) fn node_folders(&self) -> impl Iterator<Item = PathBuf> {
        let has_run = self.shared_with_nodes().exists()
            || Record::read(&self.record_file()).is_ok_and(|it| it.nodes.network.is_some());
        let images = (has_run || self.image_table().exists()).then(|| self.images());
        [self.node_roots(), self.volumes()].into_iter().filter(move |_| has_run).chain(images)
    }

    pub(crate) fn create_node_folders(&self) -> Result<(), Error> {
        [self.images(), self.shared_with_nodes()].iter().try_for_each(|path| files::create_folder(path))?;
        // These stay root's alone: images and pods leave set-user-ID programs in them.
        let for_root =
            |path: &PathBuf| std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path).doing("create", path);
        Ok([self.node_roots(), self.volumes()].iter().try_for_each(for_root)?)
    }

    pub(crate) fn clear_mailboxes(&self) -> Result<(), Error> {
        Ok(files::remove(&self.run("nodes"))?)
    }

    /// Whether any node's process 1 still runs. It is the last of a node's processes to end.
    pub(crate) fn has_live_node(&self) -> bool {
        let identity = |name: String| std::fs::read_to_string(self.node_process(&name)).ok();
        self.all_nodes_on_disk().filter_map(identity).any(|identity| process::is_still_alive(&identity))
    }

    /// The slots of the nodes that have anything here.
    pub(crate) fn nodes_on_disk(&self) -> Vec<u32> {
        self.slots_on_disk(|name| Kind::Real.slot(name))
    }

    /// The same for hosted clusters' nodes.
    pub(crate) fn guests_on_disk(&self) -> BTreeSet<u32> {
        self.slots_on_disk(guest_slot).into_iter().collect()
    }

    /// The names of both.
    pub(super) fn all_nodes_on_disk(&self) -> impl Iterator<Item = String> {
        let own = self.nodes_on_disk().into_iter().map(|slot| Kind::Real.name(slot));
        own.chain(self.guests_on_disk().into_iter().map(guest_name))
    }

    fn slots_on_disk(&self, slot: fn(&str) -> Option<u32>) -> Vec<u32> {
        let names = [self.node_roots(), self.node_logs("")].map(|folder| files::names(&folder).unwrap_or_default());
        names.iter().flatten().filter_map(|name| slot(name)).collect()
    }

    /// Says whose a hosted cluster's node is. The node cannot see it.
    pub(crate) fn berth(&self, name: &str) -> PathBuf {
        self.node_root(name).with_added_extension("json")
    }

    pub(super) fn node_files(&self, name: &str) -> [PathBuf; 7] {
        let log = self.log(name);
        [
            self.berth(name),
            self.node_root(name),
            self.mailbox(name),
            self.node_process(name),
            log::previous(&log),
            log,
            self.node_logs(name),
        ]
    }

    pub(crate) fn remove_node(&self, name: &str) -> Result<(), Error> {
        Ok(self.node_files(name).iter().try_for_each(|path| files::remove(path))?)
    }
}
