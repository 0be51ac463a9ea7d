//! The network namespace that joins the nodes to each other, to the host and to the supervisor.

use std::convert::Infallible;
use std::io;
use std::net::{SocketAddr, SocketAddrV4};

use garboard_host::namespace::Network;
use garboard_host::netlink::Netlink;
use garboard_machines::addressing::Addressing;
use garboard_node::machine::{BRIDGE, Service};
use ipnet::IpNet;
use tokio::net::{TcpListener, TcpSocket, UdpSocket};
use tokio::sync::watch;

use crate::snapshot::Snapshot;

/// It has no default route, so nothing that is dialled from here can leave the cluster.
pub(super) struct Hub {
    pub network: Network,
    pub addressing: Addressing,
    netlink: Netlink,
}

impl Hub {
    /// Makes the hub, and on the host the link `uplink` to it. Both go when this process and the nodes have.
    pub async fn create(addressing: &Addressing, uplink: &str) -> io::Result<Self> {
        let network = Network::create()?;
        let netlink = network.enter(Netlink::open)?;
        // The supervisor calls the router by its address here.
        netlink.raise("lo").await?;
        netlink.add_bridge(BRIDGE).await?;
        netlink.configure(BRIDGE, addressing.hub(), addressing.machines).await?;
        let router = IpNet::new(addressing.router().into(), addressing.machines.prefix_len());
        netlink.add_address(BRIDGE, router.map_err(io::Error::other)?).await?;
        for slot in 0..addressing.slots() {
            netlink.route(addressing.pods_of(slot), addressing.node(slot)).await?;
        }
        netlink.plug(BRIDGE, "host", uplink, &Network::current()?).await?;
        Netlink::open()?.configure(uplink, addressing.host(), addressing.machines).await?;
        Ok(Self { network, addressing: *addressing, netlink })
    }

    fn address(&self, port: u16) -> SocketAddr {
        SocketAddrV4::new(self.addressing.hub(), port).into()
    }

    pub fn socket(&self) -> io::Result<TcpSocket> {
        self.network.enter(TcpSocket::new_v4)
    }

    pub fn listen(&self, port: u16) -> io::Result<TcpListener> {
        let socket = self.socket()?;
        socket.set_reuseaddr(true)?;
        socket.bind(self.address(port))?;
        socket.listen(1024)
    }

    pub fn bind(&self, port: u16) -> io::Result<UdpSocket> {
        let socket = self.network.enter(|| std::net::UdpSocket::bind(self.address(port)))?;
        socket.set_nonblocking(true)?;
        socket.try_into()
    }

    /// Sends what is for a Service to a node whose kube-proxy works. It stays with one for as long as it can, as a
    /// change breaks the open connections.
    pub async fn keep_services_routed(&self, mut snapshots: watch::Receiver<Snapshot>) -> Infallible {
        let mut chosen = None;
        loop {
            let able = snapshots.borrow_and_update().nodes_with(Service::KubeProxy);
            if let Some(slot) = able.first().filter(|_| chosen.is_none_or(|slot| !able.contains(&slot))) {
                match self.netlink.route(self.addressing.services, self.addressing.node(*slot)).await {
                    Ok(()) => chosen = Some(*slot),
                    Err(error) => tracing::warn!("cannot route to Services: {error}"),
                }
            }
            if snapshots.changed().await.is_err() {
                return std::future::pending().await;
            }
        }
    }
}
