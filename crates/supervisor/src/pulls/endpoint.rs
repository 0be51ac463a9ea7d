//! The read-only registry that containerd uses as its mirror of every other.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::Json;
use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header::{AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use futures::TryStreamExt;
use garboard_images::registry::{Access, Client, Credentials, Error, Repository};
use serde::Deserialize;
use serde_json::json;
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::request::{Item, Request};
use super::route::{Fallback, History, route};

const DIGEST_HEADER: &str = "docker-content-digest";

#[derive(Default)]
pub(super) struct Endpoint {
    /// `None` until the cluster's settings are known.
    upstream: watch::Sender<Option<Arc<Upstream>>>,
    history: Mutex<History>,
}

struct Upstream {
    settings: Access,
    client: Client,
}

impl Endpoint {
    /// Answers by `settings` from now on. Transfers under way go on.
    pub fn adopt(&self, settings: Access) {
        self.upstream.send_replace(Some(Arc::new(Upstream { client: Client::new(settings.trust.clone()), settings })));
    }

    pub async fn serve(self: Arc<Self>, listener: TcpListener) {
        // `get` also takes HEAD, and refuses every other method.
        if let Err(error) = axum::serve(listener, get(answer).with_state(self).into_make_service()).await {
            tracing::error!("the nodes' mirror endpoint has stopped: {error}; restart the cluster");
        }
    }

    fn history(&self) -> MutexGuard<'_, History> {
        self.history.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn pull(&self, upstream: &Upstream, request: &Request, offered: Option<Credentials>) -> Response {
        let Request { repository: source, item, begins } = request;
        let route = route(&upstream.settings, &self.history(), request);
        let mut failure = None;
        for mirror in &route.mirrors {
            match upstream.fetch(mirror, item, upstream.settings.auth.credentials(mirror)).await {
                Ok(response) => {
                    begins.inspect(|_| self.history().note(source, Some(mirror)));
                    return response;
                }
                Err(error) => {
                    let message = format!("{source}: the mirror {mirror} did not deliver {item}: {error}");
                    tracing::warn!("{message}");
                    failure = failure.or((!matches!(error, Error::NotFound)).then_some(message));
                }
            }
        }
        if begins.is_some() && !route.mirrors.is_empty() {
            self.history().note(source, None);
        }
        match (route.fallback, failure) {
            // Any other status would be what the pod's events show, in place of the source's own answer.
            (Fallback::Decline, _) => refusal(StatusCode::NOT_FOUND, "no mirror has it"),
            (Fallback::Redirect, _) => Redirect::temporary(&request.url_at_source()).into_response(),
            (Fallback::Relay, _) => upstream.relay(request, offered).await,
            (Fallback::Refuse, Some(failure)) => refusal(StatusCode::BAD_GATEWAY, &failure),
            (Fallback::Refuse, None) => {
                let message = format!("{source}: no mirror has {item}, and NeverContactSource rules out the source");
                tracing::warn!("{message}; copy the image to a mirror that serves this kind of pull, by tag or digest");
                refusal(StatusCode::NOT_FOUND, &message)
            }
        }
    }
}

impl Upstream {
    async fn fetch(
        &self,
        from: &Repository,
        item: &Item,
        credentials: Option<&Credentials>,
    ) -> Result<Response, Error> {
        Ok(match item {
            Item::Manifest(version) => {
                let manifest = self.client.manifest(from, version, credentials).await?;
                let digest = [(DIGEST_HEADER, manifest.digest.to_string())];
                ([(CONTENT_TYPE, manifest.media_type)], digest, manifest.bytes).into_response()
            }
            // A `Range` is ignored, so that the digest can be verified. containerd then skips what it already has.
            Item::Blob(digest) => {
                let blob = self.client.blob(from, digest, credentials).await?;
                let name = format!("{from}: {item}");
                let chunks = blob.chunks.inspect_err(move |error| tracing::warn!("{name} broke off: {error}"));
                let length = blob.length.map(|length| [(CONTENT_LENGTH, length)]);
                let digest = [(DIGEST_HEADER, digest.to_string())];
                ([(CONTENT_TYPE, "application/octet-stream")], digest, length, Body::from_stream(chunks))
                    .into_response()
            }
        })
    }

    /// Stands in for a source on loopback. Only here are a pod's own credentials asked for, or used.
    async fn relay(&self, request: &Request, offered: Option<Credentials>) -> Response {
        let Request { repository: source, item, .. } = request;
        let credentials = offered.as_ref().or_else(|| self.settings.auth.credentials(source));
        let error = match self.fetch(source, item, credentials).await {
            Ok(response) => return response,
            Err(error) => error,
        };
        let message = format!("{source}: the registry on this machine did not deliver {item}: {error}");
        // The first denial is only the cue for containerd to offer what it has.
        if offered.is_some() || !matches!(error, Error::Denied) {
            tracing::warn!("{message}");
        }
        match error {
            // After a 404 the pod's events would show only that the node's own loopback refused the connection.
            Error::NotFound => refusal(StatusCode::GONE, &message),
            Error::Denied => {
                let challenge = [(WWW_AUTHENTICATE, r#"Basic realm="garboard""#)];
                (challenge, refusal(StatusCode::UNAUTHORIZED, &message)).into_response()
            }
            _ => refusal(StatusCode::BAD_GATEWAY, &message),
        }
    }
}

#[derive(Deserialize)]
struct Parameters {
    /// The registry in the image's name.
    #[serde(default)]
    ns: String,
}

async fn answer(
    State(endpoint): State<Arc<Endpoint>>,
    Query(parameters): Query<Parameters>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
) -> Response {
    let Some(request) = Request::parse(method == Method::HEAD, uri.path(), &parameters.ns) else {
        return refusal(StatusCode::BAD_REQUEST, "ask for /v2/PATH/manifests/NAME or /v2/PATH/blobs/DIGEST, with ?ns=");
    };
    let Some(upstream) = endpoint.upstream.borrow().clone() else {
        return refusal(StatusCode::SERVICE_UNAVAILABLE, "the cluster's mirror sets are not read yet; try again");
    };
    let basic = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Basic "));
    endpoint.pull(&upstream, &request, basic.and_then(Credentials::decode)).await
}

/// An error in the distribution specification's form.
fn refusal(status: StatusCode, message: &str) -> Response {
    let code = match status {
        StatusCode::NOT_FOUND | StatusCode::GONE => "NAME_UNKNOWN",
        StatusCode::BAD_REQUEST => "NAME_INVALID",
        StatusCode::UNAUTHORIZED => "UNAUTHORIZED",
        _ => "UNAVAILABLE",
    };
    (status, Json(json!({ "errors": [{ "code": code, "message": message }] }))).into_response()
}
