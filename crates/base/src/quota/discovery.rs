//! Finds one kind by asking about its own group alone, so that a broken API elsewhere does not matter.

use garboard_cluster::{ApiError, Client};
use garboard_policy::quota::Kind;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResource, APIResourceList};
use kube::api::{ApiResource, GetParams, GroupVersionKind};
use kube::core::Request;
use serde::de::DeserializeOwned;

use super::ask;

/// The most preferred version in which the kind's objects live in namespaces and can be watched, if there is one.
pub(super) async fn find(client: &Client, kind: &Kind) -> Result<Option<ApiResource>, ApiError> {
    let (group, resource) = kind.parts();
    let (root, versions) = if group.is_empty() {
        ("/api".to_owned(), vec!["v1".to_owned()])
    } else {
        let found: APIGroup = read(client, "/apis", group).await?.unwrap_or_default();
        (format!("/apis/{group}"), found.versions.into_iter().map(|it| it.version).collect())
    };
    let is_it = |it: &APIResource| it.name == resource && it.namespaced && it.verbs.iter().any(|verb| verb == "watch");
    // A version that does not answer may be the one that has it, but another may do as well.
    let mut outcome = Ok(None);
    for version in versions {
        match read::<APIResourceList>(client, &root, &version).await {
            Ok(list) => {
                if let Some(served) = list.into_iter().flat_map(|list| list.resources).find(is_it) {
                    let gvk = GroupVersionKind::gvk(group, &version, &served.kind);
                    return Ok(Some(ApiResource::from_gvk_with_plural(&gvk, resource)));
                }
            }
            Err(error) => outcome = Err(error),
        }
    }
    outcome
}

async fn read<T: DeserializeOwned>(client: &Client, root: &str, name: &str) -> Result<Option<T>, ApiError> {
    let request = Request::new(root).get(name, &GetParams::default()).map_err(kube::Error::BuildRequest)?;
    match ask(client.request(request)).await {
        Err(error) if error.is_not_found() => Ok(None),
        answer => answer.map(Some),
    }
}
