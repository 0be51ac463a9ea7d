//! Answers, and failures as Status objects.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use garboard_cluster::ApiError;
use garboard_policy::project::Refusal;
use serde_json::{Value, json};

pub(super) type Outcome<T> = Result<T, Failure>;

/// A refusal of this server's, or one of the API server's that is passed on.
#[derive(Debug)]
pub(super) struct Failure(pub Refusal);

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self(refusal)
    }
}

impl From<kube::Error> for Failure {
    fn from(error: kube::Error) -> Self {
        match ApiError::from(error) {
            // A 401 would tell the caller that their own login has lapsed.
            ApiError::Refused(status) if status.code != 401 => {
                let mut refusal = Refusal::new(status.code, &status.reason, &status.message);
                refusal.0.details = serde_json::from_value(json!(status.details)).unwrap_or_default();
                Self(refusal)
            }
            error => Self(Refusal::new(503, "ServiceUnavailable", error.to_string())),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let code = StatusCode::from_u16(self.0.code()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (code, Json(self.0.0)).into_response()
    }
}

pub(super) fn ok(body: Value) -> Response {
    Json(body).into_response()
}

pub(super) fn created(body: Value) -> Response {
    (StatusCode::CREATED, Json(body)).into_response()
}

pub(super) fn success() -> Response {
    ok(json!({ "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success" }))
}
