//! Objects of any kind, as JSON, so that no field is lost to a Rust type.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::APIResourceList;
use kube::Client;
use kube::core::{ApiResource, GroupVersionKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::ApiError;

/// A little more than the API server allows itself.
const TIMEOUT: Duration = Duration::from_secs(70);
const MERGE: &str = "application/merge-patch+json";
const METADATA_LIST: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
const PAGE: usize = 250;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b':');

/// A kind that the API server serves.
#[derive(Clone, Debug, Hash, PartialEq, Eq)]
pub struct Kind {
    /// Its group, version and names.
    pub resource: ApiResource,
    /// Whether its objects live in namespaces.
    pub namespaced: bool,
}

/// Where one object is, or would be.
#[derive(Clone, Debug)]
pub struct Location {
    collection: String,
    object: String,
}

impl Kind {
    /// The location of one object. A cluster-scoped kind ignores `namespace`.
    pub fn locate(&self, namespace: &str, name: &str) -> Location {
        let ApiResource { group, version, plural, .. } = &self.resource;
        let escaped = |text| utf8_percent_encode(text, ESCAPED);
        let scope = if self.namespaced { format!("/namespaces/{}", escaped(namespace)) } else { String::new() };
        let collection = format!("{}{scope}/{plural}", api_path(group, version));
        Location { object: format!("{collection}/{}", escaped(name)), collection }
    }

    /// For listing its objects in all namespaces.
    pub fn everywhere(&self) -> Location {
        Self { namespaced: false, ..self.clone() }.locate("", "")
    }
}

fn api_path(group: &str, version: &str) -> String {
    if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") }
}

/// Reads and writes objects of any kind.
pub struct Objects {
    client: Client,
    /// Only what was found is remembered: a kind that is absent is looked for again, since it may have come.
    kinds: Mutex<HashMap<GroupVersionKind, Arc<Kind>>>,
}

impl Objects {
    /// Acts through `client`.
    pub fn new(client: Client) -> Self {
        Self { client, kinds: Mutex::default() }
    }

    fn kinds(&self) -> MutexGuard<'_, HashMap<GroupVersionKind, Arc<Kind>>> {
        self.kinds.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The kind, if it was served when last asked for.
    pub fn known(&self, gvk: &GroupVersionKind) -> Option<Arc<Kind>> {
        self.kinds().get(gvk).cloned()
    }

    /// Notes that a kind is no longer served.
    pub fn forget(&self, gvk: &GroupVersionKind) {
        self.kinds().remove(gvk);
    }

    /// The kind, if the API server serves it.
    pub async fn discover(&self, gvk: &GroupVersionKind) -> Result<Option<Arc<Kind>>, ApiError> {
        if let Some(kind) = self.known(gvk) {
            return Ok(Some(kind));
        }
        let list: Option<APIResourceList> = self.read(&api_path(&gvk.group, &gvk.version)).await?;
        for served in list.into_iter().flat_map(|list| list.resources).filter(|served| !served.name.contains('/')) {
            let gvk = GroupVersionKind::gvk(&gvk.group, &gvk.version, &served.kind);
            let resource = ApiResource::from_gvk_with_plural(&gvk, &served.name);
            self.kinds().insert(gvk, Arc::new(Kind { resource, namespaced: served.namespaced }));
        }
        Ok(self.known(gvk))
    }

    /// The object, if it exists.
    pub async fn get(&self, at: &Location) -> Result<Option<Value>, ApiError> {
        self.read(&at.object).await
    }

    /// Creates an object.
    pub async fn create(&self, at: &Location, object: &Value) -> Result<Value, ApiError> {
        self.send(Method::POST, &at.collection, Some(object)).await
    }

