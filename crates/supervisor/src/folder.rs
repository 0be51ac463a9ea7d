//! Where everything of a local cluster is, and which of the files there are Garboard's.

mod json;
mod nodes;

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use garboard_cluster::Credentials;
use garboard_host::files::{self, Doing, UNFINISHED};
use garboard_host::{log, pki, user};
use garboard_node::machine::{AGENT, Service};
use garboard_platform::Releases;
use garboard_release::Sources;

pub(crate) use self::json::{read_json, read_versioned, write_versioned};
use crate::{Error, Kind, Process, Record};

const RECORD: &str = "garboard.json";
/// The first file to be made and the last to be removed, so it marks a folder as Garboard's throughout.
const LOCK: &str = "garboard.lock";
const INPUTS: &str = "inputs.tar";
const RELEASES: &str = "accepted-releases";
const BALANCERS: &str = "load-balancers.json";
const FIRST_START: &str = "etcd.first-start";
/// Folders that hold nothing but Garboard's files.
const OWN: [&str; 4] = ["etcd", "pki", "run", RELEASES];
/// Folders in which people may well leave files of their own.
const SHARED: [&str; 3] = ["auth", "bin", "logs"];
pub(crate) const CLIENTS: [&str; 2] = ["oc", "kubectl"];

/// A cluster's folder, which need not exist.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folder {
    root: PathBuf,
}

/// What a folder holds.
pub(crate) enum Content {
    /// Nothing, or what an interrupted creation left.
    Nothing,
    Cluster(Box<Record>),
}

/// What deleting a cluster left.
#[derive(Debug, PartialEq, Eq)]
pub struct Removal {
    /// The entries of the folder that hold files which Garboard did not make.
    pub kept: Vec<String>,
}

impl Folder {
    /// The folder at `path`.
    pub fn at(path: &Path) -> Result<Self, Error> {
        Ok(Self { root: std::path::absolute(path).doing("find", path)? })
    }

    /// The folder itself.
    pub fn path(&self) -> &Path {
        &self.root
    }

