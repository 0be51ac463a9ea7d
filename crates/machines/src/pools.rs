//! Which pool has which nodes, and how a pool's configuration rolls out to them.
//!
//! ```text
//!             ┌─ rendering ─▶ rendered MachineConfig, the pool's target
//! Snapshot ─▶ ├─ membership ─▶ rollout, drain ─▶ a Node's annotations, taint and cordon
//!             └─ status, node_report, operator, disruption ─▶ what people and agents read
//! ```

mod disruption;
pub mod drain;
mod membership;
mod node;
mod node_report;
mod notice;
mod operator;
mod plan;
mod rendering;
mod rollout;
mod status;
#[cfg(test)]
mod tests;

pub use self::membership::{MASTER, Unowned, WORKER, conventional, owner};
pub use self::node::{Node, UPDATE_TAINT};
pub use self::notice::Notice;
pub use self::operator::OPERATOR;
pub use self::plan::{Plan, Snapshot, Write, plan};
pub use self::rendering::{RELEASE_ANNOTATION, Render, Stored};
pub use self::rollout::limit as max_unavailable;

/// So many items of a list go into a message, which thus has a bound whatever the size of the cluster.
const MOST_NAMED: usize = 20;

fn name_of(pool: &garboard_api::machine_config::MachineConfigPool) -> &str {
    pool.metadata.name.as_deref().unwrap_or_default()
}

/// The first few of `items`, and how many more there are.
fn listed(items: impl ExactSizeIterator<Item = impl ToString>) -> String {
    let more = items.len().saturating_sub(MOST_NAMED);
    let named = Vec::from_iter(items.take(MOST_NAMED).map(|item| item.to_string())).join(", ");
    if more == 0 { named } else { format!("{named} and {more} more") }
}
