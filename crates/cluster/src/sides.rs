//! The two clusters that a hosted control plane stands between.
//!
//! In OCPBUGS-23921 a guest's cloud controller called the management cluster, through a client that nobody had
//! configured. Here each side has a type, and neither turns into the other:
//!
//! ```compile_fail,E0308
//! fn tend_nodes(_: &garboard_cluster::Guest) {}
//! fn run(management: &garboard_cluster::Management) {
//!     tend_nodes(management);
//! }
//! ```
//!
//! ```compile_fail,E0277
//! fn convert(management: garboard_cluster::Management) -> garboard_cluster::Guest {
//!     management.into()
//! }
//! ```

use std::path::{Path, PathBuf};

use kube::Client;

use crate::client::connect_to_context;
use crate::{ConnectError, busy, connect};

/// A client of the cluster that runs a control plane's pods.
#[derive(Clone)]
pub struct Management(pub(crate) Client);

/// A client of the cluster that those pods serve.
#[derive(Clone)]
pub struct Guest(Client);

impl Management {
    /// From the kubeconfigs that a user has named, and one of their contexts. It waits for a busy server.
    pub async fn connect_to_context(kubeconfigs: &[PathBuf], context: Option<String>) -> Result<Self, ConnectError> {
        connect_to_context(kubeconfigs, context).await.map(busy::patient).map(Self)
    }

    /// From a kubeconfig of the management cluster.
    pub async fn connect(kubeconfig: &Path) -> Result<Self, ConnectError> {
        connect(kubeconfig).await.map(Self)
    }

    /// For requests.
    pub fn client(&self) -> Client {
        self.0.clone()
    }
}

impl Guest {
    /// From a kubeconfig of the guest.
    pub async fn connect(kubeconfig: &Path) -> Result<Self, ConnectError> {
        connect(kubeconfig).await.map(Self)
    }

    /// For requests.
    pub fn client(&self) -> Client {
        self.0.clone()
    }
}
