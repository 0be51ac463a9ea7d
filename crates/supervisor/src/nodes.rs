//! Everything that the supervisor does for nodes.
//!
//! ```text
//!        the host's network namespace        │   the hub's            │  one for each node
//!                                            │                        │
//! outside ◀─ masquerade ─ garboardXXXXXX .1 ─┼─ bridge ───────────────┼─ eth0 .10, .11, … ─ pods
//!                                            │    .2                  │
//! kube-apiserver ◀─────────── relay ─────────┼──── API, DNS, mirrors  │
//!  on 127.0.0.1  ─────────── tunnel ─────────┼───▶ kubelets, Services │
//! ```
//!
//! The host has no route to pods or Services, so clusters with the same networks run side by side.

mod boot;
pub(crate) mod cloud;
mod fleet;
mod footprint;
mod guests;
mod hub;
mod registrar;
mod relay;
mod router;
mod tunnel;

use std::convert::Infallible;

use garboard_cluster::Client;
use garboard_images::programs::{NodeProgram, NodePrograms, Program};
use garboard_machines::addressing::{self, Addressing};
use garboard_node::simulated::{self, Simulated};
use garboard_node::{machine, volumes};
use tokio::sync::watch;

pub(crate) use self::boot::ask;
pub(crate) use self::footprint::Footprint;
use self::guests::Guests;
use self::hub::Hub;
pub(crate) use self::router::{AUTHORITY as ROUTER_AUTHORITY, NAME as ROUTER_NAME};
use crate::commands::Layout;
use crate::roster::{Kind, Roster};
use crate::snapshot::Snapshot;
use crate::{Error, Process, Record, pulls};

pub(crate) const CLOUD_ACCESS: &str = "cloud-access";
pub(crate) const GUESTS: &str = "guests";
pub(crate) const PULLS: &str = "pulls";
pub(crate) const REGISTRAR: &str = "registrar";
pub(crate) const ROUTER: &str = "router";
pub(crate) const SIMULATOR: &str = "simulator";
pub(crate) const VOLUMES: &str = "volumes";

/// The supervisor's own controllers. Each acts as the user `system:garboard:<name>`.
pub(crate) const CONTROLLERS: &[&str] = &[CLOUD_ACCESS, GUESTS, PULLS, REGISTRAR, ROUTER, SIMULATOR, VOLUMES];

/// What the supervisor shares with its parts.
#[derive(Clone, Copy)]
pub(crate) struct Shared<'a> {
    pub layout: &'a Layout,
    pub record: &'a Record,
    pub roster: &'a watch::Sender<Roster>,
    pub snapshot: &'a watch::Sender<Snapshot>,
}

impl Shared<'_> {
    pub async fn until(&self, holds: impl Fn(&Snapshot) -> bool) {
        drop(self.snapshot.subscribe().wait_for(holds).await);
    }

    /// A client for one of [`CONTROLLERS`], once that has its permissions.
    async fn client(&self, controller: &str) -> Result<Client, Error> {
        self.until(|snapshot| snapshot.may_start(Process::Base)).await;
        // A cluster of Kubernetes alone has no roles for them.
        let controller = if self.record.stock { crate::credentials::ADMIN } else { controller };
        self.layout.folder.credentials().client(controller).await.map_err(Error::system("call the API server"))
    }
}

/// What real nodes stand on. It lasts as long as the supervisor.
pub(crate) struct Ground {
    addressing: Addressing,
    pub programs: NodePrograms,
    footprint: Footprint,
    hub: Hub,
    /// The cluster's cgroup, or why it has none.
    cgroup: Result<std::path::PathBuf, String>,
}

impl Ground {
    pub async fn prepare(layout: &Layout, addressing: Addressing) -> Result<Self, Error> {
        // Every connection between the nodes and the API server passes through this process.
        garboard_host::process::raise_open_files().map_err(Error::system("raise the limit on open files"))?;
        let programs: NodePrograms = crate::folder::read_json(&layout.folder.node_programs())?;
        let [nft, iptables] = [NodeProgram::Nft, NodeProgram::Iptables].map(|program| programs.path(program).into());
        let footprint = Footprint::claim(&layout.folder, nft, iptables).await?;
        let hub = Hub::create(&addressing, footprint.link()).await.map_err(Error::system("make the nodes' network"))?;
        let cgroup = garboard_host::cgroup::create_top(footprint.link());
        layout.folder.create_node_folders()?;
        Ok(Self { addressing, programs, footprint, hub, cgroup })
    }

