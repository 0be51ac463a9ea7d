//! OpenShift's `install-config.yaml`, and the objects that a new cluster gets from it.
//!
//! `schema` lists the keys, and `tidy` holds a document to that list. Each topic (`networks`, `platform` and so on)
//! then deserializes its part, checks it and fills in the installer's defaults. A config that reads without error
//! gives objects that the API server accepts.

mod dns;
mod features;
mod field;
mod infrastructure;
mod mirrors;
mod networks;
mod objects;
mod platform;
mod pools;
mod proxy;
#[cfg(test)]
mod sample_tests;
mod schema;
mod secrets;
mod stored;
#[cfg(test)]
mod tests;
mod tidy;

use std::fmt;

use garboard_api::yaml::{self, Document};
use ipnet::{IpNet, Ipv4Net};
use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::capability::leading_name;
use field::{Fault, Field};

/// The largest install-config that is read. The cluster keeps it in a ConfigMap, which holds no more.
pub const MAX_BYTES: usize = 1 << 20;

/// Finding a warning's line takes a pass over the file, and nobody reads more than these.
const MAX_WARNINGS: usize = 20;

/// A checked install-config. Two are equal if they give the same objects, however they were written or saved.
#[derive(Clone)]
pub struct InstallConfig {
    settings: Settings,
    /// The config as the cluster keeps it.
    stored: String,
    warnings: Vec<Warning>,
}

/// What an install-config cannot know about its cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ClusterIdentity {
    /// Becomes ClusterVersion's `clusterID`, and the suffix of the infrastructure name.
    pub cluster_id: Uuid,
    /// Where clients reach the API server.
    pub api_url: String,
}

/// Why a file cannot be used: the field, the cause and a next step. The caller adds the file's name and the line.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    /// The line at fault, counted from 1.
    pub line: Option<usize>,
    message: String,
}

/// A part of the file that was left out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// Its line, counted from 1.
    pub line: Option<usize>,
    /// The field, the cause and a next step.
    pub message: String,
}

/// The fields that Garboard acts on, as written.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Written {
    #[serde(flatten)]
    domain: dns::Written,
    #[serde(flatten)]
    pools: pools::Written,
    #[serde(flatten)]
    features: features::Written,
    #[serde(flatten)]
    mirrors: mirrors::Written,
    networking: networks::Written,
    platform: platform::Written,
    proxy: proxy::Proxy,
    pull_secret: Option<Value>,
    additional_trust_bundle: Option<String>,
    additional_trust_bundle_policy: String,
}

/// The same fields, checked and with defaults. It holds secrets, so it has no `Debug`.
#[derive(Clone, Default, PartialEq, Eq)]
struct Settings {
    domain: dns::Domain,
    pools: pools::Pools,
    features: features::Features,
    mirrors: Vec<mirrors::Mirror>,
    networks: networks::Networks,
    platform: platform::Platform,
    proxy: proxy::Proxy,
    pull_secret: Option<String>,
    trust_bundle: Option<String>,
    always_trust_bundle: bool,
}

impl InstallConfig {
    /// Reads and checks a file.
    pub fn read(bytes: &[u8]) -> Result<Self, Error> {
        let document = only_document(bytes)?;
        let mut warnings = Vec::new();
        let located = |fault: Fault| Error { line: fault.line(&document), message: fault.to_string() };
        let tidied = tidy::tidy(&document.value, &mut warnings).map_err(located)?;
        let settings = Settings::check(&tidied, &mut warnings).map_err(located)?;
        let stored = stored::text(tidied, &settings).ok_or_else(too_large)?;
        if stored.len().max(settings.pull_secret.as_ref().map_or(0, String::len)) > MAX_BYTES {
            return Err(too_large());
        }
        Ok(Self { settings, stored, warnings: locate_warnings(&warnings, &document) })
    }

    /// The config of a cluster that was given none: one node on no platform, with the default networks.
    pub fn minimal(cluster_name: &str) -> Self {
        let settings = Settings { domain: dns::Domain::local(cluster_name), ..Settings::default() };
        let stored = stored::text(json!({"platform": {"none": {}}}), &settings).unwrap_or_default();
        Self { settings, stored, warnings: Vec::new() }
    }

    /// What was left out, in the file's order.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The IPv4 service network, or the IPv6 one if that is all there is.
    pub fn service_network(&self) -> IpNet {
        self.settings.networks.preferred_service_network()
    }

    /// The IPv4 service network, or the default one if the config has none.
    pub fn ipv4_service_network(&self) -> Ipv4Net {
        self.settings.networks.ipv4_services()
    }

    /// Likewise the first IPv4 pod network, with the prefix length of one node's part of it.
    pub fn ipv4_pod_network(&self) -> (Ipv4Net, u8) {
        self.settings.networks.ipv4_pods()
    }

