use kube::CustomResource;

use crate::NameReference;

objects! {
    /// The proxy that the administrator wants.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "Proxy", plural = "proxies")]
    #[kube(doc = "The proxy for traffic that leaves the cluster. The one that counts is named `cluster`.")]
    #[kube(status = "ProxyStatus", derive = "Default", derive = "PartialEq")]
    pub struct ProxySpec {
        /// The proxy's URL for HTTP.
        pub http_proxy: Option<String>,
        /// The proxy's URL for HTTPS.
        pub https_proxy: Option<String>,
        /// Hosts, domains and networks to reach directly, separated by commas.
        pub no_proxy: Option<String>,
        /// URLs that show whether the proxy works.
        pub readiness_endpoints: Vec<String>,
        /// A ConfigMap in `openshift-config` with more CAs to trust, under `ca-bundle.crt`.
        #[serde(rename = "trustedCA")]
        pub trusted_ca: Option<NameReference>,
        ..
    }

    /// The values that workloads are given.
    #[derive(Default)]
    pub struct ProxyStatus {
        /// `HTTP_PROXY`.
        pub http_proxy: Option<String>,
        /// `HTTPS_PROXY`.
        pub https_proxy: Option<String>,
        /// `NO_PROXY`: the spec's, and the cluster's own names and networks.
        pub no_proxy: Option<String>,
        ..
    }
}
