//! The Projects API, as an aggregated server. It stores nothing: a project is its namespace.
//!
//! Every replica serves. The leader keeps the APIService, and reports whether the API can be reached through it.

mod access;
mod caller;
mod catalog;
mod documents;
mod registration;
mod reply;
mod request;
mod routes;
mod watching;
mod writing;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use garboard_cluster::{Backoff, Client, Component, Health, Replica, Reporter, RunError, Server};
use tokio::sync::watch::Sender;

use self::caller::FrontProxy;
use self::catalog::Catalog;
use crate::routes::admission;

/// The Service of the platform release through which the API server calls.
const SERVICE: &str = "projects";
const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(10));
/// How long a start may take before it is reported as a fault.
const GRACE: Duration = Duration::from_secs(5);

/// This replica's part in the API.
pub(crate) struct Projects {
    address: SocketAddr,
    namespace: String,
    state: Sender<State>,
    /// If the webhook for Routes shares the port, its client.
    routes: Option<Client>,
}

#[derive(Clone)]
enum State {
    Starting,
    Serving(Client, Arc<Server>),
    Failed(String),
}

impl Projects {
    pub(crate) fn new(component: &Component) -> Self {
        let (address, namespace) = (component.serve_address, component.namespace.clone());
        Self { address, namespace, state: Sender::new(State::Starting), routes: None }
    }

    pub(crate) fn admitting_routes(self, client: Client) -> Self {
        Self { routes: Some(client), ..self }
    }

    /// Serves for ever. What keeps it from serving is reported and tried again, and never ends the process.
    pub(crate) async fn serve(&self, replica: &Replica) {
        let mut retry = RETRY;
        loop {
            if let Err(error) = self.serve_until_fault(replica).await {
                tracing::warn!("cannot serve projects: {error}");
                self.state.send_replace(State::Failed(error.to_string()));
            }
            tokio::time::sleep(retry.fail()).await;
        }
    }

    /// Returns once it takes calls.
    pub(crate) async fn serving(&self) {
        drop(self.state.subscribe().wait_for(|state| matches!(state, State::Serving(..))).await);
    }

    async fn serve_until_fault(&self, replica: &Replica) -> Result<(), RunError> {
        let client = replica.client(crate::PROJECTS).await?;
        let hosts = vec![format!("{SERVICE}.{}.svc", self.namespace)];
        let server = Server::new(client.clone(), &self.namespace, "projects-authority", hosts);
        let server = Arc::new(server.asking_for_certificates());
        let (proxy, catalog) = (Arc::new(FrontProxy::default()), Arc::new(Catalog::new(client.clone())));
        let webhook = self.routes.clone().map(|client| admission::router(client, server.password()));
        let router = routes::router(proxy.clone(), catalog.clone()).merge(webhook.unwrap_or_default());
        let announce = async {
            server.listening().await;
            self.state.send_replace(State::Serving(client.clone(), server.clone()));
        };
        tokio::select! {
            served = server.serve(self.address, replica.drainable(router), proxy.known()) => served,
            _ = async { tokio::join!(proxy.follow(&client), catalog.follow(), announce) } => Ok(()),
        }
    }

    /// Keeps the API server pointed at this replica's port for as long as that is served.
    pub(crate) async fn keep_registered(&self, reporter: &Reporter) {
        let mut states = self.state.subscribe();
        loop {
            let state = states.borrow_and_update().clone();
            let act = async {
                match state {
                    State::Serving(client, server) => {
                        let service = (self.namespace.as_str(), SERVICE, self.address.port());
                        // Nothing is reported until Routes are admitted, so that `up` returns only after that.
                        let is_kept = Sender::new(self.routes.is_none());
                        let webhook = self.routes.as_ref().map(|it| admission::keep(it, &server, service, &is_kept));
                        tokio::join!(OptionFuture::from(webhook), async {
                            drop(tokio::time::timeout(GRACE, is_kept.subscribe().wait_for(|is_kept| *is_kept)).await);
                            registration::keep(&client, &server, &self.namespace, self.address.port(), reporter).await;
                        });
                    }
                    State::Failed(cause) => reporter.report(unavailable(&cause)),
                    State::Starting => {
                        tokio::time::sleep(GRACE).await;
                        reporter.report(unavailable("it has no certificate yet, or no front proxy to trust"));
                    }
                }
                std::future::pending().await
            };
            tokio::select! {
                () = act => {}
                _ = states.changed() => {}
            }
        }
    }
}

fn unavailable(cause: &str) -> Health {
    Health::Unavailable(format!("The Projects API is not available: {cause}"))
}