    /// Why resource limits are not enforced, if they are not.
    pub fn without_limits(&self) -> Option<String> {
        self.cgroup.clone().err()
    }

    /// Runs and serves the real nodes until `stop`, and then shuts them down. If that cannot begin, it calls the stop.
    pub async fn run(&self, shared: Shared<'_>, stop: &watch::Sender<bool>) -> Result<(), Error> {
        let guests = Guests::default();
        let outcome = tokio::select! {
            _ = async { tokio::join!(fleet::run(self, shared, stop), guests.run_nodes(self, shared, stop)) } => Ok(()),
            Err(error) = self.serve(shared, &guests) => Err(error),
        };
        shared.snapshot.send_modify(|snapshot| snapshot.nodes.clear());
        stop.send_replace(true);
        outcome
    }

    async fn serve(&self, shared: Shared<'_>, guests: &Guests) -> Result<Infallible, Error> {
        let (folder, hub, api_port) = (&shared.layout.folder, &self.hub, shared.record.api_port);
        let listen = |port| hub.listen(port).map_err(Error::system("listen for the nodes"));
        let (api, mirrors) = (listen(api_port)?, listen(machine::MIRROR_PORT)?);
        let dns = (hub.bind(53).map_err(Error::system("listen for the nodes"))?, listen(53)?);
        let tunnel = garboard_host::socket::Listener::bind(&folder.run(crate::commands::TUNNEL))?;

        let pulls = async {
            let written = || shared.snapshot.send_modify(|snapshot| snapshot.has_pull_settings = true);
            let client = Some(shared.client(PULLS).await?).filter(|_| !shared.record.stock);
            pulls::serve(client, mirrors, &folder.shared_with_nodes(), written).await;
            std::future::pending().await
        };
        let volumes = async {
            volumes::run(shared.client(VOLUMES).await?, folder.volumes()).await;
            std::future::pending().await
        };
        let registrar = async { Ok(registrar::run(shared.client(REGISTRAR).await?, &self.addressing, shared).await) };
        let approver = async {
            garboard_platform::approve(&shared.client(REGISTRAR).await?, registrar::STOCK_NAMESPACE).await;
            std::future::pending().await
        };
        tokio::select! {
            failed = cloud::serve(hub, shared, guests) => failed,
            failed = guests.serve(self, shared), if !shared.record.stock => failed,
            failed = approver, if shared.record.stock => failed,
            failed = router::serve(hub, shared), if !shared.record.stock => failed,
            failed = pulls => failed,
            failed = volumes => failed,
            failed = registrar => failed,
            never = relay::api(api, api_port) => Ok(never),
            never = relay::dns(dns, (&shared.layout.domain, self.addressing.router())) => Ok(never),
            never = tunnel::serve(tunnel, hub) => Ok(never),
            never = hub.keep_services_routed(shared.snapshot.subscribe()) => Ok(never),
            never = self.footprint.keep_open(&self.addressing, shared.snapshot) => Ok(never),
        }
    }
}

/// Plays the simulated nodes for ever, from when the cluster first has one.
pub(crate) async fn simulate(shared: Shared<'_>) -> Result<Infallible, Error> {
    let (mut roster, marker) = (shared.roster.subscribe(), shared.layout.folder.run("has-simulated"));
    // The last ones may have been struck off just before a crash, and their Nodes be there still.
    drop(roster.wait_for(|roster| !roster.simulated.is_empty() || marker.exists()).await);
    garboard_host::files::write(&marker, b"")?;
    let list = |roster: &Roster| -> Vec<Simulated> {
        let node = |slot: &u32| {
            let (address, pods) = addressing::simulated(*slot);
            Simulated { name: Kind::Simulated.name(*slot), address, pods }
        };
        roster.simulated.iter().map(node).collect()
    };
    let nodes = watch::Sender::new(list(&roster.borrow_and_update()));
    let version = format!("v{}", shared.layout.programs.version(Program::KubeApiserver));
    let follow = async {
        while roster.changed().await.is_ok() {
            nodes.send_replace(list(&roster.borrow_and_update()));
        }
    };
    let client = shared.client(SIMULATOR).await?;
    let ipsec = garboard_node::ipsec::simulated::run(client.clone());
    tokio::join!(simulated::run(client, nodes.subscribe(), version), ipsec, follow);
    std::future::pending().await
}
