//! A cluster's RBAC, followed for one action.

use garboard_policy::rbac::{Action, Binding, Key, Rbac, User};
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding};
use kube::api::PostParams;
use kube::{Api, Client};

use crate::ApiError;
use crate::cache::{Cache, Change, changes};
use crate::watch::Config;

/// An empty cache for [`follow`] to fill.
pub fn cache() -> Cache<Rbac> {
    Cache::new(4)
}

/// Keeps `cache` current, for ever. The keys that it touches have an empty namespace if they bear on all namespaces.
pub async fn follow(cache: &Cache<Rbac>, client: &Client, action: Action) {
    let is_cluster_wide = |(namespace, _): &Key| namespace.is_empty();
    let role = |role: Role| action.allowed_by(&role.rules?);
    let cluster_role = |role: ClusterRole| action.allowed_by(&role.rules?);
    let binding =
        |binding: RoleBinding| Some(Binding::new(&binding.metadata.namespace?, binding.role_ref, binding.subjects?));
    let cluster_binding = |binding: ClusterRoleBinding| Some(Binding::new("", binding.role_ref, binding.subjects?));
    tokio::join!(
        cache.feed(
            || changes(Api::all(client.clone()), Config::default(), role),
            |change: Change<_>, rbac| change.apply_within(&mut rbac.roles, |key| !is_cluster_wide(key)),
        ),
        cache.feed(
            || changes(Api::all(client.clone()), Config::default(), cluster_role),
            |change: Change<_>, rbac| change.apply_within(&mut rbac.roles, is_cluster_wide),
        ),
        cache.feed(
            || changes(Api::all(client.clone()), Config::default(), binding),
            |change: Change<_>, rbac| change.apply_within(&mut rbac.bindings, |key| !is_cluster_wide(key)),
        ),
        cache.feed(
            || changes(Api::all(client.clone()), Config::default(), cluster_binding),
            |change: Change<_>, rbac| change.apply_within(&mut rbac.bindings, is_cluster_wide),
        ),
    );
}

/// Asks the API server, which has the last word: it may know of a newer grant, or have other authorizers than RBAC.
pub async fn ask(client: &Client, user: &User, action: Action, namespace: &str, name: &str) -> Result<bool, ApiError> {
    let who = SubjectAccessReviewSpec {
        user: Some(user.name.clone()),
        groups: Some(user.groups.clone()),
        ..Default::default()
    };
    ask_about(client, who, action, namespace, name).await
}

/// The same, for somebody of whom more is known than a name and groups.
pub(crate) async fn ask_about(
    client: &Client,
    who: SubjectAccessReviewSpec,
    action: Action,
    namespace: &str,
    name: &str,
) -> Result<bool, ApiError> {
    let spec = SubjectAccessReviewSpec { resource_attributes: Some(attributes(action, namespace, name)), ..who };
    let review = SubjectAccessReview { spec, ..Default::default() };
    let review = Api::<SubjectAccessReview>::all(client.clone()).create(&PostParams::default(), &review).await?;
    Ok(review.status.is_some_and(|status| status.allowed))
}

fn attributes(Action { verb, group, resource }: Action, namespace: &str, name: &str) -> ResourceAttributes {
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let [verb, group, resource, subresource, namespace, name] =
        [verb, group, resource, subresource, namespace, name].map(|text| Some(text.to_owned()));
    ResourceAttributes { verb, group, resource, subresource, namespace, name, ..Default::default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_subresource_is_asked_about_as_one() {
        let asked = attributes(Action { verb: "create", group: "", resource: "routes/custom-host" }, "one", "");
        assert_eq!((asked.resource.as_deref(), asked.subresource.as_deref()), (Some("routes"), Some("custom-host")));
    }
}
