//! The parts of Infrastructure that differ by platform.

use schemars::transform::Transform;
use serde_json::json;

use crate::schema::{
    at, both, cidr, default, each, immutable, ip, items, keyed_by, length, one_of, only_when, pattern, rule, set,
    set_at_creation, stays,
};

/// Every platform type that the API accepts.
pub const PLATFORMS: &[&str] = &[
    "",
    "AWS",
    "AlibabaCloud",
    "Azure",
    "BareMetal",
    "EquinixMetal",
    "External",
    "GCP",
    "IBMCloud",
    "KubeVirt",
    "Libvirt",
    "None",
    "Nutanix",
    "OpenStack",
    "PowerVS",
    "VSphere",
    "oVirt",
];

/// Virtual addresses: one, or one of each family.
fn virtual_ips() -> impl Transform {
    let cel = "self.all(a, isIP(a)) && (size(self) < 2 || ip(self[0]).family() != ip(self[1]).family())";
    both(both(items(0, 2), each(length(1, 39))), rule(cel, "must be IP addresses, no two of the same family"))
}

fn machine_networks() -> impl Transform {
    let distinct = rule("self.all(a, self.filter(b, a == b).size() == 1)", "a network is listed twice");
    both(both(items(0, 32), each(cidr())), distinct)
}

/// Constrains the keys and values of a list of tags.
fn tags(key: impl Transform, value: impl Transform) -> impl Transform {
    both(at("/items/properties/key", key), at("/items/properties/value", value))
}

fn text(max: u32, regex: &'static str) -> impl Transform {
    both(length(1, max), pattern(regex))
}

const AWS_TAG: &str = "^[-+=.:/@ _0-9A-Za-z]+$";