    /// Whether machines are meant to have IPv6 addresses.
    pub fn has_ipv6_machines(&self) -> bool {
        self.settings.networks.machine.iter().any(|network| network.addr().is_ipv6())
    }

    /// Whether pods or Services are meant to have IPv6 addresses.
    pub fn asks_for_ipv6(&self) -> bool {
        let networks = &self.settings.networks;
        networks
            .cluster
            .iter()
            .map(|entry| &entry.cidr)
            .chain(&networks.service)
            .any(|network| network.addr().is_ipv6())
    }

    /// The domain under which Routes get their hosts.
    pub fn apps_domain(&self) -> String {
        format!("apps.{}", self.settings.domain.cluster())
    }

    /// Whether the platform is `external` and named `garboard`.
    pub fn has_local_cloud(&self) -> bool {
        self.settings.platform.is_local_cloud()
    }

    /// The one or two service networks, in the file's order.
    pub fn service_networks(&self) -> &[IpNet] {
        &self.settings.networks.service
    }

    /// The cluster's configuration objects, with their status. Two of them can hold credentials: the Secret and Proxy.
    pub fn objects(&self, identity: &ClusterIdentity) -> Vec<Value> {
        objects::all(&self.settings, &self.stored, identity)
    }
}

impl PartialEq for InstallConfig {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings && self.stored == other.stored
    }
}

impl Eq for InstallConfig {}

impl fmt::Debug for InstallConfig {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("InstallConfig").field("stored", &self.stored).finish_non_exhaustive()
    }
}

impl Settings {
    fn check(tidied: &Value, warnings: &mut Vec<Fault>) -> Result<Self, Fault> {
        // Serde's own message could quote a secret.
        let written = Written::deserialize(tidy::checked_part(tidied))
            .map_err(|_| Field::default().fault("a field has an unexpected type; this is a bug in Garboard"))?;
        let domain = written.domain.check()?;
        let (kind, section) = platform::choose(written.platform)?;
        let networks = written.networking.check(kind, warnings)?;
        let (pools, features) = (written.pools.check()?, written.features.check()?);
        Ok(Self {
            domain,
            pools,
            mirrors: written.mirrors.check(warnings),
            platform: section.check(kind, &networks.machine)?.with_needs_met(&features)?,
            features,
            networks,
            proxy: written.proxy.check()?,
            pull_secret: written.pull_secret.map(secrets::pull_secret).transpose()?,
            trust_bundle: written.additional_trust_bundle.map(secrets::trust_bundle).transpose()?,
            always_trust_bundle: written.additional_trust_bundle_policy == "Always",
        })
    }
}

/// The file's one document, if it looks like an install-config at all.
fn only_document(bytes: &[u8]) -> Result<Document, Error> {
    if bytes.len() > MAX_BYTES {
        return Err(too_large());
    }
    let documents = yaml::read(bytes).map_err(|error| Error { line: error.line, message: error.to_string() })?;
    let mut documents = documents.into_iter();
    let wrong_file = |line, reason: &str| Error {
        line,
        message: format!(
            "this is not an install-config: {reason}; give a file with baseDomain, metadata.name and platform"
        ),
    };
    let document = documents.next().ok_or_else(|| wrong_file(None, "it is empty"))?;
    // Aliases can make a small file large. Without them, only another encoding or escapes make it grow at all.
    if yaml::content_bytes(&document.value) > 2 * MAX_BYTES {
        return Err(too_large());
    }
    if let Some(kind) = document.value["kind"].as_str().filter(|kind| *kind != "InstallConfig") {
        return Err(wrong_file(Some(document.line), &format!("its kind is {}", leading_name(kind))));
    }
    let is_telling = |key: &String| schema::TELLING_KEYS.iter().any(|telling| key.eq_ignore_ascii_case(telling));
    if !document.value.as_object().is_some_and(|entries| entries.keys().any(is_telling)) {
        return Err(wrong_file(Some(document.line), "it has none of the usual keys"));
    }
    if let Some(second) = documents.next() {
        let message = "a second document starts here; keep the install-config alone in its file, as one document";
        return Err(Error { line: Some(second.line), message: message.to_owned() });
    }
    Ok(document)
}

fn too_large() -> Error {
    let message =
        format!("an install-config may hold at most {} MiB; check that it is the right file", MAX_BYTES >> 20);
    Error { line: None, message }
}

fn locate_warnings(faults: &[Fault], document: &Document) -> Vec<Warning> {
    let locate = |fault: &Fault| Warning { line: fault.line(document), message: fault.to_string() };
    let mut warnings: Vec<_> = faults.iter().take(MAX_WARNINGS).map(locate).collect();
    warnings.sort_by_key(|warning| warning.line);
    if faults.len() > MAX_WARNINGS {
        warnings.push(Warning { line: None, message: format!("and {} more warnings", faults.len() - MAX_WARNINGS) });
    }
    warnings
}
