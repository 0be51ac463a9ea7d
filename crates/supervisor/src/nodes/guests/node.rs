//! Runs the machines that hosted clusters' NodePools ask for.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use garboard_host::files;
use garboard_host::pki::{self, Pair, Subject};
use garboard_host::supervise::{self, State, Supervised};
use garboard_hosted::credentials;
use garboard_hosted::guest::POOL_LABEL;
use garboard_hosted::handoff::{self, Berth, Contact};
use garboard_machines::addressing::Addressing;
use garboard_machines::local::{BOOTSTRAPPERS, bootstrap_user};
use garboard_node::machine::{self, Folders, Guesthood};
use garboard_pki::{Authority, Key};
use ipnet::Ipv4Net;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::process::{Child, Command};
use tokio::sync::watch;

use super::{GuestNode, Guests, RETRY};
use crate::Error;
use crate::folder::{read_versioned, write_versioned};
use crate::image_store::PLANE_SUBJECTS;
use crate::nodes::boot::{self, Boot};
use crate::nodes::{Ground, Shared};
use crate::roster::guest_name;
use crate::snapshot::NodeState;

const FORMAT: u32 = 1;

/// What is kept beside a node's root.
#[derive(Default, Serialize, Deserialize)]
struct Stored {
    berth: Berth,
    /// The network that it joined from.
    machines: Ipv4Net,
}

impl Guests {
    /// Runs the machines until `stop`, and then shuts them down.
    pub async fn run_nodes(&self, ground: &Ground, shared: Shared<'_>, stop: &watch::Sender<bool>) {
        let (folder, machines) = (&shared.layout.folder, ground.addressing.machines);
        for slot in folder.guests_on_disk() {
            // One that nobody claims, or whose address has moved, is replaced.
            let stored = read_versioned::<Stored>(&folder.berth(&guest_name(slot)), FORMAT)
                .ok()
                .filter(|it| it.machines == machines);
            let node = GuestNode { berth: stored.unwrap_or_default().berth, ..GuestNode::default() };
            self.nodes.send_modify(|nodes| drop(nodes.insert(slot, node)));
        }
        let (mut wishes, mut roster, mut stopping) =
            (self.wishes.subscribe(), shared.roster.subscribe(), stop.subscribe());
        let (wanted, mut started, mut running) =
            (watch::Sender::new(BTreeMap::new()), BTreeSet::new(), FuturesUnordered::new());
        while !*stopping.borrow_and_update() {
            if let Some(wishes) = wishes.borrow_and_update().clone() {
                let mut berths =
                    BTreeMap::from_iter(self.nodes.borrow().iter().map(|(slot, node)| (*slot, node.berth.clone())));
                wanted.send_replace(handoff::assign(&berths, &wishes, &roster.borrow_and_update().real, machines));
                berths.extend(wanted.borrow().clone());
                for (slot, berth) in berths.into_iter().filter(|(slot, _)| started.insert(*slot)) {
                    let node = GuestNode { berth: berth.clone(), ..GuestNode::default() };
                    self.nodes.send_modify(|nodes| drop(nodes.insert(slot, node)));
                    let boot = Boot { ground, folder, slot, name: guest_name(slot) };
                    running.push(Node { guests: self, boot, berth }.run(shared, wanted.subscribe(), stop));
                }
            }
            tokio::select! {
                Some(slot) = running.next() => drop(started.remove(&slot)),
                _ = wishes.changed() => {}
                _ = roster.changed() => {}
                _ = stopping.changed() => {}
            }
        }
        running.count().await;
    }
}

struct Node<'a> {
    guests: &'a Guests,
    boot: Boot<'a>,
    berth: Berth,
}

