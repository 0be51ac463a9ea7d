use super::*;

impl Cluster {
    /// Machines, then those updated, ready, unavailable and degraded; and Updated, Updating, and their message.
    fn progress(&mut self) -> ([i32; 5], bool, bool, String) {
        self.settle();
        let it = self.status(WORKER);
        let counts = [
            it.machine_count,
            it.updated_machine_count,
            it.ready_machine_count,
            it.unavailable_machine_count,
            it.degraded_machine_count,
        ];
        let [updated, updating] = ["Updated", "Updating"].map(|type_| said(&it.conditions, type_));
        let message = [updated.1, updating.1].concat().replace(&self.target(WORKER), "T");
        (counts.map(Option::unwrap), updated.0, updating.0, message)
    }
}

#[test]
fn a_pools_status_follows_its_rollout() {
    let (updated, updating) =
        ("All nodes are updated with MachineConfig T", "All nodes are updating to MachineConfig T");
    let mut empty = Cluster::of(0);
    empty.pool(WORKER).spec.paused = Some(true);
    empty.change(WORKER, "a");
    assert_eq!(empty.progress(), ([0; 5], true, false, updated.into()));

    let mut cluster = Cluster::of(2);
    let reached = cluster.status(WORKER).configuration;
    cluster.change(WORKER, "a");
    assert_eq!(cluster.progress(), ([2, 0, 0, 1, 0], false, true, updating.into()));
    cluster.annotate("n0", json!({STATE: "Unreconcilable", REASON: "no kernel"}));
    cluster.pool(WORKER).spec.paused = Some(true);
    let paused = "Pool is paused; will not update to MachineConfig T";
    assert_eq!(cluster.progress(), ([2, 0, 0, 0, 1], false, false, paused.into()));
    assert_eq!(said(&cluster.status(WORKER).conditions, "Degraded"), (true, r#"Node n0 is reporting: "no kernel""#));
    assert_eq!(cluster.status(WORKER).configuration, reached);

    cluster.pool(WORKER).spec.paused = None;
    cluster.finish_all();
    assert_eq!(cluster.progress(), ([2, 2, 2, 0, 0], true, false, updated.into()));
    assert_eq!(cluster.status(WORKER).configuration, cluster.pool(WORKER).spec.configuration);
    cluster.cordon("n1", true);
    assert_eq!(cluster.progress(), ([2, 2, 1, 1, 0], false, true, updating.into()));
}

#[test]
fn messages_stay_small_however_many_nodes_fail() {
    let mut cluster = Cluster::of(50);
    for name in cluster.those(|_| true) {
        cluster.annotate(&name, json!({STATE: "Degraded", REASON: "é".repeat(5000)}));
    }
    cluster.settle();
    let status = cluster.status(WORKER);
    let (_, message) = said(&status.conditions, "NodeDegraded");
    assert!(message.ends_with(" and 30 more") && message.len() < 50_000);
}

#[test]
fn unowned_nodes_are_named_and_keep_no_taint_and_no_report() {
    let mut cluster = Cluster::of(2);
    cluster.change(WORKER, "a");
    cluster.pools.extend(["infra", "gpu"].map(conventional));
    ["infra", "gpu"].into_iter().for_each(|pool| cluster.join("n1", pool));
    cluster.join("new", "other");
    cluster.patch("new", json!({"metadata": {"creationTimestamp": cluster.now.to_string()}}));
    assert_eq!(cluster.notices(), ["MultiplePools"]);
    cluster.now = cluster.settle().expires.unwrap();
    assert_eq!(cluster.notices(), ["MultiplePools", "NoPool"]);
    let (holds, message) = cluster.operator_says("NodesUnowned");
    assert!(
        holds
            && message.contains("new: selected by no pool")
            && message.contains("n1: claimed by the pools gpu and infra")
    );
    assert!(cluster.those(Node::is_tainted).is_empty());
    assert_eq!(Vec::from_iter(cluster.reports.keys()), ["n0"]);

    cluster.nodes.clear();
    assert!(cluster.notices().is_empty() && cluster.reports.is_empty() && !cluster.operator_says("NodesUnowned").0);
}

#[test]
fn a_pool_is_warned_of_what_it_cannot_mean() {
    let mut cluster = Cluster::of(0);
    cluster.pool(WORKER).spec.node_selector = Some(Default::default());
    cluster.pool(WORKER).spec.max_unavailable = from_value(json!("2")).unwrap();
    cluster.config("50-worker", WORKER, json!({"config": {"ignition": {"version": "3.2.0"}, "storrage": 1}}));
    assert_eq!(cluster.notices(), ["InvalidMaxUnavailable", "SelectingAll", "UnknownIgnitionKey"]);
}

#[test]
fn a_machine_config_node_follows_its_node() {
    let mut cluster = Cluster::of(2);
    let old = cluster.target(WORKER);
    let row = |cluster: &Cluster| {
        let (spec, status) = (&cluster.reports["n0"].spec, cluster.reports["n0"].status.clone().unwrap());
        let holds = ["Updated", "Cordoned", "Drained", "NodeDegraded"].map(|type_| said(&status.conditions, type_).0);
        json!([spec.pool.name, spec.config_version.desired, status.config_version.unwrap().current, holds])
    };
    assert_eq!(row(&cluster), json!(["worker", old, old, [true, false, false, false]]));
    cluster.pools.push(conventional("infra"));
    cluster.join("n0", "infra");
    cluster.settle();
    cluster.ask("n0", "drain");
    cluster.drains.insert("n0".into(), Progress::Empty);
    cluster.annotate("n0", json!({STATE: "Degraded"}));
    cluster.patch("n0", json!({"metadata": {"uid": "a namesake"}}));
    cluster.settle();
    assert_eq!(row(&cluster), json!(["infra", cluster.target("infra"), old, [false, true, true, true]]));
    assert_eq!(cluster.reports["n0"].metadata.owner_references.as_ref().unwrap()[0].uid, "a namesake");
}

#[test]
fn an_administrators_policies_replace_the_defaults_of_the_same_path() {
    let mut cluster = Cluster::of(0);
    let own = json!({"path": "/etc/containers/registries.d/", "actions": [{"type": "Drain"}]});
    let policy = json!({"files": [own], "units": [{"name": "a.service", "actions": [{"type": "None"}]}]});
    cluster.settings =
        from_value(json!({"metadata": {"generation": 3}, "spec": {"nodeDisruptionPolicy": policy}})).unwrap();
    cluster.settle();
    let status = &json!(cluster.settings)["status"];
    let merged = &status["nodeDisruptionPolicyStatus"]["clusterPolicies"];
    let actions = merged["files"].as_array().unwrap().iter().map(|file| &file["actions"][0]["type"]);
    assert_eq!(Vec::from_iter(actions), ["Drain", "None", "Reload", "Special"]);
    assert_eq!((&merged["units"], &merged["sshkey"]["actions"][0]["type"]), (&policy["units"], &json!("None")));
    assert_eq!(status["observedGeneration"], 3);
}
