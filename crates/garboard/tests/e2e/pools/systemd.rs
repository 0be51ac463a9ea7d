//! The agent as on a real host, with a script in the place of `systemctl`.

use super::*;
use crate::harness::BINARY;

const SYSTEMCTL: &str = r#"#!/bin/sh
[ "$1" != show ] || exec echo loaded
echo "$*" >> calls
"#;

pub fn an_agent_under_another_root_reaches_only_the_systemd_that_it_is_given(cluster: &Cluster) {
    let role = |name: &str| json!({"matchLabels": {"machineconfiguration.openshift.io/role": name}});
    let labels = json!({"node-role.kubernetes.io/hosts": ""});
    let spec = json!({"machineConfigSelector": role("hosts"), "nodeSelector": {"matchLabels": labels}});
    let mut pool = object(API, "MachineConfigPool", "hosts", json!({"spec": spec}));
    pool["spec"]["maxUnavailable"] = json!(9_999_999_999u64);
    cluster.client("oc").args(["create", "-f", "-"]).run_with(&pool.to_string()).fails(1, "must fit 32 bits");
    pool["spec"]["maxUnavailable"] = json!("100%");

    let restart = json!({"type": "Restart", "restart": {"serviceName": "app.service"}});
    let policy = |files: Value| json!({"spec": {"nodeDisruptionPolicy": {"files": files}}});
    cluster.patch("machineconfiguration cluster", policy(json!([{"path": "/etc/50-hosts", "actions": [restart]}])));
    cluster.await_object("machineconfiguration cluster", |it| it["status"].to_string().contains("app.service"));
    let node = object("v1", "Node", "host", json!({"metadata": {"labels": labels}}));
    [config("50-hosts", "hosts"), pool, node].iter().for_each(|object| cluster.create(object));

    cluster.write("root/etc/os-release", "");
    cluster.write("systemctl.txt", SYSTEMCTL);
    cluster.sh("install -m 755 systemctl.txt systemctl").ok();
    let agent = |flags: &str| {
        cluster
            .background(&format!(r#"'{BINARY}' run node --root root --node host --kubeconfig "$KUBECONFIG" {flags}"#))
    };
    let without = agent("");
    cluster.await_object("node host", |node| said(node, "reason").contains("start it with --systemctl"));
    drop(without);
    let with = agent("--systemctl ./systemctl");
    cluster.await_object("node host", |node| said(node, "state") == "Done");
    drop(with);
    assert_eq!(cluster.sh("cat root/etc/50-hosts calls").ok(), "textrestart -- app.service\n");
    until(|| cluster.sh(&format!("'{BINARY}' run node --root root --recover-only")).code == Some(0));

    cluster.oc("delete node/host mcp/hosts mc/50-hosts").ok();
    cluster.patch("machineconfiguration cluster", policy(Value::Null));
}
