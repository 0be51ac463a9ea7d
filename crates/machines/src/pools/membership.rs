//! The one pool that counts and updates a node.

use std::collections::BTreeMap;

use garboard_api::machine_config::{MachineConfigPool, MachineConfigPoolSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use crate::config::ROLE_LABEL;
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
    for pool in pools.iter().filter(|pool| pool.metadata.deletion_timestamp.is_none()).filter(is_selecting) {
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

/// The pool of that name as OpenShift's are written: it has the nodes of its role, and a custom one has the configs of
/// `worker` beside its own.
pub fn conventional(name: &str) -> MachineConfigPool {
    let roles = if [MASTER, WORKER].contains(&name) { vec![name.into()] } else { vec![WORKER.into(), name.into()] };
    let role = LabelSelectorRequirement { key: ROLE_LABEL.into(), operator: "In".into(), values: Some(roles) };
    let node_labels = [(format!("node-role.kubernetes.io/{name}"), String::new())];
    let spec = MachineConfigPoolSpec {
        machine_config_selector: Some(LabelSelector { match_expressions: Some(vec![role]), match_labels: None }),
        node_selector: Some(LabelSelector { match_labels: Some(node_labels.into()), match_expressions: None }),
        ..MachineConfigPoolSpec::default()
    };
    MachineConfigPool::new(name, spec)
}
