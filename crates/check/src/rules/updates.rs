//! Why an update is stuck. Each link of the chain, from a node up to the version, names the root cause.

use std::collections::BTreeMap;

use garboard_machines::pools::max_unavailable;
use serde_json::Value;

use super::drains::Blocked;
use crate::examination::Examination;
use crate::field::{Path, condition, items, text};
use crate::state::{Fleet, Node, Pool};
use crate::words::{self, quoted, word};
use crate::{Rule, Severity, kinds};

/// Most other operators need these, in this order.
const FOUNDATIONS: [&str; 5] = ["etcd", "kube-apiserver", "kube-controller-manager", "network", "machine-config"];

/// By an object's name, the root cause of its trouble.
type Causes = BTreeMap<String, String>;

pub fn check(examination: &mut Examination, fleet: &Fleet, blocked: Blocked) {
    let nodes = nodes(examination, fleet, &blocked);
    let pools = pools(examination, fleet, &nodes, &blocked);
    let operators = operators(examination, &nodes, &pools);
    version(examination, &operators, &pools);
}

fn with_root(message: String, root: Option<&String>) -> String {
    root.map_or(message.clone(), |root| format!("{message}. Root cause: {root}"))
}

fn path_of(object: &Value, condition: &Value) -> Path {
    let index = items(&object["status"]["conditions"]).iter().position(|other| other == condition);
    Path::of("status.conditions").index(index.unwrap_or(0)).key("type")
}

fn nodes(examination: &mut Examination, fleet: &Fleet, blocked: &Blocked) -> Causes {
    examination.has_any(Rule::NodeDegraded, kinds::NODE);
    examination.has_any(Rule::NodeUnavailable, kinds::NODE);
    let mut causes = Causes::new();
    for node in &fleet.nodes {
        let name = &node.object.name;
        let budget = blocked.get(&**name).map(|budget| format!("{budget} blocks the drain of the node {name}"));
        if node.is_degraded() {
            let said = format!("is degraded: {}", quoted(&node.exchange.reason));
            let fix = match (&budget, node.is_draining()) {
                (Some(_), _) => "see to that budget; the drain then goes on by itself".into(),
                (None, true) => format!(
                    "find what holds its pods: `oc get pdb -A`, and `oc get pods -A --field-selector spec.nodeName={}`",
                    word(name)
                ),
                (None, false) => {
                    "read the log of the machine-config-daemon on it, and mend what fails there".to_owned()
                }
            };
            let finding = examination.report(
                Rule::NodeDegraded,
                node.object,
                with_root(format!("it {said}"), budget.as_ref()),
                fix,
            );
            finding.mark(Path::of("metadata.annotations").key(garboard_machines::protocol::STATE), "");
            causes.insert(name.to_string(), budget.unwrap_or_else(|| format!("the node {name} {said}")));
        } else if let Some(said) = node.unavailability() {
            let fix = match (&node.trouble, node.is_cordoned) {
                (Some(_), _) => format!("see whether its machine and kubelet run: `oc describe node {}`", word(name)),
                (None, true) => format!("if no work is being done on it, run `oc adm uncordon {}`", word(name)),
                (None, false) => "read the log of the machine-config-daemon on it".into(),
            };
            examination.report(Rule::NodeUnavailable, node.object, format!("it {said}"), fix);
            causes.insert(name.to_string(), format!("the node {name} {said}"));
        } else {
            causes.extend(budget.map(|budget| (name.to_string(), budget)));
        }
    }
    causes
}

fn pools(examination: &mut Examination, fleet: &Fleet, nodes: &Causes, blocked: &Blocked) -> Causes {
    examination.has_any(Rule::PoolStuck, kinds::POOL);
    let mut causes = Causes::new();
    for pool in &fleet.pools {
        let members = fleet.members(pool);
        let troubled = members.iter().filter(|node| nodes.contains_key(&*node.object.name));
        let worst = troubled.min_by_key(|node| (!blocked.contains_key(&*node.object.name), !node.is_degraded()));
        let root = worst.and_then(|node| nodes.get(&*node.object.name));
        let degraded = Vec::from_iter(members.iter().filter(|node| node.is_degraded()).map(|node| &node.object.name));
        let (said, root, path) = match pool.degradation() {
            Some(found) if found["type"] == "RenderDegraded" || degraded.is_empty() => {
                (format!("is degraded: {}", quoted(text(&found["message"]))), None, path_of(&pool.body, found))
            }
            Some(found) => (format!("is degraded by {}", words::list(degraded)), root, path_of(&pool.body, found)),
            None if has_no_room(pool, &members) => (
                "can update no node, since those that are unavailable use up its maxUnavailable".into(),
                root,
                Path::of("metadata.name"),
            ),
            None => {
                let is_held = pool.is_updating() && worst.is_some_and(|node| blocked.contains_key(&*node.object.name));
                causes.extend(root.filter(|_| is_held).map(|root| (pool.object.name.to_string(), root.clone())));
                continue;
            }
        };
        let name = &pool.object.name;
        let fix = match root {
            Some(_) => "mend the root cause; the pool then goes on by itself".into(),
            None => format!("correct what its conditions name: `oc describe mcp {}`", word(name)),
        };
        examination.report(Rule::PoolStuck, pool.object, with_root(format!("it {said}"), root), fix).mark(path, "");
        causes.insert(name.to_string(), root.cloned().unwrap_or_else(|| format!("the pool {name} {said}")));
    }
    causes
}

