use super::*;
use crate::plan;
use crate::testing::{deployment, planned, release, snapshot};

/// As the API server and the operator leave it.
fn settled(wanted: &Object) -> Value {
    let mut live = wanted.body().clone();
    live["spec"]["revisionHistoryLimit"] = 10.into();
    assert!(matches!(next(wanted, Some(&live)), Step::Update(_)), "a default cannot be told from an edit yet");
    live["metadata"]["annotations"] = receipt(wanted, &live).unwrap()["metadata"]["annotations"].take();
    live
}

#[test]
fn defaults_and_others_metadata_are_no_drift_but_any_edit_or_a_new_plan_is() {
    let wanted = deployment(&snapshot("AWS"));
    let mut live = settled(&wanted);
    live["metadata"]["labels"]["mine"] = "1".into();
    live["status"] = json!({ "replicas": 2 });
    assert_eq!(next(&wanted, Some(&live)), Step::Rest);

    let edits: [fn(&mut Value); 4] = [
        |it| it["spec"]["template"]["spec"]["containers"][0]["image"] = "example.com/a:latest".into(),
        |it| it["spec"]["template"]["spec"]["containers"][0]["args"] = json!(["--v=9"]),
        |it| it["spec"]["paused"] = true.into(),
        |it| it["metadata"]["labels"][LABEL] = "other".into(),
    ];
    for edit in edits {
        let mut edited = live.clone();
        edit(&mut edited);
        let Step::Update(object) = next(&wanted, Some(&edited)) else { panic!("{edited}") };
        assert_eq!((&object["spec"], &object["metadata"]), (&wanted.body()["spec"], &live["metadata"]));
    }
    let newer = plan(&snapshot("AWS"), &release('b')).unwrap().into_iter().find(|it| it.id() == wanted.id()).unwrap();
    assert!(matches!(next(&newer, Some(&live)), Step::Update(_)));
}

#[test]
fn a_restart_is_kept_and_what_no_update_can_change_is_made_again() {
    let wanted = deployment(&snapshot("AWS"));
    let mut live = settled(&wanted);
    live["spec"]["template"]["metadata"]["annotations"][RESTARTED] = "noon".into();
    assert!(
        matches!(next(&wanted, Some(&live)), Step::Update(it) if it["spec"]["template"] == live["spec"]["template"])
    );
    live["spec"]["selector"] = json!({});
    assert_eq!(next(&wanted, Some(&live)), Step::Delete);
    live["metadata"]["deletionTimestamp"] = "noon".into();
    assert_eq!(next(&wanted, Some(&live)), Step::Wait);
}

#[test]
fn another_platforms_objects_are_stale_and_a_users_copy_is_not() {
    let mut live: Live =
        planned(&snapshot("OpenStack")).iter().map(|it| (it.id().clone(), it.body().clone())).collect();
    live.insert(Kind::CONFIG_MAP.id("backup"), live[&Kind::CONFIG_MAP.id("cloud-conf")].clone());
    let aws = planned(&snapshot("AWS"));
    assert_eq!(
        Vec::from_iter(stale(&aws, &live).map(|(kind, ..)| kind.name)),
        ["Service", "Deployment", "PodDisruptionBudget"]
    );
}
