//! What each node tells the controller.

use serde::{Deserialize, Serialize};

use super::Head;
use super::directive::{unversioned, versioned};
use super::wanted::{Phase, Tunnels, Wanted};

/// The Node annotation that holds an [`Evidence`].
pub const EVIDENCE: &str = "network.garboard.internal/ipsec";

const MOST_NAMED: usize = 10;
const MOST_PROBLEM_CHARACTERS: usize = 500;

/// How far one node is.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Evidence {
    /// That of the last directive which it has carried out.
    pub epoch: u64,
    /// Where that left it. Absent if it is [closed](Wanted::Closed).
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub phase: Option<Phase>,
    /// How many earlier members it has no tunnel to. Later ones answer for theirs, so a join makes no other node write.
    #[serde(default)]
    pub missing_tunnels: usize,
    /// The first few of those members.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub missing: Vec<String>,
    /// Why it cannot carry out the directive now, and what to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
}

impl Evidence {
    /// Of a node whose datapath has been asked for `wanted` under `head`. `before` is what it last said.
    pub fn after(head: &Head, wanted: &Wanted, outcome: &Result<Tunnels, String>, before: Option<&Self>) -> Self {
        match (outcome, wanted) {
            (Ok(tunnels), Wanted::On(mesh)) => {
                let earlier = mesh.earlier.iter().map(|peer| peer.name.as_str());
                Self::of_member(head, earlier.filter(|name| !tunnels.contains(*name)))
            }
            (Ok(_), Wanted::Off | Wanted::Closed) => Self::of_outsider(head),
            (Err(problem), _) => Self {
                problem: Some(problem.chars().take(MOST_PROBLEM_CHARACTERS).collect()),
                ..before.cloned().unwrap_or_else(|| Self::of_outsider(&Head::default()))
            },
        }
    }

    /// Of a member that has reached `head`, and has no tunnel to the earlier members that are `missing`.
    pub fn of_member<'a>(head: &Head, mut missing: impl Iterator<Item = &'a str>) -> Self {
        let named = Vec::from_iter(missing.by_ref().take(MOST_NAMED).map(String::from));
        let missing_tunnels = named.len() + missing.count();
        Self { epoch: head.epoch, phase: Some(head.phase), missing_tunnels, missing: named, problem: None }
    }

    /// Of a node that has carried out `head` and is no member.
    pub fn of_outsider(head: &Head) -> Self {
        let phase = (!head.closes_outsiders()).then_some(Phase::Off);
        Self { epoch: head.epoch, phase, missing_tunnels: 0, missing: Vec::new(), problem: None }
    }

    /// Reads the annotation. What cannot be read proves nothing.
    pub fn read(text: &str) -> Option<Self> {
        let mut evidence: Self = unversioned(&serde_json::from_str(text).ok()?).ok()?;
        // Any node may write this, and it is quoted in the ClusterOperator.
        evidence.missing.truncate(MOST_NAMED);
        for text in evidence.missing.iter_mut().chain(&mut evidence.problem) {
            text.truncate(text.char_indices().nth(MOST_PROBLEM_CHARACTERS).map_or(text.len(), |(end, _)| end));
        }
        Some(evidence)
    }

    /// The annotation.
    pub fn text(&self) -> String {
        versioned(self).to_string()
    }
}
