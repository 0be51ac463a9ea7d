//! The installer's keys: which ones exist, and the types of those that Garboard reads.

use crate::capability;
use Shape::{Count, List, Mapping, OneOf, Partial, Platforms, Strict, Text, Unused, Verbatim};

pub(super) type Keys = &'static [(&'static str, Shape)];

pub(super) enum Shape {
    Text,
    /// A whole number, not negative.
    Count,
    /// A kind of name, and the valid ones.
    OneOf(&'static str, &'static [&'static str]),
    List(&'static Shape),
    /// Every key is listed, so another one draws a warning.
    Mapping(Keys),
    /// Every key is listed and decides what the cluster gets, so another one is an error.
    Strict(Keys),
    /// Only some keys are listed. The others, which change with each installer, are kept without comment.
    Partial(Keys),
    /// Like `Strict`, but a key means something even without a value.
    Platforms(Keys),
    /// Read by code that checks the type itself.
    Verbatim,
    /// Valid for the installer, and only stored by Garboard.
    Unused,
}

/// A document with none of these is some other kind of file.
pub(super) const TELLING_KEYS: [&str; 6] =
    ["baseDomain", "platform", "pullSecret", "controlPlane", "compute", "networking"];

pub(super) const ROOT: Keys = &[
    ("additionalTrustBundle", Text),
    ("additionalTrustBundlePolicy", OneOf("policy", &["Proxyonly", "Always"])),
    ("apiVersion", OneOf("version", &["v1", "v1beta3", "v1beta4"])),
    ("arbiter", POOL),
    ("baseDomain", Text),
    ("bootstrapInPlace", Mapping(&[("installationDisk", Unused)])),
    ("capabilities", Strict(CAPABILITIES)),
    ("compute", List(&POOL)),
    ("controlPlane", POOL),
    ("cpuPartitioningMode", OneOf("mode", &["None", "AllNodes"])),
    ("credentialsMode", Unused),
    ("featureGates", List(&Text)),
    ("featureSet", OneOf("feature set", &capability::FEATURE_SETS)),
    ("fips", Unused),
    ("imageContentSources", List(&MIRROR)),
    ("imageDigestSources", List(&MIRROR)),
    ("kind", Unused),
    ("metadata", Partial(&[("name", Text), ("namespace", Unused)])),
    ("networking", Mapping(NETWORKING)),
    ("operatorPublishingStrategy", Unused),
    ("osImageStream", Unused),
    ("platform", Platforms(PLATFORMS)),
    ("proxy", Mapping(&[("httpProxy", Text), ("httpsProxy", Text), ("noProxy", Text)])),
    ("publish", Unused),
    ("pullSecret", Verbatim),
    ("sshKey", Unused),
];

const CAPABILITIES: Keys = &[
    ("additionalEnabledCapabilities", List(&OneOf("capability", &capability::ALL))),
    ("baselineCapabilitySet", OneOf("baseline capability set", &capability::BASELINES)),
];

const POOL: Shape = Mapping(&[
    ("architecture", Unused),
    ("diskSetup", Unused),
    ("fencing", Unused),
    ("hyperthreading", Unused),
    ("management", Unused),
    ("name", Text),
    ("platform", Unused),
    ("replicas", Count),
]);

const MIRROR: Shape = Mapping(&[
    ("mirrors", List(&Text)),
    ("source", Text),
    ("sourcePolicy", OneOf("policy", &["NeverContactSource", "AllowContactingSource"])),
]);

const NETWORKING: Keys = &[
    ("clusterNetwork", List(&CLUSTER_NETWORK)),
    ("clusterNetworkMTU", Unused),
    ("clusterNetworks", List(&CLUSTER_NETWORK)),
    ("machineCIDR", Text),
    ("machineNetwork", List(&Mapping(&[("cidr", Text)]))),
    ("networkObservability", Unused),
    ("networkType", Text),
    ("ovnKubernetesConfig", Partial(&[("ipsecConfig", IPSEC)])),
    ("serviceCIDR", Text),
    ("serviceNetwork", List(&Text)),
    ("type", Text),
];

const IPSEC: Shape = Partial(&[("mode", OneOf("IPsec mode", &["Disabled", "External", "Full"]))]);

const CLUSTER_NETWORK: Shape = Mapping(&[("cidr", Text), ("hostPrefix", Count), ("hostSubnetLength", Count)]);

const PLATFORMS: Keys = &[
    ("none", Mapping(&[])),
    ("alibabacloud", Partial(&[("region", Text)])),
    ("aws", Partial(&[("lbType", OneOf("load balancer type", &["Classic", "NLB"])), ("region", Text)])),
    ("azure", Partial(AZURE)),
    ("baremetal", Partial(ON_PREMISES)),
    ("external", Mapping(EXTERNAL)),
    ("gcp", Partial(&[("projectID", Text), ("region", Text)])),
    ("ibmcloud", Partial(&[("networkResourceGroupName", Unused), ("region", Text), ("resourceGroupName", Text)])),
    ("libvirt", Partial(&[])),
    ("nutanix", Partial(ON_PREMISES)),
    ("openstack", Partial(ON_PREMISES)),
    ("ovirt", Partial(OVIRT)),
    ("powervc", Partial(ON_PREMISES)),
    ("powervs", Partial(&[("region", Text), ("zone", Text)])),
    ("vsphere", Partial(ON_PREMISES)),
];

const AZURE: Keys = &[
    ("armEndpoint", Text),
    ("cloudName", OneOf("cloud", AZURE_CLOUDS)),
    ("networkResourceGroupName", Text),
    ("region", Text),
    ("resourceGroupName", Text),
];

const AZURE_CLOUDS: &[&str] = &[
    "AzurePublicCloud",
    "AzureUSGovernmentCloud",
    "AzureChinaCloud",
    "AzureGermanCloud",
    "AzureStackCloud",
    "AzureUSSecCloud",
];

const EXTERNAL: Keys = &[("cloudControllerManager", OneOf("state", &["External", "None"])), ("platformName", Text)];

const ON_PREMISES: Keys = &[
    ("apiVIP", Text),
    ("apiVIPs", List(&Text)),
    ("ingressFloatingIP", Unused),
    ("ingressVIP", Text),
    ("ingressVIPs", List(&Text)),
    ("loadBalancer", LOAD_BALANCER),
];

const OVIRT: Keys = &[
    ("api_vip", Text),
    ("api_vips", List(&Text)),
    ("ingress_vip", Text),
    ("ingress_vips", List(&Text)),
    ("loadBalancer", LOAD_BALANCER),
];

const LOAD_BALANCER: Shape =
    Mapping(&[("type", OneOf("load balancer type", &["OpenShiftManagedDefault", "UserManaged"]))]);

impl Shape {
    pub(super) fn keys(&self) -> Keys {
        match self {
            Mapping(keys) | Strict(keys) | Partial(keys) | Platforms(keys) => keys,
            List(item) => item.keys(),
            Text | Count | OneOf(..) | Verbatim | Unused => &[],
        }
    }

    /// Whether losing this value could change the cluster.
    pub(super) fn is_read(&self) -> bool {
        match self {
            Unused => false,
            Mapping(keys) => keys.is_empty() || keys.iter().any(|(_, shape)| shape.is_read()),
            _ => true,
        }
    }
}