    /// The last part of its path.
    pub fn name(&self) -> String {
        self.root.file_name().map_or_else(|| "garboard".into(), |name| name.to_string_lossy().into_owned())
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> PathBuf {
        self.root.join("auth/kubeconfig")
    }

    /// An ordinary user's kubeconfig.
    pub fn developer_kubeconfig(&self) -> PathBuf {
        self.root.join("auth/kubeconfig-developer")
    }

    /// The folder with links to `oc` and `kubectl`.
    pub fn bin(&self) -> PathBuf {
        self.root.join("bin")
    }

    /// One of the [logs](Process::logs).
    pub fn log(&self, name: &str) -> PathBuf {
        self.root.join(format!("logs/{name}.log"))
    }

    /// The kubeconfigs of the cluster's own components.
    pub fn credentials(&self) -> Credentials {
        Credentials(self.root.join("pki"))
    }

    pub(crate) fn pki(&self) -> pki::Store {
        pki::Store(self.root.join("pki"))
    }

    pub(crate) fn record_file(&self) -> PathBuf {
        self.root.join(RECORD)
    }

    pub(crate) fn lock(&self) -> PathBuf {
        self.root.join(LOCK)
    }

    pub(crate) fn inputs(&self) -> PathBuf {
        self.root.join(INPUTS)
    }

    /// The cluster's releases: `installed`, and those that it has been updated to.
    pub fn releases(&self, installed: Sources) -> Releases {
        Releases { installed: installed.into(), store: Some(self.root.join(RELEASES)) }
    }

    pub(crate) fn balancers(&self) -> PathBuf {
        self.root.join(BALANCERS)
    }

    pub(crate) fn etcd(&self) -> PathBuf {
        self.root.join("etcd")
    }

    /// Exists until etcd has first served, and so for as long as its data holds nothing.
    pub(crate) fn first_start(&self) -> PathBuf {
        self.root.join(FIRST_START)
    }

    /// A file that matters only while the cluster runs.
    pub(crate) fn run(&self, name: &str) -> PathBuf {
        self.root.join("run").join(name)
    }

    pub(crate) fn supervisor_lock(&self) -> PathBuf {
        self.run("supervisor.lock")
    }

    pub(crate) fn supervisor_socket(&self) -> PathBuf {
        self.run("supervisor.sock")
    }

    pub(crate) fn children_roll(&self) -> PathBuf {
        self.run("children.lock")
    }

    pub(crate) fn programs(&self) -> PathBuf {
        self.run("programs.json")
    }

    /// The names of all its logs.
    pub fn logs(&self) -> Result<Vec<String>, Error> {
        let nodes = self.record()?.nodes.real.into_iter().map(|slot| Kind::Real.name(slot));
        let nodes = nodes.chain(self.guests_on_disk().into_iter().map(crate::roster::guest_name));
        let with_services = |node: String| {
            let names = Service::ALL.map(Service::name).into_iter().chain([AGENT]);
            let services = Vec::from_iter(names.map(|name| format!("{node}/{name}")));
            std::iter::once(node).chain(services)
        };
        Ok(Process::logs().map(String::from).chain(nodes.flat_map(with_services)).collect())
    }

    /// The record of the cluster that must be here.
    pub fn record(&self) -> Result<Record, Error> {
        match self.content()? {
            Content::Cluster(record) => Ok(*record),
            Content::Nothing => Err(Error::NoCluster(self.root.clone())),
        }
    }

    pub(crate) fn content(&self) -> Result<Content, Error> {
        if !self.root.exists() {
            return Ok(Content::Nothing);
        }
        let names =
            if self.root.is_dir() { files::names(&self.root)? } else { return Err(Error::Foreign(self.root.clone())) };
        let has = |name: &str| names.iter().any(|present| present == name);
        if has(RECORD) {
            Record::read(&self.record_file()).map(Box::new).map(Content::Cluster)
        } else if has(LOCK) && has("etcd") {
            Err(Error::Damaged { path: self.record_file(), cause: "it is missing".into() })
        } else if has(LOCK) || names.iter().all(|name| name == "lost+found") {
            Ok(Content::Nothing)
        } else {
            Err(Error::Foreign(self.root.clone()))
        }
    }

    /// Whether Garboard has ever made anything here.
    pub(crate) fn is_ours(&self) -> bool {
        self.lock().exists() || Record::read(&self.record_file()).is_ok()
    }

    pub(crate) fn create_subfolders(&self) -> Result<(), Error> {
        let mut folders = ["pki", "run"].iter().chain(&SHARED);
        Ok(folders.try_for_each(|name| files::create_folder(&self.root.join(name)))?)
    }

    /// Lets whoever called `sudo` use the cluster without it.
    pub(crate) fn give_to(&self, caller: user::Caller) -> Result<(), Error> {
        let theirs = ["auth", "bin", "logs", "pki", "run", RECORD].map(|name| self.root.join(name));
        let mut present =
            theirs.into_iter().chain([self.kubeconfig(), self.developer_kubeconfig()]).filter(|path| path.exists());
        Ok(present.try_for_each(|path| caller.give(&path))?)
    }

    /// Whether it holds data that this process may not touch, because root made it.
    pub(crate) fn is_partly_roots(&self) -> bool {
        let is_roots = |path: PathBuf| path.symlink_metadata().is_ok_and(|about| about.uid() == 0);
        !user::is_root() && OWN.iter().map(|name| self.root.join(name)).chain(self.node_folders()).any(is_roots)
    }

    /// Removes Garboard's files, and the folder itself if it is `ours_to_remove` and nothing else is in it.
    pub(crate) fn remove(&self, ours_to_remove: bool) -> Result<Removal, Error> {
        // The record goes first: half a cluster must not be resumed.
        let mut paths = Vec::from([RECORD, INPUTS, FIRST_START, BALANCERS].map(|name| self.root.join(name)));
        paths.extend([self.kubeconfig(), self.developer_kubeconfig()]);
        paths.extend(paths.clone().iter().map(|path| path.with_added_extension(&UNFINISHED[1..])));
        paths.extend(self.node_folders());
        paths.extend(OWN.map(|name| self.root.join(name)));
        paths.extend(CLIENTS.map(|name| self.bin().join(name)));
        paths.extend(Process::logs().map(|name| self.log(name)).flat_map(|path| [log::previous(&path), path]));
        let logs = self.root.join("logs");
        let rotated_audit_logs =
            files::names(&logs).unwrap_or_default().into_iter().filter(|name| is_rotated_audit_log(name));
        paths.extend(rotated_audit_logs.map(|name| logs.join(name)));
        paths.extend(self.all_nodes_on_disk().flat_map(|name| self.node_files(&name)));
        paths.push(self.lock());
        paths.iter().try_for_each(|path| files::remove(path))?;

        // These fail for a folder that still holds something, which is then kept.
        SHARED.iter().for_each(|name| drop(std::fs::remove_dir(self.root.join(name))));
        let kept = files::names(&self.root)?;
        if ours_to_remove {
            drop(std::fs::remove_dir(&self.root));
        }
        Ok(Removal { kept })
    }
}

/// The API server names them like `audit-2027-01-31T10-20-30.456.log`.
fn is_rotated_audit_log(name: &str) -> bool {
    let time = name.strip_prefix("audit-").and_then(|rest| rest.strip_suffix(".log"));
    time.is_some_and(|time| time.len() == 23 && time.chars().all(|c| c.is_ascii_digit() || "-T.".contains(c)))
}
