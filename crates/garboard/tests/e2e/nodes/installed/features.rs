//! Every feature at once, and `base` as a static pod.

use super::*;

const USERS: [&str; 9] = [
    "base",
    "scc-admission",
    "namespace-security",
    "cluster-quota",
    "platform",
    "projects",
    "approver",
    "pools",
    "hosted",
];

pub fn each_works_with_its_own_permissions(stock: &Stock) {
    stock.install(&["--features=all", "--static-pod=static"]).ok();
    stock.oc_as_developer("new-project mine --skip-config-write").ok();
    stock.await_object("clusterversion version", |version| condition(version, "Available")["status"] == "True");
    configures_a_node(stock);
    stock.garboard(&["hosted", "create", "one", "--release=127.0.0.1:1/none:1", "--no-wait"]).run().ok();
    stock.await_object("hostedcluster one -n clusters", |cluster| cluster["status"]["conditions"].is_array());
    stock.garboard(&["hosted", "destroy", "one"]).run().ok();
    runs_as_a_static_pod(stock);

    let is_own = |event: &Value| {
        event["user"]["username"].as_str().is_some_and(|it| it.starts_with("system:serviceaccount:garboard-system:"))
    };
    let events = Vec::from_iter(stock.audit().into_iter().filter(is_own));
    let forbidden =
        Vec::from_iter(events.iter().filter(|event| event["annotations"]["authorization.k8s.io/decision"] == "forbid"));
    assert_eq!(forbidden, Vec::<&Value>::new());
    assert!(events.iter().any(|event| event["impersonatedUser"]["username"] == "system:garboard:pools"));
    // Hosting keeps its guests' credentials, in any namespace.
    let users = USERS.iter().filter(|user| **user != "hosted").map(|user| format!("system:garboard:{user}"));
    for user in
        users.chain(["base", "platform", "node-agent"].map(|it| format!("system:serviceaccount:garboard-system:{it}")))
    {
        stock.oc(&format!("get secrets -n shop --as={user}")).fails(1, "Forbidden");
        stock.oc(&format!("get secret base-static-token {OWN} --as={user}")).fails(1, "Forbidden");
    }

    stock.install(&["--features=policy,projects"]).ok();
    assert!(stock.get("clusterrolebinding system:garboard:release-applier").is_null());
    assert!(
        stock.get(&format!("daemonset node-agent {OWN}")).is_null() && stock.get("clusterversion version").is_object()
    );
}

fn configures_a_node(stock: &Stock) {
    let policy = json!({"files": [{"path": "/etc/greeting", "actions": [{"type": "None"}]}]});
    stock.patch("machineconfiguration cluster", json!({"spec": {"nodeDisruptionPolicy": policy}}));
    let file = json!({"path": "/etc/greeting", "contents": {"source": "data:,hello"}});
    let config = json!({"ignition": {"version": "3.5.0"}, "storage": {"files": [file]}});
    let content = json!({"metadata": {"labels": {"machineconfiguration.openshift.io/role": "worker"}}, "spec": {"config": config}});
    stock.await_object("machineconfigpool worker", |pool| pool["status"]["updatedMachineCount"] == 2);
    stock.await_object("machineconfiguration cluster", |it| it["status"].to_string().contains("/etc/greeting"));
    stock.create(&object("machineconfiguration.openshift.io/v1", "MachineConfig", "50-greeting", content));
    until(|| {
        ["node-1", "node-2"]
            .iter()
            .all(|node| std::fs::read(node_root(stock, node).join("etc/greeting")).is_ok_and(|it| it == b"hello"))
    });
    let as_agent = "--as=system:serviceaccount:garboard-system:node-agent";
    stock
        .oc(&format!(
            "patch node node-1 --type=merge -p {{\"metadata\":{{\"annotations\":{{\"a\":\"b\"}}}}}} {as_agent}"
        ))
        .fails(1, "");
}

fn node_root(stock: &Stock, node: &str) -> PathBuf {
    format!("/proc/{}/root", stock.pids()[&format!("{node}/kubelet")]).into()
}

fn runs_as_a_static_pod(stock: &Stock) {
    let settings = node_root(stock, "node-1").join("etc/kubernetes");
    stock.client("cp").args(["-r", "static/garboard", "static/manifests"]).arg(&settings).run().ok();
    stock.await_object(&format!("pod garboard-base-node-1 {OWN}"), |pod| condition(pod, "Ready")["status"] == "True");
    let budget = || stock.get(&format!("poddisruptionbudget base {OWN}"))["status"].clone();
    eventually(budget, |status| status["disruptionsAllowed"] == 1 && status["expectedPods"] == 2);
    stock.oc(&format!("scale deployment base --replicas=0 {OWN}")).ok();
    until(|| stock.base_pods().len() == 1 && stock.leader() == "garboard-base-node-1");
    stock.try_root_pod("shop").fails(1, "unable to validate against any");
    stock.oc(&format!("scale deployment base --replicas=2 {OWN}")).ok();
    std::fs::remove_file(settings.join("manifests/garboard-base.yaml")).unwrap();
}
