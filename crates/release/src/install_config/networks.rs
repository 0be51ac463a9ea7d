//! The machine, pod and service networks.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};
use serde::{Deserialize, Serialize};

use super::field::{Fault, Field};
use super::platform::Kind;
use crate::capability::{UnknownName, nearest};

const DEFAULT_TYPE: &str = "OVNKubernetes";
const USUAL_SERVICES: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(172, 30, 0, 0), 16);
const USUAL_PODS: (Ipv4Net, u8) = (Ipv4Net::new_assert(Ipv4Addr::new(10, 128, 0, 0), 14), 23);
const DEFAULT_SERVICE: IpNet = IpNet::V4(USUAL_SERVICES);
const DEFAULT_CLUSTER: ClusterNetwork =
    ClusterNetwork { cidr: IpNet::V4(USUAL_PODS.0), host_prefix: USUAL_PODS.1 as u32 };

/// Infrastructure lists no more machine networks than this.
const MAX_ENTRIES: usize = 32;

/// kube-apiserver needs eight addresses, and up to 1.33 it refuses more than 2^20.
const SERVICE_HOST_BITS: (u8, u8) = (3, 20);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Written {
    network_type: Option<String>,
    machine_network: Vec<Entry>,
    cluster_network: Vec<Entry>,
    service_network: Vec<String>,
    ovn_kubernetes_config: serde_json::Value,
    #[serde(rename = "type")]
    old_type: Option<String>,
    #[serde(rename = "machineCIDR")]
    old_machine_cidr: Option<String>,
    #[serde(rename = "clusterNetworks")]
    old_cluster_networks: Vec<Entry>,
    #[serde(rename = "serviceCIDR")]
    old_service_cidr: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Entry {
    cidr: String,
    host_prefix: u32,
    host_subnet_length: u32,
}

/// No list is empty, and no two networks overlap.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Networks {
    pub network_type: String,
    pub machine: Vec<IpNet>,
    pub cluster: Vec<ClusterNetwork>,
    pub service: Vec<IpNet>,
    pub ipsec_mode: Option<String>,
}

#[derive(Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ClusterNetwork {
    pub cidr: IpNet,
    host_prefix: u32,
}

/// A network and the field that gave it.
type Placed = (Field, IpNet);

impl Default for Networks {
    fn default() -> Self {
        Self {
            network_type: DEFAULT_TYPE.to_owned(),
            machine: vec![default_machine_network(Kind::None)],
            cluster: vec![DEFAULT_CLUSTER],
            service: vec![DEFAULT_SERVICE],
            ipsec_mode: None,
        }
    }
}

fn as_ipv4(network: &IpNet) -> Option<Ipv4Net> {
    if let IpNet::V4(network) = network { Some(*network) } else { None }
}

impl Networks {
    pub(super) fn ipv4_services(&self) -> Ipv4Net {
        self.service.iter().find_map(as_ipv4).unwrap_or(USUAL_SERVICES)
    }

    pub(super) fn ipv4_pods(&self) -> (Ipv4Net, u8) {
        let usable = |entry: &ClusterNetwork| Some((as_ipv4(&entry.cidr)?, entry.host_prefix.try_into().ok()?));
        self.cluster.iter().find_map(usable).unwrap_or(USUAL_PODS)
    }

    pub(super) fn preferred_service_network(&self) -> IpNet {
        let ipv4 = self.service.iter().find(|network| network.addr().is_ipv4());
        ipv4.or(self.service.first()).copied().unwrap_or(DEFAULT_SERVICE)
    }
}

impl Written {
    pub(super) fn check(self, platform: Kind, warnings: &mut Vec<Fault>) -> Result<Networks, Fault> {
        let (cluster_key, cluster_entries) = match self.cluster_network.is_empty() {
            true => ("clusterNetworks", &self.old_cluster_networks),
            false => ("clusterNetwork", &self.cluster_network),
        };
        let cluster = entries(cluster_key, cluster_entries)?;
        if !self.old_cluster_networks.is_empty() && !self.cluster_network.is_empty() {
            warnings.push(superseded("clusterNetworks"));
        }
        let machine = entries("machineNetwork", &self.machine_network)?;
        let machine = or_deprecated(machine, "machineCIDR", self.old_machine_cidr, warnings)?;
        let service = self.service_network.iter().enumerate();
        let service = service.map(|(index, text)| parse(field("serviceNetwork").index(index), text));
        let service = service.collect::<Result<_, _>>()?;
        let service = or_deprecated(service, "serviceCIDR", self.old_service_cidr, warnings)?;
        check_services(&service)?;

        let default_machine = default_machine_network(platform);
        check_overlaps(&[
            ("machineNetwork", &machine, default_machine),
            ("clusterNetwork", &cluster, DEFAULT_CLUSTER.cidr),
            ("serviceNetwork", &service, DEFAULT_SERVICE),
        ])?;

        let cluster = cluster_entries.iter().zip(cluster).enumerate();
        let cluster = cluster.map(|(index, (entry, (_, cidr)))| entry.divide(cidr, &field(cluster_key).index(index)));
        Ok(Networks {
            network_type: network_type(self.network_type.or(self.old_type))?,
            machine: or_default(machine.into_iter().map(|(_, network)| network).collect(), default_machine),
            cluster: or_default(cluster.collect::<Result<_, _>>()?, DEFAULT_CLUSTER),
            service: or_default(service.into_iter().map(|(_, network)| network).collect(), DEFAULT_SERVICE),
            ipsec_mode: self.ovn_kubernetes_config["ipsecConfig"]["mode"].as_str().map(String::from),
        })
    }
}

