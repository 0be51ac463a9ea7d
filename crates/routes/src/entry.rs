//! One Route, as far as it can be judged by itself.

use garboard_api::names::is_dns_name;
use garboard_api::route::{Route, RouteSpec, RouteTls};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::options::Options;
use crate::{Key, digest, headers, pem};

/// HAProxy splits a long line of a map, and would read the rest of a path as another host.
const LONGEST_PATH: usize = 1536;

/// Why a Route is not served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// One word, as OpenShift's router has it.
    pub reason: &'static str,
    /// For people. It quotes no key.
    pub message: String,
}

impl Rejection {
    pub(crate) fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self { reason, message: message.into() }
    }

    /// For a Route whose certificates or settings cannot be used.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new("ExtendedValidationFailed", message)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Termination {
    Plain,
    Edge,
    Passthrough,
    Reencrypt,
}

/// What becomes of plain HTTP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Insecure {
    Served,
    Redirected,
    Refused,
}

/// A Route that can be served, if no older one has its host.
#[derive(Clone, PartialEq, Eq)]
pub struct Entry {
    /// Which.
    pub key: Key,
    /// By this the older of two wins: its creation time, and then its UID.
    pub(crate) seniority: (i64, String),
    pub(crate) host: String,
    pub(crate) path: String,
    pub(crate) termination: Termination,
    pub(crate) insecure: Insecure,
    /// Its chain and its key.
    pub(crate) identity: Option<String>,
    pub(crate) destination_authority: Option<String>,
    /// Services, with their weights.
    pub(crate) targets: Vec<(String, u32)>,
    pub(crate) port: Option<IntOrString>,
    pub(crate) options: Options,
    pub(crate) header_rules: Vec<String>,
    /// A digest of what only HAProxy itself can judge, if it has any such part.
    pub doubt: Option<String>,
}

fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// The host under which a router for `domain` serves it.
pub fn host_of(route: &Route, domain: &str) -> String {
    let (RouteSpec { host, subdomain, .. }, metadata) = (&route.spec, &route.metadata);
    // One that was made with `generateName` had no name to make a host of.
    let generated = || {
        format!(
            "{}-{}",
            given(&metadata.name).unwrap_or_default().replace('.', "-"),
            given(&metadata.namespace).unwrap_or_default()
        )
    };
    given(host)
        .map_or_else(|| format!("{}.{domain}", given(subdomain).map_or_else(generated, String::from)), String::from)
}

impl Entry {
    /// A copy under a host of its own, so that it can be tried beside its rivals.
    pub fn apart(&self, number: usize) -> Self {
        Self { host: format!("{number}.invalid"), ..self.clone() }
    }