fn has_no_room(pool: &Pool, members: &[&Node]) -> bool {
    let unavailable = members.iter().filter(|node| node.unavailability().is_some()).count();
    let is_waiting =
        |node: &&Node| node.unavailability().is_none() && node.exchange.desired_config != pool.config("spec");
    pool.is_updating()
        && !pool.is_paused()
        && members.iter().any(is_waiting)
        && !members.iter().any(|node| node.is_updating())
        && max_unavailable(&pool.typed, members.len()).is_some_and(|limit| unavailable >= limit)
}

fn operators(examination: &mut Examination, nodes: &Causes, pools: &Causes) -> Vec<(String, String)> {
    let inventory = examination.inventory;
    examination.has(Rule::OperatorUnhealthy, &[kinds::OPERATOR]);
    // Operators waver while they are being updated, and the version operator says when it has gone on for too long.
    let may_pass =
        inventory.is_updating() && inventory.version().is_some_and(|(_, it)| condition(&it, "Failing", true).is_none());
    let mut all = Vec::from_iter(inventory.stored(kinds::OPERATOR));
    all.sort_by_key(|operator| {
        FOUNDATIONS.iter().position(|name| **name == *operator.name).unwrap_or(FOUNDATIONS.len())
    });
    let mut causes = Vec::new();
    for operator in all {
        let (name, body) = (&operator.name, operator.body());
        let unavailable = condition(&body, "Available", false).map(|found| ("unavailable", found));
        let Some((state, found)) = unavailable.or(condition(&body, "Degraded", true).map(|found| ("degraded", found)))
        else {
            continue;
        };
        let message = text(&found["message"]);
        let named =
            |causes: &'_ Causes| causes.iter().find(|(name, _)| words::mentions(message, name)).map(|it| it.1.clone());
        let root = if **name == *"machine-config" { named(pools).or(pools.values().next().cloned()) } else { None }
            .or_else(|| named(nodes));
        let reason = found["reason"].as_str().map(|reason| format!(" ({})", quoted(reason))).unwrap_or_default();
        let said = format!("is {state}{reason}: {}", quoted(message));
        let fix = match root {
            Some(_) => "mend the root cause; the operator then recovers by itself".into(),
            None => format!("read its pods' logs, which `oc adm inspect clusteroperator/{}` gathers", word(name)),
        };
        let finding =
            examination.report(Rule::OperatorUnhealthy, operator, with_root(format!("it {said}"), root.as_ref()), fix);
        finding.lower_to(Severity::Warning, may_pass).mark(path_of(&body, found), "");
        causes.push((name.to_string(), root.unwrap_or_else(|| format!("the operator {name} {said}"))));
    }
    causes
}

fn version(examination: &mut Examination, operators: &[(String, String)], pools: &Causes) {
    let inventory = examination.inventory;
    examination.has(Rule::UpdateStuck, &[kinds::VERSION]);
    let Some((object, body)) = inventory.version() else { return };
    if let Some(refused) = condition(&body, "ReleaseAccepted", false) {
        let message = format!("the release that was asked for is refused: {}", quoted(text(&refused["message"])));
        let fix = "meet that condition, or withdraw the request with `oc adm upgrade --clear`";
        examination.report(Rule::UpdateStuck, object, message, fix).mark(path_of(&body, refused), "");
    }
    let (failing, is_updating) = (condition(&body, "Failing", true), inventory.is_updating());
    let Some(found) = failing.or(condition(&body, "Progressing", true).filter(|_| is_updating)) else { return };
    let message = text(&found["message"]);
    let is_awaited = |name: &str| words::mentions(message, name);
    // An update ends only when the control plane's nodes have it.
    let of_masters = pools.get("master").filter(|_| is_updating);
    let of_pools = pools.values().next().filter(|_| is_awaited("machine-config"));
    let root = of_masters.or(operators.iter().find(|(name, _)| is_awaited(name)).map(|(_, cause)| cause)).or(of_pools);
    if failing.is_none() && root.is_none() {
        return;
    }
    let desired = text(&body["status"]["desired"]["version"]);
    let state = if is_updating {
        format!("the update to {desired} is held up")
    } else {
        format!("version {desired} is failing")
    };
    let fix = if root.is_some() {
        "mend the root cause; the version operator keeps trying"
    } else {
        "correct what the message names"
    };
    let finding =
        examination.report(Rule::UpdateStuck, object, with_root(format!("{state}: {}", quoted(message)), root), fix);
    finding.lower_to(Severity::Warning, failing.is_none() && of_masters.is_none()).mark(path_of(&body, found), "");
}
