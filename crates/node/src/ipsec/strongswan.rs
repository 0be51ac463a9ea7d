//! Carries a node's pod traffic with strongSwan, as [`garboard_machines::tunnel`] directs.
//!
//! The daemon, the routes and the firewall all outlive the agent, so restarting that loses no packet.

mod control;
mod daemon;
mod installation;
mod steering;

use std::path::{Path, PathBuf};
use std::time::Duration;

use garboard_cluster::Client;
use garboard_host::{FileError, esp, files};
use garboard_machines::ipsec::wanted::{Member, Mesh, Phase, Tunnels, Wanted};
use garboard_machines::tunnel::{self, Credentials, Engine, Record, Scope, UnreadableRecord};
use tokio::time::{Instant, sleep};

use self::daemon::Daemon;
pub use self::installation::check_installed;
use super::Datapath;
use super::certificate::Keeper;

/// Has the record and the credentials.
const FOLDER: &str = "var/lib/garboard/ipsec";
const RECORD: &str = "var/lib/garboard/ipsec/record.json";
/// How soon rules and routes that somebody has removed are put back.
const REASSERTION: Duration = Duration::from_secs(10);
/// How long a peer that has just been called is waited for.
const HANDSHAKE: Duration = Duration::from_millis(500);

/// Whether IPsec has been on for the node under `root`, and has not been switched off since. In doubt, it has.
pub(crate) fn is_on(root: &Path) -> bool {
    root.join(RECORD).try_exists().unwrap_or(true)
}

/// Has a new node under `root` boot closed until its agent has learnt that IPsec is off.
pub(crate) fn begin_closed(root: &Path) -> Result<(), FileError> {
    files::create_folder(&root.join(FOLDER))?;
    files::write_durably(&root.join(RECORD), Record::default().text().as_bytes())
}

/// The datapath of a real node. It acts on the network namespace of this process.
pub struct StrongSwan {
    root: PathBuf,
    keeper: Keeper,
    daemon: Daemon,
    engine: Option<Engine>,
    /// What the firewall and the routes were last set for, and when.
    steered: Option<(Wanted, Instant)>,
    /// What the daemon was last told.
    loaded: Option<(Mesh, Credentials)>,
    /// The peers that may have tunnels to an earlier daemon. Nothing until the record has been read.
    former: Option<Vec<Member>>,
}

impl StrongSwan {
    /// For the node `node_name`, whose files are under `root`. It does nothing until IPsec is wanted.
    pub fn new(client: Client, node_name: &str, root: &Path) -> Self {
        let (keeper, daemon) = (Keeper::new(client, node_name, root.join(FOLDER)), Daemon::under(root));
        Self { root: root.into(), keeper, daemon, engine: None, steered: None, loaded: None, former: None }
    }

    fn engine(&mut self) -> Result<Engine, String> {
        let probe = || match esp::is_in_kernel() {
            Ok(is_there) => Ok(if is_there { Engine::Kernel } else { Engine::Userland }),
            Err(error) => Err(format!("cannot try the kernel's ESP: {error}; run the node agent as root")),
        };
        Ok(*self.engine.insert(self.engine.map_or_else(probe, Ok)?))
    }

    fn record(&self) -> Result<Option<Record>, String> {
        let path = self.root.join(RECORD);
        match files::read(&path, 16 << 20) {
            Ok(text) => match Record::read(&text) {
                Err(UnreadableRecord::Damaged(_)) => Ok(None),
                read => read.map(Some).map_err(|why| format!("cannot use {}: {why}", path.display())),
            },
            Err(error) if error.is_not_found() => Ok(None),
            Err(error) => Err(error.to_string()),
        }
    }

    /// Makes sure of a record, which is that of `mesh` if there is one.
    fn remember(&mut self, mesh: Option<&Mesh>) -> Result<Record, String> {
        let stored = self.record()?;
        self.former.get_or_insert_with(|| stored.iter().flat_map(|record| record.peers.clone()).collect());
        let record = mesh.map(Record::of).or_else(|| stored.clone()).unwrap_or_default();
        if stored.as_ref() != Some(&record) {
            files::create_folder(&self.root.join(FOLDER))
                .and_then(|()| files::write_durably(&self.root.join(RECORD), record.text().as_bytes()))
                .map_err(|error| error.to_string())?;
        }
        Ok(record)
    }

    /// Which traffic is with the recorded peers, and which is with any node at all.
    fn scopes(&self, record: &Record) -> (Scope, Scope) {
        let nobody = || Scope { own_pods: ipnet::Ipv4Net::from(std::net::Ipv4Addr::LOCALHOST), cluster: Vec::new() };
        let members = record.own.as_ref().map_or_else(nobody, |own| Scope::of_members(own, &record.peers));
        let mut everybody = crate::machine::encryption::scope(&self.root).unwrap_or_else(|| members.clone());
        everybody.cluster.extend(&members.cluster);
        (members, everybody)
    }

