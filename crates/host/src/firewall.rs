//! Lets one network out through this host, and takes that back.
//!
//! Everything is named after the network's link, so it can be removed by whoever knows only that name.

mod rules;

use std::net::SocketAddrV4;
use std::path::PathBuf;
use std::{fs, io};

use ipnet::Ipv4Net;
use serde::{Deserialize, Serialize};

use self::rules::{Chain, Listing};
use crate::process::run;

/// Whether this network namespace routes.
pub const FORWARDING: &str = "/proc/sys/net/ipv4/ip_forward";

/// How the name of every such link begins.
pub const LINK_PREFIX: &str = "garboard";

/// The host's side of one network.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Firewall {
    /// The link, whose name begins with [`LINK_PREFIX`] and has only letters and digits.
    pub link: String,
    /// The program `nft`.
    pub nft: PathBuf,
    /// The program `iptables`.
    pub iptables: PathBuf,
    /// Present if the host did not route before Garboard came: how many others did NAT on it then.
    dormant: Option<usize>,
}

fn is_forwarding() -> io::Result<bool> {
    Ok(fs::read_to_string(FORWARDING)?.trim() != "0")
}

fn has_legacy_table(name: &str) -> bool {
    fs::read_to_string("/proc/thread-self/net/ip_tables_names").is_ok_and(|tables| tables.lines().any(|it| it == name))
}

fn others_with_nat(chains: &[Chain]) -> usize {
    rules::others_with_nat(chains) + usize::from(has_legacy_table("nat"))
}

impl Firewall {
    /// Notes how the host is now, and changes nothing.
    pub async fn survey(link: String, nft: PathBuf, iptables: PathBuf) -> io::Result<Self> {
        let this = Self { link, nft, iptables, dormant: None };
        let chains = this.list(&["chains"]).await?.chains();
        let dormant = if is_forwarding()? { rules::noted_dormant(&chains) } else { Some(others_with_nat(&chains)) };
        Ok(Self { dormant, ..this })
    }

    /// Whether nobody but Garboard needs this host to route. Docker, for one, may have been started since.
    fn routes_for_us_alone(&self, chains: &[Chain]) -> bool {
        self.dormant.is_some_and(|before| others_with_nat(chains) <= before)
    }

    /// Masquerades `network`, and lets it through any chain that would drop it. What is in place already is left.
    ///
    /// The host's own users are kept from `private`.
    pub async fn open(&self, network: Ipv4Net, private: SocketAddrV4) -> io::Result<()> {
        let chains = self.list(&["chains"]).await?.chains();
        let dormant = self.dormant.filter(|_| self.routes_for_us_alone(&chains));
        let script = rules::own_table(&self.link, network, private, dormant, &chains);
        if !script.is_empty() {
            self.apply(&script).await?;
        }
        if !is_forwarding()? {
            fs::write(FORWARDING, "1")?;
        }
        for chain in chains.iter().filter(|chain| chain.drops_forwarded()) {
            if self.passes_in(chain).await?.is_empty() {
                self.apply(&rules::passes(&self.link, chain)).await?;
            }
        }
        if let Some(legacy) = self.legacy() {
            let present = run(&legacy, &["-w", "-S", "FORWARD"], "").await?;
            if present.contains("-P FORWARD DROP") && !present.contains(&self.link) {
                for side in ["-i", "-o"] {
                    run(&legacy, &["-w", "-I", "FORWARD", side, &self.link, "-j", "ACCEPT"], "").await?;
                }
            }
        }
        // It rejects with a rule, in a table that only it may change.
        let firewalld = chains.iter().any(|chain| chain.table == "firewalld");
        if firewalld && !run(&self.nft, &["list", "table", "inet", "firewalld"], "").await?.contains(&self.link) {
            let advice =
                format!("firewalld rejects them; run `firewall-cmd --zone=trusted --add-interface={}`", self.link);
            return Err(io::Error::other(advice));
        }
        Ok(())
    }

    /// Undoes whatever [`open`](Self::open) has done.
    pub async fn close(&self) -> io::Result<()> {
        if let Some(legacy) = self.legacy() {
            for rule in run(&legacy, &["-w", "-S", "FORWARD"], "").await?.lines().filter(|r| r.contains(&self.link)) {
                let arguments: Vec<&str> = ["-w", "-D"].into_iter().chain(rule.split(' ').skip(1)).collect();
                run(&legacy, &arguments, "").await?;
            }
        }
        let chains = self.list(&["chains"]).await?.chains();
        for chain in chains.iter().filter(|chain| chain.is_others_forward()) {
            let handles = self.passes_in(chain).await?;
            if !handles.is_empty() {
                self.apply(&rules::without(chain, &handles)).await?;
            }
        }
        if self.routes_for_us_alone(&chains) && rules::is_last(&self.link, &chains) {
            fs::write(FORWARDING, "0")?;
        }
        self.apply(&rules::no_table(&self.link)).await
    }

    async fn list(&self, what: &[&str]) -> io::Result<Listing> {
        Ok(serde_json::from_str(&run(&self.nft, &[&["--json", "list"], what].concat(), "").await?)?)
    }

    async fn passes_in(&self, chain: &Chain) -> io::Result<Vec<u64>> {
        Ok(self.list(&["chain", &chain.family, &chain.table, &chain.name]).await?.rules_naming(&self.link))
    }

    async fn apply(&self, script: &str) -> io::Result<()> {
        run(&self.nft, &["--file", "-"], script).await.map(drop)
    }

    /// The older iptables, whose rules `nft` cannot see, if its filter table is in use. Asking it would load that.
    fn legacy(&self) -> Option<PathBuf> {
        let beside = Some(self.iptables.with_file_name("iptables-legacy")).filter(|program| program.exists());
        has_legacy_table("filter").then(|| beside.unwrap_or_else(|| self.iptables.clone()))
    }
}
