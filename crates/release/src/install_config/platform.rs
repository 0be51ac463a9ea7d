//! Which platform the cluster is on, and that platform's settings.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::Deserialize;

use super::dns::is_label;
use super::features::Features;
use super::field::{Fault, Field};

/// The name of the `external` platform that Garboard itself provides.
const LOCAL_CLOUD: &str = "garboard";

pub(super) type Written = BTreeMap<Kind, Section>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Kind {
    AlibabaCloud,
    Aws,
    Azure,
    BareMetal,
    External,
    Gcp,
    IbmCloud,
    Libvirt,
    #[default]
    None,
    Nutanix,
    OpenStack,
    Ovirt,
    PowerVc,
    PowerVs,
    VSphere,
}

/// The keys of all platforms together. The schema says which platform has which.
#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Section {
    pub region: Option<String>,
    pub zone: Option<String>,
    #[serde(rename = "projectID")]
    pub project_id: Option<String>,
    pub lb_type: Option<String>,
    pub cloud_name: Option<String>,
    pub arm_endpoint: Option<String>,
    pub resource_group_name: Option<String>,
    pub network_resource_group_name: Option<String>,
    pub platform_name: Option<String>,
    pub cloud_controller_manager: Option<String>,
    pub load_balancer: LoadBalancer,
    #[serde(rename = "apiVIP", alias = "api_vip")]
    api_vip: Option<String>,
    #[serde(rename = "apiVIPs", alias = "api_vips")]
    api_vips: Vec<String>,
    #[serde(rename = "ingressVIP", alias = "ingress_vip")]
    ingress_vip: Option<String>,
    #[serde(rename = "ingressVIPs", alias = "ingress_vips")]
    ingress_vips: Vec<String>,
}

#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
pub(super) struct LoadBalancer {
    #[serde(rename = "type")]
    pub manager: Option<String>,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Platform {
    pub kind: Kind,
    pub section: Section,
    pub api_vips: Vec<IpAddr>,
    pub ingress_vips: Vec<IpAddr>,
}

impl Platform {
    pub(super) fn is_local_cloud(&self) -> bool {
        self.kind == Kind::External && self.section.platform_name.as_deref() == Some(LOCAL_CLOUD)
    }

    /// The local cloud's nodes take no pod until its controller has initialised them, so that cannot be switched off.
    pub(super) fn with_needs_met(mut self, features: &Features) -> Result<Self, Fault> {
        if !self.is_local_cloud() {
            return Ok(self);
        }
        if self.section.cloud_controller_manager.get_or_insert_with(|| "External".into()) != "External" {
            let field = Field::of("platform.external.cloudControllerManager");
            return Err(field.fault(format!("the platform {LOCAL_CLOUD} always has one; remove this key")));
        }
        if !features.enables("CloudControllerManager") {
            let fix = "add it to additionalEnabledCapabilities";
            let message = format!("the platform {LOCAL_CLOUD} requires CloudControllerManager; {fix}");
            return Err(Field::of("capabilities").fault(message));
        }
        Ok(self)
    }
}

impl Kind {
    /// The key under `platform`.
    fn key(self) -> String {
        format!("{self:?}").to_ascii_lowercase()
    }

    /// The type in Infrastructure.
    pub(super) fn api_name(self) -> &'static str {
        match self {
            Self::AlibabaCloud => "AlibabaCloud",
            Self::Aws => "AWS",
            Self::Azure => "Azure",
            Self::BareMetal => "BareMetal",
            Self::External => "External",
            Self::Gcp => "GCP",
            Self::IbmCloud => "IBMCloud",
            Self::Libvirt => "Libvirt",
            Self::None => "None",
            Self::Nutanix => "Nutanix",
            Self::OpenStack | Self::PowerVc => "OpenStack",
            Self::Ovirt => "oVirt",
            Self::PowerVs => "PowerVS",
            Self::VSphere => "VSphere",
        }
    }
}

pub(super) fn choose(mut written: Written) -> Result<(Kind, Section), Fault> {
    // The installer stores a PowerVC cluster's config with an OpenStack section beside it.
    if written.contains_key(&Kind::PowerVc) {
        written.remove(&Kind::OpenStack);
    }
    let field = Field::of("platform");
    let (kind, section) = written.pop_first().ok_or_else(|| field.fault("missing; name one, such as `none: {}`"))?;
    match written.pop_first() {
        Some((other, _)) => Err(field.key(&other.key()).fault(format!("{} is also given; keep one", kind.key()))),
        None => Ok((kind, section)),
    }
}

impl Section {
    pub(super) fn check(self, kind: Kind, machine_networks: &[IpNet]) -> Result<Platform, Fault> {
        let field = Field::of("platform").key(&kind.key());
        if self.region.as_deref().is_some_and(|region| !is_label(region)) {
            return Err(field.key("region").fault("not a region; use letters, digits and hyphens, as in us-east-1"));
        }
        let (api_key, ingress_key) =
            if kind == Kind::Ovirt { ("api_vip", "ingress_vip") } else { ("apiVIP", "ingressVIP") };
        let mut api_vips = vips(&field, api_key, self.api_vip.as_deref(), &self.api_vips)?;
        let mut ingress_vips = vips(&field, ingress_key, self.ingress_vip.as_deref(), &self.ingress_vips)?;

        if matches!(kind, Kind::OpenStack | Kind::PowerVc)
            && self.load_balancer.manager.as_deref() != Some("UserManaged")
        {
            for (vips, offset) in [(&mut api_vips, 5), (&mut ingress_vips, 7)] {
                if vips.is_empty() {
                    vips.extend(machine_networks.first().and_then(|network| nth_address(*network, offset)));
                }
            }
        }
        Ok(Platform { kind, section: self, api_vips, ingress_vips })
    }
}

/// Reads a list of virtual addresses, or the deprecated single one, whose key lacks the final `s`.
fn vips(section: &Field, single_key: &str, single: Option<&str>, list: &[String]) -> Result<Vec<IpAddr>, Fault> {
    let parse = |field: &Field, text: &str| {
        text.parse::<IpAddr>().map_err(|_| field.fault("not an IP address; write one such as 192.168.1.5"))
    };
    let mut addresses: Vec<IpAddr> = Vec::new();
    for (index, text) in list.iter().enumerate() {
        let field = section.key(&format!("{single_key}s")).index(index);
        let address = parse(&field, text)?;
        if addresses.iter().any(|earlier| earlier.is_ipv4() == address.is_ipv4()) {
            return Err(field.fault("there can be one address for each of IPv4 and IPv6; remove this one"));
        }
        addresses.push(address);
    }
    let field = section.key(single_key);
    match single.map(|text| parse(&field, text)).transpose()? {
        Some(address) if addresses.is_empty() => Ok(vec![address]),
        Some(address) if !addresses.contains(&address) => {
            Err(field.fault(format!("{address} is not in {single_key}s, which replaces this key; remove one of them")))
        }
        _ => Ok(addresses),
    }
}

fn nth_address(network: IpNet, offset: u8) -> Option<IpAddr> {
    let address = match network.network() {
        IpAddr::V4(first) => IpAddr::V4(first.to_bits().checked_add(offset.into())?.into()),
        IpAddr::V6(first) => IpAddr::V6(first.to_bits().checked_add(offset.into())?.into()),
    };
    network.contains(&address).then_some(address)
}
