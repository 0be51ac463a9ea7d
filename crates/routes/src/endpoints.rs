//! The pods behind a Route, and each one's share of its traffic.

use std::collections::{BTreeMap, BTreeSet};
use std::net::{Ipv4Addr, SocketAddrV4};

use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::{Entry, Key};

/// What is read of an EndpointSlice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Slice {
    service: String,
    ports: Vec<(String, u16)>,
    ready: Vec<Ipv4Addr>,
}

impl Slice {
    /// With those of its ready addresses that a Route `may_reach`.
    pub fn read(slice: EndpointSlice, may_reach: impl Fn(Ipv4Addr) -> bool) -> Option<Self> {
        let ports =
            slice.ports.into_iter().flatten().filter(|port| port.protocol.as_deref().is_none_or(|it| it == "TCP"));
        let ready = slice.endpoints.iter().filter(|it| it.conditions.as_ref().and_then(|it| it.ready) != Some(false));
        let ready = ready.filter_map(|endpoint| endpoint.addresses.first()?.parse().ok());
        Some(Self {
            service: slice.metadata.labels?.remove("kubernetes.io/service-name")?,
            ports: ports
                .filter_map(|port| Some((port.name.unwrap_or_default(), port.port?.try_into().ok()?)))
                .collect(),
            ready: ready.filter(|address| may_reach(*address)).collect(),
        })
    }
}

/// The slices of each Service.
pub struct Services<'a>(BTreeMap<(&'a str, &'a str), Vec<&'a Slice>>);

/// One pod's port.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Server<'a> {
    pub(crate) service: &'a str,
    pub(crate) address: SocketAddrV4,
    pub(crate) weight: u32,
}

impl<'a> Services<'a> {
    /// `slices` are by their own names.
    pub fn new(slices: &'a BTreeMap<Key, Slice>) -> Self {
        let mut services = BTreeMap::<_, Vec<_>>::new();
        for ((namespace, _), slice) in slices {
            services.entry((namespace.as_str(), slice.service.as_str())).or_default().push(slice);
        }
        Self(services)
    }

    /// A Service's weight is divided among its pods, however many each has. HAProxy takes weights from 1 to 256.
    pub fn servers<'e>(&self, entry: &'e Entry) -> Vec<Server<'e>> {
        let is_chosen = |(name, number): &&(String, u16)| match &entry.port {
            Some(IntOrString::String(wanted)) => name == wanted || number.to_string() == *wanted,
            Some(IntOrString::Int(wanted)) => i32::from(*number) == *wanted,
            None => true,
        };
        let mut shares = Vec::new();
        for (service, weight) in entry.targets.iter().filter(|(_, weight)| *weight > 0) {
            let mut addresses = BTreeSet::new();
            for slice in self.0.get(&(entry.key.0.as_str(), service.as_str())).into_iter().flatten() {
                for (_, port) in slice.ports.iter().filter(is_chosen) {
                    addresses.extend(slice.ready.iter().map(|address| SocketAddrV4::new(*address, *port)));
                }
            }
            let share = f64::from(*weight) / addresses.len() as f64;
            shares.extend(addresses.into_iter().map(|address| (service.as_str(), address, share)));
        }
        let most = shares.iter().map(|(.., share)| *share).fold(0.0, f64::max);
        // Equal weights of 1 cost HAProxy the least memory.
        let scale = if shares.iter().all(|(.., share)| *share == most) { 1.0 } else { 256.0 };
        let weighed = |(service, address, share): (&'e str, _, f64)| Server {
            service,
            address,
            weight: ((share / most * scale).round() as u32).max(1),
        };
        shares.into_iter().map(weighed).collect()
    }
}

/// A server at which nothing is ever asked, for checking an entry's settings.
pub fn stand_in(entry: &Entry) -> Vec<Server<'_>> {
    let address = SocketAddrV4::new(Ipv4Addr::LOCALHOST, 1);
    entry.targets.first().map(|target| Server { service: &target.0, address, weight: 1 }).into_iter().collect()
}
