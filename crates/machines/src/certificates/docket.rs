//! The open requests, and whose turn it is.
//!
//! Each node has a lane, with one approval and one dial under way at most, and the lanes take turns. So a flood in one
//! name waits behind itself, and two requests for one join are never judged side by side.

mod lane;
mod step;

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use self::lane::Lane;
pub use self::step::{Approval, Call, Outcome, Step};
use super::evidence::{Evidence, Fact};
use super::hosts::{Host, Name};
use super::node::Answer;
use super::request::Csr;

/// Is told what happens, and says what to do.
#[derive(Debug, Default)]
pub struct Docket {
    evidence: Evidence,
    lanes: BTreeMap<Name, Lane>,
    /// Each request's lane.
    nodes: BTreeMap<String, Name>,
    turns: VecDeque<Name>,
    /// The nodes that have asked for what is another's, and so depend on news of others.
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
        let nodes: Vec<Name> = match self.evidence.learn(fact) {
            None => self.lanes.keys().cloned().collect(),
            Some(hosts) if hosts.is_empty() => return,
            Some(hosts) => {
                let names = hosts.into_iter().filter_map(|host| if let Host::Dns(it) = host { Some(it) } else { None });
                names.chain(std::mem::take(&mut self.contested)).collect()
            }
        };
        nodes.iter().for_each(|node| self.change(node, Lane::reopen_all));
    }

    /// The request of that name is now this, or is of no more concern.
    pub fn set(&mut self, name: &str, csr: Option<Csr>) {
        let node = csr.as_ref().map(Csr::node);
        let mut closed = None;
        if let Some(former) = self.nodes.remove(name).filter(|former| Some(former) != node.as_ref()) {
            self.change(&former, |lane| closed = lane.remove(name));
        }
        if let Some((node, csr)) = node.zip(csr) {
            self.sequence += 1;
            let arrival = self.sequence;
            self.nodes.insert(name.into(), node.clone());
            self.lanes.entry(node.clone()).or_default();
            self.change(&node, |lane| closed = lane.put(name, csr, arrival).or(closed.take()));
        }
        self.closed.extend(closed);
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
        let step = lane.step(&node, &self.evidence, self.sequence);
        if std::mem::take(&mut lane.is_contested) {
            self.contested.insert(node.clone());
        }
        self.change(&node, |_| {});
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
