//! Which addresses local nodes and their pods get.
//!
//! A node has a *slot*, from which its address and its pods' subnet follow. So each node can route to every other that
//! there may ever be, and adding one changes nothing on the rest.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Serialize};

const FIRST_NODE: u32 = 10;
const MOST_NODES: u32 = 240;
const MOST_PODS: u32 = 250;
const UNIQUE_LOCAL: Ipv6Addr = Ipv6Addr::new(0xfd67, 0x6172, 0x626f, 0, 0, 0, 0, 0);

/// The most real nodes that stay clear of [`Addressing::balancers`].
pub const MOST_BESIDE_BALANCERS: u32 = 128 - FIRST_NODE;

/// The most simulated nodes that a cluster can have.
pub const MOST_SIMULATED: u32 = 10_000;

/// Where the nodes' network is taken from, best first. A VPN may claim all of one.
const POOLS: [Ipv4Net; 3] = [
    Ipv4Net::new_assert(Ipv4Addr::new(10, 208, 0, 0), 14),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 168, 192, 0), 18),
    Ipv4Net::new_assert(Ipv4Addr::new(198, 19, 0, 0), 16),
];

/// The networks of a cluster with real nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Addressing {
    /// The /24 of the nodes, the host and the hub.
    pub machines: Ipv4Net,
    /// All pods.
    pub pods: Ipv4Net,
    /// The prefix length of one node's part of `pods`.
    pub host_prefix: u8,
    /// Services.
    pub services: Ipv4Net,
    /// Whether nodes have an IPv6 address too. Pods and Services never do.
    pub ipv6_nodes: bool,
}

fn nth(network: Ipv4Net, offset: u32) -> Ipv4Addr {
    Ipv4Addr::from_bits(network.network().to_bits().wrapping_add(offset))
}

fn nth_subnet(network: Ipv4Net, prefix: u8, index: u32) -> Ipv4Net {
    let first = nth(network, index.checked_shl(32u32.saturating_sub(prefix.into())).unwrap_or(0));
    Ipv4Net::new(first, prefix).unwrap_or(network)
}

impl Addressing {
    /// The host, which is the nodes' gateway.
    pub fn host(&self) -> Ipv4Addr {
        nth(self.machines, 1)
    }

    /// Where the supervisor answers the nodes: for the API server, DNS and mirrors.
    pub fn hub(&self) -> Ipv4Addr {
        nth(self.machines, 2)
    }

    /// The router's, which is in the hub too.
    pub fn router(&self) -> Ipv4Addr {
        nth(self.machines, 3)
    }

    /// How many real nodes there can be.
    pub fn slots(&self) -> u32 {
        2u32.saturating_pow(self.host_prefix.saturating_sub(self.pods.prefix_len()).into()).min(MOST_NODES)
    }

    /// The address of the node in `slot`.
    pub fn node(&self, slot: u32) -> Ipv4Addr {
        real(self.machines, slot)
    }

    /// All its addresses, IPv4 first. The IPv6 one is a unique local address that ends in the other.
    pub fn addresses_of(&self, slot: u32) -> Vec<IpNet> {
        let (ipv4, prefix) = (self.node(slot), self.machines.prefix_len());
        let ipv6 = Ipv6Addr::from_bits(UNIQUE_LOCAL.to_bits() | u128::from(ipv4.to_bits()));
        let both = [IpNet::new(ipv4.into(), prefix), IpNet::new(ipv6.into(), 96 + prefix)];
        both.into_iter().flatten().take(if self.ipv6_nodes { 2 } else { 1 }).collect()
    }

    /// The subnet of that node's pods.
    pub fn pods_of(&self, slot: u32) -> Ipv4Net {
        nth_subnet(self.pods, self.host_prefix, slot)
    }

    /// How many pods fit on one node, beside the subnet's first, last and gateway addresses.
    pub fn pods_per_node(&self) -> u32 {
        2u32.saturating_pow(32u32.saturating_sub(self.host_prefix.into())).saturating_sub(3).min(MOST_PODS)
    }

    /// The cluster's DNS Service: the tenth address, as on OpenShift, or the last of a smaller network.
    pub fn dns(&self) -> Ipv4Addr {
        nth(self.services, 10.min(self.services.hostmask().to_bits().saturating_sub(1)))
    }

    /// The upper half of the nodes' network, which the local cloud keeps for load balancers.
    pub fn balancers(&self) -> Ipv4Net {
        nth_subnet(self.machines, 25, 1)
    }

    /// Whether a pod or a real node could have `address`. With a cloud, [`Self::balancers`] are no node's.
    pub fn is_pod_or_node(&self, address: Ipv4Addr, has_cloud: bool) -> bool {
        let is_balancer = has_cloud && self.balancers().contains(&address);
        let is_node = (self.node(0)..=self.machines.broadcast()).contains(&address) && !is_balancer;
        self.pods.contains(&address) || is_node
    }

