//! What every Garboard process does around its own work: lead, answer probes, and report.

use std::io;
use std::net::SocketAddr;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use kube::Client;
use tokio::net::TcpListener;
use tokio::sync::watch;

use crate::ConnectError;
use crate::lease::Election;
use crate::operator::{Health, Operator};

/// A process cannot run.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// A kubeconfig is unusable.
    #[error(transparent)]
    Connect(#[from] ConnectError),
    /// A port cannot be served.
    #[error("cannot serve on {0}: {1}")]
    Serve(SocketAddr, io::Error),
}

/// The processes that hold a Lease and report a ClusterOperator, both of this name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Name {
    /// `garboard run base`.
    Base,
    /// `garboard run platform`.
    Platform,
}

impl Name {
    /// The name of its Lease and its ClusterOperator.
    pub fn operator(self) -> &'static str {
        match self {
            Self::Base => "garboard-base",
            Self::Platform => "garboard-platform",
        }
    }

    fn peer(self) -> Self {
        match self {
            Self::Base => Self::Platform,
            Self::Platform => Self::Base,
        }
    }
}

/// Through which a process's work says how it is doing.
#[derive(Clone, Debug, Default)]
pub struct Reporter(watch::Sender<Option<Health>>);

impl Reporter {
    /// Sets what the ClusterOperator and `/readyz` say.
    pub fn report(&self, health: Health) {
        self.0.send_if_modified(|current| current.replace(health.clone()) != Some(health));
    }

    /// Follows what is reported, so that the reports of several parts can be made into one.
    pub fn subscribe(&self) -> watch::Receiver<Option<Health>> {
        self.0.subscribe()
    }

    fn readiness(&self) -> (StatusCode, String) {
        match &*self.0.borrow() {
            Some(Health::Working(_) | Health::Degraded(_)) => (StatusCode::OK, "ok".into()),
            Some(Health::Unavailable(message)) => (StatusCode::SERVICE_UNAVAILABLE, message.clone()),
            None => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server and the lease".into()),
        }
    }
}

/// One replica of a Garboard process.
#[derive(Clone, Debug)]
pub struct Component {
    /// Where it answers `/healthz` and `/readyz`, over plain HTTP.
    pub health_address: SocketAddr,
    /// Where it answers the API server. Replicas on one machine may share it.
    pub serve_address: SocketAddr,
    /// The namespace of its Lease.
    pub namespace: String,
    /// Its name in the Lease. A replica that keeps its name across a restart leads again at once.
    pub holder: String,
}

impl Component {
    /// Once this replica is `prepared`, runs `work` whenever it leads, and drops that when the lead is lost.
    /// Returns only if it cannot serve.
    pub async fn run(
        &self,
        name: Name,
        client: Client,
        prepared: impl Future<Output = ()>,
        work: impl AsyncFn(&Reporter),
    ) -> Result<(), RunError> {
        let reporter = Reporter::default();
        let probed = reporter.clone();
        let probes =
            Router::new().route("/healthz", get(async || "ok")).route("/readyz", get(async move || probed.readiness()));
        let unservable = |error| RunError::Serve(self.health_address, error);
        let listener = TcpListener::bind(self.health_address).await.map_err(unservable)?;

        let election = Election::new(client.clone(), &self.namespace, name.operator());
        let operator = Operator::new(client.clone(), name.operator());
        let lead = async {
            prepared.await;
            loop {
                let won = election.win(&self.holder, || reporter.report(Health::Working("Standing by".into()))).await;
                reporter.0.send_replace(None);
                tracing::info!("leading as {}", self.holder);
                tokio::select! {
                    // After a pause, the deadline must be noticed before the work gets to write anything.
                    biased;
                    () = election.hold(&self.holder, won) => tracing::warn!("lost the lease; standing by"),
                    () = operator.report(reporter.0.subscribe()) => {}
                    () = self.watch_over(name.peer(), &client) => {}
                    () = work(&reporter) => {}
                }
                reporter.0.send_replace(None);
            }
        };
        tokio::select! {
            served = axum::serve(listener, probes) => served.map_err(unservable),
            never = lead => never,
        }
    }

    /// Lets the next replica lead at once. Call it only after [`run`](Self::run) has been dropped.
    pub async fn resign(&self, name: Name, client: Client) {
        let election = Election::new(client, &self.namespace, name.operator());
        // Should this fail, the lease expires.
        drop(tokio::time::timeout(std::time::Duration::from_secs(2), election.resign(&self.holder)).await);
    }

    /// A dead process cannot take back its Available, so its peer does.
    async fn watch_over(&self, peer: Name, client: &Client) {
        let election = Election::new(client.clone(), &self.namespace, peer.operator());
        let operator = Operator::new(client.clone(), peer.operator());
        loop {
            election.lapse().await;
            if let Err(error) = operator.report_stopped().await {
                tracing::warn!("cannot report that {} has stopped: {error}", peer.operator());
            }
        }
    }
}
