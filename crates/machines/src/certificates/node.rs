//! What a Node says of itself. That proves nothing: it only tells where to ask, and what others may not have.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use k8s_openapi::api::core::v1 as core;

use super::hosts::{Addressed, Host, Hosts, Name};

/// What is read of a Node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    hosts: Hosts,
    pub(super) kubelet: Option<SocketAddr>,
}

impl Node {
    /// Keeps nothing that a heartbeat changes.
    pub fn read(node: core::Node) -> Self {
        let status = node.status.unwrap_or_default();
        let addresses = status.addresses.unwrap_or_default();
        let internal = addresses.iter().find(|entry| entry.type_ == "InternalIP");
        let ip = internal.and_then(|entry| entry.address.parse().ok()).map(|ip: IpAddr| ip.to_canonical());
        let port = status.daemon_endpoints.and_then(|all| u16::try_from(all.kubelet_endpoint?.port).ok());
        let hosts = addresses.iter().filter_map(|entry| Host::of_address(&entry.type_, &entry.address));
        Self {
            hosts: hosts.chain(node.metadata.name.map(|name| Name::new(&name).host())).collect(),
            kubelet: ip.filter(can_be_a_node).zip(port.filter(|port| *port != 0)).map(SocketAddr::from),
        }
    }
}

/// A node chooses where the approver connects to, and must not send it to a cloud's metadata service.
fn can_be_a_node(ip: &IpAddr) -> bool {
    let is_link_local = match ip {
        IpAddr::V4(ip) => ip.is_link_local(),
        IpAddr::V6(ip) => ip.is_unicast_link_local(),
    };
    !(is_link_local || ip.is_unspecified() || ip.is_multicast())
}

impl Addressed for Node {
    fn known_as(&self) -> Hosts {
        self.hosts.clone()
    }
}

/// A TLS handshake with a kubelet, to see the certificate that it has now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Dial {
    /// Where it listens. Its certificate has to be valid for this address.
    pub address: SocketAddr,
    /// What its certificate has to chain to, in PEM.
    pub authorities: Arc<str>,
}

/// How a [`Dial`] ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    /// There was no handshake.
    Unreachable,
    /// The certificate has expired, is for another address, or is from another authority.
    Untrusted,
    /// The kubelet holds this certificate, in DER, and it is valid.
    Trusted(Vec<u8>),
}
