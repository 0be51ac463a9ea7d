//! Lets one network out through this host, and takes that back.
//!
//! Everything is named after the network's link, so it can be removed by whoever knows only that name.

mod rules;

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
}

impl Firewall {
    /// Masquerades `network`, and lets it through any chain that would drop it. What is in place already is left.
    pub async fn open(&self, network: Ipv4Net) -> io::Result<()> {
        let chains = self.list(&["chains"]).await?.chains();
        let is_forwarding = fs::read_to_string(FORWARDING)?.trim() != "0";
        if let Some(table) = rules::table(&self.link, network, &chains, is_forwarding) {
            self.apply(&table).await?;
        }
        if !is_forwarding {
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
        if rules::is_last_to_forward(&self.link, &chains) {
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
        let tables = fs::read_to_string("/proc/thread-self/net/ip_tables_names").ok()?;
        let beside = Some(self.iptables.with_file_name("iptables-legacy")).filter(|program| program.exists());
        tables.lines().any(|table| table == "filter").then(|| beside.unwrap_or_else(|| self.iptables.clone()))
    }
}
