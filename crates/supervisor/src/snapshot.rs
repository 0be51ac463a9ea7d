//! What the supervisor tells whoever asks.

use std::collections::BTreeMap;

use garboard_host::supervise::State;
use garboard_node::machine::{Report, Service};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Process;

/// The supervisor's view of its cluster. A newer `garboard` may ask an older supervisor, so fields are only added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Snapshot {
    /// The version of the supervisor's binary.
    pub version: String,
    /// The processes that have been started at least once.
    pub processes: BTreeMap<Process, State>,
    pub is_bootstrapped: bool,
    /// Whether bootstrap is taking much longer than it should.
    pub is_bootstrap_slow: bool,
    /// Why it is not.
    pub hindrances: Vec<String>,
    /// Whether one of those will not pass by itself.
    pub is_stuck: bool,
    /// The real nodes, by slot, for as long as anything is left of them.
    pub nodes: BTreeMap<u32, NodeState>,
    pub has_system_images: bool,
    pub has_pull_settings: bool,
    /// Why pods' resource limits are not enforced.
    pub without_limits: Option<String>,
    /// Why pods cannot reach beyond the host.
    pub without_egress: Option<String>,
    /// Whether the install-config asks for more than the nodes' network has.
    pub without_ipv6: bool,
    /// Whether the cluster is Kubernetes alone.
    pub is_stock: bool,
    pub router: Option<RouterState>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RouterState {
    pub domain: String,
    /// For HTTP and HTTPS, on the host's loopback.
    pub ports: [u16; 2],
    /// HAProxy, once there has been a Route.
    pub process: State,
    /// Why Routes are not served as they now are.
    pub fault: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeState {
    /// Its process 1.
    pub process: State,
    pub report: Option<Report>,
    /// Since when its kubelet has had no client certificate.
    pub joining_since: Option<Timestamp>,
    /// Why its files are still there, although it is off the roster.
    pub unremoved: Option<String>,
}

impl NodeState {
    /// What an earlier boot reported no longer holds.
    pub(crate) fn note(&mut self, process: &State) {
        if self.process.pid != process.pid {
            *self = Self::default();
        }
        self.process = process.clone();
    }

    pub(crate) fn take(&mut self, report: Report, now: Timestamp) {
        // A join gets one certificate, and a kubelet that starts anew has lost the key for which it asked.
        let restarts = |report: &Report| report.services.get(&Service::Kubelet).map_or(0, |state| state.restarts);
        let goes_on = self.report.as_ref().is_some_and(|last| restarts(last) == restarts(&report));
        let since = self.joining_since.filter(|_| goes_on).unwrap_or(now);
        self.joining_since = (!report.has_client_certificate).then_some(since);
        self.report = Some(report);
    }
}

impl Snapshot {
    pub(crate) fn is_ready(&self, process: Process) -> bool {
        self.processes.get(&process).is_some_and(|state| state.is_ready)
    }

    /// The processes that the cluster has.
    pub(crate) fn expected(&self) -> impl Iterator<Item = Process> + use<> {
        let is_stock = self.is_stock;
        Process::ALL.into_iter().filter(move |process| !(is_stock && process.is_garboard()))
    }

    pub(crate) fn may_start(&self, process: Process) -> bool {
        let has_its_need = process.needs().is_none_or(|needed| self.is_ready(needed));
        match process {
            // On a resumed cluster, bootstrap may itself be waiting for base's admission.
            Process::Base => self.is_bootstrapped || (has_its_need && self.is_bootstrap_slow),
            // No object of a release may get in ahead of admission.
            Process::Platform => self.is_bootstrapped && self.is_ready(Process::Base),
            // A finished bootstrap shows that the API server serves, a second before it says so.
            Process::KubeControllerManager | Process::KubeScheduler => has_its_need || self.is_bootstrapped,
            Process::Etcd | Process::KubeApiserver => has_its_need,
        }
    }

    /// A kubelet that has its certificate needs only the API server: pods outlive the platform.
    pub(crate) fn may_start_kubelet(&self, slot: u32) -> bool {
        match self.nodes.get(&slot).and_then(|node| node.report.as_ref()) {
            Some(report) if report.has_client_certificate => self.is_ready(Process::KubeApiserver),
            Some(_) => self.is_bootstrapped && self.has_pull_settings,
            None => false,
        }
    }

    /// Whether the real node in `slot` has any process.
    pub(crate) fn runs(&self, slot: u32) -> bool {
        self.nodes.get(&slot).is_some_and(|node| node.process.pid.is_some())
    }

    /// The slots of the nodes on which `service` is ready.
    pub(crate) fn nodes_with(&self, service: Service) -> Vec<u32> {
        let has_it = |node: &NodeState| node.report.as_ref().is_some_and(|report| report.is_ready(service));
        self.nodes.iter().filter(|(_, node)| has_it(node)).map(|(slot, _)| *slot).collect()
    }

    /// Whether no process that needs this one is still running.
    pub(crate) fn may_stop(&self, process: Process) -> bool {
        // Pods may have a Lease to give up as they end.
        let is_needed_by_pods =
            process == Process::KubeApiserver && self.nodes.values().any(|node| node.process.pid.is_some());
        !is_needed_by_pods
            && self.processes.iter().all(|(other, state)| other.needs() != Some(process) || state.pid.is_none())
    }
}