    /// Creates a custom resource without the two seconds that the API server sleeps before a POST to a new CRD.
    ///
    /// It is a server-side apply. Its resource version is ignored if the object is absent, and can never match if not.
    pub async fn create_at_once(&self, at: &Location, object: &Value) -> Result<Value, ApiError> {
        let mut object = object.clone();
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.insert("resourceVersion".into(), "1".into());
        }
        self.send(Method::PATCH, &format!("{}?fieldManager=garboard", at.object), Some(&object)).await
    }

    /// Replaces an object, if its resource version still holds.
    pub async fn replace(&self, at: &Location, object: &Value) -> Result<Value, ApiError> {
        self.send(Method::PUT, &at.object, Some(object)).await
    }

    /// Replaces an object's status, if its resource version still holds.
    pub async fn replace_status(&self, at: &Location, object: &Value) -> Result<Value, ApiError> {
        self.send(Method::PUT, &format!("{}/status", at.object), Some(object)).await
    }

    /// Applies a merge patch.
    pub async fn merge(&self, at: &Location, patch: &Value) -> Result<Value, ApiError> {
        self.send_as(("content-type", MERGE), Method::PATCH, &at.object, Some(patch)).await
    }

    /// The objects of the collection that `at` is in which match the selector `labels`. Built-in kinds omit their `kind`.
    pub async fn list(&self, at: &Location, labels: &str) -> Result<Vec<Value>, ApiError> {
        let path = format!("{}?labelSelector={}", at.collection, utf8_percent_encode(labels, ESCAPED));
        let mut list: Value = self.send(Method::GET, &path, None).await?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    /// Gives `take` every object of a kind, a page at a time. Returns whether the kind is served.
    ///
    /// With `only_metadata` the server sends no more than that, which keeps a Secret's data where it is.
    pub async fn list_all(
        &self,
        (group, version, plural): (&str, &str, &str),
        only_metadata: bool,
        mut take: impl FnMut(Value),
    ) -> Result<bool, ApiError> {
        let accept = if only_metadata { METADATA_LIST } else { "application/json" };
        let mut next = String::new();
        loop {
            let token = utf8_percent_encode(&next, ESCAPED);
            let path = format!("{}/{plural}?limit={PAGE}&continue={token}", api_path(group, version));
            let mut page: Value = match self.send_as(("accept", accept), Method::GET, &path, None).await {
                Err(error) if error.is_not_found() && next.is_empty() => return Ok(false),
                page => page?,
            };
            page.get_mut("items")
                .and_then(Value::as_array_mut)
                .map(std::mem::take)
                .into_iter()
                .flatten()
                .for_each(&mut take);
            match page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()) {
                Some(token) => next = token.into(),
                None => return Ok(true),
            }
        }
    }

    /// Asks for the object with this UID to be deleted.
    pub async fn delete(&self, at: &Location, uid: &Value) -> Result<(), ApiError> {
        self.delete_with(at, uid, "Background").await
    }

    /// The same, but what it owns stays.
    pub async fn delete_alone(&self, at: &Location, uid: &Value) -> Result<(), ApiError> {
        self.delete_with(at, uid, "Orphan").await
    }

    async fn delete_with(&self, at: &Location, uid: &Value, propagation: &str) -> Result<(), ApiError> {
        let options = json!({ "preconditions": { "uid": uid }, "propagationPolicy": propagation });
        match self.send::<Value>(Method::DELETE, &at.object, Some(&options)).await {
            Err(error) if !error.is_not_found() => Err(error),
            _ => Ok(()),
        }
    }

    async fn read<T: DeserializeOwned>(&self, path: &str) -> Result<Option<T>, ApiError> {
        match self.send(Method::GET, path, None).await {
            Err(error) if error.is_not_found() => Ok(None),
            other => other.map(Some),
        }
    }

    async fn send<T: DeserializeOwned>(&self, method: Method, path: &str, body: Option<&Value>) -> Result<T, ApiError> {
        let content_type = if method == Method::PATCH { "application/apply-patch+yaml" } else { "application/json" };
        self.send_as(("content-type", content_type), method, path, body).await
    }

    async fn send_as<T: DeserializeOwned>(
        &self,
        (header, media_type): (&str, &str),
        method: Method,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, ApiError> {
        let request = http::Request::builder().method(method).uri(path).header(header, media_type);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes());
        Ok(timeout(TIMEOUT, self.client.request(request.map_err(kube::Error::HttpError)?)).await??)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_stays_one_path_segment() {
        let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("rbac.authorization.k8s.io", "v1", "Role"));
        let at = Kind { resource, namespaced: true }.locate("demo", "a:b c?dryRun=All#");
        assert_eq!(at.object, "/apis/rbac.authorization.k8s.io/v1/namespaces/demo/roles/a:b%20c%3FdryRun%3DAll%23");
    }
}
