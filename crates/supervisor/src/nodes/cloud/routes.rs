//! Load balancers' traffic: the host routes each address to one node, whose kube-proxy does the rest.
//!
//! The routes lead through the cluster's link, and go with it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use garboard_host::netlink::Netlink;
use garboard_machines::cloud::pool;
use garboard_node::machine::Service;

use super::Account;
use crate::Error;

const RETRY: Duration = Duration::from_secs(1);

/// Returns only if it cannot begin.
pub(super) async fn keep(account: &Account) -> Result<(), Error> {
    let host = Netlink::open().map_err(Error::system("route to load balancers"))?;
    let (mut pool, mut roster, mut snapshot) =
        (account.pool.subscribe(), account.roster.clone(), account.snapshot.clone());
    let mut present = BTreeMap::new();
    loop {
        let wanted = pool::routes(&account.balancers(), &able(account), &present);
        for address in BTreeSet::from_iter(present.keys().chain(wanted.keys()).copied()) {
            let outcome = match wanted.get(&address) {
                same if same == present.get(&address) => continue,
                Some(node) => host.route(address.into(), *node).await.map(|()| present.insert(address, *node)),
                None => host.unroute(address.into()).await.map(|()| present.remove(&address)),
            };
            if let Err(error) = outcome {
                tracing::warn!("cannot route the load balancer {address}: {error}");
            }
        }
        tokio::select! {
            _ = pool.changed() => {}
            _ = roster.changed() => {}
            _ = snapshot.changed() => {}
            () = tokio::time::sleep(RETRY), if present != wanted => {}
        }
    }
}

/// The addresses of the instances whose kube-proxy works, by ID. One that is to shut down gives up its traffic first.
fn able(account: &Account) -> BTreeMap<String, Ipv4Addr> {
    let (roster, mut slots) = (account.roster.borrow(), account.snapshot.borrow().nodes_with(Service::KubeProxy));
    slots.retain(|slot| roster.real.contains(slot) && !roster.stopped.contains(slot));
    slots.into_iter().map(|slot| (account.id(slot), account.addressing.node(slot))).collect()
}
