//! What the rollout waits for, node by node. No decision here names a pool.

use std::collections::BTreeSet;

use garboard_api::conditions;
use garboard_api::machine_config::MachineConfigPool;

use super::wanted::Phase;
use super::{Evidence, HOST_PART, Head, Mode, Node, Snapshot, members};
use crate::pools::{Unowned, owner};

/// Why a node is waited for. Those that need somebody to act come first.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    Failing,
    Ahead,
    NoRoom,
    Degraded,
    Paused,
    Unreachable,
    Unowned(Unowned),
    NoAddress,
    LacksHostPart,
    KeepsHostPart,
    Unanswering,
    LacksTunnels,
    Silent,
}

pub(super) struct Wait<'a> {
    pub cause: Cause,
    /// Empty if it has none.
    pub pool: &'a str,
    pub node: &'a Node,
}

/// Every node, with its pool.
pub(super) struct Census<'a> {
    snapshot: &'a Snapshot<'a>,
    owners: Vec<Result<&'a MachineConfigPool, Unowned>>,
    /// The nodes to which no tunnel can be expected.
    dead: BTreeSet<&'a str>,
    has_room: bool,
}

impl<'a> Census<'a> {
    pub(super) fn new(snapshot: &'a Snapshot<'a>) -> Self {
        let owners = snapshot.nodes.iter().map(|node| owner(&node.labels, snapshot.pools)).collect();
        let is_dead = |node: &Node| !node.is_ready || node.evidence.as_ref().is_some_and(|it| it.problem.is_some());
        let dead = snapshot.nodes.iter().filter(|node| is_dead(node)).map(|node| node.name.as_str()).collect();
        Self { snapshot, owners, dead, has_room: members::have_room(snapshot.nodes) }
    }

    /// What stands between `head` and the next step, or else keeps its mode from being in effect on every node.
    pub(super) fn waits(&self, head: &Head) -> Vec<Wait<'a>> {
        let goal = goal(head);
        let joiners = self.snapshot.nodes.iter().filter(|it| it.is_tainted).filter_map(|it| it.evidence_at(head.epoch));
        let called = joiners.flat_map(|evidence| &evidence.missing).map(String::as_str);
        let unanswering = BTreeSet::from_iter(called.filter(|name| head.phase == goal && !self.dead.contains(name)));
        let wait = |(&node, pool): (&&'a Node, &Result<&'a MachineConfigPool, Unowned>)| {
            let cause = if head.phase < goal {
                hold(node, pool).or_else(|| self.unfit(node)).or_else(|| behind(node, head, |_| false))
            } else if head.phase > goal {
                // Every node is at this phase or the one below, so going back there needs no word from any.
                let is_safe = head.previous < head.phase || node.evidence_at(head.epoch).is_some();
                hold(node, pool).or_else(|| behind(node, head, |_| true).filter(|_| !is_safe))
            } else {
                self.unfinished(node, pool, head).map(|cause| match cause {
                    Cause::LacksHostPart | Cause::KeepsHostPart => hold(node, pool).unwrap_or(cause),
                    _ if !node.is_ready => Cause::Unreachable,
                    _ => cause,
                })
            };
            let cause = cause.or(unanswering.contains(&*node.name).then_some(Cause::Unanswering));
            let pool = pool.as_ref().ok().and_then(|pool| pool.metadata.name.as_deref()).unwrap_or_default();
            Some(Wait { cause: cause?, pool, node })
        };
        self.snapshot.nodes.iter().zip(&self.owners).filter_map(wait).collect()
    }

    /// Whether the node has reached `head`, with a tunnel to every earlier member that is alive.
    pub(super) fn has_caught_up(&self, node: &Node, head: &Head) -> bool {
        behind(node, head, |evidence| self.lacks_only_the_dead(evidence)).is_none()
    }

    /// The names are capped, so for the rest the count has to do.
    fn lacks_only_the_dead(&self, evidence: &Evidence) -> bool {
        evidence.missing_tunnels <= self.dead.len() && evidence.missing.iter().all(|name| self.dead.contains(&**name))
    }

    fn unfit(&self, node: &Node) -> Option<Cause> {
        if !self.snapshot.has_host_part(node) {
            Some(Cause::LacksHostPart)
        } else if node.address.is_none() || node.pods.is_none() {
            Some(Cause::NoAddress)
        } else {
            (!self.has_room).then_some(Cause::NoRoom)
        }
    }

    /// What a node has left to do, when the phase is the last.
    fn unfinished(&self, node: &Node, pool: &Result<&MachineConfigPool, Unowned>, head: &Head) -> Option<Cause> {
        let behind = behind(node, head, |evidence| self.lacks_only_the_dead(evidence));
        let has_host_part = self.snapshot.has_host_part(node);
        match head.request.mode {
            Mode::Full if behind == Some(Cause::Silent) => self.unfit(node).or(behind),
            Mode::Full => behind,
            Mode::External => behind.or((!has_host_part).then_some(Cause::LacksHostPart)),
            Mode::Disabled => {
                let is_meant_to = pool.as_ref().map_or(true, |pool| self.has_own_extension(pool));
                behind.or((has_host_part && !is_meant_to).then_some(Cause::KeepsHostPart))
            }
        }
    }

    /// Whether the pool's target has the extension from some MachineConfig of the administrator's.
    fn has_own_extension(&self, pool: &MachineConfigPool) -> bool {
        pool.spec.configuration.as_ref().is_some_and(|target| {
            target.name.as_ref().is_some_and(|name| self.snapshot.configs_with_host_part.contains(name))
                && target.source.iter().all(|source| source.name.as_deref() != Some(HOST_PART))
        })
    }
}

pub(super) fn goal(head: &Head) -> Phase {
    if head.request.mode == Mode::Full { Phase::RefuseClear } else { Phase::Off }
}

/// What keeps the phase where it is, whatever the node has reached.
fn hold(node: &Node, pool: &Result<&MachineConfigPool, Unowned>) -> Option<Cause> {
    let pool = match pool {
        Ok(pool) => pool,
        Err(why) => return Some(Cause::Unowned(why.clone())),
    };
    if node.is_degraded || pool.status.as_ref().is_some_and(|it| conditions::is_true(&it.conditions, "Degraded")) {
        Some(Cause::Degraded)
    } else if pool.spec.paused == Some(true) {
        Some(Cause::Paused)
    } else {
        (!node.is_ready).then_some(Cause::Unreachable)
    }
}

/// How the node's evidence falls short of `head`.
fn behind(node: &Node, head: &Head, excuses_tunnels: impl Fn(&Evidence) -> bool) -> Option<Cause> {
    match &node.evidence {
        _ if head.epoch == 0 => None,
        Some(evidence) if evidence.problem.is_some() => Some(Cause::Failing),
        Some(evidence) if evidence.epoch > head.epoch => Some(Cause::Ahead),
        Some(evidence) if evidence.epoch == head.epoch && evidence.phase == Some(head.phase) => {
            (evidence.missing_tunnels > 0 && !excuses_tunnels(evidence)).then_some(Cause::LacksTunnels)
        }
        _ => Some(Cause::Silent),
    }
}
