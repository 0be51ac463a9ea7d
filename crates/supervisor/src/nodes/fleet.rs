//! Runs the real nodes that the roster lists, as it changes.

use std::collections::BTreeSet;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use garboard_host::supervise::{self, State, Supervised};
use jiff::Timestamp;
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::boot::{self, Boot, ask};
use super::{Ground, Shared, registrar};
use crate::roster::Kind;
use crate::snapshot::NodeState;
use crate::{Error, Folder, credentials};

const RETRY: Duration = Duration::from_secs(1);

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
            while let Err(error) = self.boot().remove().await {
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

    fn boot(&self) -> Boot<'_> {
        Boot { ground: self.ground, folder: self.folder(), slot: self.slot, name: self.name.clone() }
    }

    fn folder(&self) -> &Folder {
        &self.shared.layout.folder
    }

    fn change(&self, change: impl FnOnce(&mut NodeState)) {
        self.shared.snapshot.send_if_modified(|snapshot| {
            let before = snapshot.nodes.get(&self.slot).cloned();
            change(snapshot.nodes.entry(self.slot).or_default());
            before.as_ref() != snapshot.nodes.get(&self.slot)
        });
    }

    fn describe(&self) -> Result<(), Error> {
        let boot = self.boot();
        boot.describe(boot.folders(), self.ground.addressing, self.shared.layout.has_cloud)?;
        if self.shared.record.stock {
            garboard_host::files::write(
                &self.folder().mailbox(&self.name).join(garboard_node::machine::WITHOUT_AGENT),
                b"",
            )?;
        }
        credentials::give_node_files(self.folder(), self.shared.record, &self.name)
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
        Ok(self.boot().command())
    }

    fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        self.boot().spawn(command)
    }

    fn grace(&self) -> Duration {
        boot::GRACE
    }

    async fn probe(&self) -> bool {
        let Some(report) = ask(self.folder(), &self.name).await else { return false };
        let is_ready = report.lack(&self.name).is_none();
        self.change(|node| node.take(report, Timestamp::now()));
        is_ready
    }

    fn report(&self, state: &State) {
        self.change(|node| node.note(state));
    }
}
