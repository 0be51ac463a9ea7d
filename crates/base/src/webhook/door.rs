//! What every review passes on its way in: a check of its caller, a limit, and a stopwatch.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{ConnectInfo, DefaultBodyLimit, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::IntoResponse;
use garboard_cluster::admission::is_password;
use garboard_cluster::{ClientTrust, Metrics, Peer};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use tokio::sync::watch::Receiver;

use super::Outcome;

/// A review holds an object twice, and each may have 3 MiB.
const BODY_LIMIT: usize = 8 << 20;

/// How the API server is known. Anybody else could learn who may do what, and use up quotas with forged reviews.
pub(crate) enum Callers {
    Certified(ClientTrust),
    /// A stock API server shows no certificate, so it is given a path that begins with this.
    Knowing(Receiver<String>),
}

impl Callers {
    fn admit(&self, peer: &Peer, path: &str) -> bool {
        match self {
            Self::Certified(trust) => trust.admits(peer),
            Self::Knowing(password) => is_password(&password.borrow(), path.split('/').nth(1).unwrap_or_default()),
        }
    }
}

pub(crate) fn guarded(router: Router, callers: Callers, metrics: &Metrics) -> Router {
    let check = async |State(callers): State<Arc<Callers>>,
                       ConnectInfo(peer): ConnectInfo<Peer>,
                       request: Request,
                       next: Next| {
        if callers.admit(&peer, request.uri().path()) {
            next.run(request).await
        } else {
            StatusCode::UNAUTHORIZED.into_response()
        }
    };
    let router = timed(router, metrics);
    let router =
        if matches!(callers, Callers::Knowing(_)) { Router::new().nest("/{password}", router) } else { router };
    router.layer(DefaultBodyLimit::max(BODY_LIMIT)).layer(from_fn_with_state(Arc::new(callers), check))
}

#[derive(Clone)]
struct Tally {
    reviews: Family<[(&'static str, String); 2], Counter>,
    seconds: Family<[(&'static str, String); 1], Histogram>,
}

fn timed(router: Router, metrics: &Metrics) -> Router {
    let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.001, 4.0, 8));
    let tally = Tally {
        reviews: metrics.add("admission_reviews", "Answered reviews", Family::default()),
        seconds: metrics.add("admission_duration_seconds", "Time to answer", Family::new_with_constructor(histogram)),
    };
    let time = async |State(tally): State<Tally>, request: Request, next: Next| {
        let (began, webhook) = (Instant::now(), ("webhook", request.uri().path().trim_start_matches('/').to_owned()));
        let response = next.run(request).await;
        let outcome = response.extensions().get().map_or("unreadable", |Outcome(name)| name);
        tally.reviews.get_or_create(&[webhook.clone(), ("outcome", outcome.into())]).inc();
        tally.seconds.get_or_create(&[webhook]).observe(began.elapsed().as_secs_f64());
        response
    };
    router.route_layer(from_fn_with_state(tally, time))
}