    /// Whether `address` is a node's, a pod's or a Service's.
    pub fn contains(&self, address: Ipv4Addr) -> bool {
        [self.machines, self.pods, self.services].iter().any(|network| network.contains(&address))
    }
}

/// A /24 for the nodes that overlaps nothing `taken`: `former` if that is still free, or else one drawn by `seed`.
pub fn choose_network(former: Option<Ipv4Net>, taken: &[Ipv4Net], seed: u32) -> Option<Ipv4Net> {
    // VPNs take over the default route with a few very wide ones, which claim no address in particular.
    let claims = || taken.iter().filter(|other| other.prefix_len() >= 8);
    let is_free = |network: &Ipv4Net| claims().all(|other| !other.contains(network) && !network.contains(other));
    let drawn = POOLS.into_iter().flat_map(|pool| {
        let count = 1 << (24 - pool.prefix_len());
        (0..count).map(move |step| nth_subnet(pool, 24, (seed % count + step) % count))
    });
    former.into_iter().chain(drawn).find(is_free)
}

/// The address of the real node in `slot`, on the network `machines`.
pub fn real(machines: Ipv4Net, slot: u32) -> Ipv4Addr {
    nth(machines, FIRST_NODE.saturating_add(slot))
}

/// The address of the simulated node in `slot`, and its pods' subnet.
///
/// The first is on loopback and the second is reserved for no use, so that whatever dials them reaches no stranger.
pub fn simulated(slot: u32) -> (Ipv4Addr, Ipv4Net) {
    let nodes = const { Ipv4Net::new_assert(Ipv4Addr::new(127, 128, 0, 0), 16) };
    let pods = const { Ipv4Net::new_assert(Ipv4Addr::new(240, 0, 0, 0), 8) };
    (nth(nodes, slot.saturating_add(1)), nth_subnet(pods, 24, slot))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn net(text: &str) -> Ipv4Net {
        text.parse().unwrap()
    }

    fn addressing(pods: &str, host_prefix: u8, services: &str) -> Addressing {
        Addressing {
            machines: net("10.208.7.0/24"),
            pods: net(pods),
            host_prefix,
            services: net(services),
            ipv6_nodes: true,
        }
    }

    #[test]
    fn a_slot_gives_an_address_and_a_subnet() {
        let usual = addressing("10.128.0.0/14", 23, "172.30.0.0/16");
        assert_eq!((usual.node(2), usual.pods_of(2)), ([10, 208, 7, 12].into(), net("10.128.4.0/23")));
        assert_eq!((usual.slots(), usual.pods_per_node(), usual.dns()), (240, 250, [172, 30, 0, 10].into()));
        assert_eq!(usual.addresses_of(2)[1].to_string(), "fd67:6172:626f::ad0:70c/120");
        assert!(usual.node(usual.slots() - 1) < usual.machines.broadcast());
        assert_eq!(usual.balancers(), net("10.208.7.128/25"));
        assert_eq!(usual.node(MOST_BESIDE_BALANCERS), usual.balancers().network());
        let tiny = addressing("10.0.0.0/26", 28, "10.1.0.0/29");
        assert_eq!((tiny.slots(), tiny.pods_per_node(), tiny.dns()), (4, 13, [10, 1, 0, 6].into()));
    }

    #[test]
    fn the_host_the_hub_and_balancers_are_neither_pods_nor_nodes() {
        let usual = addressing("10.128.0.0/14", 23, "172.30.0.0/16");
        let verdicts = |address: Ipv4Addr| [false, true].map(|has_cloud| usual.is_pod_or_node(address, has_cloud));
        assert_eq!([usual.node(0), Ipv4Addr::new(10, 128, 0, 2)].map(verdicts), [[true; 2]; 2]);
        let others = [usual.host(), usual.hub(), usual.router(), usual.dns(), Ipv4Addr::LOCALHOST];
        assert_eq!(others.map(verdicts), [[false; 2]; 5]);
        assert_eq!(verdicts(usual.balancers().network()), [true, false]);
    }

    #[test]
    fn the_network_avoids_what_is_taken_and_stays_where_it_can() {
        let former = Some(net("10.208.7.0/24"));
        assert_eq!(choose_network(former, &[net("0.0.0.0/0"), net("0.0.0.0/1")], 1), former);
        assert_eq!(choose_network(former, &[net("10.208.7.9/32")], 7), Some(net("10.208.8.0/24")));
        assert_eq!(choose_network(former, &[net("10.0.0.0/8")], u32::MAX), Some(net("192.168.255.0/24")));
        assert_eq!(choose_network(None, &POOLS, 0), None);
    }
}
