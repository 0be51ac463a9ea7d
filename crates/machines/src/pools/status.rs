//! A pool's counts and conditions.

use garboard_api::conditions::Editor;
use garboard_api::machine_config::{MachineConfigPool, MachineConfigPoolStatus};

use super::node::Node;
use super::rollout::{self, Member};
use super::{Snapshot, drain, listed, name_of};

/// Why the node counts as degraded, if it does.
pub(super) fn ailment(node: &Node, snapshot: &Snapshot) -> Option<String> {
    let own = node.is_degraded().then(|| node.exchange.reason.clone());
    own.or_else(|| drain::failure(node, snapshot.drains.get(&node.name), snapshot.now))
}

/// `unrendered` is why the pool's configs give no new target.
pub(super) fn of(
    pool: &MachineConfigPool,
    members: &[Member],
    unrendered: Option<&str>,
    snapshot: &Snapshot,
) -> MachineConfigPoolStatus {
    let (target, nodes) = (rollout::target(pool), || members.iter().map(|(node, _)| *node));
    let count = |holds: &dyn Fn(&Node) -> bool| nodes().filter(|node| holds(node)).count().try_into().ok();
    let is_updated = |node: &Node| node.is_done() && Some(&*node.exchange.current_config) == target;
    let ailments = Vec::from_iter(nodes().filter_map(|node| Some((&node.name, ailment(node, snapshot)?))));
    let mut status = MachineConfigPoolStatus {
        observed_generation: pool.metadata.generation,
        machine_count: members.len().try_into().ok(),
        updated_machine_count: count(&is_updated),
        ready_machine_count: count(&|node| is_updated(node) && node.is_ready()),
        unavailable_machine_count: count(&Node::is_unavailable),
        degraded_machine_count: ailments.len().try_into().ok(),
        ..pool.status.clone().unwrap_or_default()
    };

    let mut conditions = Editor::new(&mut status.conditions, snapshot.now);
    let unrendered =
        unrendered.map(|cause| format!("Failed to render configuration for pool {}: {cause}", name_of(pool)));
    conditions.set("RenderDegraded", unrendered.is_some(), "", unrendered.as_deref().unwrap_or_default());
    let reports = listed(ailments.iter().map(|(name, reason)| format!("Node {name} is reporting: {reason:?}")));
    let reason = match ailments.len() {
        0 => String::new(),
        count => format!("{count} nodes are reporting degraded status on sync"),
    };
    conditions.set("NodeDegraded", !ailments.is_empty(), &reason, &reports);
    let causes = Vec::from_iter(unrendered.into_iter().chain((!ailments.is_empty()).then_some(reports)));
    conditions.set("Degraded", !causes.is_empty(), "", &causes.join("; "));

    let (is_updated, is_updating, message) = match target {
        None => (false, false, "Pool has no rendered MachineConfig".into()),
        Some(name) if status.ready_machine_count == status.machine_count => {
            (true, false, format!("All nodes are updated with MachineConfig {name}"))
        }
        Some(name) if rollout::is_paused(pool) => {
            (false, false, format!("Pool is paused; will not update to MachineConfig {name}"))
        }
        Some(name) => (false, true, format!("All nodes are updating to MachineConfig {name}")),
    };
    conditions.set("Updated", is_updated, "", if is_updated { &message } else { "" });
    conditions.set("Updating", is_updating, "", if is_updated { "" } else { &message });
    if is_updated {
        status.configuration.clone_from(&pool.spec.configuration);
    }
    status
}
