//! The admission protocol: what the API server sends, and what it gets back.

use std::collections::BTreeMap;

use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_policy::rbac::{Action, User};
use k8s_openapi::api::authorization::v1::SubjectAccessReviewSpec;
use kube::Client;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ApiError, rbac};

/// How a review ended. A reply carries it as an extension.
#[derive(Clone, Copy)]
pub struct Outcome(pub &'static str);

/// Whether `given` is the server's `password`. Every byte is compared, so that the time taken tells nothing.
pub fn is_password(password: &str, given: &str) -> bool {
    let differences = password.bytes().zip(given.bytes()).fold(0, |all, (a, b)| all | (a ^ b));
    !password.is_empty() && password.len() == given.len() && differences == 0
}

/// An AdmissionReview, as the API server sends it.
#[derive(Deserialize)]
pub struct Review {
    /// All of it.
    pub request: Request,
}

/// What is being done to which object.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[expect(missing_docs, reason = "each is the field of an AdmissionRequest")]
pub struct Request {
    pub uid: String,
    pub resource: Resource,
    pub sub_resource: String,
    pub namespace: String,
    pub name: String,
    /// `CREATE`, `UPDATE` or `CONNECT`.
    pub operation: String,
    pub user_info: UserInfo,
    pub object: Value,
    pub old_object: Value,
    pub dry_run: bool,
}

/// The object's kind.
#[derive(Default, Deserialize)]
#[serde(default)]
#[expect(missing_docs, reason = "each is the field of its name")]
pub struct Resource {
    pub group: String,
    pub resource: String,
}

/// Who asks.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct UserInfo {
    username: String,
    uid: Option<String>,
    groups: Vec<String>,
    /// Go writes a list that was never made as null.
    extra: BTreeMap<String, Option<Vec<String>>>,
}

impl UserInfo {
    /// A cloud's authorizer knows its users by the UID and the extras, and not by name.
    fn as_subject(&self) -> SubjectAccessReviewSpec {
        let extra = self.extra.iter().map(|(key, values)| (key.clone(), values.clone().unwrap_or_default()));
        SubjectAccessReviewSpec {
            user: Some(self.username.clone()),
            uid: self.uid.clone(),
            groups: Some(self.groups.clone()),
            extra: Some(extra.collect()),
            ..Default::default()
        }
    }
}

/// A webhook's decision.
pub enum Answer {
    /// As it is.
    Allow,
    /// With these changes.
    Patch(json_patch::Patch),
    /// Allowed, although enforcement would refuse it.
    Warn(String),
    /// Forbidden, for this reason.
    Refuse(String),
    /// Not a valid object, for this reason.
    Invalid(String),
    /// No decision could be made. The request fails, and may be tried again.
    Fail(String),
}

impl Request {
    /// Who asks.
    pub fn user(&self) -> User {
        User { name: self.user_info.username.clone(), groups: self.user_info.groups.clone() }
    }

    /// Whether the API server's authorizers let whoever asks do `action` to `name`, in the request's namespace.
    pub async fn user_may(&self, client: &Client, action: Action, name: &str) -> Result<bool, ApiError> {
        rbac::ask_about(client, self.user_info.as_subject(), action, &self.namespace, name).await
    }

    /// The AdmissionReview that answers this request.
    pub fn reply(&self, answer: Answer) -> Response {
        let outcome = Outcome(match answer {
            Answer::Allow | Answer::Patch(_) => "allowed",
            Answer::Warn(_) => "warned",
            Answer::Refuse(_) | Answer::Invalid(_) => "refused",
            Answer::Fail(_) => "failed",
        });
        let denial = |code: u16, reason: &str, message: String| json!({ "allowed": false, "status": { "code": code, "reason": reason, "message": message } });
        let mut response = match answer {
            Answer::Patch(patch) if !patch.is_empty() => {
                json!({ "allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(json!(patch).to_string()) })
            }
            Answer::Allow | Answer::Patch(_) => json!({ "allowed": true }),
            Answer::Warn(why) => json!({ "allowed": true, "warnings": [why] }),
            Answer::Refuse(why) => denial(403, "Forbidden", format!("{} is forbidden: {why}", self.subject())),
            Answer::Invalid(why) => denial(422, "Invalid", why),
            Answer::Fail(why) => denial(503, "ServiceUnavailable", why),
        };
        response["uid"] = self.uid.as_str().into();
        let review = json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response });
        (Extension(outcome), Json(review)).into_response()
    }

    /// The object, as Kubernetes' own refusals name it.
    fn subject(&self) -> String {
        let Resource { group, resource } = &self.resource;
        let name = if self.name.is_empty() {
            self.object["metadata"]["generateName"].as_str().unwrap_or_default()
        } else {
            &self.name
        };
        format!("{resource}{}{group} {name:?}", if group.is_empty() { "" } else { "." })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn authorizers_are_told_all_that_is_known_of_who_asks() {
        let given = json!({ "username": "ann", "uid": "7", "groups": ["a"], "extra": { "oid": ["1"], "none": null } });
        let told = json!({ "user": "ann", "uid": "7", "groups": ["a"], "extra": { "oid": ["1"], "none": [] } });
        assert_eq!(json!(serde_json::from_value::<UserInfo>(given).unwrap().as_subject()), told);
    }
}
