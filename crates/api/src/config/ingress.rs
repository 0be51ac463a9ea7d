use kube::CustomResource;

use super::PLATFORMS;
use crate::NameReference;
use crate::schema::{LABEL, at_least, immutable, items, keyed_by, length, not_empty, one_of, pattern, require};

/// Labels of up to 63 characters, in any script.
const HOSTNAME: &str = r"^([\pL\pS0-9]([-\pL\pS0-9]{0,61}[\pL\pS0-9])?\.)*[\pL\pS0-9]([-\pL\pS0-9]{0,61}[\pL\pS0-9])?$";

objects! {
    /// Settings for all routes.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "Ingress", plural = "ingresses")]
    #[kube(doc = "The cluster's settings for routes. The one that counts is named `cluster`.")]
    #[kube(status = "IngressStatus", derive = "Default", derive = "PartialEq")]
    pub struct IngressSpec {
        /// A route without a host gets `<name>-<namespace>.<domain>`.
        #[schema(immutable())]
        pub domain: Option<String>,
        /// Takes the place of `domain` for new routes.
        pub apps_domain: Option<String>,
        /// Custom hosts for the platform's own routes.
        #[schema(items(0, 250), keyed_by(&["namespace", "name"]))]
        pub component_routes: Vec<ComponentRoute>,
        /// What routes must say about HSTS. The first match applies.
        #[serde(rename = "requiredHSTSPolicies")]
        pub required_hsts_policies: Vec<RequiredHstsPolicy>,
        /// The load balancer in front of the default router.
        pub load_balancer: Option<IngressLoadBalancer>,
        ..
    }

    /// A custom host for one of the platform's routes.
    #[derive(Default)]
    pub struct ComponentRoute {
        /// The route's namespace.
        #[schema(length(1, 63), pattern(format!("^{LABEL}$")))]
        pub namespace: String,
        /// The route's logical name.
        #[schema(length(1, 256))]
        pub name: String,
        /// The host.
        #[schema(pattern(HOSTNAME))]
        pub hostname: String,
        /// A TLS Secret in `openshift-config`.
        pub serving_cert_key_pair_secret: Option<NameReference>,
        ..
    }

    /// What some routes must say about HSTS.
    #[derive(Default)]
    #[schema(require("domainPatterns"))]
    pub struct RequiredHstsPolicy {
        /// The hosts concerned; `*` is a wildcard.
        #[schema(not_empty())]
        pub domain_patterns: Vec<String>,
        /// Bounds on `max-age`.
        pub max_age: Option<MaxAgePolicy>,
        /// Whether `preload` must be there.
        #[schema(one_of(&["RequirePreload", "RequireNoPreload", "NoOpinion"]))]
        pub preload_policy: Option<String>,
        /// Whether `includeSubDomains` must be there.
        #[schema(one_of(&["RequireIncludeSubDomains", "RequireNoIncludeSubDomains", "NoOpinion"]))]
        pub include_sub_domains_policy: Option<String>,
        ..
    }

    /// Bounds on HSTS's `max-age`, in seconds.
    #[derive(Default)]
    pub struct MaxAgePolicy {
        /// The lower bound.
        #[schema(at_least(0))]
        pub smallest_max_age: Option<i32>,
        /// The upper bound.
        #[schema(at_least(0))]
        pub largest_max_age: Option<i32>,
        ..
    }

    /// The load balancer in front of the default router.
    #[derive(Default)]
    pub struct IngressLoadBalancer {
        /// Settings for one platform.
        pub platform: Option<IngressPlatform>,
        ..
    }

    /// Load balancer settings for one platform.
    #[derive(Default)]
    pub struct IngressPlatform {
        /// The platform.
        #[serde(rename = "type")]
        #[schema(one_of(PLATFORMS))]
        pub type_: Option<String>,
        /// For AWS.
        pub aws: Option<AwsIngress>,
        ..
    }

    /// Load balancer settings for AWS.
    #[derive(Default)]
    pub struct AwsIngress {
        /// The kind of load balancer.
        #[serde(rename = "type")]
        #[schema(one_of(&["Classic", "NLB"]))]
        pub type_: String,
        ..
    }

    /// What the installer and operators report about routes.
    #[derive(Default)]
    pub struct IngressStatus {
        /// The nodes that routers run on.
        #[schema(one_of(&["", "ControlPlane", "Workers"]))]
        pub default_placement: Option<String>,
        ..
    }
}
