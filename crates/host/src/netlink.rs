//! Links, addresses and routes of one network namespace.

mod diversion;

use std::io;
use std::net::Ipv4Addr;

use futures::TryStreamExt;
use ipnet::{IpNet, Ipv4Net};
use rtnetlink::packet_route::route::{RouteAddress, RouteAttribute, RouteMessage, RouteType};
use rtnetlink::{Handle, LinkBridge, LinkMessageBuilder, LinkUnspec, LinkVeth, RouteMessageBuilder};
use rustix::io::Errno;

pub use self::diversion::Diversion;
use crate::namespace::Network;

/// Acts on the namespace in which it was opened, wherever its thread goes afterwards.
pub struct Netlink(Handle);

/// Whether the kernel has IPv6.
pub fn has_ipv6() -> bool {
    std::path::Path::new("/proc/sys/net/ipv6").exists()
}

fn plain(error: rtnetlink::Error) -> io::Error {
    match error {
        rtnetlink::Error::NetlinkError(message) => message.to_io(),
        other => io::Error::other(other),
    }
}

fn link(name: &str) -> LinkMessageBuilder<LinkUnspec> {
    LinkUnspec::new_with_name(name)
}

fn route(to: Ipv4Net) -> RouteMessageBuilder<Ipv4Addr> {
    RouteMessageBuilder::<Ipv4Addr>::new().destination_prefix(to.network(), to.prefix_len())
}

impl Netlink {
    /// For this thread's namespace.
    pub fn open() -> io::Result<Self> {
        let (connection, handle, _) = rtnetlink::new_connection()?;
        // It ends when the handle is dropped.
        tokio::spawn(connection);
        Ok(Self(handle))
    }

    async fn index(&self, name: &str) -> io::Result<u32> {
        let found = self.0.link().get().match_name(name).execute().try_next().await.map_err(plain)?;
        Ok(found.ok_or(Errno::NODEV)?.header.index)
    }

    async fn set(&self, change: LinkMessageBuilder<LinkUnspec>) -> io::Result<()> {
        self.0.link().set(change.build()).execute().await.map_err(plain)
    }

    /// Brings a link up.
    pub async fn raise(&self, name: &str) -> io::Result<()> {
        self.set(link(name).up()).await
    }

    /// Makes a bridge.
    pub async fn add_bridge(&self, name: &str) -> io::Result<()> {
        self.0.link().add(LinkBridge::new(name).build()).execute().await.map_err(plain)
    }

    /// Makes a pair of links: `port`, on `bridge` in here, and `far_end` in another namespace.
    pub async fn plug(&self, bridge: &str, port: &str, far_end: &str, into: &Network) -> io::Result<()> {
        // The kernel takes its time over the links of a namespace that has ended.
        self.remove(port).await?;
        let pair = LinkVeth::new(far_end, port).setns_by_fd(into.descriptor());
        self.0.link().add(pair.build()).execute().await.map_err(plain)?;
        self.set(link(port).controller(self.index(bridge).await?).up()).await
    }

    /// Gives a link its address, and brings it up.
    pub async fn configure(&self, name: &str, address: Ipv4Addr, network: Ipv4Net) -> io::Result<()> {
        // A link that is made anew keeps its hardware address, so its neighbours need not notice.
        self.set(link(name).address([&[0x0a, 0x58][..], &address.octets()].concat()).up()).await?;
        self.add_address(name, IpNet::new(address.into(), network.prefix_len()).map_err(io::Error::other)?).await
    }

    /// Gives a link another hardware address.
    pub async fn rebrand(&self, name: &str, hardware: [u8; 6]) -> io::Result<()> {
        self.set(link(name).address(hardware.into())).await
    }

    /// Gives a link an address, unless it has that.
    pub async fn add_address(&self, name: &str, address: IpNet) -> io::Result<()> {
        let request = self.0.address().add(self.index(name).await?, address.addr(), address.prefix_len());
        request.replace().execute().await.map_err(plain)
    }

    /// Removes a link, if it is there.
    pub async fn remove(&self, name: &str) -> io::Result<()> {
        match async { self.0.link().del(self.index(name).await?).execute().await.map_err(plain) }.await {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::NODEV) => Ok(()),
            other => other,
        }
    }

    /// Sends what is for `to` through `gateway`, whichever way it went before.
    pub async fn route(&self, to: Ipv4Net, gateway: Ipv4Addr) -> io::Result<()> {
        self.0.route().add(route(to).gateway(gateway).build()).replace().execute().await.map_err(plain)
    }

    /// Removes the route to `to`, if there is one.
    pub async fn unroute(&self, to: Ipv4Net) -> io::Result<()> {
        match self.0.route().del(route(to).build()).execute().await.map_err(plain) {
            Err(error) if Errno::from_io_error(&error) == Some(Errno::SRCH) => Ok(()),
            other => other,
        }
    }

    /// Refuses what is for `to`, unless a narrower route takes it.
    pub async fn refuse(&self, to: Ipv4Net) -> io::Result<()> {
        self.0.route().add(route(to).kind(RouteType::Unreachable).build()).execute().await.map_err(plain)
    }

    /// The IPv4 networks that have a route, in any table.
    pub async fn routed(&self) -> io::Result<Vec<Ipv4Net>> {
        let destination = |route: &RouteMessage| {
            route.attributes.iter().find_map(|attribute| match attribute {
                RouteAttribute::Destination(RouteAddress::Inet(address)) => {
                    Ipv4Net::new(*address, route.header.destination_prefix_length).ok()
                }
                _ => None,
            })
        };
        let routes = self.0.route().get(RouteMessageBuilder::<Ipv4Addr>::new().build()).execute();
        Ok(routes.try_collect::<Vec<_>>().await.map_err(plain)?.iter().filter_map(destination).collect())
    }
}
