//! Runs the real nodes that the roster lists, as it changes.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use garboard_host::supervise::{self, State, Supervised};
use garboard_host::{cgroup, files, namespace, process, socket};
use garboard_images::programs::NodeProgram;
use garboard_node::machine::{self, Description, Folders, Machine};
use jiff::Timestamp;
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::{Ground, Shared, registrar};
use crate::image_store::table::{SANDBOX, Table};
use crate::roster::Kind;
use crate::snapshot::NodeState;
use crate::{Error, Folder, credentials};

const RETRY: Duration = Duration::from_secs(1);
/// With these, containerd pulls through the same proxy as the host.
const PROXY_VARIABLES: [&str; 2] = ["HTTP_PROXY", "HTTPS_PROXY"];

pub(super) async fn run(ground: &Ground, shared: Shared<'_>, stop: &watch::Sender<bool>) {
    let node = |slot| Node { ground, shared, slot, name: Kind::Real.name(slot) };
    let (mut roster, mut stopping) = (shared.roster.subscribe(), stop.subscribe());
    let (mut slots, mut running) = (BTreeSet::new(), FuturesUnordered::new());
    // A folder without a place on the roster is what a crash left of a removal.
    let mut leftovers = shared.layout.folder.nodes_on_disk();
    while !*stopping.borrow_and_update() {
        let wanted = roster.borrow_and_update().real.clone();
        running.extend(
            wanted
                .into_iter()
                .chain(leftovers.drain(..))
                .filter(|slot| slots.insert(*slot))
                .map(|slot| node(slot).run(stop)),
        );
        tokio::select! {
            Some(slot) = running.next() => drop(slots.remove(&slot)),
            _ = roster.changed() => {}
            _ = stopping.changed() => {}
        }
    }
    running.count().await;
}

struct Node<'a> {
    ground: &'a Ground,
    shared: Shared<'a>,
    slot: u32,
    name: String,
}

impl Node<'_> {
    /// Runs the node until the cluster stops, or until it is struck off and has been removed. Returns its slot.
    async fn run(self, stop: &watch::Sender<bool>) -> u32 {
        let end = async || {
            let (mut roster, mut stop) = (self.shared.roster.subscribe(), stop.subscribe());
            tokio::select! {
                _ = roster.wait_for(|roster| !roster.real.contains(&self.slot)) => {}
                _ = stop.wait_for(|stop| *stop) => {}
            }
        };
        self.change(|_| {});
        loop {
            let may_boot = async {
                self.shared.until(|snapshot| snapshot.has_system_images).await;
                self.until_stopped_is(false).await;
            };
            tokio::select! {
                biased;
                () = end() => break,
                () = may_boot => {}
            }
            let halt = async {
                tokio::select! {
                    () = end() => {}
                    () = self.until_stopped_is(true) => {}
                }
            };
            tokio::select! {
                () = supervise::supervise(&self, halt) => {}
                () = self.let_kubelet_start() => {}
            }
        }
        if !self.shared.roster.borrow().real.contains(&self.slot) {
            while let Err(error) = self.remove().await {
                self.change(|node| node.unremoved = Some(error.to_string()));
                if tokio::time::timeout(RETRY, stop.subscribe().wait_for(|stop| *stop)).await.is_ok() {
                    break;
                }
            }
            self.shared.snapshot.send_modify(|snapshot| drop(snapshot.nodes.remove(&self.slot)));
        }
        self.slot
    }

    async fn until_stopped_is(&self, wanted: bool) {
        drop(self.shared.roster.subscribe().wait_for(|roster| roster.stopped.contains(&self.slot) == wanted).await);
    }

    /// Never returns.
    async fn let_kubelet_start(&self) {
        self.shared.until(|snapshot| snapshot.may_start_kubelet(self.slot)).await;
        if self.shared.layout.has_cloud {
            registrar::drop_stale_addresses(self.shared, &self.name, self.ground.addressing.node(self.slot)).await;
        }
        while let Err(error) = credentials::give_bootstrap_identity(self.folder(), self.shared.record, &self.name) {
            tracing::warn!("cannot give {} its identity: {error}", self.name);
            tokio::time::sleep(RETRY).await;
        }
        std::future::pending().await
    }

    async fn remove(&self) -> Result<(), Error> {
        self.cgroup().map(|group| cgroup::remove(&group)).transpose()?;
        let (folder, name) = (self.folder().clone(), self.name.clone());
        tokio::task::spawn_blocking(move || folder.remove_node(&name)).await.map_err(Error::system("remove a node"))?
    }

    fn folder(&self) -> &Folder {
        &self.shared.layout.folder
    }

    fn cgroup(&self) -> Option<PathBuf> {
        self.ground.cgroup.as_ref().ok().map(|top| top.join(&self.name))
    }

    fn change(&self, change: impl FnOnce(&mut NodeState)) {
        self.shared.snapshot.send_if_modified(|snapshot| {
            let before = snapshot.nodes.get(&self.slot).cloned();
            change(snapshot.nodes.entry(self.slot).or_default());
            before.as_ref() != snapshot.nodes.get(&self.slot)
        });
    }

    fn describe(&self) -> Result<(), Error> {
        let (Ground { addressing, programs, .. }, folder, name) = (self.ground, self.folder(), &self.name);
        let folders = Folders {
            root: folder.node_root(name),
            mailbox: folder.mailbox(name),
            logs: folder.node_logs(name),
            images: folder.images(),
            shared: folder.shared_with_nodes(),
            volumes: folder.volumes(),
            cni_plugins: programs.cni_plugins().into(),
        };
        [&folders.mailbox, &folders.logs].into_iter().try_for_each(|path| files::create_folder(path))?;
        credentials::give_node_files(folder, self.shared.record, name)?;
        let programs = NodeProgram::ALL.map(|program| (program.name().into(), programs.path(program).into())).into();
        let machine = Machine {
            name: name.clone(),
            slot: self.slot,
            addressing: *addressing,
            cgroup: self.cgroup(),
            programs,
            folders,
        };
        let sandbox_image = Table::read(folder)?.image_for(SANDBOX)?.to_string();
        let description = Description { machine, sandbox_image, has_cloud: self.shared.layout.has_cloud };
        let json = serde_json::to_vec(&description).map_err(Error::system("describe a node"))?;
        Ok(files::write(&folder.mailbox(name).join(machine::DESCRIPTION), &json)?)
    }
}

