//! Which Services get a certificate, and which objects get a bundle of authorities.

use std::collections::BTreeMap;

use serde_json::{Value, json};

/// The ConfigMap that every namespace has.
pub const EVERYWHERE: &str = "openshift-service-ca.crt";
/// The label of a ConfigMap that wants the authorities which the cluster trusts.
pub const TRUSTED_LABEL: &str = "config.openshift.io/inject-trusted-cabundle";

/// An annotation's value, under its present name or its first.
pub fn annotation<'a>(annotations: &'a BTreeMap<String, String>, name: &str) -> Option<&'a str> {
    let under = |level: &str| annotations.get(&format!("service.{level}.openshift.io/{name}"));
    under("beta").or_else(|| under("alpha")).map(String::as_str).filter(|value| !value.is_empty())
}

/// `value` under both names of an annotation. Null removes it.
pub fn annotated(name: &str, value: &Value) -> [(String, Value); 2] {
    ["alpha", "beta"].map(|level| (format!("service.{level}.openshift.io/{name}"), value.clone()))
}

/// Whether an object asks for the service CA's bundle.
pub fn wants_bundle(annotations: &BTreeMap<String, String>) -> bool {
    annotation(annotations, "inject-cabundle").is_some_and(|value| value.eq_ignore_ascii_case("true"))
}

/// The names in a Service's certificate. A headless one's pods have names under it.
pub fn hosts(service: &Value) -> Vec<String> {
    let [name, namespace] = ["name", "namespace"].map(|key| service["metadata"][key].as_str().unwrap_or_default());
    let starts: &[&str] = if service["spec"]["clusterIP"] == "None" { &["", "*."] } else { &[""] };
    starts
        .iter()
        .flat_map(|start| ["", ".cluster.local"].map(|end| format!("{start}{name}.{namespace}.svc{end}")))
        .collect()
}

/// Puts `bundle`, in Base64, wherever a webhook configuration, an APIService or a CRD names a server.
pub fn inject(object: &mut Value, bundle: &str) {
    let webhooks = object.get_mut("webhooks").and_then(Value::as_array_mut).into_iter().flatten();
    webhooks.for_each(|webhook| webhook["clientConfig"]["caBundle"] = bundle.into());
    if object["spec"]["service"].is_object() {
        object["spec"]["caBundle"] = bundle.into();
    }
    if let Some(client) = object.pointer_mut("/spec/conversion/webhook/clientConfig") {
        client["caBundle"] = bundle.into();
    }
}

/// Gives a ConfigMap the service CA's bundle. As on OpenShift, that replaces all its other data.
pub fn inject_into_map(map: &mut Value, bundle: &str) {
    map["data"] = json!({ "service-ca.crt": bundle });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bundle_goes_only_where_a_server_is_named() {
        let injected = |mut object: Value| {
            inject(&mut object, "B");
            object.to_string().matches("caBundle").count()
        };
        let conversion = |conversion: Value| json!({"spec": {"conversion": conversion}});
        let all = [
            json!({"webhooks": [{"clientConfig": {}}, {"clientConfig": {}}]}),
            json!({"spec": {"service": {}}}),
            json!({"spec": {}}),
            conversion(json!({"webhook": {"clientConfig": {}}})),
            conversion(json!({"strategy": "None"})),
        ];
        assert_eq!(all.map(injected), [2, 1, 0, 1, 0]);
        let headless = json!({"metadata": {"name": "a", "namespace": "b"}, "spec": {"clusterIP": "None"}});
        assert_eq!(hosts(&headless), ["a.b.svc", "a.b.svc.cluster.local", "*.a.b.svc", "*.a.b.svc.cluster.local"]);
    }
}