impl Entry {
    /// Settles how much of a cluster network each node gets.
    fn divide(&self, cidr: IpNet, entry: &Field) -> Result<ClusterNetwork, Fault> {
        let (shortest, longest) = (u32::from(cidr.prefix_len()), u32::from(cidr.max_prefix_len()));
        let host_prefix = match (self.host_prefix, self.host_subnet_length) {
            (0, 0) => shortest.max(if cidr.addr().is_ipv4() { DEFAULT_CLUSTER.host_prefix } else { 64 }),
            (0, host_bits) => longest.saturating_sub(host_bits),
            (host_prefix, _) => host_prefix,
        };
        if !(shortest..=longest).contains(&host_prefix) {
            let message = format!("a node's /{host_prefix} does not fit in {cidr}; use {shortest} to {longest}");
            return Err(entry.key("hostPrefix").fault(message));
        }
        Ok(ClusterNetwork { cidr, host_prefix })
    }
}

/// Any plugin may be named, but operators compare the name exactly, so a near miss of OpenShift's own is a slip.
fn network_type(written: Option<String>) -> Result<String, Fault> {
    const OWN: [&str; 2] = [DEFAULT_TYPE, "OpenShiftSDN"];
    let name = written.unwrap_or_else(|| DEFAULT_TYPE.to_owned());
    if !name.is_ascii() || nearest(&name, &OWN).is_some_and(|own| own != name) {
        return Err(field("networkType").fault(UnknownName::new("network type", &name, &OWN)));
    }
    Ok(name)
}

fn entries(key: &str, entries: &[Entry]) -> Result<Vec<Placed>, Fault> {
    if entries.len() > MAX_ENTRIES {
        return Err(field(key).fault(format!("more than {MAX_ENTRIES} networks; merge some")));
    }
    entries.iter().enumerate().map(|(index, entry)| parse(field(key).index(index).key("cidr"), &entry.cidr)).collect()
}

fn or_deprecated(
    current: Vec<Placed>,
    old_key: &str,
    old: Option<String>,
    warnings: &mut Vec<Fault>,
) -> Result<Vec<Placed>, Fault> {
    let Some(old) = old.map(|text| parse(field(old_key), &text)).transpose()? else { return Ok(current) };
    if current.first().is_some_and(|(_, first)| *first != old.1) {
        warnings.push(superseded(old_key));
    }
    Ok(or_default(current, old))
}

fn superseded(old_key: &str) -> Fault {
    field(old_key).fault("ignored, because the key that replaces it is also given; remove it")
}

fn parse(field: Field, text: &str) -> Result<Placed, Fault> {
    // `IpNet` alone would take 010.0.0.0, which some programs read as octal and Kubernetes refuses.
    let strict = text.split_once('/').is_some_and(|(address, _)| address.parse::<IpAddr>().is_ok());
    match text.parse::<IpNet>() {
        Ok(network) if strict && network == network.trunc() => Ok((field, network)),
        Ok(network) if strict => Err(field.fault(format!("{network} has host bits set; write {}", network.trunc()))),
        _ => Err(field.fault("not a CIDR; write an address and a prefix length, such as 10.0.0.0/16")),
    }
}

fn check_services(services: &[Placed]) -> Result<(), Fault> {
    let (fewest, most) = SERVICE_HOST_BITS;
    for (index, (field, network)) in services.iter().enumerate() {
        if services[..index].iter().any(|(_, earlier)| earlier.addr().is_ipv4() == network.addr().is_ipv4()) {
            return Err(field.fault("kube-apiserver takes one service network for each of IPv4 and IPv6; remove this"));
        }
        let (shortest, longest) = (network.max_prefix_len() - most, network.max_prefix_len() - fewest);
        if !(shortest..=longest).contains(&network.prefix_len()) {
            return Err(field.fault(format!("kube-apiserver cannot use {network}; choose /{shortest} to /{longest}")));
        }
        if !is_routable(network.addr()) {
            return Err(
                field.fault(format!("{network} is reserved, so Services cannot use it; choose a private range"))
            );
        }
    }
    Ok(())
}

fn is_routable(address: IpAddr) -> bool {
    let special = match address {
        IpAddr::V4(address) => address.is_link_local(),
        IpAddr::V6(address) => address.is_unicast_link_local() || address.to_ipv4_mapped().is_some(),
    };
    !(special || address.is_unspecified() || address.is_loopback() || address.is_multicast())
}

/// Takes each kind of network's key, what the file gave for it, and its default.
fn check_overlaps(kinds: &[(&str, &[Placed], IpNet)]) -> Result<(), Fault> {
    // Defaults go first, so that the fault lands on a line that exists.
    let defaults = kinds.iter().filter(|(_, given, _)| given.is_empty());
    let mut earlier: Vec<_> = defaults.map(|(key, _, default)| (format!("the default {key}"), *default)).collect();
    for (field, network) in kinds.iter().flat_map(|(_, given, _)| *given) {
        if let Some((name, other)) =
            earlier.iter().find(|(_, other)| other.contains(network) || network.contains(other))
        {
            return Err(field.fault(format!("{network} overlaps {other}, {name}; change one of them")));
        }
        earlier.push((field.to_string(), *network));
    }
    Ok(())
}

fn default_machine_network(platform: Kind) -> IpNet {
    match platform {
        Kind::Libvirt => ipv4([192, 168, 126, 0], 24),
        Kind::PowerVs => ipv4([192, 168, 0, 0], 24),
        _ => ipv4([10, 0, 0, 0], 16),
    }
}

fn field(key: &str) -> Field {
    Field::of("networking").key(key)
}

fn or_default<T>(given: Vec<T>, default: T) -> Vec<T> {
    if given.is_empty() { vec![default] } else { given }
}

const fn ipv4([a, b, c, d]: [u8; 4], prefix_len: u8) -> IpNet {
    IpNet::V4(Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, d), prefix_len))
}
