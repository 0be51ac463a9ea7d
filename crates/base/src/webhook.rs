//! The admission protocol: what the API server sends, and what it gets back.

pub(crate) mod audit;
pub(crate) mod door;
pub(crate) mod hooks;

use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_policy::enforcement::PROBE_ANSWER;
use garboard_policy::rbac::User;
use serde::Deserialize;
use serde_json::{Value, json};

/// How a review ended, for the metrics.
#[derive(Clone, Copy)]
struct Outcome(&'static str);

/// Refuses, and so shows that the API server has called.
pub(crate) async fn answer_probe(Json(review): Json<Review>) -> Response {
    review.request.reply(Answer::Refuse(PROBE_ANSWER.into()))
}

/// An AdmissionReview, as the API server sends it.
#[derive(Deserialize)]
pub(crate) struct Review {
    pub request: Request,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Request {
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

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Resource {
    pub group: String,
    pub resource: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct UserInfo {
    username: String,
    groups: Vec<String>,
}

pub(crate) enum Answer {
    Allow,
    Patch(json_patch::Patch),
    /// Allowed, although enforcement would refuse it.
    Warn(String),
    /// Forbidden, for this reason.
    Refuse(String),
    /// No decision could be made. The request fails, and may be tried again.
    Fail(String),
}

impl Request {
    pub(crate) fn user(&self) -> User {
        User { name: self.user_info.username.clone(), groups: self.user_info.groups.clone() }
    }

    /// The AdmissionReview that answers this request.
    pub(crate) fn reply(&self, answer: Answer) -> Response {
        let outcome = Outcome(match answer {
            Answer::Allow | Answer::Patch(_) => "allowed",
            Answer::Warn(_) => "warned",
            Answer::Refuse(_) => "refused",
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
