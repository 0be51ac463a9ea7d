//! Which of a pool's nodes move to its target now.

use std::collections::BTreeMap;

use garboard_api::machine_config::{MachineConfigPool, PoolConfiguration};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::node::{Edit, Node};
use super::{Stored, drain};

/// A node, and what is to change of it.
pub(super) type Member<'a> = (&'a Node, Edit<'a>);

/// The rendered config that the pool's nodes are moving to.
pub(super) fn target(pool: &MachineConfigPool) -> Option<&str> {
    named(pool.spec.configuration.as_ref())
}

/// The last one that they all reached.
pub(super) fn reached(pool: &MachineConfigPool) -> Option<&str> {
    named(pool.status.as_ref()?.configuration.as_ref())
}

fn named(configuration: Option<&PoolConfiguration>) -> Option<&str> {
    configuration?.name.as_deref().filter(|name| !name.is_empty())
}

pub(super) fn is_paused(pool: &MachineConfigPool) -> bool {
    pool.spec.paused == Some(true)
}

/// How many of so many `nodes` may be unavailable, unless `maxUnavailable` is neither a number nor a percentage.
pub fn limit(pool: &MachineConfigPool, nodes: usize) -> Option<usize> {
    let limit = match &pool.spec.max_unavailable {
        None => 1,
        Some(IntOrString::Int(count)) => usize::try_from(*count).ok()?,
        Some(IntOrString::String(text)) => text.strip_suffix('%')?.parse::<usize>().ok()?.saturating_mul(nodes) / 100,
    };
    Some(limit.max(1))
}

/// Gives targets and taints to the `members` of `pool`.
pub(super) fn steer<'a>(pool: &'a MachineConfigPool, members: &mut [Member<'a>], configs: &BTreeMap<String, Stored>) {
    let exists = |name: &&str| configs.contains_key(*name);
    let Some(target) = target(pool).filter(exists) else { return };
    let first = reached(pool).filter(|_| is_paused(pool)).filter(exists).unwrap_or(target);
    let is_taking_room =
        |node: &Node| node.is_unavailable() || (node.is_failing() && node.exchange.desired_config == target);
    let taken = members.iter().filter(|(node, _)| is_taking_room(node)).count();
    let room = limit(pool, members.len()).unwrap_or(1).saturating_sub(taken);

    let mut candidates = Vec::new();
    for (node, edit) in members.iter_mut() {
        let node: &'a Node = node;
        let (current, desired) = (&node.exchange.current_config, &node.exchange.desired_config);
        if desired.is_empty() {
            edit.desired_config = Some(if current.is_empty() { first } else { current });
        } else if !is_paused(pool) {
            let is_behind = desired != target;
            edit.desired_config = (is_behind && is_stuck(node, configs)).then_some(target);
            let is_waiting = is_behind && edit.desired_config.is_none();
            edit.taint = (is_waiting != node.is_tainted()).then_some(is_waiting);
            if is_waiting && node.is_ready() && room > 0 {
                candidates.push(((!node.is_failing(), node.zone().is_none(), node.zone(), node.created), node, edit));
            }
        }
    }
    // Stable, so that equals go by name.
    candidates.sort_by_key(|(rank, ..)| *rank);
    for (_, node, edit) in candidates.into_iter().take(room) {
        (edit.desired_config, edit.taint) = (Some(target), node.is_tainted().then_some(false));
    }
}

/// Whether a node holds a place for a config that is no longer the target, and has failed or not begun to write it. It is
/// unavailable already, so a new target costs nothing. An administrator's cordon says to leave it alone.
fn is_stuck(node: &Node, configs: &BTreeMap<String, Stored>) -> bool {
    let (current, desired) = (&node.exchange.current_config, &node.exchange.desired_config);
    let is_left_alone = node.is_cordoned && !node.claims_cordon;
    let has_lost_config = current != desired && !configs.contains_key(desired);
    node.is_unavailable() && !is_left_alone && (node.is_failing() || has_lost_config || drain::is_pending(node))
}
