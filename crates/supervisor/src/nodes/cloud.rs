//! The supervisor's side of the local cloud. `docs/local-cloud.md` has the behaviour.
//!
//! ```text
//! Keys ─▶ a Secret ─▶ the controller's pod ─▶ api ─▶ Pool ─▶ routes ─▶ the host ─▶ a node's kube-proxy
//! ```

mod access;
mod api;
mod routes;

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;

use garboard_host::files;
use garboard_hosted::handoff::INSTANCE_API_PORT as PORT;
use garboard_machines::addressing::Addressing;
use garboard_machines::cloud::pool::Pool;
use garboard_machines::cloud::{Balancer, Balancers, ID_SCHEME, Instance, State, Wish};
use ipnet::IpNet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub(crate) use self::access::Keys;
use super::guests::{GuestNodes, Guests, Wishes};
use super::hub::Hub;
use super::{CLOUD_ACCESS, Shared};
use crate::Error;
use crate::folder::{read_versioned, write_versioned};
use crate::roster::{Kind, Roster, guest_name};
use crate::snapshot::Snapshot;

const FORMAT: u32 = 1;
/// All clusters draw on the same addresses.
const MOST_FOR_A_GUEST: usize = 16;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    load_balancers: Pool,
}

/// The machines and load balancers of the supervisor's own cluster, and of its guests.
struct Cloud {
    /// The own cluster's ID. A guest's is its HostedCluster's UID.
    own: String,
    addressing: Addressing,
    roster: watch::Receiver<Roster>,
    snapshot: watch::Receiver<Snapshot>,
    guests: watch::Receiver<Option<Wishes>>,
    guest_nodes: watch::Receiver<GuestNodes>,
    /// A guest's load balancers are named `ID.NAME`.
    pool: watch::Sender<Pool>,
    file: PathBuf,
}

/// What one cluster has in the cloud, and all that its credential reaches.
#[derive(Clone)]
struct Account {
    cloud: Arc<Cloud>,
    cluster: String,
}

pub(super) async fn serve(hub: &Hub, shared: Shared<'_>, guests: &Guests) -> Result<Infallible, Error> {
    if !shared.layout.has_cloud {
        drop(
            guests
                .wishes
                .subscribe()
                .wait_for(|all| all.iter().flat_map(Wishes::values).any(|it| it.contact.has_cloud))
                .await,
        );
    }
    let folder = &shared.layout.folder;
    let Stored { load_balancers } = read_versioned(&folder.balancers(), FORMAT)?;
    let cloud = Arc::new(Cloud {
        own: shared.record.cluster_id.to_string(),
        addressing: hub.addressing,
        roster: shared.roster.subscribe(),
        snapshot: shared.snapshot.subscribe(),
        guests: guests.wishes.subscribe(),
        guest_nodes: guests.nodes.subscribe(),
        pool: watch::Sender::new(load_balancers),
        file: folder.balancers(),
    });
    let keys = Keys::ensure(folder, shared.record, Timestamp::now())?;
    let listener = hub.listen(PORT).map_err(Error::system("serve the instance API"))?;
    let publish = async {
        if shared.layout.has_cloud {
            keys.publish(&shared.client(CLOUD_ACCESS).await?, shared.record.api_port).await;
        }
        Ok(())
    };
    tokio::try_join!(api::serve(listener, &keys, cloud.clone()), routes::keep(&cloud), publish)?;
    std::future::pending().await
}

fn id(cluster: &str, name: &str) -> String {
    format!("{ID_SCHEME}{cluster}/{name}")
}

impl Cloud {
    fn account(self: &Arc<Self>, cluster: String) -> Option<Account> {
        let is_known =
            cluster == self.own || self.guests.borrow().as_ref().is_some_and(|all| all.contains_key(&cluster));
        is_known.then(|| Account { cloud: self.clone(), cluster })
    }

