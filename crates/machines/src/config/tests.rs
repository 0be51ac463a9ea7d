use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use garboard_api::machine_config::{MachineConfig, MachineConfigPool};
use sha2::{Digest, Sha256};

use super::*;

fn config(name: &str, role: &str, mut spec: Value) -> MachineConfig {
    if spec.get("config").is_some_and(|config| config.get("ignition").is_none()) {
        spec["config"]["ignition"] = json!({"version": "3.2.0"});
    }
    serde_json::from_value(json!({"metadata": {"name": name, "labels": {ROLE_LABEL: role}}, "spec": spec})).unwrap()
}

fn with_files(files: Value) -> Value {
    json!({"config": {"storage": {"files": files}}})
}

fn pool(name: &str, roles: &[&str]) -> MachineConfigPool {
    let selector = json!({"matchExpressions": [{"key": ROLE_LABEL, "operator": "In", "values": roles}]});
    serde_json::from_value(json!({"metadata": {"name": name}, "spec": {"machineConfigSelector": selector}})).unwrap()
}

fn gzipped(bytes: &[u8]) -> Value {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    json!({"source": format!("data:;base64,{}", BASE64_STANDARD.encode(encoder.finish().unwrap())), "compression": "gzip"})
}

fn read(spec: Value) -> Result<Config, String> {
    Config::of(&config("a", "worker", spec).spec).map_err(|Invalid(cause)| cause)
}

#[test]
fn workers_configs_come_first_and_later_ones_win_field_by_field() {
    let mut first = with_files(json!([
        {"path": "/a", "mode": 0o600, "user": {"id": 7}, "contents": gzipped(b"old")},
        {"path": "/b", "contents": gzipped(b"kept")},
    ]));
    first["config"]["systemd"] =
        json!({"units": [{"name": "u.service", "contents": "x", "dropins": [{"name": "a.conf", "contents": "a"}]}]});
    (first["kernelArguments"], first["kernelType"], first["fips"]) = (json!(["a"]), json!("realtime"), json!(true));
    // OCPBUGS-55327.
    let mut second = with_files(json!([
        {"path": "//a", "user": {"name": "core"}, "contents": {"source": "data:,new%20#1"}},
        {"path": "/b", "mode": 0o700, "contents": {"compression": ""}},
    ]));
    second["config"]["systemd"] =
        json!({"units": [{"name": "u.service", "enabled": true, "dropins": [{"name": "a.conf", "contents": ""}]}]});
    (second["kernelArguments"], second["kernelType"]) = (json!(["a"]), json!("default"));
    let configs =
        [config("00-infra", "infra", second), config("99-worker", "worker", first), config("m", "master", json!({}))];

    let Rendered { config, sources, object, .. } = render(&pool("infra", &["worker", "infra"]), &configs).unwrap();
    let file = |bytes: &[u8], mode, user| File { contents: Ok(bytes.into()), mode, user, group: Owner::Id(0) };
    assert_eq!(config.files["/a"], file(b"new #1", 0o600, Owner::Name("core".into())));
    assert_eq!(config.files["/b"], file(b"kept", 0o700, Owner::Id(0)));
    let dropins = [("a.conf".into(), String::new())].into();
    assert_eq!(
        config.units["u.service"],
        Unit { contents: Some("x".into()), enabled: Some(true), is_masked: false, dropins }
    );
    let System { kernel_arguments, kernel_type, fips, .. } = &config.system;
    assert_eq!(
        json!([kernel_arguments, kernel_type, fips, sources]),
        json!([["a", "a"], "realtime", true, ["00-infra", "99-worker"]])
    );
    assert_eq!(Config::of(&object.spec), Ok(config));
}

#[test]
fn the_name_follows_the_content_and_a_config_for_all_pools_reaches_each() {
    let mut everywhere = config("80", "", json!({"extensions": ["ipsec"]}));
    everywhere.metadata.labels = Some([(ALL_POOLS_LABEL.into(), "true".into())].into());
    let configs = [config("a", "one", json!({})), config("b", "two", json!({"config": {"storage": {}}})), everywhere];
    let name = |role: &str, configs| render(&pool(role, &[role]), configs).map(|it| it.object.metadata.name.unwrap());
    assert_eq!(name("one", &configs[..]).unwrap().replace("one", "two"), name("two", &configs[..]).unwrap());
    assert_ne!(name("one", &configs[..]), name("one", &configs[..2]));
    assert_eq!(name("typo", &configs[..]), Err(RenderError::NoConfigs));
}

