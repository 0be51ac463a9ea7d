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
use garboard_machines::addressing::Addressing;
use garboard_machines::cloud::pool::Pool;
use garboard_machines::cloud::{Balancers, ID_SCHEME, Instance, State};
use ipnet::IpNet;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;

pub(crate) use self::access::Keys;
use super::hub::Hub;
use super::{CLOUD_ACCESS, Shared};
use crate::Error;
use crate::folder::{read_versioned, write_versioned};
use crate::roster::{Kind, Roster};
use crate::snapshot::Snapshot;

/// The instance API's, on the hub.
const PORT: u16 = 5002;
const FORMAT: u32 = 1;

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    load_balancers: Pool,
}

/// What one cluster has in the cloud, and all that its credential reaches.
struct Account {
    cluster: String,
    addressing: Addressing,
    roster: watch::Receiver<Roster>,
    snapshot: watch::Receiver<Snapshot>,
    pool: watch::Sender<Pool>,
    file: PathBuf,
}

pub(super) async fn serve(hub: &Hub, shared: Shared<'_>) -> Result<Infallible, Error> {
    let folder = &shared.layout.folder;
    let Stored { load_balancers } = read_versioned(&folder.balancers(), FORMAT)?;
    let account = Arc::new(Account {
        cluster: shared.record.cluster_id.to_string(),
        addressing: hub.addressing,
        roster: shared.roster.subscribe(),
        snapshot: shared.snapshot.subscribe(),
        pool: watch::Sender::new(load_balancers),
        file: folder.balancers(),
    });
    let keys = Keys::ensure(folder, shared.record, Timestamp::now())?;
    let listener = hub.listen(PORT).map_err(Error::system("serve the instance API"))?;
    let publish = async {
        keys.publish(&shared.client(CLOUD_ACCESS).await?, shared.record.api_port).await;
        Ok(())
    };
    tokio::try_join!(api::serve(listener, &keys, account.clone()), routes::keep(&account), publish)?;
    std::future::pending().await
}

impl Account {
    fn id(&self, slot: u32) -> String {
        format!("{ID_SCHEME}{}/{}", self.cluster, Kind::Real.name(slot))
    }

    /// A node exists until nothing is left of it, and runs until its last process has ended.
    fn instances(&self) -> Vec<Instance> {
        let (roster, snapshot) = (self.roster.borrow(), self.snapshot.borrow());
        let instance = |slot| Instance {
            id: self.id(slot),
            name: Kind::Real.name(slot),
            region: "local".into(),
            // Three in turn, so that spreading over zones can be tried.
            zone: format!("local-{}", ["a", "b", "c"][slot as usize % 3]),
            type_: "local".into(),
            addresses: self.addressing.addresses_of(slot).iter().map(IpNet::addr).collect(),
            state: if roster.stopped.contains(&slot) && !snapshot.runs(slot) { State::Stopped } else { State::Running },
        };
        BTreeSet::from_iter(roster.real.iter().chain(snapshot.nodes.keys()).copied())
            .into_iter()
            .map(instance)
            .collect()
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
}
