//! Load balancers' traffic: the host routes each address to one node, whose kube-proxy does the rest.
//!
//! The routes lead through the cluster's link, and go with it.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;
use std::time::Duration;

use garboard_host::netlink::Netlink;
use garboard_machines::cloud::pool;
use garboard_node::machine::Service;

use super::{Cloud, id};
use crate::Error;
use crate::roster::{Kind, guest_name};

const RETRY: Duration = Duration::from_secs(1);

/// Returns only if it cannot begin.
pub(super) async fn keep(cloud: &Cloud) -> Result<(), Error> {
    let host = Netlink::open().map_err(Error::system("route to load balancers"))?;
    let (mut pool, mut roster, mut snapshot) = (cloud.pool.subscribe(), cloud.roster.clone(), cloud.snapshot.clone());
    let (mut guests, mut guest_nodes, mut present) = (cloud.guests.clone(), cloud.guest_nodes.clone(), BTreeMap::new());
    loop {
        if let Err(error) = cloud.release_orphans() {
            tracing::warn!("cannot free the load balancers of a deleted guest: {error}");
        }
        let wanted = pool::routes(&cloud.balancers(), &able(cloud), &present);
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
            _ = guests.changed() => {}
            _ = guest_nodes.changed() => {}
            _ = snapshot.changed() => {}
            () = tokio::time::sleep(RETRY), if present != wanted => {}
        }
    }
}

/// The addresses of the instances whose kube-proxy works, by ID. One that is to shut down gives up its traffic first.
fn able(cloud: &Cloud) -> BTreeMap<String, Ipv4Addr> {
    let (roster, mut slots) = (cloud.roster.borrow(), cloud.snapshot.borrow().nodes_with(Service::KubeProxy));
    slots.retain(|slot| roster.real.contains(slot) && !roster.stopped.contains(slot));
    let own = slots.into_iter().map(|slot| (id(&cloud.own, &Kind::Real.name(slot)), slot));
    let nodes = cloud.guest_nodes.borrow();
    let guests =
        nodes.iter().filter(|(_, node)| node.state.report.as_ref().is_some_and(|it| it.is_ready(Service::KubeProxy)));
    let guests = guests.map(|(slot, node)| (id(&node.berth.cluster, &guest_name(*slot)), *slot));
    own.chain(guests).map(|(id, slot)| (id, cloud.addressing.node(slot))).collect()
}
