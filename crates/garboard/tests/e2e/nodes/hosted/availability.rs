//! A highly available control plane.

use super::*;
use crate::harness::kill;

#[test]
fn killing_a_replica_loses_no_acknowledged_write() {
    if !can_have_nodes() {
        return;
    }
    let _turn = crate::nodes::heavy_turn();
    let host = &host_with(&[]);
    let guest = Guest::create(host, "clusters/one", "--platform none --highly-available");
    host.await_object(&guest.object(), |it| condition(it, "Degraded")["status"] == "False");
    assert_eq!(["etcd", "kube-apiserver", "base", "platform"].map(|name| guest.pods(name).len()), [3, 3, 3, 2]);

    let write = "oc create configmap write-$((n += 1)) --request-timeout=5s -o name >> acknowledged";
    let writer =
        host.background(&format!("(export KUBECONFIG={}; n=0; while :; do {write}; done)", guest.kubeconfig()));
    let acknowledged = || std::fs::read_to_string(host.scratch.join("acknowledged")).unwrap_or_default();
    let await_writes = || {
        let before = acknowledged().lines().count();
        until(|| acknowledged().lines().count() > before + 5);
    };
    let leads = |pod: &Value| {
        let status = host
            .exec(&format!("{}/{}", guest.plane, pod["metadata"]["name"].as_str().unwrap()), "etcdctl endpoint status");
        status.ok().split(", ").nth(4) == Some("true")
    };
    for victim in [guest.pods("etcd").into_iter().find(leads).unwrap(), guest.pods("kube-apiserver").remove(0)] {
        await_writes();
        kill(process_of(host, &victim));
        await_writes();
    }
    drop(writer);
    let written = acknowledged();
    let stored = eventually(|| guest.sh("oc get configmaps -o name"), |ran| ran.code == Some(0)).out;
    assert_eq!(Vec::from_iter(written.lines().filter(|name| !stored.lines().any(|it| it == *name))), [""; 0]);
}
