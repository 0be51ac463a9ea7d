//! The entries of webhook configurations, with every default spelt out.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_policy::enforcement::{PROBE_LABEL, Scope};
use garboard_policy::namespace::{EXEMPT_NAMES, RUN_LEVEL};
use serde_json::{Value, json};

pub(crate) const PROBE_PATH: &str = "/probe";

/// Where the API server finds `base`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Address {
    /// `HOST:PORT`.
    Host(String),
    Service {
        namespace: String,
        name: &'static str,
        port: u16,
    },
}

/// How the API server is to call, and about which namespaces.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Wiring {
    pub address: Address,
    pub authority: String,
    /// Only calls through a Service carry it.
    pub password: String,
    pub scope: Scope,
}

pub(crate) struct Hook {
    pub name: &'static str,
    pub path: &'static str,
    /// Made by [`rule`].
    pub rules: Vec<Value>,
    /// A label that exempts a namespace, beside those that exempt it from everything.
    pub exemption: Option<(&'static str, &'static [&'static str])>,
    pub has_side_effects: bool,
}

pub(crate) fn rule(operations: &[&str], group: &str, resources: &[&str]) -> Value {
    json!({ "operations": operations, "apiGroups": [group], "apiVersions": ["*"], "resources": resources, "scope": "Namespaced" })
}

impl Hook {
    /// It fails closed, wherever policy is enforced.
    pub(crate) fn enforcing(&self, wiring: &Wiring) -> Option<Value> {
        Some(self.entry(wiring, wiring.scope.enforcing()?))
    }

    /// It fails open, and soon, wherever policy is audited.
    pub(crate) fn auditing(&self, wiring: &Wiring) -> Option<Value> {
        let mut entry = self.entry(wiring, wiring.scope.auditing()?);
        (entry["failurePolicy"], entry["timeoutSeconds"]) = ("Ignore".into(), 3.into());
        Some(entry)
    }

    /// It fails closed, in the namespaces that `terms` select and that are not exempt.
    pub(crate) fn entry(&self, wiring: &Wiring, terms: Vec<Value>) -> Value {
        let exemptions =
            [("kubernetes.io/metadata.name", &EXEMPT_NAMES[..]), RUN_LEVEL].into_iter().chain(self.exemption);
        let exemptions = exemptions.map(|(key, values)| json!({ "key": key, "operator": "NotIn", "values": values }));
        let mut client = match &wiring.address {
            Address::Host(host) => json!({ "url": format!("https://{host}{}", self.path) }),
            Address::Service { namespace, name, port } => {
                let path = format!("/{}{}", wiring.password, self.path);
                json!({ "service": { "namespace": namespace, "name": name, "port": port, "path": path } })
            }
        };
        client["caBundle"] = STANDARD.encode(&wiring.authority).into();
        json!({
            "name": self.name,
            "clientConfig": client,
            "rules": self.rules,
            "namespaceSelector": { "matchExpressions": Value::from_iter(exemptions.chain(terms)) },
            "objectSelector": {},
            "matchPolicy": "Equivalent",
            "failurePolicy": "Fail",
            "sideEffects": if self.has_side_effects { "NoneOnDryRun" } else { "None" },
            // Longer than any wait of the handlers.
            "timeoutSeconds": 15,
            "admissionReviewVersions": ["v1"],
        })
    }
}

/// Refuses the dry run of a ConfigMap that holds the scope. By that `install` knows that the API server reaches `base`,
/// and has taken up the scope.
pub(crate) fn probe(wiring: &Wiring, which: &str) -> Option<Value> {
    let Address::Service { namespace, .. } = &wiring.address else { return None };
    let rules = vec![rule(&["CREATE"], "", &["configmaps"])];
    let hook =
        Hook { name: "probe.garboard.internal", path: PROBE_PATH, rules, exemption: None, has_side_effects: false };
    let mut entry = hook.entry(wiring, Vec::new());
    let holds_scope = format!("request.dryRun && has(object.data) && object.data == {}", json!(wiring.scope.data()));
    entry["namespaceSelector"] = json!({ "matchLabels": { "kubernetes.io/metadata.name": namespace } });
    entry["objectSelector"] = json!({ "matchLabels": { PROBE_LABEL: which } });
    entry["matchConditions"] = json!([{ "name": "holds-the-scope", "expression": holds_scope }]);
    entry["timeoutSeconds"] = 3.into();
    Some(entry)
}
