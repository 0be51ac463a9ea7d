//! Which load balancer has which address, and which instance takes its traffic.

use std::collections::{BTreeMap, BTreeSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use super::{Balancer, Balancers, Wish};

/// The load balancers of one cluster, by name. It serialises to its stored form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool(BTreeMap<String, Entry>);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Entry {
    /// The last byte of its address, which outlasts a move of the network.
    host: u8,
    instances: BTreeSet<String>,
}

/// A wish cannot be met.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message documents its variant")]
pub enum Refusal {
    #[error("All addresses of {0} are taken; delete a LoadBalancer Service.")]
    Exhausted(Ipv4Net),
    #[error("The address {0} is not among those of {1}; ask for one that is, or for none.")]
    Outside(Ipv4Addr, Ipv4Net),
    #[error("The address {0} is taken; ask for another, or for none.")]
    Taken(Ipv4Addr),
}

impl Entry {
    fn on(&self, range: Ipv4Net) -> Balancer {
        let [a, b, c, _] = range.network().octets();
        Balancer { address: Ipv4Addr::new(a, b, c, self.host), instances: self.instances.clone() }
    }
}

impl Pool {
    /// The load balancers, with their addresses in `range`.
    pub fn list(&self, range: Ipv4Net) -> Balancers {
        Balancers { load_balancers: self.0.iter().map(|(name, entry)| (name.clone(), entry.on(range))).collect() }
    }

    /// Creates or changes one. A refusal changes nothing.
    pub fn ensure(&mut self, name: &str, wish: Wish, range: Ipv4Net) -> Result<Balancer, Refusal> {
        let host = |address: Ipv4Addr| address.octets()[3];
        let is_free = |host: &u8| self.0.iter().all(|(other, entry)| other == name || entry.host != *host);
        let host = match (wish.address, self.0.get(name)) {
            (Some(asked), _) if !range.hosts().any(|address| address == asked) => Err(Refusal::Outside(asked, range)),
            (Some(asked), _) => Some(host(asked)).filter(is_free).ok_or(Refusal::Taken(asked)),
            (None, Some(entry)) => Ok(entry.host),
            (None, None) => range.hosts().map(host).find(is_free).ok_or(Refusal::Exhausted(range)),
        }?;
        let entry = Entry { host, instances: wish.instances };
        let balancer = entry.on(range);
        self.0.insert(name.into(), entry);
        Ok(balancer)
    }

    /// Deletes one, if it is there.
    pub fn release(&mut self, name: &str) {
        self.0.remove(name);
    }
}

/// For each address that can be served, that of the instance to send to. `able` has those that work, by ID.
///
/// An address stays with its `present` instance for as long as it can, as a change breaks the open connections.
pub fn routes(
    balancers: &Balancers,
    able: &BTreeMap<String, Ipv4Addr>,
    present: &BTreeMap<Ipv4Addr, Ipv4Addr>,
) -> BTreeMap<Ipv4Addr, Ipv4Addr> {
    let route = |Balancer { address, instances }: &Balancer| {
        let gateways = instances.iter().filter_map(|id| able.get(id));
        Some((*address, *gateways.min_by_key(|gateway| present.get(address) != Some(gateway))?))
    };
    balancers.load_balancers.values().filter_map(route).collect()
}
