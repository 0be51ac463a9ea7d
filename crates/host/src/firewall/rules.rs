//! Decides which nftables rules to add and remove.

use std::net::SocketAddrV4;

use ipnet::Ipv4Net;
use serde::Deserialize;
use serde_json::Value;

use super::LINK_PREFIX;

/// Begins the name of a chain that is there while the host routes only for Garboard. It ends in how many others did NAT.
const DORMANT: &str = "dormant_";

/// What `nft --json list` prints.
#[derive(Deserialize)]
pub(super) struct Listing {
    nftables: Vec<Value>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(super) struct Chain {
    pub family: String,
    pub table: String,
    pub name: String,
    hook: String,
    policy: String,
    #[serde(rename = "type")]
    kind: String,
}

impl Listing {
    /// The chains that see IPv4.
    pub fn chains(&self) -> Vec<Chain> {
        let chains = self.nftables.iter().filter_map(|entry| Chain::deserialize(entry.get("chain")?).ok());
        chains.filter(|chain| ["ip", "inet"].contains(&chain.family.as_str())).collect()
    }

    pub fn rules_naming(&self, link: &str) -> Vec<u64> {
        let rules = self.nftables.iter().map(|entry| &entry["rule"]);
        rules
            .filter(|rule| rule["expr"].to_string().contains(link))
            .filter_map(|rule| rule["handle"].as_u64())
            .collect()
    }
}

impl Chain {
    fn is_garboards(&self) -> bool {
        self.table.starts_with(LINK_PREFIX)
    }

    pub fn is_others_forward(&self) -> bool {
        self.hook == "forward" && !self.is_garboards()
    }

    pub fn drops_forwarded(&self) -> bool {
        self.is_others_forward() && self.policy == "drop"
    }

    fn place(&self) -> String {
        format!("{} {} {}", self.family, self.table, self.name)
    }
}

/// What the link's own table lacks, if anything. Nothing beyond the host may open a connection to the network.
///
/// A `dormant` host, which routes only for Garboard, is kept from routing for its neighbours. What crosses a bridge is
/// spared, because the filter also sees frames that are not being routed.
pub(super) fn own_table(
    link: &str,
    network: Ipv4Net,
    private: SocketAddrV4,
    dormant: Option<usize>,
    chains: &[Chain],
) -> String {
    let mut own = chains.iter().filter(|chain| chain.table == link).peekable();
    if own.peek().is_some() {
        let outdated = own.filter(|chain| chain.name.starts_with(DORMANT) && dormant.is_none());
        return outdated.map(|chain| format!("flush chain {0}\ndelete chain {0}\n", chain.place())).collect();
    }
    let only_for_us = dormant.map_or_else(String::new, |others| {
        format!(
            "chain {DORMANT}{others} {{
                type filter hook forward priority filter
                iifname != \"{LINK_PREFIX}*\" oifname != \"{LINK_PREFIX}*\" jump not_garboards
            }}
            chain not_garboards {{
                meta iifkind \"bridge\" return
                drop
            }}"
        )
    });
    let (address, port) = (private.ip(), private.port());
    format!(
        "table ip {link} {{
            chain postrouting {{
                type nat hook postrouting priority srcnat
                ip saddr {network} ip daddr != {network} masquerade
            }}
            chain forward {{
                type filter hook forward priority filter
                iifname {link} ip saddr != {network} drop
                iifname != {link} oifname {link} ct state != {{ established, related }} drop
            }}
            chain output {{
                type filter hook output priority filter
                ip daddr {address} tcp dport {port} reject
            }}
            {only_for_us}
        }}\n"
    )
}

/// Adding it first makes its absence no error.
pub(super) fn no_table(link: &str) -> String {
    format!("add table ip {link}\ndelete table ip {link}\n")
}

/// No table can overrule another's drop, so these go into the chain itself. They are plain enough for iptables to read.
pub(super) fn passes(link: &str, chain: &Chain) -> String {
    ["iifname", "oifname"].map(|side| format!("insert rule {} {side} {link} accept\n", chain.place())).concat()
}

pub(super) fn without(chain: &Chain, handles: &[u64]) -> String {
    handles.iter().map(|handle| format!("delete rule {} handle {handle}\n", chain.place())).collect()
}

/// What another cluster noted when it switched forwarding on.
pub(super) fn noted_dormant(chains: &[Chain]) -> Option<usize> {
    chains.iter().filter(|chain| chain.is_garboards()).find_map(|chain| chain.name.strip_prefix(DORMANT)?.parse().ok())
}

pub(super) fn others_with_nat(chains: &[Chain]) -> usize {
    chains.iter().filter(|chain| chain.kind == "nat" && chain.hook == "postrouting" && !chain.is_garboards()).count()
}

/// Whether no other cluster has a table.
pub(super) fn is_last(link: &str, chains: &[Chain]) -> bool {
    !chains.iter().any(|chain| chain.is_garboards() && chain.table != link)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chains(rows: &[(&str, &str, &str)]) -> Vec<Chain> {
        let chain = |(table, name, kind)| json!({"chain": {"family": "ip", "table": table, "name": name, "type": kind, "hook": name}});
        Listing { nftables: rows.iter().copied().map(chain).collect() }.chains()
    }

    #[test]
    fn clusters_tell_each_other_that_the_host_routes_only_for_them() {
        let present = chains(&[
            ("garboard1", "dormant_1", "filter"),
            ("garboard1", "postrouting", "nat"),
            ("nat", "postrouting", "nat"),
        ]);
        assert_eq!(
            (noted_dormant(&present), noted_dormant(&present[1..]), others_with_nat(&present)),
            (Some(1), None, 1)
        );
        assert!(is_last("garboard1", &present) && !is_last("garboard2", &present));

        let script = |link, dormant| {
            own_table(link, "10.208.0.0/24".parse().unwrap(), "10.208.0.2:1".parse().unwrap(), dormant, &present)
        };
        assert_eq!(script("garboard1", Some(1)), "");
        assert!(script("garboard1", None).ends_with("delete chain ip garboard1 dormant_1\n"));
        assert!(
            script("garboard2", Some(1)).contains("chain dormant_1 ") && !script("garboard2", None).contains(DORMANT)
        );
    }
}
