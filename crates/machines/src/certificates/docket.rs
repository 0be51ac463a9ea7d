//! The open requests, and whose turn it is.
//!
//! Each node has a lane, with one approval and one dial under way at most, and the lanes take turns. So a flood in one
//! name waits behind itself, and no other node waits for it.

mod lane;
mod step;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use self::lane::Lane;
pub use self::step::{Approval, Call, Outcome, Step};
use super::evidence::{Evidence, Fact};
use super::grants::Grants;
use super::hosts::{Host, Name};
use super::node::Answer;
use super::request::{Csr, State};

/// Is told what happens, and says what to do.
#[derive(Debug, Default)]
pub struct Docket {
    evidence: Evidence,
    grants: Grants,
    lanes: BTreeMap<Name, Lane>,
    /// The node of each request.
    nodes: BTreeMap<String, Name>,
    turns: VecDeque<Name>,
    /// The nodes that have asked for what is taken, and so may depend on news of others.
    contested: BTreeSet<Name>,
    /// The UIDs of requests that are no longer Pending.
    closed: Vec<String>,
    /// Counts arrivals and dials, to tell which came first.
    sequence: u64,
}

impl Docket {
    /// What is known.
    pub fn evidence(&self) -> &Evidence {
        &self.evidence
    }

    /// Takes in news, and has the requests that it may concern judged again.
    pub fn learn(&mut self, fact: Fact) {
        match self.evidence.learn(fact) {
            None => self.reopen(Vec::from_iter(self.lanes.keys().cloned())),
            Some(hosts) if hosts.is_empty() => {}
            Some(hosts) => {
                self.reopen(
                    hosts.into_iter().filter_map(|host| if let Host::Dns(it) = host { Some(it) } else { None }),
                );
            }
        }
    }

    /// The request of that name is now this, or is of no more concern.
    pub fn set(&mut self, name: &str, csr: Option<Csr>) {
        let node = csr.as_ref().map(Csr::node);
        if let Some(former) = self.nodes.remove(name).filter(|former| Some(former) != node.as_ref()) {
            self.close(&former, name);
            if self.grants.set(&former, name, None) {
                self.reopen([former]);
            }
        }
        let Some((node, Csr(state))) = node.zip(csr) else { return };
        self.nodes.insert(name.into(), node.clone());
        match state {
            State::Open(open) => {
                self.sequence += 1;
                self.closed.extend(self.lanes.entry(node.clone()).or_default().put(name, open, self.sequence));
                self.change(&node, |_| {});
            }
            State::Granted(_, grant) => {
                self.close(&node, name);
                if self.grants.set(&node, name, Some(grant)) {
                    self.reopen([node]);
                }
            }
        }
    }

    /// These are all the requests.
    pub fn set_all(&mut self, all: BTreeMap<String, Csr>) {
        let gone: Vec<String> = self.nodes.keys().filter(|name| !all.contains_key(*name)).cloned().collect();
        gone.iter().for_each(|name| self.set(name, None));
        all.into_iter().for_each(|(name, csr)| self.set(&name, Some(csr)));
    }

    /// Judges one request at most. Nothing if none is due.
    pub fn step(&mut self) -> Option<Step> {
        if let Some(uid) = self.closed.pop() {
            return Some(Step::Close { uid });
        }
        let node = self.turns.pop_front()?;
        let Some(lane) = self.lanes.get_mut(&node) else { return Some(Step::Pass) };
        self.sequence += 1;
        lane.is_queued = false;
        let granted = self.grants.count(&node);
        let step = lane.step(&node, &self.evidence, &mut self.grants, self.sequence);
        if std::mem::take(&mut lane.is_contested) {
            self.contested.insert(node.clone());
        }
        self.change(&node, |_| {});
        if self.grants.count(&node) < granted {
            self.reopen([node]);
        }
        Some(step)
    }

    /// An approval's write has ended. One that failed is explained, and waits for [`retry`](Self::retry).
    pub fn written(&mut self, approval: &Approval, outcome: Outcome) -> Step {
        let mut step = Step::Pass;
        self.change(&approval.node, |lane| step = lane.written(approval, outcome));
        step
    }

    /// Has the request of a failed approval judged again.
    pub fn retry(&mut self, approval: &Approval) {
        self.change(&approval.node, |lane| lane.reopen(&approval.name));
    }

    /// A dial has ended. Its answer stands until [`expire`](Self::expire).
    pub fn answered(&mut self, call: &Call, answer: Answer) {
        self.change(&call.node, |lane| lane.answered(call, answer));
    }

    /// Has the kubelet asked again, if a request still depends on that call's answer.
    pub fn expire(&mut self, call: &Call) {
        self.change(&call.node, |lane| lane.expire(call));
    }

    fn close(&mut self, node: &Name, name: &str) {
        self.closed.extend(self.lanes.get_mut(node).and_then(|lane| lane.take(name)));
        self.change(node, |_| {});
    }

    fn reopen(&mut self, nodes: impl IntoIterator<Item = Name>) {
        let contested = std::mem::take(&mut self.contested);
        nodes.into_iter().chain(contested).for_each(|node| self.change(&node, Lane::reopen_all));
    }

    /// Changes a lane, and then gives it a turn or drops it, as need be.
    fn change(&mut self, node: &Name, change: impl FnOnce(&mut Lane)) {
        let Some(lane) = self.lanes.get_mut(node) else { return };
        change(lane);
        if lane.is_due() && !std::mem::replace(&mut lane.is_queued, true) {
            self.turns.push_back(node.clone());
        } else if lane.is_done() {
            self.lanes.remove(node);
            self.contested.remove(node);
        }
    }
}
