//! A new or changed Route: its generated host, and what needs the right to `routes/custom-host`.

use serde_json::{Value, json};

const GENERATED: &str = "openshift.io/host.generated";
const CERTIFICATE_FIELDS: [&str; 5] =
    ["caCertificate", "certificate", "destinationCACertificate", "externalCertificate", "key"];
const NO_HOST: &str = "you do not have permission to set the host field of the route";
const NO_SUBDOMAIN: &str = "you do not have permission to set the subdomain field of the route";
const NO_CERTIFICATE: &str = "you do not have permission to set certificate fields on the route";

/// A right that a request needs.
#[derive(Debug, PartialEq, Eq)]
pub struct Need {
    /// Any of these on `routes/custom-host` will do.
    pub verbs: &'static [&'static str],
    /// What OpenShift says to somebody who has none.
    pub refusal: String,
}

fn text(value: &Value) -> &str {
    value.as_str().or(value["name"].as_str()).unwrap_or_default()
}

/// What writing `route` over `old` needs, if anything. `old` is null for a new one.
pub fn need(route: &Value, old: &Value) -> Option<Need> {
    let (spec, before) = (&route["spec"], &old["spec"]);
    let (host, subdomain) = (text(&spec["host"]), text(&spec["subdomain"]));
    let has_certificate = CERTIFICATE_FIELDS.iter().any(|field| !text(&spec["tls"][field]).is_empty());
    let need = |verbs, refusal: String| Some(Need { verbs, refusal });
    if old.is_null() {
        return match (host.is_empty(), has_certificate) {
            (false, _) => need(&["create"], format!("spec.host: Forbidden: {NO_HOST}")),
            (true, true) => need(&["create"], format!("spec.tls: Forbidden: {NO_CERTIFICATE}")),
            (true, false) => None,
        };
    }
    if !host.is_empty() && host != text(&before["host"]) {
        return need(&["update"], format!("spec.host: Invalid value: {host:?}: {NO_HOST}"));
    }
    if subdomain != text(&before["subdomain"]) {
        return need(&["update"], format!("spec.subdomain: Invalid value: {subdomain:?}: {NO_SUBDOMAIN}"));
    }
    // Upstream quotes the value here, which may be a private key.
    let changed = CERTIFICATE_FIELDS.iter().find(|field| text(&spec["tls"][field]) != text(&before["tls"][field]));
    need(
        &["update", "create"],
        format!("spec.tls.{}: Invalid value: {NO_CERTIFICATE}", changed.filter(|_| has_certificate)?),
    )
}

/// `route` with a host: the one that it had, or else one under `domain`.
pub fn with_host(route: &Value, old: &Value, namespace: &str, domain: &str) -> Value {
    let (mut route, spec, former) = (route.clone(), &route["spec"], text(&old["spec"]["host"]));
    let name = text(&route["metadata"]["name"]).replace('.', "-");
    if !spec.is_object() || !text(&spec["host"]).is_empty() {
        return route;
    }
    let wants_one = old.is_null() && text(&spec["subdomain"]).is_empty() && spec["wildcardPolicy"] != "Subdomain";
    if !former.is_empty() && text(&spec["subdomain"]) == text(&old["spec"]["subdomain"]) {
        route["spec"]["host"] = former.into();
    } else if wants_one && !name.is_empty() {
        route["spec"]["host"] = format!("{name}-{namespace}.{domain}").into();
        route["metadata"]["annotations"][GENERATED] = json!("true");
    }
    route
}
