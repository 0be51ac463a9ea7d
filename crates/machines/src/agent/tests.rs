mod protocol;

use garboard_api::operator::NodeDisruptionPolicy;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::*;
use crate::config::Config;

fn config(mut spec: Value) -> Config {
    spec["config"]["ignition"]["version"] = "3.5.0".into();
    Config::of(&serde_json::from_value(spec).unwrap()).unwrap()
}

fn file(path: &str, text: &str) -> Config {
    let source = format!("data:,{}", utf8_percent_encode(text, NON_ALPHANUMERIC));
    config(json!({"config": {"storage": {"files": [{"path": path, "contents": {"source": source}}]}}}))
}

fn policy() -> NodeDisruptionPolicy {
    let restart = |unit: &str| json!({"type": "Restart", "restart": {"serviceName": unit}});
    serde_json::from_value(json!({
        "files": [
            {"path": "/etc/app/quiet", "actions": [{"type": "None"}]},
            {"path": "/etc/app/", "actions": [restart("app.service")]},
            {"path": "/etc/app/drain", "actions": [{"type": "Drain"}]},
            {"path": "/etc/app/boot", "actions": [{"type": "Reboot"}]},
            {"path": registries::PATH, "actions": [{"type": "Special"}]},
        ],
        "units": [{"name": "app.service", "actions": [{"type": "DaemonReload"}, restart("app.service")]}],
        "sshkey": {"actions": [{"type": "Reload", "reload": {"serviceName": "sshd.service"}}]},
    }))
    .unwrap()
}

fn changed(names: &[&str]) -> Changes {
    let (files, units) = names.iter().map(|name| name.to_string()).partition(|name| name.starts_with('/'));
    Changes { files, units, ..Changes::default() }
}

fn needs(changes: &Changes) -> Needs {
    Needs::of(changes, Some(&policy())).unwrap()
}

#[test]
fn the_longest_path_decides_and_anything_unmatched_reboots() {
    let reboot = Needs { drain: true, reboot: true, ..Needs::default() };
    assert_eq!(needs(&changed(&["/etc/app/quiet", "/etc/app/quiet/a"])), Needs::default());
    assert_eq!(needs(&changed(&["/etc/app/quieter"])).actions, [Action::Restart("app.service".into())]);
    assert_eq!(needs(&changed(&["/etc/app/drain"])), Needs { drain: true, ..Needs::default() });
    for other in ["/etc/apple", "other.service", "/etc/app/boot"] {
        assert_eq!(needs(&changed(&["/etc/app/a", other])), reboot, "{other}");
    }
    assert_eq!(Needs::of(&Changes { is_forced: true, ..Changes::default() }, None), Some(reboot));
    assert_eq!(Needs::of(&changed(&["/etc/app/a"]), None), None);
}

#[test]
fn actions_add_up_once_each_and_units_are_read_first() {
    let changes = Changes { has_ssh_keys: true, ..changed(&["/etc/app/a"]) }.after(&changed(&["app.service"]));
    let expected = [Action::DaemonReload, Action::Restart("app.service".into()), Action::Reload("sshd.service".into())];
    assert_eq!(needs(&changes).actions, expected);
}

#[test]
fn a_first_config_a_password_and_ipsec_disturb_nothing() {
    let first = Changes::between(None, &file("/etc/unmatched", ""));
    assert_eq!(needs(&first), Needs { skips_reboot: true, ..Needs::default() });
    let users = json!([{"name": "core", "passwordHash": "h"}]);
    let new = config(json!({"extensions": ["ipsec"], "config": {"passwd": {"users": users}}}));
    assert_eq!(refusal(None, &new), None);
    assert_eq!(Needs::of(&Changes::between(Some(&Config::default()), &new), None), Some(Needs::default()));
}

#[test]
fn only_an_unsafe_edit_of_the_registries_drains() {
    let old = "unqualified-search-registries = []\n[[registry]]\nlocation = \"a\"\n";
    let mirrored = format!("{old}\n[[registry]]\n  location = \"b\"\n[[registry.mirror]]\nlocation = \"c\"\n");
    for (new, drain) in [
        (format!("# A comment.\n{old}"), false),
        (format!("{mirrored}pull-from-mirror = \"digest-only\"\n"), false),
        (mirrored, true),
        (format!("{old}[[registry]]\nlocation = \"b\"\nblocked = true\n"), true),
        (old.replace("[]", "[\"d\"]"), true),
        ("unqualified-search-registries = []\n".into(), true),
    ] {
        let changes = Changes::between(Some(&file(registries::PATH, old)), &file(registries::PATH, &new));
        let actions = vec![Action::Reload("crio.service".into())];
        assert_eq!(needs(&changes), Needs { drain, actions, ..Needs::default() }, "{new}");
    }
}

#[test]
fn what_no_node_can_do_is_refused_by_name() {
    let remote = json!([{"path": "/a", "contents": {"source": "https://user:secret@example.com/a"}}]);
    for (spec, words) in [
        (json!({"kernelArguments": ["nosmt"]}), "nosmt"),
        (json!({"kernelType": "realtime"}), "realtime kernel"),
        (json!({"osImageURL": "example.com/os"}), "example.com/os"),
        (json!({"extensions": ["ipsec", "usbguard"]}), "the extension \"usbguard\""),
        (json!({"extensions": ["ipsek"]}), "unknown extension \"ipsek\""),
        (json!({"fips": true}), "fips"),
        (json!({"config": {"storage": {"directories": [{"path": "/a"}]}}}), "storage.directories"),
        (json!({"config": {"storage": {"files": remote}}}), "\"/a\" from https://example.com/a"),
    ] {
        let reason = refusal(None, &config(spec)).unwrap();
        assert!(reason.contains(words), "{reason}");
    }
}

#[test]
fn a_policy_counts_once_the_status_answers_the_spec() {
    let at = |observed: i64| {
        let status =
            json!({"observedGeneration": observed, "nodeDisruptionPolicyStatus": {"clusterPolicies": policy()}});
        policy_in(serde_json::from_value(json!({"metadata": {"generation": 2}, "spec": {}, "status": status})).unwrap())
    };
    assert_eq!([at(1), at(2)], [None, Some(policy())]);
}
