//! What the supervisor tells whoever asks.

use std::collections::BTreeMap;

use garboard_host::supervise::State;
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
}

impl Snapshot {
    pub(crate) fn is_ready(&self, process: Process) -> bool {
        self.processes.get(&process).is_some_and(|state| state.is_ready)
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

    /// Whether no process that needs this one is still running.
    pub(crate) fn may_stop(&self, process: Process) -> bool {
        self.processes.iter().all(|(other, state)| other.needs() != Some(process) || state.pid.is_none())
    }
}
