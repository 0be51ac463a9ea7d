//! A node's nftables rules for each phase. Each text replaces the last in one transaction.

use std::net::Ipv4Addr;

use ipnet::{Ipv4Net, Ipv4Subnets};

use super::{ENCRYPT_MARK, Engine, LINK, OUTER_MARK, POD_MTU, PORT, networks};
use crate::addressing::{Addressing, MOST_BESIDE_BALANCERS};
use crate::ipsec::wanted::{Member, Phase};

const TABLE: &str = "ip garboard_ipsec";
/// kube-proxy puts it on what it is going to masquerade.
const MASQUERADE_MARK: u32 = 0x4000;
const TCP_AND_IP_HEADERS: u32 = 40;

/// Which traffic is between this node and others.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    /// The node's pods.
    pub own_pods: Ipv4Net,
    /// Where other nodes and their pods are, or may come to be. It may cover the node's own too.
    pub cluster: Vec<Ipv4Net>,
}

impl Scope {
    /// Whether `member` and its pods are where nodes may be.
    pub fn holds(&self, member: &Member) -> bool {
        super::networks(member).iter().all(|own| self.cluster.iter().any(|network| network.contains(own)))
    }

    /// For the local node in `slot`. It takes in nodes that have yet to join, and not the host or the hub.
    pub fn local(addressing: &Addressing, slot: u32, has_cloud: bool) -> Self {
        let slots = addressing.slots().min(if has_cloud { MOST_BESIDE_BALANCERS } else { u32::MAX });
        let nodes = Ipv4Subnets::new(addressing.node(0), addressing.node(slots.saturating_sub(1)), 0);
        Self { own_pods: addressing.pods_of(slot), cluster: nodes.chain([addressing.pods]).collect() }
    }

    /// For a node that knows of no others than `peers`.
    pub fn of_members<'a>(own: &Member, peers: impl IntoIterator<Item = &'a Member>) -> Self {
        Self { own_pods: own.pods, cluster: peers.into_iter().flat_map(networks).collect() }
    }
}

/// The rules for `phase`. `members` has the node's peers, and `everybody` at least those.
pub fn firewall(phase: Phase, members: &Scope, everybody: &Scope, engine: Engine) -> String {
    match (phase, engine) {
        (Phase::Off | Phase::AcceptBoth, _) | (Phase::SendEncrypted, Engine::Userland) => removal(),
        (Phase::SendEncrypted, Engine::Kernel) => table(members, &[marking(), sending(members, engine)]),
        (Phase::RefuseClear, _) => closed_firewall(everybody, engine),
    }
}

/// Lets nothing pass between the node and others but IKE, and what a tunnel carries.
pub fn closed_firewall(scope: &Scope, engine: Engine) -> String {
    let marking = if engine == Engine::Kernel { marking() } else { String::new() };
    table(scope, &[marking, sending(scope, engine), receiving(scope, engine)])
}

/// Takes all rules away, whatever they were.
pub fn removal() -> String {
    format!("add table {TABLE}\ndelete table {TABLE}\n")
}

fn table(scope: &Scope, chains: &[String]) -> String {
    let cluster = Vec::from_iter(Ipv4Net::aggregate(&scope.cluster).iter().map(Ipv4Net::to_string)).join(", ");
    // nft takes no empty list.
    let elements = if cluster.is_empty() { cluster } else { format!("elements = {{ {cluster} }}") };
    format!(
        "{}table {TABLE} {{
            set cluster {{
                type ipv4_addr
                flags interval
                {elements}
            }}{}
        }}\n",
        removal(),
        chains.concat()
    )
}

/// Both chains come after kube-proxy has chosen the destination, and before the kernel looks for a policy.
fn marking() -> String {
    let mark = format!("ip daddr @cluster meta mark set meta mark or {ENCRYPT_MARK:#x}");
    format!(
        "
            chain mark_forwarded {{
                type filter hook prerouting priority -80
                {mark}
            }}
            chain mark_own {{
                type route hook output priority -80
                meta mark and {OUTER_MARK:#x} == 0 {mark}
            }}"
    )
}

fn sending(Scope { own_pods, .. }: &Scope, engine: Engine) -> String {
    let encrypted = match engine {
        Engine::Kernel => "rt ipsec exists accept".into(),
        Engine::Userland => format!("oifname \"{LINK}\" accept"),
    };
    format!(
        "
            chain sending {{
                type filter hook postrouting priority srcnat + 100
                {encrypted}
                oifname \"lo\" accept
                ip daddr {own_pods} accept
                meta mark and {OUTER_MARK:#x} != 0 accept
                ip daddr @cluster counter drop
            }}"
    )
}

fn receiving(Scope { own_pods, .. }: &Scope, engine: Engine) -> String {
    let decrypted = match engine {
        Engine::Kernel => "meta ipsec exists accept; ip protocol esp fib daddr type local accept".into(),
        Engine::Userland => format!("iifname \"{LINK}\" accept"),
    };
    format!(
        "
            chain receiving {{
                type filter hook prerouting priority raw
                {decrypted}
                iifname \"lo\" accept
                ip saddr {own_pods} fib saddr . iif oif exists accept
                udp dport {PORT} fib daddr type local accept
                ip saddr @cluster counter drop
            }}"
    )
}

/// What a local node has from its boot, so that connections made before IPsec is switched on outlast the switch.
///
/// The kernel ends a masqueraded connection when it leaves by another link than before, so these get the same address
/// by plain SNAT. And a node's own connections to other nodes keep to segments that fit into a tunnel.
pub fn preparation(addressing: &Addressing, address: Ipv4Addr, uplink: &str) -> String {
    let (pods, machines, segment) = (addressing.pods, addressing.machines, POD_MTU - TCP_AND_IP_HEADERS);
    let (first, last) = (addressing.node(0), addressing.node(addressing.slots().saturating_sub(1)));
    let mark = MASQUERADE_MARK;
    format!(
        "table ip garboard {{
            chain lasting_masquerade {{
                type nat hook postrouting priority srcnat - 10
                oifname != {{ \"{uplink}\", \"{LINK}\" }} accept
                ip daddr != {pods} ip daddr != {machines} accept
                meta mark and {mark:#x} != 0 meta mark set meta mark xor {mark:#x} snat to {address} fully-random
                ip saddr {pods} ip daddr {machines} snat to {address}
            }}
            chain segments {{
                type filter hook output priority filter
                ip daddr >= {first} ip daddr <= {last} tcp flags syn tcp option maxseg size set {segment}
            }}
        }}\n"
    )
}
