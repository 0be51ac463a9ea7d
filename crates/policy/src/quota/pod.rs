//! What a pod uses.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::quantity::Quantity;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::Usage;
use super::footprint::{items, text};
use super::kinds::{Kind, PODS, is_extended};
use super::scope::Traits;

const SIDES: [&str; 2] = ["requests", "limits"];

/// All but `count/pods`, which is all that a finished pod uses.
pub(super) fn usage(pod: &Value) -> Usage {
    if matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed")) {
        return Usage::default();
    }
    let [mut requests, mut limits] = SIDES.map(|side| demand(pod, side));
    let overhead = Usage::of_json(&pod["spec"]["overhead"]);
    requests.add(&overhead);
    // Overhead raises a limit, but does not make one.
    limits.add(&overhead.iter().filter(|(name, _)| limits.amount(name) != Quantity::ZERO).collect());
    in_quota_terms(&requests, &limits)
}

/// The requests or the limits of the whole pod.
fn demand(pod: &Value, side: &str) -> Usage {
    let (mut lasting, mut start_up_peak) = (Usage::default(), Usage::default());
    let [mut init_statuses, mut statuses] =
        ["initContainerStatuses", "containerStatuses"].map(|list| by_name(&pod["status"][list]));
    for container in items(&pod["spec"]["initContainers"]) {
        if container["restartPolicy"] == "Always" {
            lasting.add(&held_by(container, &mut init_statuses, side));
        } else {
            // It runs beside the sidecars that were started before it. What only they use is in `lasting` already.
            let mut moment = Usage::of_json(&container["resources"][side]);
            moment.add(&lasting.only(moment.names()));
            start_up_peak.raise_to(&moment);
        }
    }
    for container in items(&pod["spec"]["containers"]) {
        lasting.add(&held_by(container, &mut statuses, side));
    }
    lasting.raise_to(&start_up_peak);
    pod_level(pod, side).iter().for_each(|(name, amount)| lasting.set(name, amount));
    lasting
}

type Statuses<'a> = BTreeMap<Option<&'a str>, &'a Value>;

/// The statuses that report resources.
fn by_name(statuses: &Value) -> Statuses<'_> {
    items(statuses).filter(|it| it["resources"].is_object()).map(|it| (it["name"].as_str(), it)).collect()
}

/// While it is being resized, a container holds the larger of what it has and what it asks for.
fn held_by<'a>(container: &'a Value, statuses: &mut Statuses<'a>, side: &str) -> Usage {
    let mut held = Usage::of_json(&container["resources"][side]);
    if let Some(status) = statuses.remove(&container["name"].as_str()) {
        held.raise_to(&Usage::of_json(&status["resources"][side]));
        if side == "requests" {
            held.raise_to(&Usage::of_json(&status["allocatedResources"]));
        }
    }
    held
}

fn pod_level(pod: &Value, side: &str) -> Usage {
    let is_supported = |name: &str| matches!(name, "cpu" | "memory") || name.starts_with("hugepages-");
    Usage::of_json(&pod["spec"]["resources"][side]).iter().filter(|(name, _)| is_supported(name)).collect()
}

fn in_quota_terms(requests: &Usage, limits: &Usage) -> Usage {
    let is_compute = |name: &str| matches!(name, "cpu" | "memory" | "ephemeral-storage");
    let mut usage = Usage::from_iter([(PODS, Quantity::count(1))]);
    for (name, amount) in requests.iter() {
        let has_short_name = is_compute(name) || name.starts_with("hugepages-");
        if has_short_name {
            usage.set(name, amount);
        }
        if has_short_name || is_extended(name) {
            usage.set(format!("requests.{name}"), amount);
        }
    }
    for (name, amount) in limits.iter().filter(|(name, _)| is_compute(name)) {
        usage.set(format!("limits.{name}"), amount);
    }
    usage
}

fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    items(&pod["spec"]["containers"]).chain(items(&pod["spec"]["initContainers"]))
}

pub(super) fn traits(pod: &Value) -> Traits {
    let spec = &pod["spec"];
    let mut lists = containers(pod).chain([spec]).flat_map(|owner| SIDES.map(|side| &owner["resources"][side]));
    let asks = |list: Usage| list.amount("cpu").max(list.amount("memory")) > Quantity::ZERO;
    let mut terms = ["podAffinity", "podAntiAffinity"].into_iter().flat_map(|sense| {
        let preferred = items(&spec["affinity"][sense]["preferredDuringSchedulingIgnoredDuringExecution"]);
        let required = items(&spec["affinity"][sense]["requiredDuringSchedulingIgnoredDuringExecution"]);
        required.chain(preferred.map(|weighted| &weighted["podAffinityTerm"]))
    });
    Traits::Pod {
        has_deadline: spec["activeDeadlineSeconds"].is_u64(),
        is_best_effort: !lists.any(|list| asks(Usage::of_json(list))),
        looks_across_namespaces: terms
            .any(|term| term["namespaces"][0].is_string() || term["namespaceSelector"].is_object()),
        priority_class: text(&spec["priorityClassName"]).map(String::from),
    }
}

/// By the name of a limit on CPU or memory, the containers that do not say how much of it they want.
pub(super) fn unspecified(pod: &Value) -> BTreeMap<&'static str, BTreeSet<String>> {
    let mut unspecified = BTreeMap::<_, BTreeSet<_>>::new();
    if SIDES.iter().any(|side| pod_level(pod, side) != Usage::default()) {
        return unspecified;
    }
    for container in containers(pod) {
        let [requests, limits] = SIDES.map(|side| Usage::of_json(&container["resources"][side]));
        let stated = in_quota_terms(&requests, &limits);
        for name in ["cpu", "memory", "requests.cpu", "requests.memory", "limits.cpu", "limits.memory"] {
            if stated.get(name).is_none() {
                unspecified.entry(name).or_default().insert(container["name"].as_str().unwrap_or_default().into());
            }
        }
    }
    unspecified
}

/// When a pod that is being deleted counts as finished, so that a lost node cannot hold quota for ever.
pub fn overdue_at(kind: &Kind, object: &Value) -> Option<Timestamp> {
    let pod = (kind.0 == PODS).then_some(object)?;
    let deletion: Timestamp = pod["metadata"]["deletionTimestamp"].as_str()?.parse().ok()?;
    deletion.checked_add(SignedDuration::from_secs(pod["metadata"]["deletionGracePeriodSeconds"].as_i64()?)).ok()
}
