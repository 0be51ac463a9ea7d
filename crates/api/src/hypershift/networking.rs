//! The parts of HostedCluster that concern names and addresses.

use schemars::transform::Transform;
use serde_json::json;

use crate::schema::{
    cidr, default, dns_name, exactly_when, immutable, items, length, one_of, only_when, pattern, range, rule,
};

/// Two lists of networks that share no entry. The controller finds the overlaps that are not this plain.
fn apart(first: &str, second: &str) -> impl Transform + use<> {
    rule(
        &format!("!has(self.{first}) || !self.{first}.exists(a, self.{second}.exists(b, a.cidr == b.cidr))"),
        &format!("{first} and {second} have a network in common"),
    )
}

objects! {
    /// A hosted cluster's domain.
    #[derive(Default)]
    pub struct HostedDns {
        /// All of its names are under this one.
        #[schema(dns_name(), rule("oldSelf in ['', self]", "cannot be changed once it is set"))]
        pub base_domain: String,
        /// What goes before the base domain; the cluster's name if absent.
        #[schema(dns_name(), immutable())]
        pub base_domain_prefix: Option<String>,
        ..
    }

    /// A hosted cluster's address ranges and network plugin.
    #[derive(Default)]
    #[schema(apart("machineNetwork", "clusterNetwork"), apart("machineNetwork", "serviceNetwork"))]
    #[schema(apart("clusterNetwork", "serviceNetwork"))]
    #[schema(rule("self.networkType == 'Other' || self.?allocateNodeCIDRs.orValue('') != 'Enabled'",
        "allocateNodeCIDRs needs networkType to be Other"))]
    pub struct HostedNetworking {
        /// The plugin.
        #[schema(one_of(&["OVNKubernetes", "OpenShiftSDN", "Calico", "Other"]), default("OVNKubernetes"))]
        pub network_type: Option<String>,
        /// The ranges that nodes are in.
        #[schema(items(1, 2), immutable())]
        pub machine_network: Vec<AddressRange>,
        /// The ranges that pods get addresses from.
        #[schema(items(1, 2), default(json!([{"cidr": "10.132.0.0/14"}])), immutable())]
        pub cluster_network: Vec<AddressRange>,
        /// The ranges that Services get addresses from.
        #[schema(items(1, 2), default(json!([{"cidr": "172.31.0.0/16"}])), immutable())]
        pub service_network: Vec<AddressRange>,
        /// Whether the controller manager gives each node a pod range.
        #[serde(rename = "allocateNodeCIDRs")]
        #[schema(one_of(&["Enabled", "Disabled"]))]
        pub allocate_node_cidrs: Option<String>,
        ..
    }

    /// A range of addresses.
    #[derive(Default)]
    pub struct AddressRange {
        /// The range.
        #[schema(cidr())]
        pub cidr: String,
        /// For pods, the prefix length of each node's share.
        pub host_prefix: Option<i32>,
        ..
    }

    /// How one service of the control plane is reached.
    #[derive(Default)]
    pub struct ServicePublishing {
        /// The service.
        #[schema(one_of(&["APIServer", "OAuthServer", "OIDC", "Konnectivity", "Ignition", "OVNSbDb"]))]
        pub service: String,
        /// The way.
        pub service_publishing_strategy: PublishingStrategy,
        ..
    }

    /// A way to expose a service.
    #[derive(Default)]
    #[schema(exactly_when("nodePort", "type", "NodePort"))]
    #[schema(only_when("loadBalancer", "type", "LoadBalancer"), only_when("route", "type", "Route"))]
    pub struct PublishingStrategy {
        /// Which way.
        #[serde(rename = "type")]
        #[schema(one_of(&["LoadBalancer", "NodePort", "Route", "None", "S3"]))]
        pub type_: String,
        /// For NodePort.
        pub node_port: Option<NodePortPublishing>,
        /// For LoadBalancer.
        pub load_balancer: Option<HostnamePublishing>,
        /// For Route.
        pub route: Option<HostnamePublishing>,
        ..
    }

    /// A port on the management cluster's nodes.
    #[derive(Default)]
    pub struct NodePortPublishing {
        /// A name or address that leads to those nodes.
        #[schema(length(1, 253), pattern(r"^([[:alnum:]]([-.[:alnum:]]*[[:alnum:]])?|[[:xdigit:]]*:[:.[:xdigit:]]+)$"))]
        pub address: String,
        /// The port; allocated if absent.
        #[schema(range(0, 65535))]
        pub port: Option<i32>,
        ..
    }

    /// A name for a load balancer or route.
    #[derive(Default)]
    pub struct HostnamePublishing {
        /// The name.
        #[schema(dns_name())]
        pub hostname: Option<String>,
        ..
    }
}
