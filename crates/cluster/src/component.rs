//! What a Garboard process is called, where it listens, and how its work reports.

use std::io;
use std::net::SocketAddr;

use kube::Client;
use tokio::sync::watch;

use crate::lease::Election;
use crate::{ConnectError, Credentials, Health, Replica};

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

    /// The identity that may write its Lease.
    pub(crate) fn controller(self) -> &'static str {
        self.operator().trim_start_matches("garboard-")
    }

    pub(crate) fn peer(self) -> Self {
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

    pub(crate) fn forget(&self) {
        self.0.send_replace(None);
    }
}

/// One replica of a Garboard process.
#[derive(Clone, Debug)]
pub struct Component {
    /// Where it answers `/healthz`, `/readyz` and `/metrics`, over plain HTTP.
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
        Replica::with_files(self, &Credentials(Default::default())).run(name, client, prepared, work).await
    }

    /// Lets the next replica lead at once. Call it only after [`run`](Self::run) has been dropped.
    pub async fn resign(&self, name: Name, client: Client) {
        let election = Election::new(client, &self.namespace, name.operator());
        // Should this fail, the lease expires.
        drop(tokio::time::timeout(std::time::Duration::from_secs(2), election.resign(&self.holder)).await);
    }
}