    fn balancers(&self) -> Balancers {
        self.pool.borrow().list(self.addressing.balancers())
    }

    /// A change counts only once it is stored, so that no address is ever given out twice.
    fn change_pool<T>(&self, change: impl FnOnce(&mut Pool) -> T) -> Result<T, Error> {
        let mut stored = Stored { load_balancers: self.pool.borrow().clone() };
        let outcome = change(&mut stored.load_balancers);
        if stored.load_balancers != *self.pool.borrow() {
            write_versioned(&self.file, FORMAT, &stored, files::write_durably)?;
            self.pool.send_replace(stored.load_balancers);
        }
        Ok(outcome)
    }

    /// Frees the addresses of guests that are gone.
    fn release_orphans(&self) -> Result<(), Error> {
        let mut orphans = self.balancers().load_balancers;
        let is_gone = |cluster: &str| self.guests.borrow().as_ref().is_some_and(|all| !all.contains_key(cluster));
        orphans.retain(|name, _| name.split_once('.').is_some_and(|(cluster, _)| is_gone(cluster)));
        self.change_pool(|pool| orphans.keys().for_each(|name| pool.release(name)))
    }
}

impl Account {
    /// A node exists until nothing is left of it, and runs until its last process has ended.
    fn instances(&self) -> Vec<Instance> {
        let Cloud { own, addressing, roster, snapshot, guest_nodes, .. } = &*self.cloud;
        let instance = |slot: u32, name: String, state| Instance {
            id: id(&self.cluster, &name),
            name,
            region: "local".into(),
            // Three in turn, so that spreading over zones can be tried.
            zone: format!("local-{}", ["a", "b", "c"][slot as usize % 3]),
            type_: "local".into(),
            addresses: addressing.addresses_of(slot).iter().map(IpNet::addr).collect(),
            state,
        };
        if self.cluster != *own {
            let nodes = guest_nodes.borrow();
            let own = nodes.iter().filter(|(_, node)| node.berth.cluster == self.cluster);
            return own.map(|(slot, _)| instance(*slot, guest_name(*slot), State::Running)).collect();
        }
        let (roster, snapshot) = (roster.borrow(), snapshot.borrow());
        let state =
            |slot| if roster.stopped.contains(&slot) && !snapshot.runs(slot) { State::Stopped } else { State::Running };
        let slots = BTreeSet::from_iter(roster.real.iter().chain(snapshot.nodes.keys()).copied());
        slots.into_iter().map(|slot| instance(slot, Kind::Real.name(slot), state(slot))).collect()
    }

    /// The pool's name for this cluster's load balancer `name`, which has no dot.
    fn qualified(&self, name: &str) -> String {
        if self.cluster == self.cloud.own { name.into() } else { format!("{}.{name}", self.cluster) }
    }

    fn balancers(&self) -> Balancers {
        let own = |(name, balancer): (String, _)| {
            Some((name.strip_prefix(&self.qualified("")).filter(|it| !it.contains('.'))?.to_owned(), balancer))
        };
        Balancers { load_balancers: self.cloud.balancers().load_balancers.into_iter().filter_map(own).collect() }
    }

    /// No cluster can send traffic to another's machines.
    fn ensure(&self, name: &str, mut wish: Wish) -> Result<Result<Balancer, String>, Error> {
        let held = self.balancers().load_balancers;
        if self.cluster != self.cloud.own && held.len() >= MOST_FOR_A_GUEST && !held.contains_key(name) {
            return Ok(Err(format!(
                "A hosted cluster may have {MOST_FOR_A_GUEST} load balancers; delete a LoadBalancer Service."
            )));
        }
        wish.instances
            .retain(|instance| self.cluster == self.cloud.own || instance.starts_with(&id(&self.cluster, "")));
        self.cloud.change_pool(|pool| {
            pool.ensure(&self.qualified(name), wish, self.cloud.addressing.balancers()).map_err(|it| it.to_string())
        })
    }
}
