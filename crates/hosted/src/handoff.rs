//! What the controller and a local cluster's supervisor tell each other about one guest's machines.
//!
//! Both write one Secret, each under its own keys.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::hypershift::ApiEndpoint;
use garboard_machines::addressing::{Addressing, MOST_BESIDE_BALANCERS};
use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::credentials::{Keyring, NODES, Pair, ROOT, TO_KUBELETS};
use crate::object::{self, Id, Kind, Live, Object, Place};
use crate::settings::NamedCertificate;
use crate::{NAMESPACE, Plane, guest, pools, publishing};

/// The instance API's port on the hub.
pub const INSTANCE_API_PORT: u16 = 5002;
/// The controller's key: a [`Handoff`].
pub const WISH_KEY: &str = "guest.json";
/// The supervisor's: the guest's way into the instance API.
pub const CLOUD_KEY: &str = "cloud.json";
/// The supervisor's: the [`Machine`]s that exist.
pub const MACHINES_KEY: &str = "machines.json";
const NAME: &str = "guest-";

/// The Secret of the cluster with this UID.
pub fn id(uid: &str) -> Id {
    Id::new(Kind::SECRET, NAMESPACE, &format!("{NAME}{uid}"))
}

/// What a guest asks of the supervisor. It holds a key, so it has no `Debug`.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Handoff {
    /// How its nodes join. They are rebooted when this changes.
    pub contact: Contact,
    /// What they pull with.
    pub pull_secret: String,
    /// By name.
    pub pools: BTreeMap<String, PoolWish>,
}

/// How a guest's nodes join it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Contact {
    /// Its API server.
    pub url: String,
    /// The name or address in that.
    pub host: String,
    /// Who vouches for it.
    pub trust: String,
    /// Who vouches for a kubelet, and then for its callers.
    pub kubelet_trust: String,
    /// Signs nodes' first identities.
    pub signer: Pair,
    /// Its networks, but for that of the machines.
    pub addressing: Addressing,
    /// Whether its platform is the local cloud.
    pub has_cloud: bool,
}

/// What one NodePool asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolWish {
    /// How many machines.
    pub count: u32,
    /// For their Nodes.
    pub labels: BTreeMap<String, String>,
    /// Likewise, as the kubelet takes them.
    pub taints: Vec<String>,
}

/// A machine that the supervisor has for a guest.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Machine {
    /// Its Node's name.
    pub name: String,
    /// Its NodePool.
    pub pool: String,
    /// What keeps it from running pods.
    pub lack: Option<String>,
}

impl Handoff {
    /// The one in a Secret.
    pub fn read(secret: &Value) -> Option<Self> {
        serde_json::from_str(&object::text(Kind::SECRET, secret, WISH_KEY)?).ok()
    }
}

pub(crate) fn machines(uid: &str, live: &Live) -> Vec<Machine> {
    live.json(&id(uid), MACHINES_KEY).unwrap_or_default()
}

pub(crate) fn secret(plane: &Plane<'_>, ring: &Keyring<'_>, endpoint: &ApiEndpoint) -> Object {
    let (settings, id) = (plane.settings, id(plane.place.owner));
    let live = plane.live.get(&id);
    // A call by address names no host, and a change here reboots the nodes.
    let is_address = endpoint.host.parse::<std::net::IpAddr>().is_ok();
    let may_answer =
        |named: &&NamedCertificate| !is_address || named.names.is_empty() || named.names.contains(&endpoint.host);
    let contact = Contact {
        url: publishing::url(&endpoint.host, endpoint.port),
        host: endpoint.host.clone(),
        trust: settings.named.iter().filter(may_answer).fold(ring.bundle(&[ROOT]), |trust, named| trust + &named.trust),
        kubelet_trust: ring.bundle(&[NODES, TO_KUBELETS]),
        signer: ring.authority(NODES),
        addressing: guest::addressing(&settings.config, Ipv4Net::default()),
        has_cloud: settings.has_local_cloud(),
    };
    let pools = pools::wishes(plane, &Handoff::read(live).map(|former| former.pools).unwrap_or_default());
    let wish = json!(Handoff { contact, pull_secret: settings.pull_secret.clone(), pools }).to_string();
    let mut secret = Place { namespace: NAMESPACE, ..plane.place }.secret(&id.name, [(WISH_KEY, wish)]).aside();
    for (key, answer) in [CLOUD_KEY, MACHINES_KEY].into_iter().filter_map(|key| Some((key, live["data"].get(key)?))) {
        secret.body["data"][key] = answer.clone();
    }
    secret
}

/// Whose machine is in a slot of the nodes' network.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Berth {
    /// The HostedCluster's UID.
    pub cluster: String,
    /// The NodePool's name.
    pub pool: String,
}

/// The berths that there should be. New ones are taken from the top, away from the management cluster's `own` slots.
///
/// A `present` one that is not wanted stays taken until it has been cleared.
pub fn assign(
    present: &BTreeMap<u32, Berth>,
    guests: &BTreeMap<String, Handoff>,
    own: &BTreeSet<u32>,
    machines: Ipv4Net,
) -> BTreeMap<u32, Berth> {
    let mut wanted = BTreeMap::new();
    for (cluster, Handoff { contact, pools, .. }) in guests {
        let clashes = [contact.addressing.pods, contact.addressing.services]
            .iter()
            .any(|it| it.contains(&machines) || machines.contains(it));
        let slots = (0..contact.addressing.slots().min(MOST_BESIDE_BALANCERS))
            .rev()
            .filter(|slot| !clashes && !own.contains(slot));
        for (pool, wish) in pools {
            let berth = Berth { cluster: cluster.clone(), pool: pool.clone() };
            let kept = slots.clone().filter(|slot| present.get(slot) == Some(&berth));
            let free = slots.clone().filter(|slot| !present.contains_key(slot) && !wanted.contains_key(slot));
            let chosen = Vec::from_iter(kept.chain(free).take(wish.count as usize));
            wanted.extend(chosen.into_iter().map(|slot| (slot, berth.clone())));
        }
    }
    wanted
}
