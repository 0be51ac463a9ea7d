//! What a node says of itself to the supervisor.

use std::collections::{BTreeMap, BTreeSet};

use garboard_host::supervise::State;
use serde::{Deserialize, Serialize};

/// A program that a node keeps running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[expect(missing_docs, reason = "each is the program of its name")]
pub enum Service {
    Containerd,
    Kubelet,
    KubeProxy,
}

impl Service {
    /// In the order in which they start.
    pub const ALL: [Self; 3] = [Self::Containerd, Self::Kubelet, Self::KubeProxy];

    /// The name of its program and its log.
    pub fn name(self) -> &'static str {
        match self {
            Self::Containerd => "containerd",
            Self::Kubelet => "kubelet",
            Self::KubeProxy => "kube-proxy",
        }
    }
}

/// The state of one boot of a node. A newer `garboard` may ask an older node, so fields are only added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Report {
    /// What the kubelet reports as `bootID` during this boot.
    pub boot_id: String,
    /// The services that have been started at least once. Their ids are the node's own.
    pub services: BTreeMap<Service, State>,
    /// The archives that containerd has taken.
    pub imported: BTreeSet<String>,
    /// Those that it has not, and why.
    pub refused: BTreeMap<String, String>,
    /// Whether the kubelet can call the API server.
    pub has_client_certificate: bool,
    /// Whether the API server can call the kubelet.
    pub has_serving_certificate: bool,
    /// Whether the cluster's DNS Service answers.
    pub resolves: bool,
}

impl Report {
    /// Whether its last probe passed.
    pub fn is_ready(&self, service: Service) -> bool {
        self.services.get(&service).is_some_and(|state| state.is_ready)
    }

    /// The first thing that keeps the node from running pods as users expect.
    pub fn lack(&self, node: &str) -> Option<String> {
        let service = |service: Service| {
            let state = self.services.get(&service).cloned().unwrap_or_default();
            state.complaint(&format!("{node}/{}", service.name()))
        };
        let certificate = |has: bool, kind: &str| {
            (!has).then(|| {
                format!("{node} has no {kind} certificate yet (see `oc get csr` and `oc get events -n default`)")
            })
        };
        service(Service::Containerd)
            .or_else(|| service(Service::Kubelet))
            .or_else(|| certificate(self.has_client_certificate, "client"))
            .or_else(|| certificate(self.has_serving_certificate, "serving"))
            .or_else(|| service(Service::KubeProxy))
            .or_else(|| {
                (!self.resolves).then(|| format!("DNS does not answer {node} (see `oc get pods -n openshift-dns`)"))
            })
    }
}
