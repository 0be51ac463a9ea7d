use super::*;

impl Cluster {
    fn release_of(&self, config: &str) -> &str {
        let Stored::Rendered(metadata, _) = &self.configs[config] else { panic!("{config} is an input") };
        &metadata.annotations.as_ref().unwrap()[RELEASE_ANNOTATION]
    }
}

#[test]
fn a_bad_config_keeps_the_target_and_degrades_the_pool_until_it_is_gone() {
    let unknown = json!({"config": {"ignition": {"version": "9.0.0"}}});
    for (spec, cause) in [(unknown, "MachineConfig 50-worker: config.ignition"), (json!({"fips": true}), "fips cannot")]
    {
        let mut cluster = Cluster::of(1);
        let (target, configs) = (cluster.target(WORKER), cluster.configs.len());
        cluster.config("50-worker", WORKER, spec);
        cluster.settle();
        let status = cluster.status(WORKER);
        for type_ in ["RenderDegraded", "Degraded"] {
            let (holds, message) = said(&status.conditions, type_);
            assert!(holds && message.starts_with(&format!("Failed to render configuration for pool worker: {cause}")));
        }
        assert_eq!((cluster.target(WORKER), cluster.configs.len()), (target, configs + 1));
        assert!(matches!(cluster.operator_says("Upgradeable"), (false, message) if message.contains("worker")));
        cluster.configs.remove("50-worker");
        cluster.settle();
        assert!(!said(&cluster.status(WORKER).conditions, "Degraded").0 && cluster.operator_says("Upgradeable").0);
    }
}

#[test]
fn a_pool_whose_first_render_no_node_can_take_recovers_without_it() {
    let mut cluster = Cluster::of(0);
    cluster.pools.push(conventional("infra"));
    cluster.config("50-infra", "infra", json!({"fips": true}));
    cluster.settle();
    let bad = cluster.target("infra");
    cluster.configs.remove("50-infra");
    cluster.settle();
    assert!(cluster.target("infra") != bad && !said(&cluster.status("infra").conditions, "RenderDegraded").0);
}

#[test]
fn a_pool_that_never_rendered_counts_its_nodes_and_gives_them_nothing() {
    let mut cluster = Cluster::of(0);
    cluster.pools.push(conventional("infra"));
    cluster.pool("infra").spec.machine_config_selector = None;
    cluster.join("n0", "infra");
    cluster.settle();
    let status = cluster.status("infra");
    assert!(said(&status.conditions, "RenderDegraded").0 && !said(&status.conditions, "Updated").0);
    assert_eq!((status.machine_count, &*cluster.nodes["n0"].exchange.desired_config), (Some(1), ""));
}

#[test]
fn a_render_that_is_deleted_or_edited_is_put_back() {
    let mut cluster = Cluster::of(0);
    let (target, before) = (cluster.target(WORKER), cluster.configs.clone());
    let Some(Stored::Rendered(metadata, _)) = cluster.configs.remove(&target) else { panic!() };
    cluster.settle();
    assert_eq!(cluster.configs, before);
    let edited = MachineConfig { metadata: *metadata, spec: from_value(json!({"fips": true})).unwrap() };
    cluster.configs.insert(target, edited.into());
    cluster.settle();
    assert_eq!(cluster.configs, before);
}

#[test]
fn a_config_that_adds_nothing_is_listed_without_a_rollout() {
    let mut cluster = Cluster::of(1);
    cluster.config("10-empty", WORKER, json!({}));
    assert!(cluster.finish_all().is_empty());
    let sources = cluster.status(WORKER).configuration.unwrap().source.into_iter().map(|it| it.name.unwrap());
    assert_eq!(Vec::from_iter(sources), ["00-worker", "10-empty"]);
}

#[test]
fn no_node_is_targeted_while_a_render_is_awaited() {
    let mut cluster = Cluster::of(2);
    cluster.change(WORKER, "a");
    cluster.finish("n0");
    let writes = cluster.plan(&BTreeMap::new()).writes;
    assert!(matches!(writes[..], [Write::NodeReportStatus(_)]), "{writes:?}");
}

#[test]
fn an_update_marks_each_target_and_waits_only_for_required_pools_with_nodes() {
    let mut cluster = Cluster::of(1);
    let required = "operator.machineconfiguration.openshift.io/required-for-upgrade";
    cluster.pool(MASTER).metadata.labels = Some([(required.into(), String::new())].into());
    let version = |cluster: &Cluster| operator::version(cluster.operator.as_ref()).unwrap().to_owned();
    let old = cluster.target(WORKER);
    [MASTER, WORKER].into_iter().for_each(|pool| cluster.pool(pool).spec.paused = Some(true));
    cluster.config("50-master", MASTER, json!({"fips": true}));
    cluster.release = None;
    cluster.change(WORKER, "a");
    let new = cluster.target(WORKER);
    assert_eq!(cluster.release_of(&new), "1.0.0");
    cluster.release = Some("1.0.1");
    cluster.settle();
    assert_eq!([&*version(&cluster), cluster.release_of(&new), cluster.release_of(&old)], ["1.0.1", "1.0.1", "1.0.0"]);

    cluster.join("m0", MASTER);
    cluster.finish_all();
    assert!(cluster.operator_says("Degraded").1.starts_with("Pool master is degraded: Failed to render"));
    cluster.change(MASTER, "a");
    assert!(!cluster.operator_says("Degraded").0);
    cluster.release = Some("1.0.2");
    cluster.settle();
    assert_eq!(cluster.operator_says("Degraded"), (true, "Pool master is paused, and the update needs it; unpause it"));
    cluster.pool(MASTER).spec.paused = None;
    cluster.settle();
    assert_eq!((&*version(&cluster), cluster.operator_says("Progressing").0), ("1.0.1", true));
    cluster.finish_all();
    assert_eq!((&*version(&cluster), cluster.operator_says("Progressing").0), ("1.0.2", false));
}
