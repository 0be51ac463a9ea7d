//! The instance API.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::{ConnectInfo, DefaultBodyLimit, Path, Request, State};
use axum::http::StatusCode;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use axum::routing::{get, put};
use axum::{Extension, Json, Router};
use garboard_cluster::{ClientTrust, Peer, serve_mutual};
use garboard_machines::cloud::{BALANCERS, Balancer, Balancers, INSTANCES, Instances, Wish};
use tokio::net::TcpListener;
use tokio::time::timeout;

use super::{Account, Cloud, Keys};
use crate::Error;

const PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_BODY: usize = 16 << 10;
const LONGEST_NAME: usize = 63;

type Caller = Extension<Account>;
type Failure = (StatusCode, String);

struct Gate {
    trust: ClientTrust,
    cloud: Arc<Cloud>,
}

pub(super) async fn serve(listener: TcpListener, keys: &Keys, cloud: Arc<Cloud>) -> Result<(), Error> {
    let trust = ClientTrust::new(&keys.authority, Vec::new()).ok_or("its authority is unusable");
    let gate = Arc::new(Gate { trust: trust.map_err(Error::system("serve the instance API"))?, cloud });
    let router = Router::new()
        .route(INSTANCES, get(instances))
        .route(BALANCERS, get(balancers))
        .route(&format!("{BALANCERS}/{{name}}"), put(ensure).delete(release))
        .layer(DefaultBodyLimit::max(LARGEST_BODY))
        .layer(from_fn_with_state(gate.clone(), admit));
    let served = serve_mutual(listener, (&keys.server.certificate, &keys.server.key), &gate.trust, router);
    served.await.map_err(Error::system("serve the instance API"))
}

/// No request names a cluster: handlers get the account of the caller's certificate, and can reach no other.
async fn admit(
    State(gate): State<Arc<Gate>>,
    ConnectInfo(peer): ConnectInfo<Peer>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let account = gate.trust.identify(&peer).and_then(|cluster| gate.cloud.account(cluster));
    request
        .extensions_mut()
        .insert(account.ok_or((StatusCode::FORBIDDEN, "This certificate stands for no cluster here.".into()))?);
    timeout(PATIENCE, next.run(request))
        .await
        .map_err(|_| (StatusCode::REQUEST_TIMEOUT, "The request is too slow.".into()))
}

async fn instances(Extension(account): Caller) -> Json<Instances> {
    Json(Instances { instances: account.instances() })
}

async fn balancers(Extension(account): Caller) -> Json<Balancers> {
    Json(account.balancers())
}

async fn ensure(
    Extension(account): Caller,
    Path(name): Path<String>,
    Json(wish): Json<Wish>,
) -> Result<Json<Balancer>, Failure> {
    let outcome = account.ensure(checked(&name)?, wish);
    outcome.map_err(unstored)?.map(Json).map_err(|refusal| (StatusCode::CONFLICT, refusal))
}

async fn release(Extension(account): Caller, Path(name): Path<String>) -> Result<StatusCode, Failure> {
    let name = account.qualified(checked(&name)?);
    account.cloud.change_pool(|pool| pool.release(&name)).map(|()| StatusCode::NO_CONTENT).map_err(unstored)
}

fn checked(name: &str) -> Result<&str, Failure> {
    if name.len() > LONGEST_NAME || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-') {
        return Err((StatusCode::BAD_REQUEST, format!("A name has up to {LONGEST_NAME} letters, digits and hyphens.")));
    }
    Ok(name)
}

fn unstored(error: Error) -> Failure {
    (StatusCode::INTERNAL_SERVER_ERROR, error.to_string())
}
