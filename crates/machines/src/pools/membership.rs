//! The one pool that counts and updates a node.

use std::collections::BTreeMap;

use garboard_api::machine_config::MachineConfigPool;

use crate::selector::selects;

/// The built-in pool that goes before any other.
pub const MASTER: &str = "master";
/// The built-in pool that gives way to any other.
pub const WORKER: &str = "worker";

const OS_LABEL: &str = "kubernetes.io/os";

/// Why no pool counts or updates a node. The text is the cause and the next step.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Unowned {
    /// No pool's selector matches.
    #[error("selected by no pool; add a label that a pool selects, such as node-role.kubernetes.io/worker")]
    Unselected,
    /// These custom pools, sorted, all match.
    #[error("claimed by the pools {}, so none of them updates it; remove the labels of all but one", .0.join(" and "))]
    Contested(Vec<String>),
    /// Machine configuration is for Linux.
    #[error("on Windows, which pools do not configure")]
    Windows,
}

/// The pool of a node with these labels: `master`, or else the one custom pool that selects it, or else `worker`.
pub fn owner<'a>(
    node_labels: &BTreeMap<String, String>,
    pools: &'a [MachineConfigPool],
) -> Result<&'a MachineConfigPool, Unowned> {
    if node_labels.get(OS_LABEL).is_some_and(|os| os == "windows") {
        return Err(Unowned::Windows);
    }
    let is_selecting =
        |pool: &&MachineConfigPool| pool.spec.node_selector.as_ref().is_some_and(|it| selects(it, node_labels));
    let (mut master, mut worker, mut custom) = (None, None, Vec::new());
    for pool in pools.iter().filter(is_selecting) {
        match pool.metadata.name.as_deref() {
            Some(MASTER) => master = Some(pool),
            Some(WORKER) => worker = Some(pool),
            _ => custom.push(pool),
        }
    }
    if custom.len() > 1 {
        let mut names = Vec::from_iter(custom.iter().filter_map(|pool| pool.metadata.name.clone()));
        names.sort();
        return Err(Unowned::Contested(names));
    }
    master.or(custom.pop()).or(worker).ok_or(Unowned::Unselected)
}