    /// A kubelet states its own address, and one that named the API server's would cut its peers off from that.
    fn without_strangers(&self, wanted: &Wanted) -> Wanted {
        let mut wanted = wanted.clone();
        if let (Wanted::On(mesh), Some(scope)) = (&mut wanted, crate::machine::encryption::scope(&self.root)) {
            [&mut mesh.earlier, &mut mesh.later].into_iter().for_each(|peers| peers.retain(|peer| scope.holds(peer)));
        }
        wanted
    }

    /// Tunnels that stand stay in use: they leak nothing, and the agent may only have been restarted.
    async fn close(&mut self) -> Result<(), String> {
        let nft = installation::nft(&self.root)?;
        let record = self.remember(None)?;
        let (_, everybody) = self.scopes(&record);
        steering::filter(&nft, &tunnel::closed_firewall(&everybody, self.engine()?)).await
    }

    async fn switch_off(&mut self) -> Result<(), String> {
        if is_on(&self.root) {
            // One of a newer format is not for this Garboard to remove.
            self.record()?;
            steering::filter(&installation::nft(&self.root)?, &tunnel::removal()).await?;
            steering::send_clear().await?;
            self.daemon.stop().await?;
            // Nothing uses them any more, so they must not hold the way down.
            if let Err(error) = esp::remove_marked(tunnel::MARKS) {
                tracing::warn!("cannot remove what a killed strongSwan may have left in the kernel: {error}");
            }
            files::remove(&self.root.join(FOLDER)).map_err(|error| error.to_string())?;
        }
        (self.loaded, self.former) = (None, None);
        Ok(())
    }

    /// Whatever fails, a node that is to send encrypted is not opened, and one that is to send clear is.
    async fn switch_on(&mut self, mesh: &Mesh) -> Result<(), String> {
        let (nft, record) = (installation::nft(&self.root)?, self.remember(Some(mesh))?);
        let (engine, (members, everybody)) = (self.engine()?, self.scopes(&record));
        let rules = tunnel::firewall(mesh.phase, &members, &everybody, engine);
        let routes_first = mesh.phase == Phase::SendEncrypted && engine == Engine::Userland;
        if !routes_first {
            steering::filter(&nft, &rules).await?;
        }
        if mesh.phase < Phase::SendEncrypted {
            steering::send_clear().await?;
        }
        if !self.daemon.is_running() {
            self.loaded = None;
            self.daemon.start(engine).await?;
        }
        self.daemon.await_control().await?;
        if engine == Engine::Userland {
            self.daemon.favour();
            steering::prepare_link(&mesh.own).await?;
            if mesh.phase >= Phase::SendEncrypted {
                steering::send_encrypted(mesh).await?;
            }
        }
        if routes_first {
            steering::filter(&nft, &rules).await?;
        }
        Ok(())
    }

    async fn keep_tunnels(&mut self, mesh: &Mesh) -> Result<Tunnels, String> {
        let wanted = (mesh.clone(), self.keeper.credentials().await?);
        let mut control = self.daemon.await_control().await?;
        if self.loaded.as_ref() != Some(&wanted) {
            control.load(mesh, &wanted.1, self.engine()?).await?;
            self.loaded = Some(wanted);
        }
        let former = self.former.as_deref().unwrap_or_default();
        let mut survey = tunnel::survey(mesh, former, &control.associations().await?);
        control.carry_out(&survey).await;
        let (called, began) = (std::mem::take(&mut survey.to_begin), Instant::now());
        while !called.iter().all(|peer| survey.standing.contains(peer)) && began.elapsed() < HANDSHAKE {
            sleep(HANDSHAKE / 10).await;
            survey = tunnel::survey(mesh, former, &control.associations().await?);
        }
        self.keeper.refresh(survey.standing.len() < tunnel::peers(mesh).count()).await;
        Ok(survey.standing)
    }
}

impl Datapath for StrongSwan {
    async fn apply(&mut self, wanted: &Wanted) -> Result<Tunnels, String> {
        let wanted = &self.without_strangers(wanted);
        let has_died = self.loaded.is_some() && !self.daemon.is_running();
        if has_died {
            tracing::warn!("strongSwan has ended");
            (self.loaded, self.former) = (None, None);
        }
        let is_current = |(last, when): &(Wanted, Instant)| last == wanted && when.elapsed() < REASSERTION;
        if has_died || !self.steered.as_ref().is_some_and(is_current) {
            self.steered = None;
            match wanted {
                Wanted::Closed => self.close().await?,
                Wanted::Off => self.switch_off().await?,
                Wanted::On(mesh) => self.switch_on(mesh).await?,
            }
            self.steered = Some((wanted.clone(), Instant::now()));
        }
        match wanted {
            Wanted::On(mesh) => self.keep_tunnels(mesh).await,
            Wanted::Closed | Wanted::Off => Ok(Tunnels::new()),
        }
    }

    fn has_steered(&self, wanted: &Wanted) -> bool {
        self.steered.as_ref().is_some_and(|(last, _)| *last == self.without_strangers(wanted))
    }
}
