//! What the webhooks share.

pub(crate) mod audit;
pub(crate) mod door;
pub(crate) mod hooks;

use axum::Json;
use axum::response::Response;
pub(crate) use garboard_cluster::admission::{Answer, Outcome, Request, Review};
use garboard_policy::enforcement::PROBE_ANSWER;

/// Refuses, and so shows that the API server has called.
pub(crate) async fn answer_probe(Json(review): Json<Review>) -> Response {
    review.request.reply(Answer::Refuse(PROBE_ANSWER.into()))
}