impl Node<'_> {
    /// Runs the node until the cluster stops, or until it is unwanted and has been removed. Returns its slot.
    async fn run(
        self,
        shared: Shared<'_>,
        mut wanted: watch::Receiver<BTreeMap<u32, Berth>>,
        stop: &watch::Sender<bool>,
    ) -> u32 {
        let (slot, cluster) = (self.boot.slot, &self.berth.cluster);
        let is_unwanted = |berths: &BTreeMap<u32, Berth>| berths.get(&slot) != Some(&self.berth);
        let stopping = async || drop(stop.subscribe().wait_for(|stop| *stop).await);
        tokio::select! {
            () = stopping() => return slot,
            () = shared.until(|snapshot| snapshot.has_system_images) => {}
        }
        while !is_unwanted(&wanted.borrow()) {
            let Some(contact) = self.guests.wish(cluster, |wish| Some(wish.contact.clone())) else { break };
            let halt = async {
                tokio::select! {
                    () = stopping() => {}
                    _ = wanted.wait_for(is_unwanted) => {}
                    () = self.guests.until_contact_ends(cluster, &contact) => {}
                }
            };
            tokio::select! {
                () = supervise::supervise(&self, halt) => {}
                () = self.keep_pull_secret() => {}
            }
            if *stop.borrow() {
                return slot;
            }
        }
        while let Err(error) = self.boot.remove().await {
            self.change(|state| state.unremoved = Some(error.to_string()));
            if tokio::time::timeout(RETRY, stopping()).await.is_ok() {
                return slot;
            }
        }
        self.guests.nodes.send_modify(|nodes| drop(nodes.remove(&slot)));
        slot
    }

    /// It sees neither the management cluster's pull secret nor its volumes.
    fn folders(&self) -> Folders {
        let own = self.boot.folders();
        Folders { shared: own.mailbox.join("pulls"), volumes: own.mailbox.join("volumes"), ..own }
    }

    async fn keep_pull_secret(&self) {
        let (mut wishes, folder) = (self.guests.wishes.subscribe(), self.folders().shared);
        loop {
            let secret =
                self.guests.wish(&self.berth.cluster, |wish| Some(wish.pull_secret.clone())).unwrap_or_default();
            if let Err(error) = files::create_folder(&folder)
                .and_then(|()| files::write(&folder.join("config.json"), secret.as_bytes()))
            {
                tracing::warn!("cannot give {} its pull secret: {error}", self.boot.name);
            }
            drop(wishes.changed().await);
        }
    }

    fn change(&self, change: impl FnOnce(&mut NodeState)) {
        self.guests.nodes.send_if_modified(|nodes| {
            nodes.get_mut(&self.boot.slot).is_some_and(|node| {
                let before = node.state.clone();
                change(&mut node.state);
                node.state != before
            })
        });
    }

    fn describe(&self) -> Result<(), Error> {
        let (Berth { cluster, pool }, name, folders) = (&self.berth, &self.boot.name, self.folders());
        let wish = self.guests.wish(cluster, |wish| Some((wish.contact.clone(), wish.pools.get(pool)?.taints.clone())));
        let (contact, taints) = wish.ok_or("its NodePool is gone").map_err(Error::system("boot a guest's node"))?;
        let (machines, mailbox) = (self.boot.ground.addressing.machines, folders.mailbox.clone());
        write_versioned(
            &self.boot.folder.berth(name),
            FORMAT,
            &Stored { berth: self.berth.clone(), machines },
            files::write_durably,
        )?;
        [&folders.shared, &folders.volumes].into_iter().try_for_each(|path| files::create_folder(path))?;
        self.boot.describe(folders, Addressing { machines, ..contact.addressing }, contact.has_cloud)?;

        let spared = PLANE_SUBJECTS.map(|subject| format!("-{subject}.tar")).into();
        let mark =
            cluster.parse::<uuid::Uuid>().map_err(Error::system("read a guest's UID"))?.as_fields().0.to_be_bytes();
        let guesthood = Guesthood {
            mark,
            api_address: contact.host.parse().ok(),
            label: format!("{POOL_LABEL}={pool}"),
            taints,
            spared,
        };
        files::write(&mailbox.join(Guesthood::FILE), serde_json::json!(guesthood).to_string().as_bytes())?;
        files::write(&mailbox.join(machine::AUTHORITY), contact.kubelet_trust.as_bytes())?;
        give_identity(&contact, &mailbox.join(machine::PROXY_KUBECONFIG), "system:kube-proxy", None)?;
        give_identity(
            &contact,
            &mailbox.join(machine::BOOTSTRAP_KUBECONFIG),
            &bootstrap_user(name),
            Some(BOOTSTRAPPERS),
        )
    }
}

/// Writes a kubeconfig for a guest. Its key is kept nowhere else.
pub(super) fn give_identity(
    contact: &Contact,
    path: &Path,
    user: &str,
    group: Option<&'static str>,
) -> Result<(), Error> {
    let (now, subject) = (Timestamp::now(), Subject { name: user.into(), group, hosts: Vec::new(), is_client: true });
    let signer = Key::read_or_generate(&contact.signer.key)
        .and_then(|key| Authority::new("guest", key, &contact.signer.certificate, now));
    let Pair { certificate, key } = Pair::issue(&subject, &signer.map_err(pki::Error::from)?, now)?;
    let text = credentials::kubeconfig(&contact.url, &contact.trust, "node", &credentials::Pair { certificate, key });
    Ok(files::write(path, text.map_err(Error::system("write a kubeconfig"))?.as_bytes())?)
}

impl Supervised for Node<'_> {
    fn name(&self) -> &str {
        &self.boot.name
    }

    fn log(&self) -> PathBuf {
        self.boot.folder.log(&self.boot.name)
    }

    fn command(&self) -> io::Result<Command> {
        self.describe().map_err(io::Error::other)?;
        Ok(self.boot.command())
    }

    fn spawn(&self, command: &mut Command) -> io::Result<Child> {
        self.boot.spawn(command)
    }

    fn grace(&self) -> Duration {
        boot::GRACE
    }

    async fn probe(&self) -> bool {
        let Some(report) = boot::ask(self.boot.folder, &self.boot.name).await else { return false };
        let is_ready = report.lack(&self.boot.name).is_none();
        self.change(|state| state.take(report, Timestamp::now()));
        is_ready
    }

    fn report(&self, state: &State) {
        self.change(|node| node.note(state));
    }
}
