//! `release plan`.

use serde_json::{Value, json};

use crate::harness::manifests::{CAPABILITY, NO_CAPABILITIES, annotated, config_map, namespace};
use crate::harness::{Cluster, Ran, Run, garboard};

fn plan(place: &Cluster, arguments: &str) -> Ran {
    garboard(&["release", "plan"]).args(arguments.split(' ')).current_dir(&place.scratch).run()
}

#[test]
fn the_table_gives_every_reason_and_flags_win_over_the_install_config() {
    let place = Cluster::place();
    place.write("config.yaml", NO_CAPABILITIES);
    let objects = [
        ("10_a", namespace("openshift-config")),
        ("20_a", annotated(config_map("a/\x1b[2J", ""), CAPABILITY, "Console")),
    ];
    place.write_release("1.0.0", &objects);

    let table = plan(&place, "release --install-config config.yaml").ok();
    let has_row = |words: [&str; 2]| table.lines().any(|line| words.iter().all(|word| line.contains(word)));
    assert!(
        has_row(["supplanted", "openshift-config"]) && has_row([r"a/\u{1b}[2J", "capability Console is disabled"]),
        "{table}"
    );

    let json = plan(&place, "release/release-manifests --install-config config.yaml --enable Console -o json").json();
    let expected = json!({
        "group": "", "kind": "ConfigMap", "namespace": "a", "name": "\x1b[2J", "file": "0000_20_a_01.yaml",
        "action": "apply", "supplanted": false,
    });
    assert_eq!((&json["included"][1], &json["excluded"]), (&expected, &json!([])));
    plan(&place, "release --enable Consol").fails(2, "did you mean \"Console\"");
    plan(&place, "release --profile hypershit").fails(2, "did you mean \"hypershift\"");
}

#[test]
fn an_update_switches_on_the_capabilities_of_what_runs() {
    let (old, new) = (Cluster::place(), Cluster::place());
    old.write_release("1.0.0", &[("10_a", config_map("a/b", ""))]);
    new.write_release("1.1.0", &[("10_a", annotated(config_map("a/b", ""), CAPABILITY, "Build"))]);
    let enabled = |flags: &str| {
        plan(&new, &format!("release --baseline None -o json{flags}")).json()["enabledCapabilities"].clone()
    };
    assert_eq!(enabled(""), Value::from(["Ingress"]));
    assert_eq!(enabled(&format!(" --from {}/release", old.scratch.display())), Value::from(["Build", "Ingress"]));

    let flags = format!("release --baseline None --from {}/release", old.scratch.display());
    let update = plan(&new, &format!("{flags} -o json")).json()["update"].take();
    assert_eq!((&update["capabilities"], &update["changed"][0]["name"]), (&json!(["Build"]), &json!("b")));
    assert!(plan(&new, &flags).ok().contains("switches on:\n  - Build"));
}
