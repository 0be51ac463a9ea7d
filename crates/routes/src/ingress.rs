//! The Routes that an Ingress stands for.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::digest;

const CONTROLLER: &str = "openshift.io/ingress-to-route";
const TERMINATION: &str = "route.openshift.io/termination";
const DESTINATION: &str = "route.openshift.io/destination-ca-certificate-secret";

/// Objects of the Ingress's namespace, by name.
pub type Named = BTreeMap<String, Value>;

fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
    list.as_array().into_iter().flatten()
}

fn annotation<'a>(ingress: &'a Value, key: &str) -> Option<&'a str> {
    ingress["metadata"]["annotations"][key].as_str()
}

/// Whether it names no class, or one of the `classes` that is for Routes.
pub fn is_managed(ingress: &Value, classes: &Named) -> bool {
    let class = annotation(ingress, "kubernetes.io/ingress.class").or(ingress["spec"]["ingressClassName"].as_str());
    class.is_none_or(|name| classes.get(name).is_some_and(|class| class["spec"]["controller"] == CONTROLLER))
}

/// The Secrets that [`routes`] reads.
pub fn secrets(ingress: &Value) -> impl Iterator<Item = &str> {
    let own = items(&ingress["spec"]["tls"]).filter_map(|tls| tls["secretName"].as_str());
    own.chain(annotation(ingress, DESTINATION)).filter(|name| !name.is_empty())
}

/// Whether `route` was made for `ingress`.
pub fn owns(ingress: &Value, route: &Value) -> bool {
    items(&route["metadata"]["ownerReferences"])
        .any(|owner| owner["uid"] == ingress["metadata"]["uid"] && owner["controller"] == true)
}

/// A Route for each path, by name, and why each of the others has none.
pub fn routes(ingress: &Value, services: &Named, secrets: &Named) -> (Named, Vec<String>) {
    let (mut routes, mut faults) = (Named::new(), Vec::new());
    for (index, rule) in items(&ingress["spec"]["rules"]).enumerate() {
        for (place, path) in items(&rule["http"]["paths"]).enumerate() {
            match route(ingress, rule["host"].as_str().unwrap_or_default(), path, services, secrets) {
                Ok((name, route)) => drop(routes.entry(name).or_insert(route)),
                Err(cause) => faults.push(format!("rule {index}, path {place}: {cause}")),
            }
        }
    }
    (routes, faults)
}

fn route(
    ingress: &Value,
    host: &str,
    path: &Value,
    services: &Named,
    secrets: &Named,
) -> Result<(String, Value), String> {
    let (metadata, backend) = (&ingress["metadata"], &path["backend"]["service"]);
    if host.is_empty() || path["pathType"] == "Exact" {
        return Err("a Route needs a host, and cannot match an Exact path".into());
    }
    let name = backend["name"].as_str().ok_or("its backend is no Service")?;
    let service = services.get(name).ok_or_else(|| format!("the Service {name} does not exist"))?;
    let is_named = |port: &&Value| {
        port["port"] == backend["port"]["number"] || port["name"].is_string() && port["name"] == backend["port"]["name"]
    };
    let port = items(&service["spec"]["ports"])
        .find(is_named)
        .ok_or_else(|| format!("the Service {name} has no such port"))?;
    let mut spec = json!({
        "host": host.replacen('*', "wildcard", 1),
        "path": path["path"],
        "to": { "kind": "Service", "name": name, "weight": 100 },
        "port": port["name"].as_str().map(|name| json!({ "targetPort": name })),
        "tls": tls(ingress, host, secrets)?,
        "wildcardPolicy": if host.starts_with('*') { "Subdomain" } else { "None" },
    });
    spec.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null() && *value != ""));
    let stem = String::from_iter(metadata["name"].as_str().unwrap_or_default().chars().take(54));
    let name = format!(
        "{}-{:.8}",
        stem.trim_end_matches('.'),
        digest(&json!([metadata["name"], host, path["path"]]).to_string())
    );
    let owner = json!({ "apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "name": metadata["name"], "uid": metadata["uid"], "controller": true });
    let own = json!({ "name": name, "labels": metadata["labels"], "annotations": metadata["annotations"], "ownerReferences": [owner] });
    Ok((name, json!({ "apiVersion": "route.openshift.io/v1", "kind": "Route", "metadata": own, "spec": spec })))
}

fn tls(ingress: &Value, host: &str, secrets: &Named) -> Result<Value, String> {
    let text = |secret: &Value, key: &str| String::from_utf8(STANDARD.decode(secret["data"][key].as_str()?).ok()?).ok();
    let mut entries = items(&ingress["spec"]["tls"]);
    let name = entries
        .clone()
        .find(|tls| items(&tls["hosts"]).any(|it| it == host))
        .and_then(|tls| tls["secretName"].as_str());
    let name = name.filter(|name| !name.is_empty());
    let asked = annotation(ingress, TERMINATION).filter(|it| ["edge", "passthrough", "reencrypt"].contains(it));
    // An empty entry asks for the default certificate.
    if name.is_none() && asked.is_none() && !entries.any(|tls| *tls == json!({})) {
        return Ok(Value::Null);
    }
    let mut tls = json!({ "termination": asked.unwrap_or("edge"), "insecureEdgeTerminationPolicy": "Redirect" });
    if let Some(name) = name {
        let secret = secrets.get(name).filter(|secret| secret["type"] == "kubernetes.io/tls");
        let pair = secret.and_then(|secret| text(secret, "tls.crt").zip(text(secret, "tls.key")));
        let (certificate, key) =
            pair.ok_or_else(|| format!("the Secret {name} is missing, or is not of the type kubernetes.io/tls"))?;
        if asked != Some("passthrough") {
            (tls["certificate"], tls["key"]) = (certificate.into(), key.into());
        }
    }
    let destination = annotation(ingress, DESTINATION).and_then(|name| text(secrets.get(name)?, "tls.crt"));
    if let Some(authority) = destination.filter(|_| asked == Some("reencrypt")) {
        tls["destinationCACertificate"] = authority.into();
    }
    Ok(tls)
}

/// The Ingress's `status.loadBalancer`, given its Routes.
pub fn load_balancer<'a>(routes: impl Iterator<Item = &'a Value>) -> Value {
    let entries = routes.flat_map(|route| items(&route["status"]["ingress"]));
    let admitted = entries
        .filter(|entry| items(&entry["conditions"]).any(|it| it["type"] == "Admitted" && it["status"] == "True"));
    let names = BTreeSet::from_iter(admitted.filter_map(|entry| entry["routerCanonicalHostname"].as_str()));
    if names.is_empty() {
        json!({})
    } else {
        json!({ "ingress": Value::from_iter(names.iter().map(|name| json!({ "hostname": name }))) })
    }
}
