use super::*;

pub fn pod() -> Value {
    let init =
        json!([{ "name": "init", "image": "i" }, { "name": "sidecar", "image": "s", "restartPolicy": "Always" }]);
    json!({
        "metadata": { "uid": "u" },
        "spec": { "nodeName": "a", "initContainers": init, "containers": [{ "name": "main", "image": "one" }] },
        "status": { "conditions": [] },
    })
}

pub fn seen(pod: &Value) -> Seen {
    see(&serde_json::from_value(pod.clone()).unwrap(), Timestamp::UNIX_EPOCH).unwrap()
}

/// Makes the report that the pod needs, as the API server would.
fn write(pod: &mut Value) {
    let Some(Need::Report(report)) = seen(pod).need else { panic!("no report for {pod}") };
    let mut status = report.patch([10, 0, 0, 2].into(), [10, 128, 0, 2].into())["status"].take();
    let conditions = status["conditions"].as_array_mut().unwrap();
    let mut kept = pod["status"]["conditions"].as_array().unwrap().clone();
    kept.retain(|old| conditions.iter().all(|new| new["type"] != old["type"]));
    conditions.append(&mut kept);
    pod["status"] = status;
}

#[track_caller]
fn settle(pod: &mut Value) {
    write(pod);
    assert!(seen(pod).need.is_none(), "{pod}");
}

fn ready(pod: &mut Value) -> &mut Value {
    let conditions = pod["status"]["conditions"].as_array_mut().unwrap();
    &mut conditions.iter_mut().find(|condition| condition["type"] == "Ready").unwrap()["status"]
}

#[test]
fn a_pod_runs_and_only_a_container_with_a_new_image_restarts() {
    let mut pod = pod();
    settle(&mut pod);
    let before = pod["status"]["initContainerStatuses"].clone();
    assert_eq!((&before[0]["state"]["terminated"]["exitCode"], &before[1]["started"]), (&json!(0), &json!(true)));

    pod["spec"]["containers"][0]["image"] = json!("two");
    pod["spec"]["initContainers"][0]["image"] = json!("too late");
    settle(&mut pod);
    let main = &pod["status"]["containerStatuses"][0];
    assert_eq!((&main["image"], &main["restartCount"], &main["ready"]), (&json!("two"), &json!(1), &json!(true)));
    assert_eq!(pod["status"]["initContainerStatuses"], before);
}

#[test]
fn readiness_follows_the_gates_and_is_restored() {
    let mut pod = pod();
    pod["spec"]["readinessGates"] = json!([{ "conditionType": "gate" }]);
    settle(&mut pod);
    assert_eq!(*ready(&mut pod), "False");
    pod["status"]["conditions"].as_array_mut().unwrap().push(json!({ "type": "gate", "status": "True" }));
    for _ in 0..2 {
        settle(&mut pod);
        assert_eq!(std::mem::replace(ready(&mut pod), json!("False")), "True");
    }
}

#[test]
fn pods_that_are_meant_to_end_succeed() {
    let cases = [("Never", "Other", true), ("OnFailure", "Job", true), ("OnFailure", "Other", false)];
    for (policy, owner, ends) in cases {
        let mut pod = pod();
        pod["spec"]["restartPolicy"] = json!(policy);
        pod["metadata"]["ownerReferences"] = json!([{ "apiVersion": "", "kind": owner, "name": "", "uid": "" }]);
        settle(&mut pod);
        assert_eq!(pod["status"]["phase"], if ends { "Succeeded" } else { "Running" });
        assert_eq!(pod["status"]["initContainerStatuses"][1]["state"]["terminated"].is_object(), ends);
    }
}

#[test]
fn a_deleted_pod_with_a_finalizer_ends_first_and_is_removed_once() {
    let mut pod = pod();
    pod["metadata"]["deletionTimestamp"] = json!("2020-01-01T00:00:00Z");
    assert!(matches!(seen(&pod).need, Some(Need::Removal)));
    pod["metadata"]["finalizers"] = json!(["a/b"]);
    write(&mut pod);
    assert_eq!(pod["status"]["phase"], "Failed");
    assert!(matches!(seen(&pod).need, Some(Need::Removal)));
    pod["metadata"]["deletionGracePeriodSeconds"] = json!(0);
    assert!(seen(&pod).need.is_none());
}
