//! The firewall and the routes, which decide whether packets take the tunnels.

use std::io;
use std::path::Path;
use std::time::Duration;

use garboard_host::netlink::{Diversion, Netlink};
use garboard_host::process;
use garboard_machines::ipsec::wanted::{Member, Mesh};
use garboard_machines::tunnel::{self, LINK, OUTER_MARK, ROUTING_TABLE, RULE_PRIORITY};

const DIVERSION: Diversion = Diversion { table: ROUTING_TABLE, priority: RULE_PRIORITY, exempt_mark: OUTER_MARK };
/// For what the daemon has yet to encrypt to reach peers that may drop their tunnels next.
const DRAINING: Duration = Duration::from_millis(500);
/// Packets wait here while the daemon waits for a CPU.
const QUEUE: u32 = 10_000;

pub(super) async fn filter(nft: &Path, rules: &str) -> Result<(), String> {
    let outcome = process::run(nft, &["--file", "-"], rules).await;
    outcome.map(drop).map_err(|error| format!("cannot set its firewall for IPsec: {error}"))
}

pub(super) async fn send_encrypted(mesh: &Mesh) -> Result<(), String> {
    let networks = tunnel::peers(mesh).flat_map(tunnel::networks).collect();
    async { Netlink::open()?.divert(DIVERSION, &networks, LINK, mesh.own.address).await }.await.map_err(unroutable)
}

pub(super) async fn send_clear() -> Result<(), String> {
    if async { Netlink::open()?.end_diversion(DIVERSION).await }.await.map_err(unroutable)? {
        tokio::time::sleep(DRAINING).await;
    }
    Ok(())
}

/// Readies the daemon's own link.
pub(super) async fn prepare_link(own: &Member) -> Result<(), String> {
    let attempt = async {
        let netlink = Netlink::open()?;
        // The daemon insists on an address in the pods' subnet, and a node without pods has none. This is their gateway.
        let gateway = own.pods.hosts().next().unwrap_or(own.pods.addr());
        netlink.add_address(LINK, std::net::IpAddr::from(gateway).into()).await?;
        netlink.lengthen_queue(LINK, QUEUE).await?;
        [LINK, &netlink.link_with(own.address).await?].into_iter().try_for_each(loosen_source_check)
    };
    attempt.await.map_err(|error| {
        format!("cannot set up {LINK}: {error}; without ESP in the kernel, strongSwan needs its plugin kernel-libipsec")
    })
}

/// Between phases a packet and its answer take different links, which a strict check would not let them.
fn loosen_source_check(link: &str) -> io::Result<()> {
    let path = |link: &str| format!("/proc/sys/net/ipv4/conf/{link}/rp_filter");
    let [general, own] = ["all", link].map(|link| std::fs::read_to_string(path(link)));
    if general?.max(own?).trim() == "1" { std::fs::write(path(link), "2") } else { Ok(()) }
}

fn unroutable(error: io::Error) -> String {
    format!("cannot set its routes for IPsec: {error}; the kernel needs policy routing")
}
