//! Asks again when the API server is overloaded, or still filling its cache of a new kind.
//!
//! This is for commands, which have one go. A controller has its own pauses, and deadlines that these would upset.
//! kube's own retries also cover 503 and 504, for minutes. That would hide a broken server, and could repeat a write.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Request, Response, StatusCode};
use kube::Client;
use kube::client::Body;
use tokio::time::sleep;

use crate::Backoff;

/// The server names whole seconds, and a cache fills in far less.
const PAUSES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));
const TRIES: u32 = 10;

/// A client that bears with a busy server for about ten seconds.
pub(crate) fn patient(client: Client) -> Client {
    let namespace = client.default_namespace().to_owned();
    Client::new(tower::service_fn(move |request| send(client.clone(), request, PAUSES)), namespace)
}

async fn send(client: Client, request: Request<Body>, mut pauses: Backoff) -> kube::Result<Response<Body>> {
    let (head, body) = request.into_parts();
    for _ in 1..TRIES {
        let Some(copy) = body.try_clone() else { break };
        let reply = client.send(Request::from_parts(head.clone(), copy)).await?;
        if !is_busy(&reply) {
            return Ok(reply);
        }
        sleep(pauses.fail()).await;
    }
    client.send(Request::from_parts(head, body)).await
}

/// Such a request has had no effect. A 429 that names no pause is a verdict.
fn is_busy(reply: &Response<Body>) -> bool {
    reply.status() == StatusCode::TOO_MANY_REQUESTS && reply.headers().contains_key(RETRY_AFTER)
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;

    /// The last status of a POST, and how often the server saw its body.
    async fn post_against(replies: &[(u16, bool)]) -> (u16, usize) {
        let (seen, replies) = (Arc::new(Mutex::new(Vec::new())), replies.to_vec());
        let bodies = seen.clone();
        let answer = async move |body: String| {
            let mut bodies = bodies.lock().unwrap();
            let (code, names_pause) = replies[bodies.len()];
            bodies.push(body);
            (StatusCode::from_u16(code).unwrap(), names_pause.then_some([(RETRY_AFTER, "1")]), "")
        };
        let client = Client::new(axum::Router::new().fallback(answer), "default");
        let request = Request::post("/a").body(b"text".to_vec().into()).unwrap();
        let reply = send(client, request, Backoff::new(Duration::ZERO, Duration::ZERO)).await.unwrap();
        let count = seen.lock().unwrap().iter().filter(|body| *body == "text").count();
        (reply.status().as_u16(), count)
    }

    #[tokio::test]
    async fn only_a_busy_server_is_asked_again_and_not_for_ever() {
        assert_eq!(post_against(&[(429, true), (429, true), (201, false)]).await, (201, 3));
        assert_eq!(post_against(&[(429, true); 11]).await, (429, 10));
        assert_eq!(post_against(&[(429, false), (201, false)]).await, (429, 1));
        assert_eq!(post_against(&[(504, true), (201, false)]).await, (504, 1));
    }
}
