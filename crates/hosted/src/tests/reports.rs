use garboard_api::config::UpdateState;
use garboard_release::{Ledger, Source};

use super::*;
use crate::guest::Charter;
use crate::pause::Pause;

fn condition(world: &World, type_: &str) -> String {
    let found = world.status().conditions.into_iter().find(|it| it.type_ == type_).unwrap();
    format!("{} {}", found.status, found.reason)
}

fn tell(world: &mut World, failing: &str) {
    let conditions = json!([{"type": "Failing", "status": failing, "lastTransitionTime": "2027-01-01T00:00:00Z"}]);
    let report =
        json!({"releaseImage": world.release.image, "isApplied": true, "isServed": true, "conditions": conditions});
    world.live.0.get_mut(&PLACE.id(Kind::CONTROL_PLANE, "one")).unwrap()["status"]["guest"] = report;
}

#[test]
fn available_names_the_first_lack_and_outlasts_a_lesser_one() {
    let mut world = World::new(json!({}));
    assert_eq!(condition(&world, "Available"), "False WaitingOnInfrastructureReady");
    world.write();
    assert_eq!(condition(&world, "Available"), "False EtcdWaitingForQuorum");
    world = World::settled(json!({}));
    assert_eq!(condition(&world, "Available"), "False ComponentsNotAvailable");
    assert_eq!(world.status().version.unwrap().history[0].state, UpdateState::Partial);
    tell(&mut world, "False");
    assert_eq!(
        [condition(&world, "Available"), condition(&world, "Progressing")],
        ["True AsExpected", "False AsExpected"]
    );
    assert_eq!(condition(&world, "DataPlaneConnectionAvailable"), "Unknown NoWorkerNodesAvailable");

    world.cluster.status = Some(world.status());
    world.live.0.get_mut(&PLACE.id(Kind::DEPLOYMENT, "kube-scheduler")).unwrap()["status"]["availableReplicas"] =
        0.into();
    assert_eq!(
        [condition(&world, "Available"), condition(&world, "Degraded")],
        ["True AsExpected", "True UnavailableReplicas"]
    );
}

#[test]
fn succeeding_is_the_opposite_of_failing_and_unknown_stays_unknown() {
    let mut world = World::settled(json!({}));
    for (failing, succeeding) in [("True", "False"), ("False", "True"), ("Unknown", "Unknown"), ("", "Unknown")] {
        tell(&mut world, failing);
        assert_eq!(condition(&world, "ClusterVersionSucceeding"), format!("{succeeding} FromClusterVersion"));
    }
}

#[test]
fn a_pause_is_a_boolean_or_a_time() {
    let read = |text| Pause::of(Some(text), NOW);
    assert_eq!(
        ["True", "false", "2020-01-01T00:00:00Z", "2040-13-01T00:00:00Z"].map(read),
        [Pause::Until(None), Pause::Over, Pause::Over, Pause::Unreadable]
    );
    assert_eq!(read("2040-01-01T02:00:00+02:00").end(), "2040-01-01T00:00:00Z".parse().ok());
}

#[test]
fn the_guest_selects_by_its_clusters_capabilities() {
    let world = World::settled(json!({"capabilities": {"enabled": ["baremetal"], "disabled": ["Insights"]}}));
    let text = world.live.text(&PLACE.id(Kind::CONFIG_MAP, "platform-config"), "charter.json").unwrap();
    let sources = Charter::read(text.as_bytes()).unwrap().sources(None, "192.0.2.7".parse().unwrap()).unwrap();
    let work = sources.work(sources.selection(Default::default(), &Ledger::default()).unwrap());
    let enabled = &work.selection.capabilities().enabled;
    assert_eq!(
        ["baremetal", "Console", "Insights", "CloudControllerManager"].map(|it| enabled.contains(it)),
        [true, true, false, false]
    );
    let infrastructure =
        work.tasks().find(|it| it.source == Source::Config && it.manifest.id().kind == "Infrastructure").unwrap();
    assert_eq!(infrastructure.manifest.body()["status"]["controlPlaneTopology"], "External");
    assert!(
        Charter::read(text.replace("\"format\":1", "\"format\":2").as_bytes()).unwrap_err().contains("newer Garboard")
    );
}
