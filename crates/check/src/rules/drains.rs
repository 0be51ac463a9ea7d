//! The disruption budgets that keep a node from being drained.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::selector;
use garboard_machines::pools::drain::must_leave;
use serde_json::Value;

use crate::examination::Examination;
use crate::field::{self, Path, condition, text};
use crate::inventory::Object;
use crate::state::{Fleet, Node};
use crate::{Rule, Severity, kinds, words};

/// For each node that cannot be drained, the budget that is in the way.
pub type Blocked = BTreeMap<String, String>;

pub fn check(examination: &mut Examination, fleet: &Fleet) -> Blocked {
    let mut blocked = Blocked::new();
    let is_leaving =
        |node: &&Node| node.is_draining() || node.is_cordoned && !node.is_degraded() && !node.is_updating();
    let leaving = BTreeMap::from_iter(fleet.nodes.iter().filter(is_leaving).map(|node| (&*node.object.name, node)));
    let has_data = examination.has_any(Rule::DrainBlocked, kinds::NODE)
        && !leaving.is_empty()
        && examination.has_any(Rule::DrainBlocked, kinds::BUDGET);
    if !has_data {
        return blocked;
    }
    let inventory = examination.inventory;
    let budgets = Vec::from_iter(inventory.of_cluster(kinds::BUDGET).map(|budget| (budget, budget.body())));
    for neighbours in budgets.chunk_by(|a, b| a.0.namespace == b.0.namespace) {
        let pods = inventory.within(kinds::POD, &neighbours[0].0.namespace);
        if pods.is_empty() && !inventory.is_complete(kinds::POD) {
            for (budget, _) in neighbours.iter().filter(|(_, body)| allows_none(body)) {
                examination.skip_object(
                    Rule::DrainBlocked,
                    budget,
                    "it allows no disruption, and the input lacks its pods",
                );
            }
        }
        let mut held = BTreeMap::<usize, Vec<(&Object, &Node, bool)>>::new();
        for (pod, body) in pods.iter().map(|pod| (pod, pod.body())) {
            let Some(node) = leaving.get(text(&body["spec"]["nodeName"])).filter(|_| has_to_be_evicted(&body)) else {
                continue;
            };
            let labels = field::labels(&body);
            let selects = |budget: &Value| {
                field::selector(&budget["spec"]["selector"]).is_some_and(|it| selector::matches(&it, &labels))
            };
            let covering = Vec::from_iter((0..neighbours.len()).filter(|index| selects(&neighbours[*index].1)));
            for index in covering.iter().filter(|index| covering.len() > 1 || refuses(&neighbours[**index].1, &body)) {
                held.entry(*index).or_default().push((pod, node, covering.len() > 1));
            }
        }
        for (index, held) in held {
            let (budget, body) = &neighbours[index];
            report(examination, budget, body, &held);
            blocked
                .extend(held.iter().map(|(_, node, _)| (node.object.name.to_string(), budget.subject().to_string())));
        }
    }
    let unexplained = leaving.iter().filter(|(name, node)| node.is_draining() && !blocked.contains_key(**name));
    for (_, node) in unexplained.filter(|_| !inventory.is_complete(kinds::BUDGET)) {
        examination.skip_object(Rule::DrainBlocked, node.object, "a budget that the input lacks may hold its drain");
    }
    blocked
}

fn has_to_be_evicted(pod: &Value) -> bool {
    // The eviction API asks no budget about a pod that has not started, has ended or is ending.
    let is_exempt = field::is_finished(pod)
        || pod["status"]["phase"] == "Pending"
        || !pod["metadata"]["deletionTimestamp"].is_null();
    let metadata = serde_json::json!({"annotations": pod["metadata"]["annotations"], "ownerReferences": pod["metadata"]["ownerReferences"]});
    !is_exempt && must_leave(&serde_json::from_value(metadata).unwrap_or_default())
}

fn allows_none(budget: &Value) -> bool {
    budget["status"]["disruptionsAllowed"] == 0
}

fn refuses(budget: &Value, pod: &Value) -> bool {
    let [healthy, needed] = ["currentHealthy", "desiredHealthy"].map(|key| budget["status"][key].as_i64().unwrap_or(0));
    let spares_the_unready =
        budget["spec"]["unhealthyPodEvictionPolicy"] == "AlwaysAllow" || needed > 0 && healthy >= needed;
    allows_none(budget) && !(condition(pod, "Ready", false).is_some() && spares_the_unready)
}

fn report(examination: &mut Examination, budget: &Object, body: &Value, held: &[(&Object, &Node, bool)]) {
    let [healthy, needed, expected] =
        ["currentHealthy", "desiredHealthy", "expectedPods"].map(|key| body["status"][key].as_i64().unwrap_or(0));
    let (cause, fix) = if held.iter().any(|(.., is_shared)| *is_shared) {
        (
            "another budget selects the same pods, and Kubernetes evicts no pod that has two".into(),
            "leave each pod to one budget",
        )
    } else if needed >= expected {
        (
            format!("it needs {needed} of {expected} pods, so it can never allow a disruption"),
            "add a replica, or loosen the budget",
        )
    } else {
        (
            format!("it needs {needed} of {expected} pods, and only {healthy} are healthy"),
            "mend its unhealthy pods, or loosen the budget",
        )
    };
    let nodes = BTreeSet::from_iter(held.iter().map(|(_, node, _)| &node.object.name));
    let pods = words::list(held.iter().map(|(pod, ..)| &pod.name));
    let message = format!("it blocks the drain of {} by keeping {pods} there: {cause}", words::list(nodes));
    // While replacements start, a sound budget holds a drain for a time.
    let is_lasting = held
        .iter()
        .any(|(_, node, is_shared)| node.is_degraded() || node.is_draining() && (*is_shared || needed >= expected));
    let field =
        ["minAvailable", "maxUnavailable"].into_iter().find(|key| !body["spec"][key].is_null()).unwrap_or("selector");
    let finding = examination.report(Rule::DrainBlocked, budget, message, fix);
    finding.lower_to(Severity::Warning, !is_lasting).mark(Path::of("spec").key(field), "");
}
