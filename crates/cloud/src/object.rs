//! The objects that the operator keeps. None can be made from free-form JSON, which could name any image.

mod access;
mod container;
mod pod;

use std::collections::BTreeMap;

use garboard_release::ObjectId;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub(crate) use self::access::Rule;
pub use self::container::{Container, Volume};
pub use self::pod::Pod;
pub(crate) use self::pod::Workload;
use crate::NAMESPACE;

/// Marks the operator's objects. Its value follows from the object's name, so somebody's copy is not taken for one.
pub const LABEL: &str = "cloud.garboard.internal/operand";

/// A kind of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// Its API group. The version is `v1`.
    pub group: &'static str,
    /// Its name.
    pub name: &'static str,
    /// The name of its resource.
    pub plural: &'static str,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

const RBAC: &str = "rbac.authorization.k8s.io";
const ADMISSION: &str = "admissionregistration.k8s.io";

impl Kind {
    /// ConfigMaps.
    pub const CONFIG_MAP: Self = Self::namespaced("", "ConfigMap", "configmaps");
    /// Secrets, which the operator only reads.
    pub const SECRET: Self = Self::namespaced("", "Secret", "secrets");
    pub(crate) const DEPLOYMENT: Self = Self::namespaced("apps", "Deployment", "deployments");
    pub(crate) const DAEMON_SET: Self = Self::namespaced("apps", "DaemonSet", "daemonsets");
    const SERVICE: Self = Self::namespaced("", "Service", "services");
    const BUDGET: Self = Self::namespaced("policy", "PodDisruptionBudget", "poddisruptionbudgets");
    const ROLE: Self = Self::namespaced(RBAC, "Role", "roles");
    const BINDING: Self = Self::namespaced(RBAC, "RoleBinding", "rolebindings");
    const CLUSTER_ROLE: Self = Self::global(RBAC, "ClusterRole", "clusterroles");
    const CLUSTER_BINDING: Self = Self::global(RBAC, "ClusterRoleBinding", "clusterrolebindings");
    const POLICY: Self = Self::global(ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies");
    const POLICY_BINDING: Self =
        Self::global(ADMISSION, "ValidatingAdmissionPolicyBinding", "validatingadmissionpolicybindings");

    /// The kinds that the operator writes.
    pub const WRITTEN: [Self; 11] = [
        Self::CONFIG_MAP,
        Self::DEPLOYMENT,
        Self::DAEMON_SET,
        Self::SERVICE,
        Self::BUDGET,
        Self::ROLE,
        Self::BINDING,
        Self::CLUSTER_ROLE,
        Self::CLUSTER_BINDING,
        Self::POLICY,
        Self::POLICY_BINDING,
    ];

    const fn namespaced(group: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { group, name, plural, namespaced: true }
    }

    /// A kind whose objects have no namespace.
    pub const fn global(group: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { group, name, plural, namespaced: false }
    }

    /// The object of that name: in the controllers' namespace, if the kind has any.
    pub fn id(self, name: &str) -> ObjectId {
        ObjectId::new(self.group, self.name, if self.namespaced { NAMESPACE } else { "" }, name)
    }
}

/// An object as it should be.
#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    kind: Kind,
    id: ObjectId,
    body: Value,
}

impl Object {
    fn new(kind: Kind, name: &str, mut body: Value) -> Self {
        body["apiVersion"] = format!("{}/v1", kind.group).trim_start_matches('/').into();
        body["kind"] = kind.name.into();
        body["metadata"]["name"] = name.into();
        body["metadata"]["labels"][LABEL] = mark(name).into();
        if kind.namespaced {
            body["metadata"]["namespace"] = NAMESPACE.into();
        }
        Self { kind, id: kind.id(name), body: without_blanks(body) }
    }

    pub(crate) fn config_map(name: &str, data: &BTreeMap<String, String>, binary_data: &Value) -> Self {
        Self::new(Kind::CONFIG_MAP, name, json!({ "data": data, "binaryData": binary_data }))
    }

    pub(crate) fn service(name: &str, selector: &Value, port: u16) -> Self {
        let spec = json!({ "type": "ClusterIP", "selector": selector, "ports": [{ "name": "https", "port": port }] });
        Self::new(Kind::SERVICE, name, json!({ "metadata": { "labels": { "k8s-app": name } }, "spec": spec }))
    }

    pub(crate) fn budget(name: &str, selector: &Value) -> Self {
        let spec = json!({
            "minAvailable": 1, "selector": { "matchLabels": selector }, "unhealthyPodEvictionPolicy": "AlwaysAllow",
        });
        Self::new(Kind::BUDGET, name, json!({ "spec": spec }))
    }

    /// Its kind.
    pub fn kind(&self) -> Kind {
        self.kind
    }

    /// Its identity.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// The whole object.
    pub fn body(&self) -> &Value {
        &self.body
    }
}

/// The value of [`LABEL`] on the object of that name.
pub(crate) fn mark(name: &str) -> String {
    digest(&name.into()).chars().take(16).collect()
}

/// SHA-256 of the JSON, in hex.
pub fn digest(value: &Value) -> String {
    hex::encode(Sha256::digest(value.to_string()))
}

/// The API server stores no null and no empty list.
pub fn without_blanks(value: Value) -> Value {
    match value {
        Value::Array(items) => items.into_iter().map(without_blanks).collect(),
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null() && *value != json!([]))
            .map(|(key, value)| (key, without_blanks(value)))
            .collect(),
        other => other,
    }
}
