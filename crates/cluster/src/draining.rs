//! Lets a server end without failing a request.
//!
//! A pod is told to end before its address has left every node, and the API server keeps its connections for longer
//! still. So an ending server goes on answering, closes each connection with its answer, and waits for quiet.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::HeaderValue;
use axum::http::header::CONNECTION;
use axum::middleware::{Next, from_fn_with_state};
use tokio::sync::watch::Sender;
use tokio::time::timeout;

const QUIET: Duration = Duration::from_secs(4);
/// Within the 30 s that the kubelet grants.
const LONGEST: Duration = Duration::from_secs(25);

#[derive(Debug, Default)]
pub(crate) struct Traffic {
    pub is_ending: Sender<bool>,
    in_flight: Sender<usize>,
}

/// A request that is dropped unanswered is over too.
struct InFlight<'a>(&'a Sender<usize>);

impl Drop for InFlight<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}

impl Traffic {
    pub(crate) fn follow(self: &Arc<Self>, router: Router) -> Router {
        let follow = async |State(traffic): State<Arc<Self>>, request: Request, next: Next| {
            traffic.in_flight.send_modify(|count| *count += 1);
            let _in_flight = InFlight(&traffic.in_flight);
            let mut response = next.run(request).await;
            if *traffic.is_ending.borrow() {
                response.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
            }
            response
        };
        router.layer(from_fn_with_state(self.clone(), follow))
    }

    pub(crate) async fn drained(&self) {
        let mut in_flight = self.in_flight.subscribe();
        let quiet = async { while timeout(QUIET, in_flight.changed()).await.is_ok() || *in_flight.borrow() > 0 {} };
        drop(timeout(LONGEST, quiet).await);
    }
}