objects! {
    /// The administrator's settings for one platform.
    #[derive(Default)]
    pub struct PlatformSpec {
        /// The platform.
        #[serde(rename = "type")]
        #[schema(one_of(PLATFORMS))]
        pub type_: Option<String>,
        /// For AWS.
        pub aws: Option<AwsPlatformSpec>,
        /// For BareMetal.
        pub baremetal: Option<OnPremisePlatformSpec>,
        /// For External.
        pub external: Option<ExternalPlatformSpec>,
        /// For OpenStack.
        pub openstack: Option<OnPremisePlatformSpec>,
        /// For VSphere.
        pub vsphere: Option<OnPremisePlatformSpec>,
        ..
    }

    /// Settings for AWS.
    #[derive(Default)]
    pub struct AwsPlatformSpec {
        /// Replacements for AWS's own endpoints.
        pub service_endpoints: Vec<AwsServiceEndpoint>,
        ..
    }

    /// Where to reach one AWS service.
    #[derive(Default)]
    pub struct AwsServiceEndpoint {
        /// The service.
        #[schema(pattern("^[-0-9a-z]+$"))]
        pub name: Option<String>,
        /// An HTTPS URL.
        #[schema(pattern("^https://"))]
        pub url: Option<String>,
        ..
    }

    /// Settings for a platform where the cluster holds its own virtual addresses.
    #[derive(Default)]
    #[schema(stays("apiServerInternalIPs"), stays("ingressIPs"))]
    pub struct OnPremisePlatformSpec {
        /// The API server's virtual addresses.
        #[serde(rename = "apiServerInternalIPs")]
        #[schema(virtual_ips())]
        pub api_server_internal_ips: Option<Vec<String>>,
        /// The router's virtual addresses.
        #[serde(rename = "ingressIPs")]
        #[schema(virtual_ips())]
        pub ingress_ips: Option<Vec<String>>,
        /// The networks that nodes are on.
        #[schema(machine_networks())]
        pub machine_networks: Vec<String>,
        ..
    }

    /// Settings for a platform that a third party integrates.
    #[derive(Default)]
    pub struct ExternalPlatformSpec {
        /// The provider's name, for reports only.
        #[schema(default("Unknown"), rule("oldSelf in ['Unknown', self]", "cannot be changed once it is known"))]
        pub platform_name: Option<String>,
        ..
    }

    /// The platform in use.
    #[derive(Default)]
    pub struct PlatformStatus {
        /// The platform.
        #[serde(rename = "type")]
        #[schema(one_of(PLATFORMS))]
        pub type_: Option<String>,
        /// For AWS.
        pub aws: Option<AwsPlatformStatus>,
        /// For Azure.
        pub azure: Option<AzurePlatformStatus>,
        /// For BareMetal.
        pub baremetal: Option<OnPremisePlatformStatus>,
        /// For External.
        pub external: Option<ExternalPlatformStatus>,
        /// For GCP.
        pub gcp: Option<GcpPlatformStatus>,
        /// For Nutanix.
        pub nutanix: Option<OnPremisePlatformStatus>,
        /// For OpenStack.
        pub openstack: Option<OnPremisePlatformStatus>,
        /// For oVirt.
        pub ovirt: Option<OnPremisePlatformStatus>,
        /// For VSphere.
        pub vsphere: Option<OnPremisePlatformStatus>,
        ..
    }

    /// Details of AWS.
    #[derive(Default)]
    pub struct AwsPlatformStatus {
        /// The region of new resources.
        pub region: Option<String>,
        /// Replacements for AWS's own endpoints.
        pub service_endpoints: Vec<AwsServiceEndpoint>,
        /// Tags for new resources.
        #[schema(items(0, 25), tags(text(128, AWS_TAG), text(256, AWS_TAG)))]
        pub resource_tags: Vec<ResourceTag>,
        /// The address families of the cluster's AWS resources.
        #[schema(one_of(&["IPv4", "DualStackIPv4Primary", "DualStackIPv6Primary"]), default("IPv4"), immutable())]
        pub ip_family: Option<String>,
        /// Who resolves the load balancers' names.
        #[schema(default(json!({"dnsType": "PlatformDefault"})))]
        pub cloud_load_balancer_config: Option<CloudLoadBalancerConfig>,
        ..
    }

    /// Details of Azure.
    #[derive(Default)]
    #[schema(set_at_creation("resourceTags"))]
    pub struct AzurePlatformStatus {
        /// Which of Azure's clouds this is.
        #[schema(one_of(&["", "AzurePublicCloud", "AzureChinaCloud", "AzureGermanCloud", "AzureStackCloud",
            "AzureUSGovernmentCloud", "AzureUSSecCloud"]))]
        pub cloud_name: Option<String>,
        /// The resource group of new resources.
        pub resource_group_name: Option<String>,
        /// Tags for new resources.
        #[schema(items(0, 10), immutable())]
        #[schema(tags(text(128, r"^[A-Za-z]([-.\w]*\w)?$"), text(256, r"^[\w+,\-./:;<=>?@]+$")))]
        pub resource_tags: Vec<ResourceTag>,
        /// Who resolves the load balancers' names.
        #[schema(default(json!({"dnsType": "PlatformDefault"})))]
        pub cloud_load_balancer_config: Option<CloudLoadBalancerConfig>,
        ..
    }

    /// Details of GCP.
    #[derive(Default)]
    #[schema(set_at_creation("resourceLabels"), set_at_creation("resourceTags"))]
    pub struct GcpPlatformStatus {
        /// The project of new resources.
        #[serde(rename = "projectID")]
        pub project_id: Option<String>,
        /// The region of new resources.
        pub region: Option<String>,
        /// Labels for new resources.
        #[schema(items(0, 32), keyed_by(&["key"]), immutable())]
        #[schema(tags(text(63, "^[a-z][-_0-9a-z]*$"), text(63, "^[-_0-9a-z]+$")))]
        #[schema(each(rule("!self.key.matches('^(openshift|kubernetes)-io')",
            "keys that start with openshift-io or kubernetes-io are reserved")))]
        pub resource_labels: Vec<ResourceTag>,
        /// Tags for new resources.
        #[schema(items(0, 50), keyed_by(&["key"]), immutable())]
        pub resource_tags: Vec<GcpResourceTag>,
        /// Who resolves the load balancers' names.
        #[schema(default(json!({"dnsType": "PlatformDefault"})))]
        pub cloud_load_balancer_config: Option<CloudLoadBalancerConfig>,
        ..
    }

    /// A tag or label on cloud resources.
    #[derive(Default)]
    pub struct ResourceTag {
        /// Its key.
        pub key: String,
        /// Its value.
        pub value: String,
        ..
    }

    /// A tag that a GCP organization or project defines.
    #[derive(Default)]
    pub struct GcpResourceTag {
        /// The organization's number, or the project's ID.
        #[serde(rename = "parentID")]
        #[schema(text(32, "^([1-9][0-9]*|[a-z][-0-9a-z]{4,28}[0-9a-z])$"))]
        pub parent_id: String,
        /// Its key.
        #[schema(text(63, r"^[[:alnum:]]([-.\w]*[[:alnum:]])?$"))]
        pub key: String,
        /// Its value.
        #[schema(text(63, r"^[[:alnum:]]([-.@%=+:,*#&(){}\[\]\w\s]*[[:alnum:]])?$"))]
        pub value: String,
        ..
    }

    /// Who resolves the names of a cloud's load balancers.
    #[derive(Default)]
    #[schema(only_when("clusterHosted", "dnsType", "ClusterHosted"))]
    pub struct CloudLoadBalancerConfig {
        /// The cloud's DNS service, or the cluster itself.
        #[schema(one_of(&["PlatformDefault", "ClusterHosted"]), default("PlatformDefault"), immutable())]
        pub dns_type: Option<String>,
        /// The addresses to answer with, if the cluster does.
        pub cluster_hosted: Option<CloudLoadBalancerIps>,
        ..
    }

    /// The addresses of a cloud's load balancers.
    #[derive(Default)]
    pub struct CloudLoadBalancerIps {
        /// For the internal API name.
        #[serde(rename = "apiIntLoadBalancerIPs")]
        #[schema(items(0, 16), set(), each(ip()))]
        pub api_int_load_balancer_ips: Vec<String>,
        /// For the public API name.
        #[serde(rename = "apiLoadBalancerIPs")]
        #[schema(items(0, 16), set(), each(ip()))]
        pub api_load_balancer_ips: Vec<String>,
        /// For routes.
        #[serde(rename = "ingressLoadBalancerIPs")]
        #[schema(items(0, 16), set(), each(ip()))]
        pub ingress_load_balancer_ips: Vec<String>,
        ..
    }

    /// Details of a platform where the cluster holds its own virtual addresses.
    #[derive(Default)]
    pub struct OnPremisePlatformStatus {
        /// The API server's virtual addresses.
        #[serde(rename = "apiServerInternalIPs")]
        #[schema(virtual_ips())]
        pub api_server_internal_ips: Vec<String>,
        /// The router's virtual addresses.
        #[serde(rename = "ingressIPs")]
        #[schema(virtual_ips())]
        pub ingress_ips: Vec<String>,
        /// The networks that nodes are on.
        #[schema(machine_networks())]
        pub machine_networks: Vec<String>,
        /// Who balances those addresses.
        #[schema(default(json!({"type": "OpenShiftManagedDefault"})))]
        pub load_balancer: Option<OnPremiseLoadBalancer>,
        ..
    }

    /// Who balances the virtual addresses.
    #[derive(Default)]
    pub struct OnPremiseLoadBalancer {
        /// The cluster, or the administrator.
        #[serde(rename = "type")]
        #[schema(one_of(&["OpenShiftManagedDefault", "UserManaged"]), default("OpenShiftManagedDefault"), immutable())]
        pub type_: Option<String>,
        ..
    }

    /// Details of a platform that a third party integrates.
    #[derive(Default)]
    #[schema(set_at_creation("cloudControllerManager"))]
    pub struct ExternalPlatformStatus {
        /// Whether the third party runs a cloud controller manager.
        pub cloud_controller_manager: Option<CloudControllerManagerStatus>,
        ..
    }

    /// Whether nodes wait for a cloud controller manager.
    #[derive(Default)]
    #[schema(stays("state"))]
    #[schema(rule("has(oldSelf.state) || !has(self.state) || self.state != 'External'",
        "state can be External only from the start"))]
    pub struct CloudControllerManagerStatus {
        /// External if they do.
        #[schema(one_of(&["", "External", "None"]), immutable())]
        pub state: Option<String>,
        ..
    }
}
