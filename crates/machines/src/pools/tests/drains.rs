use super::super::drain::{Stage, must_leave, stage};
use super::*;

fn draining() -> Cluster {
    let mut cluster = Cluster::of(2);
    cluster.change(WORKER, "a");
    cluster.ask("n0", "drain");
    cluster
}

impl Cluster {
    fn is_answered(&self) -> bool {
        self.nodes["n0"].exchange.desired_drain == self.nodes["n0"].exchange.last_applied_drain
    }

    fn empty(&mut self) {
        self.drains.insert("n0".into(), Progress::Empty);
        self.settle();
    }
}

#[test]
fn a_drain_cordons_and_is_answered_only_once_the_pods_are_gone() {
    let mut cluster = draining();
    assert_eq!(cluster.settle().drains, [("n0".into(), cluster.now)].into());
    assert!(cluster.nodes["n0"].is_cordoned && !cluster.is_answered());
    cluster.empty();
    assert!(cluster.nodes["n0"].is_cordoned && cluster.is_answered() && cluster.settle().drains.is_empty());
    cluster.ask("n0", "uncordon");
    assert!(!cluster.nodes["n0"].is_cordoned && cluster.is_answered());
    assert!(!cluster.objects["n0"].to_string().contains("garboard.internal"));
}

#[test]
fn only_the_controllers_own_cordon_is_lifted() {
    let mut cluster = Cluster::of(2);
    cluster.change(WORKER, "a");
    cluster.cordon("n0", true);
    cluster.ask("n0", "drain");
    cluster.empty();
    cluster.ask("n0", "uncordon");
    assert!(cluster.nodes["n0"].is_cordoned && cluster.is_answered());
}

#[test]
fn a_drained_node_that_somebody_uncordons_is_drained_again() {
    let mut cluster = draining();
    cluster.empty();
    cluster.cordon("n0", false);
    assert_eq!(cluster.settle().drains.len(), 1);
    assert!(cluster.nodes["n0"].is_cordoned && !cluster.is_answered());
}

#[test]
fn a_node_that_still_drains_skips_a_config_that_has_been_corrected() {
    let mut cluster = draining();
    cluster.change(WORKER, "corrected");
    assert_eq!(
        (cluster.target(WORKER), cluster.moving()),
        (cluster.nodes["n0"].exchange.desired_config.clone(), vec!["n0".into()])
    );
}

#[test]
fn the_only_node_is_neither_cordoned_nor_drained() {
    let mut cluster = Cluster::of(1);
    cluster.change(WORKER, "a");
    cluster.ask("n0", "drain");
    assert!(!cluster.nodes["n0"].is_cordoned && cluster.is_answered() && cluster.settle().drains.is_empty());
}

#[test]
fn a_held_drain_is_called_off_with_its_config() {
    let mut cluster = Cluster::of(2);
    cluster.ask("n0", "uncordon");
    cluster.finish("n0");
    cluster.change(WORKER, "a");
    cluster.ask("n0", "drain");
    cluster.configs.remove("50-worker");
    cluster.settle();
    assert!(cluster.moving().is_empty());
    // The same request as the last that was answered.
    cluster.ask("n0", "uncordon");
    assert!(!cluster.nodes["n0"].is_cordoned && cluster.settle().drains.is_empty());
}

#[test]
fn after_an_hour_a_drain_degrades_the_pool_and_goes_on() {
    let mut cluster = draining();
    cluster.drains.insert("n0".into(), Progress::Held("a budget".into()));
    let deadline = cluster.settle().expires.unwrap();
    assert_eq!(deadline.duration_since(cluster.now), SignedDuration::from_hours(1));
    assert_eq!(said(&cluster.reports["n0"].status.as_ref().unwrap().conditions, "Drained"), (false, "a budget"));
    assert!(cluster.notices().is_empty());

    cluster.now = deadline;
    assert_eq!(cluster.notices(), ["DrainFailed", "FailedToDrain"]);
    assert!(said(&cluster.status(WORKER).conditions, "NodeDegraded").1.contains("n0 after 1 hour: a budget"));
    assert_eq!((cluster.settle().drains.len(), cluster.settle().expires), (1, None));
    cluster.empty();
    assert_eq!(cluster.status(WORKER).degraded_machine_count, Some(0));
}

#[test]
fn attempts_last_90_seconds_and_rests_grow_after_ten_minutes() {
    let seconds = SignedDuration::from_secs;
    let (attempt, rest) = (|left| Stage::Attempt(seconds(left)), |left| Stage::Rest(seconds(left)));
    assert_eq!(
        [-5, 0, 89, 90, 150, 540, 600, 690, 990, 1080].map(|lasted| stage(seconds(lasted))),
        [
            attempt(90),
            attempt(90),
            attempt(1),
            rest(60),
            attempt(90),
            rest(60),
            attempt(90),
            rest(300),
            attempt(90),
            rest(300)
        ]
    );
}

#[test]
fn daemons_and_static_pods_stay() {
    let owned = |kind| json!({"ownerReferences": [{"apiVersion": "", "kind": kind, "name": "", "uid": "", "controller": true}]});
    let pods = [
        json!({}),
        owned("ReplicaSet"),
        owned("DaemonSet"),
        json!({"annotations": {"kubernetes.io/config.mirror": ""}}),
    ];
    assert_eq!(pods.map(|pod| must_leave(&from_value(pod).unwrap())), [true, true, false, false]);
}
