//! Decides which nftables rules to add and remove.

use ipnet::Ipv4Net;
use serde::Deserialize;
use serde_json::Value;

use super::LINK_PREFIX;

/// An empty chain, which records that the host did not route before Garboard came.
const SWITCHED_ON: &str = "forwarding_was_off";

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

/// The link's own table, unless it is there. Nothing beyond the host may open a connection to the network.
pub(super) fn table(link: &str, network: Ipv4Net, chains: &[Chain], is_forwarding: bool) -> Option<String> {
    let was_off = !is_forwarding || chains.iter().any(|chain| chain.is_garboards() && chain.name == SWITCHED_ON);
    let note = if was_off { format!("chain {SWITCHED_ON} {{\n}}") } else { String::new() };
    chains.iter().all(|chain| chain.table != link).then(|| {
        format!(
            "table ip {link} {{
                chain postrouting {{
                    type nat hook postrouting priority srcnat
                    ip saddr {network} ip daddr != {network} masquerade
                }}
                chain forward {{
                    type filter hook forward priority filter
                    iifname {link} ip saddr != {network} drop
                    oifname {link} ct state != {{ established, related }} drop
                }}
                {note}
            }}\n"
        )
    })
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

/// Whether forwarding was switched on for Garboard, and nobody else, such as Docker, has come to need it since.
pub(super) fn is_last_to_forward(link: &str, chains: &[Chain]) -> bool {
    let masquerades = |chain: &Chain| chain.kind == "nat" && chain.hook == "postrouting";
    chains.iter().any(|chain| chain.table == link && chain.name == SWITCHED_ON)
        && !chains.iter().any(|chain| chain.table != link && masquerades(chain))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn chains(rows: &[(&str, &str, &str, &str)]) -> Vec<Chain> {
        let chain = |(table, name, kind, hook)| json!({"chain": {"family": "ip", "table": table, "name": name, "type": kind, "hook": hook}});
        Listing { nftables: rows.iter().copied().map(chain).collect() }.chains()
    }

    #[test]
    fn forwarding_goes_off_with_the_last_who_needs_it() {
        let network = "10.208.0.0/24".parse().unwrap();
        let notes =
            |present: &[Chain], is_on| table("garboard2", network, present, is_on).unwrap().contains(SWITCHED_ON);
        let first = [("garboard1", SWITCHED_ON, "", ""), ("garboard1", "postrouting", "nat", "postrouting")];
        assert_eq!([notes(&[], false), notes(&[], true), notes(&chains(&first), true)], [true, false, true]);
        assert_eq!(table("garboard1", network, &chains(&first), true), None);

        assert!(is_last_to_forward("garboard1", &chains(&first)));
        assert!(!is_last_to_forward("garboard1", &chains(&first[1..])));
        assert!(!is_last_to_forward("garboard1", &chains(&[first[0], ("nat", "POSTROUTING", "nat", "postrouting")])));
    }
}
