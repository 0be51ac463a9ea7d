use std::collections::BTreeSet;

use super::*;

const INSTALL: &str = "[Install]\nWantedBy=t.target";

/// The files and links under `/etc/systemd/system`.
fn own_units(stage: &Stage) -> Vec<String> {
    let describe = |(path, (kind, _, text)): (String, Entry)| {
        let name = path.strip_prefix("/etc/systemd/system/").filter(|_| kind != 'd')?;
        Some(if kind == 'l' { format!("{name} -> {text}") } else { name.into() })
    };
    stage.tree().into_iter().filter_map(describe).collect()
}

#[test]
fn units_are_written_masked_enabled_and_disabled_and_all_of_it_is_undone() {
    let stage = Stage::new();
    let shipped = "[Unit]\nWantedBy=no.target\n[Install]\nRequiredBy=gone.target\nRequiredBy=\nRequiredBy=a.target \\\n b.target\n\
                   Alias=other.service\nAlso=s.socket";
    for (name, text) in
        [("s.service", shipped), ("s.socket", INSTALL), ("on.service", INSTALL), ("i@.service", INSTALL)]
    {
        stage.put(&format!("/usr/lib/systemd/system/{name}"), text);
    }
    stage.put("/etc/systemd/system/u.service.d/old.conf", "old");
    fs::create_dir(stage.at("/etc/systemd/system/x.target.wants")).unwrap();
    symlink("/usr/lib/systemd/system/on.service", stage.at("/etc/systemd/system/x.target.wants/on.service")).unwrap();
    let (before, disk) = (stage.visible(), &mut stage.disk());

    let dropins = json!([{"name": "new.conf", "contents": "new"}, {"name": "old.conf", "contents": ""}]);
    let units = json!([
        {"name": "u.service", "contents": INSTALL, "enabled": true, "dropins": dropins},
        {"name": "m.service", "contents": INSTALL, "enabled": true, "mask": true},
        {"name": "s.service", "enabled": true},
        {"name": "i@one.service", "enabled": true},
        {"name": "on.service", "enabled": false},
        {"name": "absent.service", "enabled": true},
    ]);
    for name in ["a", "again"] {
        let notes = apply(disk, name, json!({"systemd": {"units": units}})).unwrap();
        assert_eq!(notes, ["absent.service is not enabled, as the node has no such unit"]);
        let expected = [
            "a.target.requires/s.service -> /usr/lib/systemd/system/s.service",
            "b.target.requires/s.service -> /usr/lib/systemd/system/s.service",
            "m.service -> /dev/null",
            "other.service -> /usr/lib/systemd/system/s.service",
            "t.target.wants/i@one.service -> /usr/lib/systemd/system/i@.service",
            "t.target.wants/s.socket -> /usr/lib/systemd/system/s.socket",
            "t.target.wants/u.service -> /etc/systemd/system/u.service",
            "u.service",
            "u.service.d/new.conf",
        ];
        assert_eq!(own_units(&stage), expected);
    }
    stage.put("/etc/systemd/system/u.service.d/new.conf", "edited");
    assert!(disk.drift().unwrap().contains("u.service.d/new.conf"));
    apply(disk, "b", json!({})).unwrap();
    assert_eq!(stage.visible(), before);
}

#[test]
fn where_a_config_does_not_say_the_first_matching_preset_does() {
    let stage = Stage::new();
    stage.put("/usr/lib/systemd/system-preset/10-a.preset", "disable *");
    stage.put("/usr/lib/systemd/system-preset/99-z.preset", "disable *.service");
    stage.put("/etc/systemd/system-preset/10-a.preset", "# Overrides.\nenable y?s*.service");
    let units = ["yes.service", "no.service", "unlisted.timer"].map(|name| json!({"name": name, "contents": INSTALL}));
    apply(&mut stage.disk(), "a", json!({"systemd": {"units": units}})).unwrap();
    assert_eq!(
        BTreeSet::from_iter(stage.root().names("/etc/systemd/system/t.target.wants")),
        ["unlisted.timer".into(), "yes.service".into()].into()
    );
}

#[test]
fn a_unit_is_enabled_by_the_original_that_comes_back_with_the_same_config() {
    let stage = Stage::new();
    stage.put("/etc/systemd/system/x.service", INSTALL);
    let disk = &mut stage.disk();
    apply(disk, "a", json!({"systemd": {"units": [{"name": "x.service", "mask": true}]}})).unwrap();
    apply(disk, "b", json!({"systemd": {"units": [{"name": "x.service", "enabled": true}]}})).unwrap();
    assert_eq!(own_units(&stage), ["t.target.wants/x.service -> /etc/systemd/system/x.service", "x.service"]);
}
