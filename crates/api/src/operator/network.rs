use kube::CustomResource;
use schemars::transform::Transform;
use serde_json::json;

use super::{MANAGEMENT_STATES, log_level};
use crate::Extra;
use crate::config::{ClusterNetworkEntry, Condition};
use crate::schema::{at_least, both, default, each, items, keyed_by, length, one_of, only_when, require, rule};

/// An IPv4 network that leaves room for OVN's own addresses.
fn ipv4_subnet(longest_prefix: u8) -> impl Transform {
    let cel = format!(
        "isCIDR(self) && !self.contains(':') && !self.startsWith('0.') && cidr(self).prefixLength() <= {longest_prefix}"
    );
    both(
        length(0, 18),
        rule(&cel, &format!("must be an IPv4 network of /{longest_prefix} or larger, outside 0.0.0.0/8")),
    )
}

/// An IPv6 network that leaves room for OVN's own addresses.
fn ipv6_subnet() -> impl Transform {
    let cel = "isCIDR(self) && self.contains(':') && cidr(self).prefixLength() <= 125";
    both(length(0, 48), rule(cel, "must be an IPv6 network of /125 or larger"))
}

objects! {
    /// How the pod network is set up.
    #[derive(Default, CustomResource)]
    #[kube(group = "operator.openshift.io", version = "v1", kind = "Network")]
    #[kube(doc = "The network operator's settings. The one that counts is named `cluster`.")]
    #[kube(status = "NetworkStatus", derive = "Default", derive = "PartialEq")]
    #[kube(attr = "cfg_attr(true, serde(default))")]
    #[schema(rule("has(self.additionalRoutingCapabilities) \
        || self.?defaultNetwork.?ovnKubernetesConfig.?routeAdvertisements.orValue('') != 'Enabled'",
        "routeAdvertisements needs the FRR provider in additionalRoutingCapabilities"))]
    pub struct NetworkSpec {
        /// Whether the operator acts.
        #[schema(one_of(MANAGEMENT_STATES))]
        pub management_state: Option<String>,
        /// How much the operands log.
        #[schema(log_level())]
        pub log_level: Option<String>,
        /// How much the operator logs.
        #[schema(log_level())]
        pub operator_log_level: Option<String>,
        /// The ranges that pods get addresses from.
        pub cluster_network: Vec<ClusterNetworkEntry>,
        /// The ranges that Services get addresses from.
        pub service_network: Vec<String>,
        /// The network that every pod is on.
        pub default_network: Option<DefaultNetwork>,
        /// Turns connectivity checks off.
        #[schema(default(false))]
        pub disable_network_diagnostics: bool,
        /// Routing daemons to deploy.
        pub additional_routing_capabilities: Option<RoutingCapabilities>,
        /// A change of MTU or plugin that is under way.
        pub migration: Option<NetworkMigration>,
        ..
    }

    /// The network that every pod is on.
    #[derive(Default)]
    pub struct DefaultNetwork {
        /// The plugin.
        #[serde(rename = "type")]
        pub type_: Option<String>,
        /// Settings for OVNKubernetes.
        pub ovn_kubernetes_config: Option<OvnKubernetesConfig>,
        ..
    }

    /// Settings for OVNKubernetes.
    #[derive(Default)]
    pub struct OvnKubernetesConfig {
        /// The MTU between pods.
        #[schema(at_least(0))]
        pub mtu: Option<i32>,
        /// The overlay's UDP port.
        #[schema(at_least(1))]
        pub geneve_port: Option<i32>,
        /// Encryption between nodes.
        #[schema(default(json!({"mode": "Disabled"})))]
        pub ipsec_config: Option<IpsecConfig>,
        /// How traffic leaves a node.
        pub gateway_config: Option<GatewayConfig>,
        /// OVN's internal IPv4 networks.
        pub ipv4: Option<OvnIpv4>,
        /// OVN's internal IPv6 networks.
        pub ipv6: Option<OvnIpv6>,
        /// Whether pod networks are announced over BGP.
        #[schema(one_of(&["", "Enabled", "Disabled"]))]
        pub route_advertisements: Option<String>,
        ..
    }

    /// Encryption between nodes.
    #[derive(Default)]
    #[schema(only_when("full", "mode", "Full"), rule("has(self.mode) || oldSelf == self", "a change must give a mode"))]
    pub struct IpsecConfig {
        /// External only installs IPsec on nodes; Full also encrypts pod traffic. Absent, in older objects, means Full.
        #[schema(one_of(&["Disabled", "External", "Full"]))]
        pub mode: Option<String>,
        /// Settings for Full.
        pub full: Option<IpsecFull>,
        ..
    }

    /// Settings for encrypted pod traffic.
    #[derive(Default)]
    #[schema(require("encapsulation"))]
    pub struct IpsecFull {
        /// Whether ESP is wrapped in UDP always, or only across NAT.
        #[schema(one_of(&["Always", "Auto"]))]
        pub encapsulation: Option<String>,
        ..
    }

    /// How traffic leaves a node.
    #[derive(Default)]
    // Existing clusters hold other values, so only a change is checked.
    #[schema(rule("self.?ipForwarding.orValue('') in ['', 'Restricted', 'Global', oldSelf.?ipForwarding.orValue('')]",
        "ipForwarding must be Restricted or Global"))]
    pub struct GatewayConfig {
        /// Sends it through the host's routing table.
        #[schema(default(false))]
        pub routing_via_host: bool,
        /// Whether nodes forward only the cluster's traffic, or any.
        #[schema(length(0, 64))]
        pub ip_forwarding: Option<String>,
        /// For IPv4.
        pub ipv4: Option<GatewayIpv4>,
        /// For IPv6.
        pub ipv6: Option<GatewayIpv6>,
        ..
    }

    /// A gateway's IPv4 settings.
    #[derive(Default)]
    pub struct GatewayIpv4 {
        /// Addresses for traffic between the host and Services.
        #[schema(ipv4_subnet(29))]
        pub internal_masquerade_subnet: Option<String>,
        ..
    }

    /// A gateway's IPv6 settings.
    #[derive(Default)]
    pub struct GatewayIpv6 {
        /// Addresses for traffic between the host and Services.
        #[schema(ipv6_subnet())]
        pub internal_masquerade_subnet: Option<String>,
        ..
    }

    /// OVN's internal IPv4 networks.
    #[derive(Default)]
    pub struct OvnIpv4 {
        /// Between a node's routers.
        #[schema(ipv4_subnet(30))]
        pub internal_join_subnet: Option<String>,
        /// Between nodes.
        #[schema(ipv4_subnet(30))]
        pub internal_transit_switch_subnet: Option<String>,
        ..
    }

    /// OVN's internal IPv6 networks.
    #[derive(Default)]
    pub struct OvnIpv6 {
        /// Between a node's routers.
        #[schema(ipv6_subnet())]
        pub internal_join_subnet: Option<String>,
        /// Between nodes.
        #[schema(ipv6_subnet())]
        pub internal_transit_switch_subnet: Option<String>,
        ..
    }

    /// Routing daemons to deploy.
    #[derive(Default)]
    #[schema(require("providers"))]
    pub struct RoutingCapabilities {
        /// Only FRR exists.
        #[schema(items(1, 1), each(one_of(&["FRR"])))]
        pub providers: Vec<String>,
        ..
    }

    /// A change of MTU or plugin.
    #[derive(Default)]
    #[schema(rule("self.?mode.orValue('') == 'Live' || !has(self.mtu) || self.?networkType.orValue('') == ''",
        "only a Live migration can change the plugin and the MTU together"))]
    pub struct NetworkMigration {
        /// The plugin to move to.
        pub network_type: Option<String>,
        /// Whether pods keep their network meanwhile.
        #[schema(one_of(&["", "Live", "Offline"]))]
        pub mode: Option<String>,
        /// The MTUs to move from and to.
        pub mtu: Option<Extra>,
        ..
    }

    /// What the network operator reports.
    #[derive(Default)]
    pub struct NetworkStatus {
        /// The generation of the spec that this status answers.
        pub observed_generation: Option<i64>,
        /// Available, Progressing and Degraded.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<Condition>,
        /// The version that has finished rolling out.
        pub version: Option<String>,
        ..
    }
}
