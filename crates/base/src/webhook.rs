//! The admission protocol: what the API server sends, what it gets back, and how it is told to call.

use std::sync::Arc;

use axum::extract::{ConnectInfo, DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use axum::{Json, Router};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use garboard_cluster::{ClientTrust, Peer};
use garboard_policy::namespace::{EXEMPT_NAMES, RUN_LEVEL};
use garboard_policy::rbac::User;
use serde::Deserialize;
use serde_json::{Value, json};

/// A review holds an object twice, and each may have 3 MiB.
const BODY_LIMIT: usize = 8 << 20;

/// `router` for the `callers` alone. Anybody else could learn who may do what, and use up quotas with forged reviews.
pub(crate) fn guarded(router: Router, callers: ClientTrust) -> Router {
    let check = async |State(callers): State<Arc<ClientTrust>>,
                       ConnectInfo(peer): ConnectInfo<Peer>,
                       request: axum::extract::Request,
                       next: Next| {
        if callers.admits(&peer) { next.run(request).await } else { StatusCode::UNAUTHORIZED.into_response() }
    };
    router.layer(DefaultBodyLimit::max(BODY_LIMIT)).layer(from_fn_with_state(Arc::new(callers), check))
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
    pub(crate) fn reply(&self, answer: Answer) -> Json<Value> {
        let denial = |code: u16, reason: &str, message: String| json!({ "allowed": false, "status": { "code": code, "reason": reason, "message": message } });
        let mut response = match answer {
            Answer::Patch(patch) if !patch.is_empty() => {
                json!({ "allowed": true, "patchType": "JSONPatch", "patch": STANDARD.encode(json!(patch).to_string()) })
            }
            Answer::Allow | Answer::Patch(_) => json!({ "allowed": true }),
            Answer::Refuse(why) => denial(403, "Forbidden", format!("{} is forbidden: {why}", self.subject())),
            Answer::Fail(why) => denial(503, "ServiceUnavailable", why),
        };
        response["uid"] = self.uid.as_str().into();
        Json(json!({ "apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response }))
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

/// One entry of a webhook configuration. It fails closed, in every namespace that is not exempt.
pub(crate) struct Hook {
    pub name: &'static str,
    pub path: &'static str,
    /// Made by [`rule`].
    pub rules: Vec<Value>,
    /// A label that exempts a namespace, beside those that exempt it from everything.
    pub exemption: Option<(&'static str, &'static [&'static str])>,
    pub has_side_effects: bool,
}

pub(crate) fn rule(operations: &[&str], group: &str, resources: &[&str]) -> Value {
    json!({ "operations": operations, "apiGroups": [group], "apiVersions": ["*"], "resources": resources, "scope": "Namespaced" })
}

impl Hook {
    /// The entry, with every default spelt out, for a server at `address` that `authority` vouches for.
    pub(crate) fn entry(&self, address: &str, authority: &str) -> Value {
        let exemptions =
            [("kubernetes.io/metadata.name", &EXEMPT_NAMES[..]), RUN_LEVEL].into_iter().chain(self.exemption);
        let exemptions: Value =
            exemptions.map(|(key, values)| json!({ "key": key, "operator": "NotIn", "values": values })).collect();
        json!({
            "name": self.name,
            "clientConfig": { "url": format!("https://{address}{}", self.path), "caBundle": STANDARD.encode(authority) },
            "rules": self.rules,
            "namespaceSelector": { "matchExpressions": exemptions },
            "objectSelector": {},
            "matchPolicy": "Equivalent",
            "failurePolicy": "Fail",
            "sideEffects": if self.has_side_effects { "NoneOnDryRun" } else { "None" },
            // Longer than any wait of the handlers.
            "timeoutSeconds": 15,
            "admissionReviewVersions": ["v1"],
        })
    }
}
