//! The objects that the controller keeps, and those that it has read.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
pub use garboard_cloud::object::without_blanks;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// Holds the UID of the HostedCluster that an object belongs to.
pub const OWNER: &str = "hosted.garboard.internal/cluster";

/// Marks objects that are left out when their namespace is read whole: large ones, and those of other clusters.
pub const ASIDE: &str = "hosted.garboard.internal/aside";

/// A kind of object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// Its name.
    pub name: &'static str,
    /// Its group and version.
    pub api_version: &'static str,
    /// The name of its resource.
    pub plural: &'static str,
}

#[expect(missing_docs, reason = "each is the kind of its name")]
impl Kind {
    pub const NAMESPACE: Self = Self::new("v1", "Namespace", "namespaces");
    pub const SECRET: Self = Self::new("v1", "Secret", "secrets");
    pub const CONFIG_MAP: Self = Self::new("v1", "ConfigMap", "configmaps");
    pub const SERVICE: Self = Self::new("v1", "Service", "services");
    pub const ACCOUNT: Self = Self::new("v1", "ServiceAccount", "serviceaccounts");
    pub const ROLE: Self = Self::new("rbac.authorization.k8s.io/v1", "Role", "roles");
    pub const BINDING: Self = Self::new("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings");
    pub const POLICY: Self = Self::new("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");
    pub const BUDGET: Self = Self::new("policy/v1", "PodDisruptionBudget", "poddisruptionbudgets");
    pub const DEPLOYMENT: Self = Self::new("apps/v1", "Deployment", "deployments");
    pub const STATEFUL_SET: Self = Self::new("apps/v1", "StatefulSet", "statefulsets");
    pub const CLUSTER: Self = Self::new("hypershift.openshift.io/v1beta1", "HostedCluster", "hostedclusters");
    pub const POOL: Self = Self::new("hypershift.openshift.io/v1beta1", "NodePool", "nodepools");
    pub const CONTROL_PLANE: Self =
        Self::new("hypershift.openshift.io/v1beta1", "HostedControlPlane", "hostedcontrolplanes");

    /// The kinds that a control plane is made of.
    pub const WRITTEN: [Self; 11] = [
        Self::CONTROL_PLANE,
        Self::DEPLOYMENT,
        Self::STATEFUL_SET,
        Self::SECRET,
        Self::CONFIG_MAP,
        Self::SERVICE,
        Self::ACCOUNT,
        Self::ROLE,
        Self::BINDING,
        Self::POLICY,
        Self::BUDGET,
    ];

    const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self { name, api_version, plural }
    }

    pub fn is_workload(self) -> bool {
        [Self::DEPLOYMENT, Self::STATEFUL_SET].contains(&self)
    }
}

/// Which object.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Id {
    /// Its kind.
    pub kind: Kind,
    /// Empty for a Namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
}

impl Id {
    /// The object of that kind, namespace and name.
    pub fn new(kind: Kind, namespace: &str, name: &str) -> Self {
        Self { kind, namespace: namespace.into(), name: name.into() }
    }
}

impl std::fmt::Display for Id {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.name, self.namespace, self.name)
    }
}

/// An object as it should be. It may be a Secret, so it has no `Debug`.
#[derive(Clone)]
pub struct Object {
    /// Which it is.
    pub id: Id,
    pub(crate) body: Value,
}

impl Object {
    /// The whole object.
    pub fn body(&self) -> &Value {
        &self.body
    }

    pub(crate) fn aside(mut self) -> Self {
        self.body["metadata"]["labels"][ASIDE] = "true".into();
        self
    }
}

/// A namespace, and whose objects go there.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// The namespace.
    pub namespace: &'a str,
    /// The value of [`OWNER`].
    pub owner: &'a str,
}

impl Place<'_> {
    pub(crate) fn id(self, kind: Kind, name: &str) -> Id {
        Id::new(kind, self.namespace, name)
    }

    pub(crate) fn object(self, kind: Kind, name: &str, mut body: Value) -> Object {
        (body["apiVersion"], body["kind"]) = (kind.api_version.into(), kind.name.into());
        body["metadata"]["name"] = name.into();
        body["metadata"]["namespace"] = Some(self.namespace).filter(|name| !name.is_empty()).into();
        body["metadata"]["labels"][OWNER] = self.owner.into();
        Object { id: self.id(kind, name), body: without_blanks(body) }
    }

    pub(crate) fn secret<K: Into<String>, V: AsRef<[u8]>>(
        self,
        name: &str,
        files: impl IntoIterator<Item = (K, V)>,
    ) -> Object {
        let data = Value::from_iter(files.into_iter().map(|(key, bytes)| (key, STANDARD.encode(bytes))));
        self.object(Kind::SECRET, name, json!({ "type": "Opaque", "data": data }))
    }

    pub(crate) fn config_map<'k>(self, name: &str, files: impl IntoIterator<Item = (&'k str, String)>) -> Object {
        self.object(Kind::CONFIG_MAP, name, json!({ "data": Value::from_iter(files) }))
    }
}

/// Objects as the API server has them.
#[derive(Clone, Default)]
pub struct Live(pub BTreeMap<Id, Value>);

impl Live {
    /// One object, or null.
    pub fn get(&self, id: &Id) -> &Value {
        self.0.get(id).unwrap_or(&Value::Null)
    }

    /// One file of a Secret or ConfigMap.
    pub fn text(&self, id: &Id, key: &str) -> Option<String> {
        text(id.kind, self.get(id), key)
    }

    pub(crate) fn json<T: DeserializeOwned>(&self, id: &Id, key: &str) -> Option<T> {
        serde_json::from_str(&self.text(id, key)?).ok()
    }

    pub(crate) fn is_of(&self, id: &Id, owner: &str) -> bool {
        self.get(id)["metadata"]["labels"][OWNER] == owner
    }

    /// The objects of a place that are not on their way out.
    pub fn of<'a>(&'a self, place: Place<'a>) -> impl Iterator<Item = (&'a Id, &'a Value)> {
        self.0.iter().filter(move |(id, object)| {
            let metadata = &object["metadata"];
            id.namespace == place.namespace
                && metadata["labels"][OWNER] == place.owner
                && metadata["deletionTimestamp"].is_null()
        })
    }
}

/// One file of a Secret or ConfigMap.
pub fn text(kind: Kind, object: &Value, key: &str) -> Option<String> {
    let stored = object["data"][key].as_str()?;
    if kind == Kind::SECRET { String::from_utf8(STANDARD.decode(stored).ok()?).ok() } else { Some(stored.into()) }
}
