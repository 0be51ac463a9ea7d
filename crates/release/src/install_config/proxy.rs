//! The cluster-wide proxy. Its URLs can hold passwords, so no message shows them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::field::{Fault, Field};
use super::platform::{Kind, Platform};
use super::{ClusterIdentity, Settings};

/// The ConfigMap in `openshift-config` that holds `additionalTrustBundle`.
pub(super) const TRUST_BUNDLE_NAME: &str = "user-ca-bundle";

#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Proxy {
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    no_proxy: Option<String>,
}

impl Proxy {
    pub(super) fn check(mut self) -> Result<Self, Fault> {
        for (field, url) in [("proxy.httpProxy", &self.http_proxy), ("proxy.httpsProxy", &self.https_proxy)] {
            if url.as_deref().is_some_and(|url| host_of(url).is_none()) {
                let fix = "write it as http://host:port or http://user:password@host:port";
                return Err(Field::of(field).fault(format!("not an HTTP or HTTPS URL; {fix}")));
            }
        }
        // A long list is often wrapped, which leaves spaces or line breaks in it.
        self.no_proxy = self.no_proxy.map(|list| {
            let entries = list.split([',', ' ', '\t', '\n']).filter(|entry| !entry.is_empty());
            entries.collect::<Vec<_>>().join(",")
        });
        Ok(self)
    }

    /// The same in install-config and in Proxy's spec.
    pub(super) fn fields(&self) -> Value {
        json!({"httpProxy": self.http_proxy, "httpsProxy": self.https_proxy, "noProxy": self.no_proxy})
    }
}

/// The spec and status of Proxy `cluster`.
pub(super) fn content(settings: &Settings, identity: &ClusterIdentity) -> Value {
    let proxy = &settings.proxy;
    let in_use = proxy.http_proxy.is_some() || proxy.https_proxy.is_some();
    let trusts_bundle = settings.trust_bundle.is_some() && (in_use || settings.always_trust_bundle);
    let mut spec = proxy.fields();
    spec["trustedCA"] = json!({"name": if trusts_bundle { TRUST_BUNDLE_NAME } else { "" }});
    let mut status = proxy.fields();
    status["noProxy"] = in_use.then(|| no_proxy(settings, identity)).into();
    json!({"spec": spec, "status": in_use.then_some(status)})
}

/// The user's exceptions, and everything that is inside the cluster or answers only to its machines.
fn no_proxy(settings: &Settings, identity: &ClusterIdentity) -> String {
    let networks = &settings.networks;
    let given = settings.proxy.no_proxy.iter().flat_map(|list| list.split_terminator(','));
    let local = ["127.0.0.1", "localhost", ".svc", ".cluster.local"];
    let mut hosts: BTreeSet<String> = given.chain(local).chain(host_of(&identity.api_url)).map(str::to_owned).collect();
    if hosts.contains("*") {
        return "*".to_owned();
    }
    let pods = networks.cluster.iter().map(|network| &network.cidr);
    hosts.extend(pods.chain(&networks.machine).chain(&networks.service).map(ToString::to_string));
    hosts.insert(settings.domain.internal_api());
    hosts.extend(platform_hosts(&settings.platform));
    Vec::from_iter(hosts).join(",")
}

fn platform_hosts(Platform { kind, section, .. }: &Platform) -> Vec<String> {
    let others = match (kind, section.region.as_deref(), section.cloud_name.as_deref()) {
        (Kind::Aws, Some("us-east-1"), _) => vec![".ec2.internal".to_owned()],
        (Kind::Aws, Some(region), _) => vec![format!(".{region}.compute.internal")],
        (Kind::Azure, _, Some(cloud)) if cloud != "AzurePublicCloud" => {
            section.arm_endpoint.iter().cloned().chain(["168.63.129.16".to_owned()]).collect()
        }
        (Kind::Gcp, ..) => {
            ["metadata", "metadata.google.internal", "metadata.google.internal."].map(String::from).into()
        }
        (Kind::Aws | Kind::Azure | Kind::OpenStack | Kind::PowerVc, ..) => Vec::new(),
        _ => return Vec::new(),
    };
    others.into_iter().chain(["169.254.169.254".to_owned()]).collect()
}

/// The host of an HTTP or HTTPS URL.
fn host_of(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    let authority = rest.rsplit('@').next()?.split('/').next()?;
    let host = match authority.rsplit_once(':') {
        Some((host, port)) if !authority.ends_with(']') => port.parse::<u16>().ok().map(|_| host)?,
        _ => authority,
    };
    let host = host.trim_matches(['[', ']']);
    let is_http = ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known));
    let is_host =
        !host.is_empty() && host.chars().all(|letter| letter.is_ascii_alphanumeric() || "-._:".contains(letter));
    (is_http && is_host).then_some(host)
}