#[test]
fn what_is_invalid_is_named_and_no_content_is_quoted() {
    let file = |fields: Value| {
        let mut file = json!({"path": "/a"});
        json_patch::merge(&mut file, &fields);
        with_files(json!([file]))
    };
    let unit = |unit: Value| json!({"config": {"systemd": {"units": [unit]}}});
    for (spec, cause) in [
        (file(json!({"path": "/etc/../../a"})), "not plain"),
        (file(json!({"path": "a"})), "not plain"),
        (file(json!({"path": "/a/"})), "not plain"),
        (file(json!({"mode": 644})), "0644 or 420"),
        (file(json!({"contents": "swordfish"})), "config.storage.files[0].contents: it must be"),
        (file(json!({"contents": {"source": "swordfish"}})), "not a URL"),
        (file(json!({"contents": {"source": "data:;base64,sword!"}})), "not base64"),
        (file(json!({"contents": {"source": "data:,swordfish", "compression": "gzip"}})), "not gzipped"),
        (file(json!({"contents": {"source": "data:,swordfish", "verification": {"hash": "sha256-00"}}})), "not match"),
        (with_files(json!([{"path": "/a"}, {"path": "/./a"}])), "listed twice"),
        (unit(json!({"name": "../a.service"})), "not a unit's name"),
        (unit(json!({"name": "a.service", "dropins": [{"name": "../a.conf"}]})), "drop-in"),
        (json!({"config": {"ignition": {"version": "3.6.0"}}}), "write one of"),
        (json!({"config": {"ignition": 1}}), "write one of"),
        (json!({"kernelType": "fast"}), "unknown"),
    ] {
        let refusal = read(spec).unwrap_err();
        assert!(refusal.contains(cause) && !refusal.contains("sword"), "{refusal}");
    }
    let bomb: ignition_config::v3_5::Resource = serde_json::from_value(gzipped(&[0; 2000])).unwrap();
    assert!(contents::read(&bomb, &mut 1999).unwrap_err().0.contains("64 MiB"));
    let remote = read(file(json!({"contents": {"source": "https://me:swordfish@a.example/b?swordfish"}}))).unwrap();
    assert_eq!(remote.files["/a"].contents, Err("https://a.example/b".into()));
    let misspelt = [config("a", "w", file(json!({"content": {"source": "data:,a"}})))];
    assert!(render(&pool("w", &["w"]), &misspelt).unwrap().warnings[0].contains("content"));
}

#[test]
fn only_files_units_and_cores_logins_can_change_on_a_running_node() {
    let forbidden =
        |new: Value, old: Value| read(new).unwrap().forbidden_change(&read(old).unwrap()).unwrap_or_default();
    let user = |user: Value| json!({"config": {"passwd": {"users": [user]}}});
    let storage = |section: &str| json!({"config": {"storage": {section: [{"path": "/a"}]}}});
    assert_eq!(
        forbidden(user(json!({"name": "core", "sshAuthorizedKeys": ["k"], "passwordHash": "h"})), storage("links")),
        ""
    );
    assert_eq!(forbidden(storage("directories"), storage("directories")), "");
    let appended = json!({"config": {"ignition": {"version": "2.2.0"}, "storage": {"files": [{"path": "/a", "append": true, "contents": {"source": "data:,a"}}]}}});
    for (new, old, what) in [
        (storage("links"), json!({}), "storage.links"),
        (json!({}), storage("directories"), "storage.directories"),
        (user(json!({"name": "core", "groups": ["wheel"]})), json!({}), "the account \"core\""),
        (user(json!({"name": "other"})), json!({}), "the account \"other\""),
        (appended, json!({}), "append"),
        (json!({"fips": true}), json!({}), "fips"),
    ] {
        assert!(forbidden(new, old).starts_with(what), "{what}");
    }
}

#[test]
fn every_sample_is_read_and_its_files_are_as_expected() {
    let Some(corpus) = std::env::var_os("GARBOARD_CORPUS").map(std::path::PathBuf::from) else {
        return eprintln!("skipped: GARBOARD_CORPUS is not set");
    };
    let mut found = serde_json::Map::new();
    for entry in corpus.join("samples/machineconfigs").read_dir().unwrap().map(Result::unwrap) {
        let documents = garboard_api::yaml::read(&std::fs::read(entry.path()).unwrap()).unwrap();
        let configs = documents.into_iter().filter(|document| document.value["kind"] == "MachineConfig");
        let configs = configs.map(|document| serde_json::from_value::<MachineConfig>(document.value).unwrap());
        let files = configs.flat_map(|config| Config::of(&config.spec).unwrap().files).map(|(path, file)| {
            let (bytes, mode) = (file.contents.unwrap(), format!("{:04o}", file.mode));
            json!({"path": path, "mode": mode, "size": bytes.len(), "sha256": hex::encode(Sha256::digest(bytes))})
        });
        let files = Vec::from_iter(files);
        found.extend((!files.is_empty()).then(|| (entry.file_name().into_string().unwrap(), files.into())));
    }
    let mut expected: Value =
        serde_json::from_slice(&std::fs::read(corpus.join("samples/machineconfigs-expected.json")).unwrap()).unwrap();
    for files in expected.as_object_mut().unwrap().values_mut() {
        files.as_array_mut().unwrap().sort_by_key(|file| file["path"].to_string());
    }
    assert_eq!(Value::Object(found), expected);
}
