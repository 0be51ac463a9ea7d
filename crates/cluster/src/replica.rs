//! One replica of a process, wherever it runs: whom it acts as, what it answers to probes, and how it ends.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use futures::future::OptionFuture;
use kube::Client;
use prometheus_client::metrics::gauge::Gauge;
use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::draining::Traffic;
use crate::lease::Election;
use crate::operator::Operator;
use crate::tenure::{self, Renewals};
use crate::{
    Component, ConnectError, Credentials, Health, Management, Metrics, Name, Reporter, RunError, ServiceAccount,
};

/// Which ClusterOperators a cluster has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reports {
    /// None.
    Nowhere,
    /// This process's.
    Own,
    /// That, and the other process's.
    Both,
}

#[derive(Clone, Debug)]
enum Identity {
    Files(Credentials),
    Pod(ServiceAccount),
}

impl Identity {
    /// [`Component::run`] is given a client and no credentials.
    fn is_known(&self) -> bool {
        !matches!(self, Self::Files(Credentials(folder)) if folder.as_os_str().is_empty())
    }

    async fn client(&self, controller: &str) -> Result<Client, ConnectError> {
        match self {
            Self::Files(credentials) => credentials.client(controller).await,
            Self::Pod(account) => account.client(Some(controller)).await,
        }
    }
}

/// A [`Component`] in its surroundings.
#[derive(Debug)]
pub struct Replica {
    /// Its addresses and its name.
    pub component: Component,
    /// What it serves at `/metrics`.
    pub metrics: Metrics,
    identity: Identity,
    reports: Reports,
    traffic: Arc<Traffic>,
}

impl Replica {
    /// One that has a kubeconfig for each controller. It is ready once it stands by, or leads and works.
    pub fn with_files(component: &Component, credentials: &Credentials) -> Self {
        Self::new(component.clone(), Identity::Files(credentials.clone()), Reports::Both)
    }

    /// One behind a Service. It is ready for as long as it serves, since a leader's work may need that Service.
    pub fn in_pod(component: Component, account: ServiceAccount, reports: Reports) -> Self {
        Self::new(component, Identity::Pod(account), reports)
    }

    fn new(component: Component, identity: Identity, reports: Reports) -> Self {
        Self { component, metrics: Metrics::default(), identity, reports, traffic: Arc::default() }
    }

    /// A client for one controller.
    pub async fn client(&self, controller: &str) -> Result<Client, ConnectError> {
        self.identity.client(controller).await
    }

    /// The same, for a controller that hosts other clusters on this one.
    pub async fn management(&self, controller: &str) -> Result<Management, ConnectError> {
        self.client(controller).await.map(Management)
    }

    /// `router`, with its requests counted so that [`Self::end`] fails none.
    pub fn drainable(&self, router: Router) -> Router {
        self.traffic.follow(router)
    }

    /// Has [`Self::run`] hand on the lead at once, and return when no more requests come.
    pub fn end(&self) {
        self.traffic.is_ending.send_replace(true);
    }

    /// Once this replica is `prepared`, runs `work` whenever it leads, and drops that when the lead is lost.
    pub async fn run(
        &self,
        name: Name,
        client: Client,
        prepared: impl Future<Output = ()>,
        work: impl AsyncFn(&Reporter),
    ) -> Result<(), RunError> {
        let Component { health_address, .. } = self.component;
        let (reporter, is_serving) = (Reporter::default(), watch::Sender::new(false));
        let unservable = |error| RunError::Serve(health_address, error);
        let listener = TcpListener::bind(health_address).await.map_err(unservable)?;
        let probes = self.probes(&reporter, is_serving.subscribe());
        let leads = self.metrics.add("leader", "Whether this replica runs the loops", Gauge::default());
        let live = async {
            let lead = async {
                prepared.await;
                is_serving.send_replace(true);
                self.lead(name, &client, (&reporter, &leads), work).await;
            };
            let mut is_ending = self.traffic.is_ending.subscribe();
            tokio::select! {
                () = lead => {}
                _ = is_ending.wait_for(|is_ending| *is_ending) => {}
            }
            tracing::info!("ending, once no more requests come");
            is_serving.send_replace(false);
            leads.set(0);
            tokio::join!(self.component.resign(name, client.clone()), self.traffic.drained());
        };
        tokio::select! {
            served = axum::serve(listener, probes) => served.map_err(unservable),
            () = live => Ok(()),
        }
    }

