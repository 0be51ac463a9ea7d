use kube::CustomResource;

use crate::schema::{exactly_when, one_of, pattern};

objects! {
    /// The cluster's domain and the zones that hold its records.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "DNS", root = "Dns", plural = "dnses")]
    #[kube(doc = "The cluster's public DNS settings. The one that counts is named `cluster`.")]
    #[kube(status = "DnsStatus", derive = "Default", derive = "PartialEq")]
    pub struct DnsSpec {
        /// All of the cluster's names are under this one.
        pub base_domain: Option<String>,
        /// The zone for records that the internet sees.
        pub public_zone: Option<DnsZone>,
        /// The zone for records that only the cluster sees.
        pub private_zone: Option<DnsZone>,
        /// Settings for one platform.
        pub platform: Option<DnsPlatform>,
        ..
    }

    /// Finds a zone at the DNS provider.
    #[derive(Default)]
    pub struct DnsZone {
        /// By its ID.
        pub id: Option<String>,
        /// By its tags.
        pub tags: BTreeMap<String, String>,
        ..
    }

    /// DNS settings for one platform.
    #[derive(Default)]
    #[schema(exactly_when("aws", "type", "AWS"))]
    pub struct DnsPlatform {
        /// The platform; only AWS has settings.
        #[serde(rename = "type")]
        #[schema(one_of(&["", "AWS"]))]
        pub type_: String,
        /// For AWS.
        pub aws: Option<AwsDns>,
        ..
    }

    /// DNS settings for AWS.
    #[derive(Default)]
    pub struct AwsDns {
        /// The ARN of the role that may change the private zone.
        #[serde(rename = "privateZoneIAMRole")]
        #[schema(pattern(r"^arn:aws(-cn|-us-gov)?:iam::\d{12}:role/"))]
        pub private_zone_iam_role: Option<String>,
        ..
    }

    /// Empty so far.
    #[derive(Default)]
    pub struct DnsStatus { .. }
}
