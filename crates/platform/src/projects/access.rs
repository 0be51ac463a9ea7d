//! What a caller may do, as the API server's authorizers say.

use garboard_cluster::Client;
use garboard_policy::project::{GROUP, Refusal};
use garboard_policy::rbac::Action;
use k8s_openapi::api::authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use kube::Api;
use kube::api::PostParams;

use super::caller::Caller;
use super::reply::Outcome;

/// Holds the verbs on projects cluster-wide, only so that requests get past the API server.
const EVERYBODY: &str = "system:authenticated";

pub(super) const REQUEST_PROJECTS: Action = Action { verb: "create", group: GROUP, resource: "projectrequests" };
pub(super) const CREATE_PROJECTS: Action = Action { verb: "create", group: GROUP, resource: "projects" };
pub(super) const DO_ANYTHING: Action = Action { verb: "*", group: "*", resource: "*" };

/// One caller's access.
#[derive(Clone)]
pub(super) struct Access {
    pub client: Client,
    pub caller: Caller,
}

impl Access {
    pub(super) async fn has_cluster_wide(&self, action: Action) -> Outcome<bool> {
        self.review(action, "", self.caller.user.groups.clone()).await
    }

    /// Refuses a caller who may not do this to the project.
    pub(super) async fn require(&self, verb: &'static str, name: &str) -> Outcome<()> {
        // The second question lets a project that is shared with everybody be read, as well as listed.
        if self.has_on_project(verb, name).await? || (verb == "get" && self.sees(name).await?) {
            return Ok(());
        }
        Err(self.refusal(verb, name, &format!("in the namespace {name:?}")).into())
    }

    pub(super) fn refusal(&self, verb: &str, name: &str, scope: &str) -> Refusal {
        let user = &self.caller.user.name;
        let why = format!("User {user:?} cannot {verb} resource \"projects\" in API group {GROUP:?} {scope}");
        Refusal::forbidden("projects", name, &why)
    }

    /// Asked inside the project's namespace, as OpenShift does, and without the grant that everybody has.
    pub(super) async fn has_on_project(&self, verb: &'static str, name: &str) -> Outcome<bool> {
        let groups = self.caller.user.groups.iter().filter(|group| *group != EVERYBODY).cloned().collect();
        self.review(Action { verb, group: GROUP, resource: "projects" }, name, groups).await
    }

    pub(super) async fn sees(&self, name: &str) -> Outcome<bool> {
        self.review(Action::GET_NAMESPACE, name, self.caller.user.groups.clone()).await
    }

    async fn review(&self, Action { verb, group, resource }: Action, name: &str, groups: Vec<String>) -> Outcome<bool> {
        let [verb, group, resource, namespace, name] =
            [verb, group, resource, name, name].map(|text| Some(text.into()));
        let spec = SubjectAccessReviewSpec {
            user: Some(self.caller.user.name.clone()),
            uid: self.caller.uid.clone(),
            groups: Some(groups),
            extra: Some(self.caller.extra.clone()),
            resource_attributes: Some(ResourceAttributes {
                verb,
                group,
                resource,
                namespace,
                name,
                ..Default::default()
            }),
            ..Default::default()
        };
        let review = SubjectAccessReview { spec, ..Default::default() };
        let review = Api::all(self.client.clone()).create(&PostParams::default(), &review).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}
