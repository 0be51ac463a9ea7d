//! Projects: namespaces, as seen and changed by people who may not see or change namespaces at large.

pub mod change;
pub mod form;
mod refusal;
pub mod view;

pub use garboard_api::names::is_dns_label;
use k8s_openapi::api::core::v1::{Namespace, NamespaceSpec, NamespaceStatus};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

pub use self::refusal::Refusal;

/// The API group.
pub const GROUP: &str = "project.openshift.io";
/// The group and its one version.
pub const API_VERSION: &str = "project.openshift.io/v1";

const DISPLAY_NAME: &str = "openshift.io/display-name";
const DESCRIPTION: &str = "openshift.io/description";
const REQUESTER: &str = "openshift.io/requester";
/// Neither shown nor stored: it steers what an administrator's next `oc apply` removes from the namespace.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// A Project.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub struct Project {
    /// Mostly the namespace's.
    pub metadata: ObjectMeta,
    spec: Option<NamespaceSpec>,
    status: Option<NamespaceStatus>,
}

/// A ProjectRequest.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ProjectRequest {
    metadata: ObjectMeta,
    display_name: String,
    description: String,
}

impl From<Namespace> for Project {
    /// The garbage collector watches both kinds and tells objects apart by UID alone. So a project has a UID of its
    /// own, and leaves owners and finalizers to the namespace, where the collector is able to edit them.
    fn from(Namespace { metadata, spec, status }: Namespace) -> Self {
        let mut annotations = metadata.annotations.unwrap_or_default();
        annotations.remove(LAST_APPLIED);
        let metadata = ObjectMeta {
            uid: metadata.uid.as_deref().map(twin_uid),
            annotations: Some(annotations).filter(|annotations| !annotations.is_empty()),
            finalizers: None,
            managed_fields: None,
            owner_references: None,
            ..metadata
        };
        Self { metadata, spec, status }
    }
}

impl Project {
    /// Its name.
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    /// Its resource version, which is the namespace's.
    pub fn version(&self) -> &str {
        self.metadata.resource_version.as_deref().unwrap_or_default()
    }

    /// The whole object.
    pub fn to_json(&self) -> Value {
        let Self { metadata, spec, status } = self;
        json!({ "apiVersion": API_VERSION, "kind": "Project", "metadata": metadata, "spec": spec, "status": status })
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(key).map(String::as_str)
    }
}

/// The project's UID for a namespace's, and the other way round: UUID versions 4 (random) and 8 (custom) swap.
pub fn twin_uid(uid: &str) -> String {
    let swap = |(position, digit)| match (position, digit) {
        (14, '4') => '8',
        (14, '8') => '4',
        _ => digit,
    };
    uid.chars().enumerate().map(swap).collect()
}

#[cfg(test)]
mod tests;
