//! What Infrastructure says of vCenters, zones and nodes' networks. Where it says nothing, the config's word stands.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::Facts;
use crate::config::yaml::Node;

/// OVN-Kubernetes gives every node this address.
const MASQUERADE_ADDRESS: &str = "fd69::2";

pub(super) fn describe(config: &mut Node, facts: &Facts<'_>) {
    let spec = facts.infrastructure.spec.platform_spec.as_ref().and_then(|spec| spec.vsphere.as_ref());
    let Some(spec) = spec.map(|spec| Value::from(spec.extra.clone())) else { return };
    set_vcenters(config, &spec);
    // With one failure domain, nodes need not carry the tags.
    if list(&spec["failureDomains"]).count() > 1 {
        *config.at("labels").at("zone") = Node::text("openshift-zone");
        *config.at("labels").at("region") = Node::text("openshift-region");
    }

    let mut not_nodes = Vec::new();
    if facts.service_networks.iter().any(|network| is_ipv6(network)) {
        let families = facts.service_networks.iter().map(|network| if is_ipv6(network) { "ipv6" } else { "ipv4" });
        *config.at("global").at("ipFamily") = Node::texts(families);
        let status = facts.platform_status().and_then(|status| status.vsphere.as_ref());
        let shared = status.into_iter().flat_map(|it| it.api_server_internal_ips.iter().chain(&it.ingress_ips));
        let shared = shared.map(String::as_str).chain([MASQUERADE_ADDRESS]);
        not_nodes.extend(shared.map(|address| format!("{address}/{}", if is_ipv6(address) { 128 } else { 32 })));
    }
    for (side, capitalised) in [("external", "External"), ("internal", "Internal")] {
        let networks = &spec["nodeNetworking"][side];
        let excluded = texts(&networks["excludeNetworkSubnetCidr"]).chain(not_nodes.iter().map(String::as_str));
        let settings = [
            (format!("{side}VmNetworkName"), networks["network"].as_str().unwrap_or_default().to_owned()),
            (format!("{side}NetworkSubnetCidr"), Vec::from_iter(texts(&networks["networkSubnetCidr"])).join(",")),
            (format!("exclude{capitalised}NetworkSubnetCidr"), Vec::from_iter(excluded).join(",")),
        ];
        for (key, value) in settings.iter().filter(|(_, value)| !value.is_empty()) {
            *config.at("nodes").at(key) = Node::text(value);
        }
    }
}

/// Those that Infrastructure lists, each with whatever else the config says of it.
fn set_vcenters(config: &mut Node, spec: &Value) {
    let mut listed: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for place in list(&spec["vcenters"]).chain(list(&spec["failureDomains"])) {
        let Some(server) = place["server"].as_str() else { continue };
        let datacenters = listed.entry(server).or_default();
        for name in texts(&place["datacenters"]).chain(place["topology"]["datacenter"].as_str()) {
            if !datacenters.contains(&name) {
                datacenters.push(name);
            }
        }
    }
    if listed.is_empty() {
        return;
    }
    let mut written = std::mem::replace(config.at("vcenter"), Node::EMPTY);
    for (server, datacenters) in listed {
        let vcenter = config.at("vcenter").at(server);
        vcenter.clone_from(written.at(server));
        *vcenter.at("server") = Node::text(server);
        *vcenter.at("datacenters") = Node::texts(datacenters);
        let port = list(&spec["vcenters"]).find(|it| it["server"] == server).and_then(|it| it["port"].as_u64());
        if let Some(port) = port.filter(|port| *port != 0) {
            *vcenter.at("port") = Node::Scalar(port.to_string());
        }
    }
}

fn is_ipv6(address: &str) -> bool {
    address.contains(':')
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn texts(value: &Value) -> impl Iterator<Item = &str> {
    list(value).filter_map(Value::as_str)
}
