//! A node's link, routes and firewall.

use std::io;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::Duration;

use garboard_host::firewall::FORWARDING;
use garboard_host::namespace::Network;
use garboard_host::netlink::{Netlink, has_ipv6};
use garboard_host::process;
use garboard_machines::tunnel;
use ipnet::Ipv4Net;
use tokio::net::UdpSocket;

use super::{Description, Guesthood, Machine, settings};

/// The bridge in the hub's namespace that joins the nodes and the host.
pub const BRIDGE: &str = "nodes";
const LINK: &str = "eth0";

/// Moves this process from the hub's namespace into a new one that is plugged into the bridge.
pub(super) async fn connect(Machine { slot, addressing, .. }: &Machine, guest: Option<Guesthood>) -> io::Result<()> {
    let hub = Netlink::open()?;
    hub.plug(BRIDGE, &format!("slot{slot}"), LINK, &Network::move_to_new()?).await?;
    let own = Netlink::open()?;
    own.raise("lo").await?;
    own.configure(LINK, addressing.node(*slot), addressing.machines).await?;
    for address in addressing.addresses_of(*slot) {
        own.add_address(LINK, address).await?;
    }
    own.route(Ipv4Net::default(), addressing.host()).await?;
    for other in (0..addressing.slots()).filter(|other| other != slot) {
        own.route(addressing.pods_of(other), addressing.node(other)).await?;
    }
    if let Some(guest) = guest {
        own.rebrand(LINK, guest.hardware_address(*slot as u8)).await?;
        // Only the host knows which node has a load balancer, such as that of this node's API server.
        own.route(addressing.balancers(), addressing.host()).await?;
    }
    // What is meant for a pod that has gone must not leave through the host.
    own.refuse(addressing.pods).await?;
    // Pods have no IPv6, but by a link-local address they could reach the node past every NetworkPolicy.
    if has_ipv6() {
        std::fs::write("/proc/sys/net/ipv6/conf/default/disable_ipv6", "1")?;
    }
    std::fs::write(FORWARDING, "1")
}

pub(super) async fn filter(Description { machine, has_cloud, .. }: &Description) -> io::Result<()> {
    let mut rules = settings::firewall(&machine.addressing);
    rules += &tunnel::preparation(&machine.addressing, machine.addressing.node(machine.slot), LINK);
    let guest = Guesthood::own();
    rules += &settings::neighbour_firewall(&machine.addressing, guest.as_ref(), LINK);
    rules.extend(
        has_cloud.then(|| settings::balancer_firewall(&machine.addressing, guest.and_then(|it| it.api_address))),
    );
    process::run(Path::new("nft"), &["--file", "-"], &rules).await.map(drop)
}

/// Whether the DNS server at `server` knows the API server's name.
pub(super) async fn resolves(server: Ipv4Addr, patience: Duration) -> bool {
    const HEADER: &[u8] = &[0, 1, 1, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    const QUESTION: &[u8] = b"\x0akubernetes\x07default\x03svc\x07cluster\x05local\0\0\x01\0\x01";
    let ask = async {
        let (socket, mut reply) = (UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0)).await?, [0; 512]);
        socket.connect((server, 53)).await?;
        socket.send(&[HEADER, QUESTION].concat()).await?;
        socket.recv(&mut reply).await?;
        let answers = u16::from_be_bytes([reply[6], reply[7]]);
        io::Result::Ok(answers > 0)
    };
    matches!(tokio::time::timeout(patience, ask).await, Ok(Ok(true)))
}
