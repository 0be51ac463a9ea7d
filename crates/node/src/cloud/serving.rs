//! The controller's health and metrics. Who may read the metrics is for the cluster that it serves to say.

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::http::header::AUTHORIZATION;
use axum::http::{HeaderMap, StatusCode};
use axum::routing::get;
use garboard_cluster::cache::Cache;
use garboard_cluster::{ApiError, Guest, serve_tls};
use garboard_host::files;
use k8s_openapi::api::authentication::v1::{TokenReview, TokenReviewSpec, UserInfo};
use k8s_openapi::api::authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec};
use kube::Api;
use kube::api::PostParams;
use tokio::net::TcpListener;

use super::{Error, World};

const METRICS: &str = "/metrics";

/// How the controller serves. There is no default for either kubeconfig: that was OCPBUGS-23921.
#[derive(Clone, Debug)]
pub struct Serving {
    /// On every address.
    pub port: u16,
    /// In PEM.
    pub certificate: PathBuf,
    /// In PEM.
    pub key: PathBuf,
    /// The cluster that says whose a token is.
    pub authentication: PathBuf,
    /// The cluster that says what they may do.
    pub authorization: PathBuf,
}

struct Server {
    authentication: Guest,
    authorization: Guest,
    cache: Arc<Cache<World>>,
}

pub(super) async fn serve(serving: &Serving, cache: Arc<Cache<World>>) -> Result<(), Error> {
    let read = |path| files::read(path, 1 << 20).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    let [certificate, key] =
        [&serving.certificate, &serving.key].map(|path| read(path).map_err(|error| Error::Config(error.to_string())));
    let (authentication, authorization) =
        (Guest::connect(&serving.authentication).await?, Guest::connect(&serving.authorization).await?);
    let router = Router::new().route("/healthz", get(async || "ok")).route(METRICS, get(metrics));
    let router = router.with_state(Arc::new(Server { authentication, authorization, cache }));
    let address = SocketAddr::from((Ipv4Addr::UNSPECIFIED, serving.port));
    let unserved = |error| Error::Config(format!("cannot serve on {address}: {error}"));
    serve_tls(TcpListener::bind(address).await.map_err(unserved)?, (&certificate?, &key?), router)
        .await
        .map_err(unserved)
}

async fn metrics(State(server): State<Arc<Server>>, headers: HeaderMap) -> Result<String, StatusCode> {
    let token = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.strip_prefix("Bearer "));
    let unanswered = |_: ApiError| StatusCode::SERVICE_UNAVAILABLE;
    let user = server.identify(token.ok_or(StatusCode::UNAUTHORIZED)?).await.map_err(unanswered)?;
    if !server.permits(user.ok_or(StatusCode::UNAUTHORIZED)?).await.map_err(unanswered)? {
        return Err(StatusCode::FORBIDDEN);
    }
    let world = server.cache.read();
    let gauge =
        |(name, count): (&str, usize)| format!("# TYPE garboard_cloud_{name} gauge\ngarboard_cloud_{name} {count}\n");
    Ok([("nodes", world.nodes.len()), ("load_balancers", world.services.len())].map(gauge).concat())
}

impl Server {
    async fn identify(&self, token: &str) -> Result<Option<UserInfo>, ApiError> {
        let review =
            TokenReview { spec: TokenReviewSpec { token: Some(token.into()), audiences: None }, ..Default::default() };
        let review =
            Api::<TokenReview>::all(self.authentication.client()).create(&PostParams::default(), &review).await?;
        Ok(review.status.filter(|status| status.authenticated == Some(true)).and_then(|status| status.user))
    }

    async fn permits(&self, UserInfo { username, groups, uid, extra }: UserInfo) -> Result<bool, ApiError> {
        let non_resource_attributes =
            Some(NonResourceAttributes { path: Some(METRICS.into()), verb: Some("get".into()) });
        let spec = SubjectAccessReviewSpec {
            user: username,
            groups,
            uid,
            extra,
            non_resource_attributes,
            ..Default::default()
        };
        let reviews = Api::<SubjectAccessReview>::all(self.authorization.client());
        let review =
            reviews.create(&PostParams::default(), &SubjectAccessReview { spec, ..Default::default() }).await?;
        Ok(review.status.is_some_and(|status| status.allowed))
    }
}
