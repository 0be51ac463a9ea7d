//! OCPBUGS-23921, tested as its reporter did.

use super::*;
use crate::harness::kill;

const NAME: &str = "cloud-controller-manager";
const USER: &str = "system:garboard:cloud";

/// Captures in the controller's network namespace from its start, while it is scraped and a node does `join`.
pub(super) fn it_calls_only_its_guest(guest: &Guest<'_>, join: impl FnOnce()) {
    let (host, pod) = (guest.host, guest.pods(NAME).remove(0));
    let (pid, own) = (process_of(host, &pod), pod["status"]["podIP"].as_str().unwrap());
    let opened = format!("src host {own} and 'tcp[tcpflags] & (tcp-syn|tcp-ack) == tcp-syn'");
    let capture =
        host.background(&format!("nsenter --net --target {pid} tcpdump -i any -nlq {opened} > capture 2> capture.log"));
    until(|| host.sh("grep -q listening capture.log").code == Some(0));
    kill(pid);
    join();
    let node = guest.sh("oc get node guest-118 -o json").json();
    let uid = host.get(&guest.object())["metadata"]["uid"].clone();
    assert_eq!(node["spec"]["providerID"], format!("garboard://{}/guest-118", uid.as_str().unwrap()));

    guest.sh("oc create clusterrole scrape --verb=get --non-resource-url=/metrics").ok();
    guest.sh("oc create clusterrolebinding scrape --clusterrole=scrape --serviceaccount=default:default").ok();
    let (node, tokens) = (
        host.pids()["node-1"],
        [
            guest.sh("oc create token default"),
            guest.sh("oc create token default -n kube-public"),
            host.oc("create token default"),
        ],
    );
    let scrape = |token: Ran| {
        let curl = format!(
            "curl -sk --noproxy '*' -o /dev/null -w '%{{http_code}}' -H 'Authorization: Bearer {}'",
            token.ok().trim()
        );
        host.sh(&format!("nsenter --net --target {node} {curl} https://{own}:10258/metrics")).ok()
    };
    assert_eq!(tokens.map(scrape), ["200", "403", "401"]);
    drop(capture);

    let address =
        |service: &str| host.get(&format!("service {service}"))["spec"]["clusterIP"].as_str().unwrap().to_owned();
    let hub = format!("{}.2", host.node_address(0).rsplit_once('.').unwrap().0);
    let allowed = [format!("{}.6443:", address(&format!("kube-apiserver -n {}", guest.plane))), format!("{hub}.5002:")];
    let captured = host.sh("cat capture").ok();
    let called = std::collections::BTreeSet::from_iter(
        captured.lines().filter_map(|line| line.split_once("> ")?.1.split(' ').next()),
    );
    assert_eq!(called, allowed.iter().map(String::as_str).collect(), "{captured}");

    let is_from_plane =
        |event: &&Value| event["user"]["username"].as_str().is_some_and(|it| it.contains(&guest.plane) || it == USER);
    let strays = host.audit();
    let strays = Vec::from_iter(
        strays.iter().filter(is_from_plane).filter(|it| !it["user"]["username"].to_string().ends_with(":platform\"")),
    );
    assert_eq!(strays, [] as [&Value; 0]);
    let log = host.oc(&format!("logs -n {} deployment/kube-apiserver", guest.plane)).ok();
    let events = Vec::from_iter(log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
    for (verb, resource) in [("patch", "nodes"), ("create", "tokenreviews"), ("create", "subjectaccessreviews")] {
        let is_it = |it: &Value| {
            it["user"]["username"] == USER && it["verb"] == verb && it["objectRef"]["resource"] == resource
        };
        assert!(events.iter().any(is_it), "no {verb} of {resource}");
    }
}

pub(super) fn without_its_flags_it_fails_closed(guest: &Guest<'_>) {
    let (host, deployment) = (guest.host, format!("deployment {NAME} -n {}", guest.plane));
    host.patch(&guest.object(), json!({"spec": {"pausedUntil": "true"}}));
    host.await_object(&guest.object(), |it| condition(it, "ReconciliationActive")["status"] == "False");
    let template = host.get(&deployment)["spec"]["template"].clone();
    let mut broken = template.clone();
    let command = broken["spec"]["containers"][0]["command"].as_array_mut().unwrap();
    command.retain(|word| !word.as_str().unwrap().starts_with("--auth"));
    host.patch(&deployment, json!({"spec": {"template": broken}}));

    let ending = |pod: &Value| pod["status"]["containerStatuses"][0]["lastState"]["terminated"].clone();
    let failed =
        eventually(|| guest.pods(NAME).into_iter().find(|pod| ending(pod)["exitCode"] == 2), Option::is_some).unwrap();
    assert!(ending(&failed)["message"].as_str().unwrap().contains("--authentication-kubeconfig"), "{failed}");
    assert!(!failed["spec"]["volumes"].to_string().contains("serviceAccountToken"));
    host.patch(&guest.object(), json!({"spec": {"pausedUntil": null}}));
    host.await_object(&deployment, |it| it["spec"]["template"] == template);
}
