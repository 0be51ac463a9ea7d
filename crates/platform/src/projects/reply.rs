//! Answers, and failures as Status objects.

use axum::Json;
use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER};
use axum::http::{HeaderValue, StatusCode};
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
                // Flow control refuses in plain text, and names the pause in a header that does not reach here.
                if status.code == 429 {
                    refusal.0.reason = Some("TooManyRequests".into());
                    refusal.0.details.get_or_insert_default().retry_after_seconds.get_or_insert(1);
                }
                Self(refusal)
            }
            error => Self(Refusal::new(503, "ServiceUnavailable", error.to_string())),
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let code = StatusCode::from_u16(self.0.code()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let pause = self.0.0.details.as_ref().and_then(|details| details.retry_after_seconds);
        let mut response = (code, Json(self.0.0)).into_response();
        // Clients try again by this header alone.
        if let Some(seconds) = pause {
            response.headers_mut().insert(RETRY_AFTER, HeaderValue::from(seconds));
        }
        response
    }
}

pub(super) fn ok(body: Value) -> Response {
    Json(body).into_response()
}

pub(super) fn ok_as_text(json: impl Into<Body>) -> Response {
    ([(CONTENT_TYPE, "application/json")], json.into()).into_response()
}

pub(super) fn created(body: Value) -> Response {
    (StatusCode::CREATED, Json(body)).into_response()
}

pub(super) fn success() -> Response {
    ok(json!({ "apiVersion": "v1", "kind": "Status", "metadata": {}, "status": "Success" }))
}

#[cfg(test)]
mod tests {
    use kube::core::Status;

    use super::*;

    #[test]
    fn a_caller_is_told_to_try_again_when_the_api_server_is_busy() {
        let passed_on =
            |code| Failure::from(kube::Error::Api(Status::failure("no", "").with_code(code).boxed())).into_response();
        assert_eq!(passed_on(429).headers()[RETRY_AFTER], "1");
        assert!(!passed_on(403).headers().contains_key(RETRY_AFTER));
    }
}