impl Supervised for Node<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn log(&self) -> PathBuf {
        self.folder().log(&self.name)
    }

    fn command(&self) -> io::Result<Command> {
        self.describe().map_err(io::Error::other)?;
        let mut command = crate::daemon::tied_command(self.folder(), &process::own_binary());
        command.args(["run", "machine"]).arg(self.folder().mailbox(&self.name));
        command.env_clear().env("PATH", machine::SEARCH_PATH);
        let variable = |name: &str| std::env::var(name).or_else(|_| std::env::var(name.to_lowercase())).ok();
        command.envs(PROXY_VARIABLES.iter().chain(&["GARBOARD_LOG"]).filter_map(|name| Some((name, variable(name)?))));
        let own = format!("{},{}", machine::API_HOST, self.ground.addressing.machines);
        command.env("NO_PROXY", format!("{own},{}", variable("NO_PROXY").unwrap_or_default()));
        Ok(command)
    }

    fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        let child = self.ground.hub.network.enter(|| namespace::with_own_processes(|| command.spawn()))?;
        let identity = child.id().and_then(process::identity).unwrap_or_default();
        files::write(&self.folder().node_process(&self.name), identity.as_bytes()).map_err(io::Error::other)?;
        Ok(child)
    }

    fn grace(&self) -> Duration {
        machine::GRACE + Duration::from_secs(3)
    }

    async fn probe(&self) -> bool {
        let Some(report) = ask(self.folder(), &self.name).await else { return false };
        let is_ready = report.lack(&self.name).is_none();
        self.change(|node| node.take(report, Timestamp::now()));
        is_ready
    }

    fn report(&self, state: &State) {
        self.change(|node| {
            // What an earlier boot reported no longer holds.
            if node.process.pid != state.pid {
                *node = NodeState::default();
            }
            node.process = state.clone();
        });
    }
}

/// The report of the node `name`, if it runs.
pub(crate) async fn ask(folder: &Folder, name: &str) -> Option<machine::Report> {
    serde_json::from_slice(&socket::ask(&folder.mailbox(name).join(machine::SOCKET)).await.ok()?).ok()
}
