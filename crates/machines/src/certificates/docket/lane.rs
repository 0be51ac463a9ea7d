//! One node's requests.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::json;

use super::step::{Approval, Call, Outcome, Step};
use crate::certificates::content::Purpose;
use crate::certificates::grants::{Grant, Grants};
use crate::certificates::hosts::Name;
use crate::certificates::judge::{Judge, Verdict};
use crate::certificates::refusal::Cause;
use crate::certificates::request::Open;
use crate::certificates::{Answer, Evidence, Refusal};

#[derive(Debug)]
struct Case {
    open: Open,
    arrival: u64,
    failures: u32,
    explained: Option<Refusal>,
}

impl Case {
    fn place(&self, name: &str) -> (Timestamp, u64, String) {
        (self.open.created, self.arrival, name.into())
    }

    fn explain(&mut self, name: &str, refusal: Refusal) -> Step {
        if self.explained.replace(refusal.clone()).as_ref() == Some(&refusal) {
            return Step::Pass;
        }
        Step::Explain { name: name.into(), uid: self.open.uid.clone(), refusal }
    }

    fn approval(&self, name: String, node: &Name, ground: String) -> Approval {
        let Open { uid, version, conditions, .. } = &self.open;
        let message = format!("Garboard approved this on the evidence of {ground}");
        let approved = json!({ "type": "Approved", "status": "True", "reason": "NodeCSRApprove", "message": message });
        let conditions: Vec<_> = conditions.iter().map(|condition| json!(condition)).chain([approved]).collect();
        let patch =
            json!({ "metadata": { "uid": uid, "resourceVersion": version }, "status": { "conditions": conditions } });
        Approval { name, ground, patch, failures: self.failures, node: node.clone(), version: version.clone() }
    }
}

#[derive(Debug, Default)]
pub(super) struct Lane {
    pub is_queued: bool,
    pub is_contested: bool,
    cases: BTreeMap<String, Case>,
    /// The newest goes first, since a kubelet waits only for its latest request.
    due: BTreeSet<(Timestamp, u64, String)>,
    is_writing: bool,
    is_calling: bool,
    awaiting_answer: BTreeSet<String>,
    answer: Option<(Call, Answer)>,
    repeats: u32,
}

impl Lane {
    pub fn is_due(&self) -> bool {
        !self.is_writing && !self.due.is_empty()
    }

    pub fn is_done(&self) -> bool {
        self.cases.is_empty() && !(self.is_writing || self.is_calling || self.is_queued)
    }

    pub fn reopen(&mut self, name: &str) {
        self.due.extend(self.cases.get(name).map(|case| case.place(name)));
    }

    pub fn reopen_all(&mut self) {
        self.due.extend(self.cases.iter().map(|(name, case)| case.place(name)));
    }

    /// Returns the UID of an earlier request of that name.
    pub fn put(&mut self, name: &str, open: Open, arrival: u64) -> Option<String> {
        let closed = self.take(name).filter(|uid| *uid != open.uid);
        self.cases.insert(name.into(), Case { open, arrival, failures: 0, explained: None });
        self.repeats = 0;
        self.reopen(name);
        closed
    }

    /// Returns its UID.
    pub fn take(&mut self, name: &str) -> Option<String> {
        let case = self.cases.remove(name)?;
        self.due.remove(&case.place(name));
        self.awaiting_answer.remove(name);
        Some(case.open.uid)
    }

    pub fn step(&mut self, node: &Name, evidence: &Evidence, grants: &mut Grants, sequence: u64) -> Step {
        let Some((_, _, name)) = self.due.pop_last() else { return Step::Pass };
        let Some(case) = self.cases.get_mut(&name) else { return Step::Pass };
        // A request that is tried again must not stand in its own way.
        grants.set(node, &name, None);
        // What the kubelet showed before the request was made may have expired or been replaced since.
        let answer = self.answer.as_ref().filter(|(call, _)| call.sequence > case.arrival);
        let judge = Judge { evidence, grants, answer: answer.map(|(call, it)| (&call.dial, it)) };
        match judge.judge(&case.open) {
            Verdict::Approve(ground) => {
                if case.open.request.as_ref().is_ok_and(|request| request.purpose == Purpose::Client) {
                    // It counts from now, because a write that seems to fail may have been made.
                    grants.set(node, &name, Some(Grant { created: case.open.created, approved: None }));
                }
                self.is_writing = true;
                Step::Approve(case.approval(name, node, ground))
            }
            Verdict::Pending(refusal) => {
                self.is_contested |= matches!(refusal.cause, Cause::Taken(..) | Cause::Replay(_));
                case.explain(&name, refusal)
            }
            Verdict::Ask(dial) => {
                self.awaiting_answer.insert(name);
                if std::mem::replace(&mut self.is_calling, true) {
                    return Step::Pass;
                }
                Step::Call(Call { dial, repeats: self.repeats, node: node.clone(), sequence })
            }
        }
    }

    pub fn written(&mut self, approval: &Approval, outcome: Outcome) -> Step {
        self.is_writing = false;
        let case = self.cases.get_mut(&approval.name).filter(|case| case.open.version == approval.version);
        match (case, outcome) {
            (Some(_), Outcome::Written) => self.take(&approval.name).map_or(Step::Pass, |uid| Step::Close { uid }),
            (Some(case), Outcome::Failed(error)) => {
                case.failures = case.failures.saturating_add(1);
                case.explain(&approval.name, Cause::Unwritten(error).into())
            }
            (None, _) | (_, Outcome::Overtaken) => Step::Pass,
        }
    }

    pub fn answered(&mut self, call: &Call, answer: Answer) {
        (self.is_calling, self.answer) = (false, Some((call.clone(), answer)));
        std::mem::take(&mut self.awaiting_answer).iter().for_each(|name| self.reopen(name));
    }

    pub fn expire(&mut self, call: &Call) {
        if self.answer.take_if(|(answered, _)| answered.sequence == call.sequence).is_some() {
            self.repeats = self.repeats.saturating_add(1);
            self.reopen_all();
        }
    }
}