    fn probes(&self, reporter: &Reporter, is_serving: watch::Receiver<bool>) -> Router {
        let (is_in_pod, health) = (matches!(self.identity, Identity::Pod(_)), reporter.subscribe());
        let readiness = move || match (is_in_pod, *is_serving.borrow(), &*health.borrow()) {
            (true, true, _) | (false, _, Some(Health::Working(_) | Health::Degraded(_))) => {
                (StatusCode::OK, "ok".into())
            }
            (true, false, _) => (StatusCode::SERVICE_UNAVAILABLE, "starting or ending".into()),
            (false, _, Some(Health::Unavailable(message))) => (StatusCode::SERVICE_UNAVAILABLE, message.clone()),
            (false, _, None) => (StatusCode::SERVICE_UNAVAILABLE, "waiting for the API server and the lease".into()),
        };
        let healthy: Gauge =
            self.metrics.add("healthy", "Whether it stands by, or leads without a fault", Gauge::default());
        let (metrics, health) = (self.metrics.clone(), reporter.subscribe());
        let scrape = move || {
            healthy.set(matches!(*health.borrow(), Some(Health::Working(_))).into());
            ([(CONTENT_TYPE, Metrics::MEDIA_TYPE)], metrics.text())
        };
        Router::new()
            .route("/healthz", get(async || "ok"))
            .route("/readyz", get(async move || readiness()))
            .route("/metrics", get(async move || scrape()))
    }

    async fn lead(
        &self,
        name: Name,
        client: &Client,
        (reporter, leads): (&Reporter, &Gauge),
        work: impl AsyncFn(&Reporter),
    ) {
        let Component { namespace, holder, .. } = &self.component;
        let election = Election::new(client.clone(), namespace, name.operator());
        loop {
            let won = election.win(holder, || reporter.report(Health::Working("Standing by".into()))).await;
            reporter.forget();
            tracing::info!("leading as {holder}");
            leads.set(1);
            tokio::select! {
                // After a pause, the deadline must be noticed before the work gets to write anything.
                biased;
                () = self.hold(name, &election, won) => tracing::warn!("lost the lease; standing by"),
                () = self.report(name, client, reporter) => {}
                () = self.watch_over(name.peer(), client), if self.reports == Reports::Both => {}
                () = work(reporter) => {}
            }
            leads.set(0);
            reporter.forget();
        }
    }

    /// Returns once the lease can no longer be relied on.
    async fn hold(&self, name: Name, election: &Election, won: Instant) {
        let (Component { namespace, holder, .. }, identity) = (self.component.clone(), self.identity.clone());
        let shared = election.clone();
        let renew = async move |renewals: &Renewals| {
            // A client's connections are served by the thread that made it.
            let own = OptionFuture::from(identity.is_known().then(|| identity.client(name.controller()))).await;
            let own = own.and_then(|own| {
                own.inspect_err(|error| tracing::warn!("the lease has no client of its own: {error}")).ok()
            });
            let own = own.map(|client| Election::new(client, &namespace, name.operator()));
            own.unwrap_or(shared).renew(&holder, won, |renewed| renewals.tell(renewed)).await;
        };
        if let Err(error) = tenure::hold(won, renew).await {
            tracing::warn!("cannot start a thread for the lease, so a long pass may lose it: {error}");
            election.renew(&self.component.holder, won, |_| true).await;
        }
    }

    async fn report(&self, name: Name, client: &Client, reporter: &Reporter) {
        let mut health = reporter.subscribe();
        if self.reports != Reports::Nowhere {
            return Operator::new(client.clone(), name.operator()).report(health).await;
        }
        while health.changed().await.is_ok() {
            if let Some(Health::Degraded(message) | Health::Unavailable(message)) = &*health.borrow() {
                tracing::warn!("{message}");
            }
        }
    }

    /// A dead process cannot take back its Available, so its peer does.
    async fn watch_over(&self, peer: Name, client: &Client) {
        let election = Election::new(client.clone(), &self.component.namespace, peer.operator());
        let operator = Operator::new(client.clone(), peer.operator());
        loop {
            election.lapse().await;
            if let Err(error) = operator.report_stopped().await {
                tracing::warn!("cannot report that {} has stopped: {error}", peer.operator());
            }
        }
    }
}
