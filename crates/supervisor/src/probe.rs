//! Asks a process whether it is ready.

use std::time::Duration;

use garboard_host::files;
use reqwest::{Certificate, Client, Identity};

use crate::commands::Layout;
use crate::credentials::{CLUSTER_CA, ETCD_CA, SUPERVISOR_TO_ETCD};
use crate::{Error, Process};

pub(crate) struct Probe {
    client: Client,
    url: String,
}

impl Probe {
    pub(crate) fn new(layout: &Layout, process: Process) -> Result<Self, Error> {
        let (scheme, path) = match process {
            Process::Etcd => ("https", "health"),
            Process::KubeControllerManager | Process::KubeScheduler => ("https", "healthz"),
            Process::KubeApiserver => ("https", "readyz"),
            Process::Base | Process::Platform => ("http", "readyz"),
        };
        let pki = layout.folder.pki();
        let read = |path: std::path::PathBuf| files::read(&path, 1 << 20);
        let unusable = Error::system::<reqwest::Error>("set up a probe");
        let authority = read(pki.certificate(if process == Process::Etcd { ETCD_CA } else { CLUSTER_CA }))?;
        let authority = Certificate::from_pem(&authority).map_err(&unusable)?;
        let mut client = Client::builder().no_proxy().timeout(Duration::from_secs(5)).tls_certs_only([authority]);
        if process == Process::Etcd {
            let pair = [read(pki.certificate(SUPERVISOR_TO_ETCD))?, read(pki.key(SUPERVISOR_TO_ETCD))?].concat();
            client = client.identity(Identity::from_pem(&pair).map_err(&unusable)?);
        }
        let url = format!("{scheme}://127.0.0.1:{}/{path}", layout.ports.of(process));
        Ok(Self { client: client.build().map_err(unusable)?, url })
    }

    pub(crate) async fn passes(&self) -> bool {
        let Ok(reply) = self.client.get(&self.url).send().await else { return false };
        // Reading to the end lets the connection be used again.
        reply.status().is_success() & reply.bytes().await.is_ok()
    }
}