    /// For a router whose own hosts are under `domain`.
    pub fn read(route: &Route, domain: &str) -> Result<Self, Rejection> {
        let (Route { metadata, spec, .. }, host) = (route, host_of(route, domain).to_ascii_lowercase());
        if spec.wildcard_policy.as_deref() == Some("Subdomain") {
            return Err(Rejection::new("RouteNotAdmitted", "wildcard routes are not allowed"));
        }
        if !is_dns_name(&host) {
            let rule = "each part must be no more than 63 characters, of letters, digits and inner hyphens";
            return Err(Rejection::new("InvalidHost", format!("host name validation errors: {rule}")));
        }
        let (termination, insecure) = modes(spec.tls.as_ref());
        let path = spec.path.clone().unwrap_or_default();
        if termination == Termination::Passthrough && !path.is_empty() {
            return Err(Rejection::invalid("spec.path: passthrough termination does not support paths"));
        }
        if path.len() > LONGEST_PATH {
            return Err(Rejection::invalid(format!("spec.path: it may have at most {LONGEST_PATH} bytes")));
        }
        let (identity, destination_authority) =
            spec.tls.as_ref().map_or(Ok((None, None)), |tls| keys(tls, termination))?;
        let actions = spec.http_headers.iter().flat_map(|headers| &headers.actions);
        let rules = actions.flat_map(|it| [("req", &it.request), ("res", &it.response)]);
        let rules = rules.flat_map(|(direction, all)| all.iter().map(move |header| headers::rule(header, direction)));
        let header_rules = rules.collect::<Result<Vec<_>, _>>().map_err(Rejection::invalid)?;
        let doubtful = identity.iter().chain(&destination_authority).chain(&header_rules);
        let doubtful = Vec::from_iter(doubtful.map(String::as_str)).join("\0");
        let targets = [&spec.to].into_iter().chain(&spec.alternate_backends);
        let text = |text: &Option<String>| text.clone().unwrap_or_default();
        Ok(Self {
            key: (text(&metadata.namespace), text(&metadata.name)),
            seniority: (
                metadata.creation_timestamp.as_ref().map_or(i64::MAX, |time| time.0.as_second()),
                text(&metadata.uid),
            ),
            targets: targets
                .map(|it| (it.name.clone(), it.weight.unwrap_or(100).clamp(0, 256).unsigned_abs()))
                .collect(),
            port: spec.port.as_ref().map(|port| port.target_port.clone()),
            options: Options::read(metadata.annotations.as_ref().unwrap_or(&Default::default()))
                .map_err(Rejection::invalid)?,
            doubt: (!doubtful.is_empty()).then(|| digest(&doubtful)),
            host,
            path,
            termination,
            insecure,
            identity,
            destination_authority,
            header_rules,
        })
    }
}

fn modes(tls: Option<&RouteTls>) -> (Termination, Insecure) {
    let Some(tls) = tls else { return (Termination::Plain, Insecure::Served) };
    let termination = match tls.termination.as_str() {
        "passthrough" => Termination::Passthrough,
        "reencrypt" => Termination::Reencrypt,
        _ => Termination::Edge,
    };
    match tls.insecure_edge_termination_policy.as_deref() {
        Some("Allow") if termination != Termination::Passthrough => (termination, Insecure::Served),
        Some("Redirect") => (termination, Insecure::Redirected),
        _ => (termination, Insecure::Refused),
    }
}

/// Its own chain with its key, and its backends' authority.
fn keys(tls: &RouteTls, termination: Termination) -> Result<(Option<String>, Option<String>), Rejection> {
    if tls.external_certificate.as_ref().is_some_and(|secret| !secret.name.is_empty()) {
        let message =
            "Garboard does not read spec.tls.externalCertificate; put the certificate and the key in the Route";
        return Err(Rejection::new("ExternalCertificateValidationFailed", message));
    }
    let read = |field: &str, text: &Option<String>, labels, is_allowed: bool| {
        let fault = |cause: &str| Rejection::invalid(format!("spec.tls.{field}: {cause}"));
        match given(text) {
            None => Ok(None),
            Some(_) if !is_allowed => Err(fault(&format!("{} termination does not support this", tls.termination))),
            Some(text) => {
                pem::blocks(text, labels).map(Some).ok_or_else(|| fault("it is not PEM, or is damaged or encrypted"))
            }
        }
    };
    let ends_here = termination != Termination::Passthrough;
    let certificate = read("certificate", &tls.certificate, pem::CERTIFICATES, ends_here)?;
    let (key, chain) = (
        read("key", &tls.key, pem::KEYS, ends_here)?,
        read("caCertificate", &tls.ca_certificate, pem::CERTIFICATES, ends_here)?,
    );
    let is_reencrypted = termination == Termination::Reencrypt;
    let authority =
        read("destinationCACertificate", &tls.destination_ca_certificate, pem::CERTIFICATES, is_reencrypted)?;
    // People often paste both into one field.
    match (certificate, key.or_else(|| pem::blocks(given(&tls.certificate)?, pem::KEYS))) {
        (Some(certificate), Some(key)) => Ok((Some(certificate + &chain.unwrap_or_default() + &key), authority)),
        (None, None) => Ok((None, authority)),
        _ => Err(Rejection::invalid("spec.tls: give both a certificate and its key, or neither")),
    }
}
