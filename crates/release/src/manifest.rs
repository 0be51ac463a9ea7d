//! One object of a release, and its identity.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

/// What tells one object from another. The API version is no part of it.
#[derive(Clone, Debug, Hash, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ObjectId {
    /// Empty for the core group.
    pub group: String,
    /// As in the manifest, such as `ConfigMap`.
    pub kind: String,
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// The object's name.
    pub name: String,
}

impl ObjectId {
    /// The identity with these parts.
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.into(), kind: kind.into(), namespace: namespace.into(), name: name.into() }
    }

    /// A cluster-scoped object of `config.openshift.io`.
    pub fn config(kind: &str, name: &str) -> Self {
        Self::new("config.openshift.io", kind, "", name)
    }

    /// Group and kind, for matching on.
    pub fn group_kind(&self) -> (&str, &str) {
        (&self.group, &self.kind)
    }

    /// Whether this is a CustomResourceDefinition.
    pub fn is_crd(&self) -> bool {
        self.group_kind() == ("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    /// Whether this is a Namespace.
    pub fn is_namespace(&self) -> bool {
        self.group_kind() == ("", "Namespace")
    }

    /// Whether this is a ClusterOperator.
    pub fn is_cluster_operator(&self) -> bool {
        self.group_kind() == ("config.openshift.io", "ClusterOperator")
    }

    /// Whether `other` names this object. A manifest may give a namespace to a kind that has none.
    pub(crate) fn is_named_by(&self, other: &Self) -> bool {
        (self.group_kind(), &self.name) == (other.group_kind(), &other.name)
            && (self.namespace.is_empty() || self.namespace == other.namespace)
    }

    /// `namespace/name`, or the name alone.
    pub fn path(&self) -> String {
        if self.namespace.is_empty() { self.name.clone() } else { format!("{}/{}", self.namespace, self.name) }
    }
}

impl fmt::Display for ObjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {:?}", self.kind, self.path())
    }
}

/// An object that a [`Selection`](crate::Selection) has let through.
#[derive(Clone, PartialEq)]
pub struct Manifest {
    id: ObjectId,
    version: String,
    file: String,
    body: Value,
}

impl Manifest {
    /// Checks that `body` says what it is. The error is a cause and a next step.
    pub(crate) fn new(file: &str, body: Value) -> Result<Self, String> {
        if !body.is_object() {
            return Err("this document is not a Kubernetes object; remove it, or move the file away".into());
        }
        let api_version = required_text(&body, "/apiVersion")?;
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        if version.is_empty() || !is_dns_text(group) || !is_dns_text(version) {
            return Err(format!("apiVersion {api_version:?} is malformed; write it as VERSION or GROUP/VERSION"));
        }
        let kind = required_text(&body, "/kind")?;
        let name = required_text(&body, "/metadata/name")?;
        if matches!(name, "." | "..") || name.contains(['/', '%']) {
            return Err(format!("no object can be named {name:?}; choose a name without / or %"));
        }
        let namespace = text(&body, "/metadata/namespace")?;
        if !is_dns_text(namespace) || namespace.contains('.') {
            return Err(format!("no namespace can be named {namespace:?}; use lower-case letters, digits and -"));
        }
        for field in ["annotations", "labels"] {
            check_text_map(field, &body["metadata"][field])?;
        }
        Ok(Self { id: ObjectId::new(group, kind, namespace, name), version: version.into(), file: file.into(), body })
    }

    /// The object's identity, as the manifest writes it.
    pub fn id(&self) -> &ObjectId {
        &self.id
    }

    /// The version part of `apiVersion`.
    pub fn version(&self) -> &str {
        &self.version
    }

    /// The file that it came from.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The whole object.
    pub fn body(&self) -> &Value {
        &self.body
    }

    /// The value of an annotation. A null value reads as empty, as it does in the API server.
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.body["metadata"]["annotations"].get(key).map(|value| value.as_str().unwrap_or_default())
    }

    /// The value of `release.openshift.io/delete`, which marks an object that the release takes away.
    pub(crate) fn deletion(&self) -> Option<&str> {
        self.annotation("release.openshift.io/delete")
    }

    pub(crate) fn is_create_only(&self) -> bool {
        self.annotation("release.openshift.io/create-only") == Some("true")
    }

    /// This manifest with the fields of `other`, a manifest of the same object, laid over it.
    pub(crate) fn overlaid(&self, other: &Self) -> Self {
        let mut body = self.body.clone();
        json_patch::merge(&mut body, &without_nulls(&other.body));
        Self { id: self.id.clone(), version: other.version.clone(), file: other.file.clone(), body }
    }
}

/// Leaves the body out, since it may be a Secret's.
impl fmt::Debug for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {}", self.id, self.file)
    }
}

/// In a manifest null means unset; in a merge patch it would mean remove.
pub(crate) fn without_nulls(value: &Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(key, value)| (key, without_nulls(value)))
            .collect(),
        other => other.clone(),
    }
}

fn is_dns_text(text: &str) -> bool {
    text.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
}

fn field_name(pointer: &str) -> String {
    pointer.trim_start_matches('/').replace('/', ".")
}

fn text<'a>(body: &'a Value, pointer: &str) -> Result<&'a str, String> {
    match body.pointer(pointer) {
        None | Some(Value::Null) => Ok(""),
        Some(Value::String(text)) => Ok(text),
        Some(_) => Err(format!("{} is not text; put it in quotes", field_name(pointer))),
    }
}

fn required_text<'a>(body: &'a Value, pointer: &str) -> Result<&'a str, String> {
    match text(body, pointer)? {
        "" => Err(format!("the object has no {}; add it, or move the file away", field_name(pointer))),
        text => Ok(text),
    }
}

/// An unquoted `true` would otherwise read as "annotation absent" and silently change what is selected.
fn check_text_map(field: &str, map: &Value) -> Result<(), String> {
    match map {
        Value::Null => Ok(()),
        Value::Object(entries) => match entries.iter().find(|(_, value)| !value.is_string() && !value.is_null()) {
            Some((key, _)) => Err(format!("the value of {key:?} in metadata.{field} is not text; put it in quotes")),
            None => Ok(()),
        },
        _ => Err(format!("metadata.{field} is not a mapping; write it as `key: value` lines")),
    }
}
