//! Whether an installation's pods run, and if not, why.

use serde_json::Value;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// What a Deployment or a DaemonSet with these `pods` waits for, if anything.
pub fn awaited(workload: &Value, pods: &[Value]) -> Option<String> {
    let (name, status) = (workload["metadata"]["name"].as_str().unwrap_or_default(), &workload["status"]);
    let count = |key: &str| status[key].as_u64().unwrap_or_default();
    let is_seen = status["observedGeneration"].as_u64() >= workload["metadata"]["generation"].as_u64();
    let (wanted, current, is_done) = match workload["spec"]["replicas"].as_u64() {
        Some(wanted) => {
            let is_done = ["replicas", "updatedReplicas", "availableReplicas"].iter().all(|key| count(key) == wanted);
            (wanted, count("updatedReplicas").min(count("availableReplicas")), is_done)
        }
        // Some node of a large cluster is always down.
        None => {
            let (wanted, current) = (count("desiredNumberScheduled"), count("updatedNumberScheduled"));
            (wanted, current.min(count("numberAvailable")), current.min(count("numberAvailable")) * 4 >= wanted * 3)
        }
    };
    let refusal = items(&status["conditions"]).find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True");
    let cause = refusal.map(explained).or_else(|| pods.iter().find_map(trouble));
    let cause = cause.map(|cause| format!(": {cause}")).unwrap_or_default();
    (!is_seen || !is_done).then(|| format!("{name} has {current} of {wanted} new pods available{cause}"))
}

fn explained(state: &Value) -> String {
    Vec::from_iter(["reason", "message"].iter().filter_map(|key| state[key].as_str())).join(": ")
}

fn trouble(pod: &Value) -> Option<String> {
    let status = &pod["status"];
    let unscheduled = items(&status["conditions"]).find(|it| it["type"] == "PodScheduled" && it["status"] == "False");
    let container = items(&status["containerStatuses"]).find(|it| it["state"]["waiting"].is_object());
    let crash = container.and_then(|it| it["lastState"].get("terminated"));
    unscheduled.or(crash).or(container.map(|it| &it["state"]["waiting"])).map(explained)
}
