//! The networks that a cluster really uses, given those of its install-config.

use garboard_machines::addressing::{Addressing, MOST_BESIDE_BALANCERS};
use garboard_release::install_config::InstallConfig;
use ipnet::{IpNet, Ipv4Net};

use crate::{Error, Record};

pub(crate) const ONLY_IPV4: &str = "the install-config asks for IPv6, but local nodes give pods and Services IPv4 only";

pub(crate) struct Networks {
    /// The API server's.
    pub services: Vec<IpNet>,
    /// Present if the cluster has a network for nodes.
    pub addressing: Option<Addressing>,
    /// Whether that falls short of the install-config.
    pub lacks_ipv6: bool,
}

impl Networks {
    pub fn of(config: &InstallConfig, record: &Record) -> Self {
        let addressing = record.nodes.network.map(|machines| addressing(config, machines));
        let only_ipv4 = vec![config.ipv4_service_network().into()];
        let services = if record.ipv4_services { only_ipv4 } else { config.service_networks().to_vec() };
        Self { services, lacks_ipv6: addressing.is_some() && config.asks_for_ipv6(), addressing }
    }

    /// Fails if the cluster's Services are of a kind that nodes cannot serve. Kubernetes cannot change that later.
    pub fn check_fit_for_nodes(&self) -> Result<(), Error> {
        match self.services.first() {
            Some(IpNet::V6(_)) => Err(Error::Input(
                "this cluster was created without real nodes and with IPv6 Services, which they cannot serve; create \
                 one with --nodes 1"
                    .into(),
            )),
            _ => Ok(()),
        }
    }
}

fn addressing(config: &InstallConfig, machines: Ipv4Net) -> Addressing {
    let (pods, host_prefix) = config.ipv4_pod_network();
    let ipv6_nodes = config.has_ipv6_machines() && garboard_host::netlink::has_ipv6();
    Addressing { machines, pods, host_prefix, services: config.ipv4_service_network(), ipv6_nodes }
}

/// How many real nodes the networks have room for.
pub(crate) fn most_real_nodes(config: &InstallConfig) -> u32 {
    let slots = addressing(config, Ipv4Net::default()).slots();
    if config.has_local_cloud() { slots.min(MOST_BESIDE_BALANCERS) } else { slots }
}
