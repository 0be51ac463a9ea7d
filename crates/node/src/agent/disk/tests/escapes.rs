//! No path or link leads out of the root.

use super::*;

/// Beside the root is a folder `outside`, with one file.
fn stage() -> (Stage, PathBuf) {
    // Not in /dev/shm, since a link to there is refused for being under /dev.
    let stage = Stage::within(tempfile::tempdir().unwrap());
    stage.put("/etc/passwd", &Stage::new().text("/etc/passwd"));
    let outside = stage.0.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("f"), "untouched").unwrap();
    (stage, outside)
}

#[test]
fn links_of_every_kind_lead_to_places_in_the_root() {
    let (stage, outside) = stage();
    let (before, named) = (tree(&outside), outside.to_str().unwrap());
    let last = format!("{named}/f");
    for (link, target) in [
        ("/absolute", named),
        ("/etc/relative", "../../outside"),
        ("/chain", "etc/relative/missing/.."),
        ("/last", &last),
        ("/etc/systemd", named),
        ("/home", "../outside"),
        ("/etc/machine-config-daemon", "../../outside/state"),
    ] {
        symlink(target, stage.at(link)).unwrap();
    }
    let mut config = files(&["/absolute/f", "/etc/relative/f", "/chain/g", "/last"].map(|path| file(path, "in")));
    config["systemd"]["units"] = json!([{"name": "u.service", "contents": "in"}]);
    config["passwd"]["users"] = json!([{"name": "core", "sshAuthorizedKeys": ["in"]}]);
    let disk = &mut stage.disk();
    apply(disk, "a", config).unwrap();
    let (unit, keys) = (format!("{named}/system/u.service"), "/outside/core/.ssh/authorized_keys.d/ignition");
    for place in [&last, "/outside/f", "/outside/g", "/last", &unit, keys] {
        assert_eq!(stage.tree()[place].2.trim(), "in", "{place}");
    }
    assert_eq!(tree(&outside), before);
    apply(disk, "b", json!({})).unwrap();
    assert_eq!((tree(&outside), fs::read_dir(stage.0.path()).unwrap().count()), (before, 2));
}

#[test]
fn a_folder_that_turns_into_a_link_during_a_change_is_not_followed() {
    let (stage, outside) = stage();
    stage.put("/folder/f", "shipped");
    let (mut disk, folder, target, before) = (stage.disk(), stage.at("/folder"), outside.clone(), tree(&outside));
    disk.store.root.observer = Some(Box::new(move |_, place| {
        if place.ends_with("journal.json") && !folder.is_symlink() {
            fs::remove_dir_all(&folder)?;
            symlink(&target, &folder)?;
        }
        Ok(())
    }));
    assert!(apply(&mut disk, "a", files(&[file("/folder/f", "new")])).is_err());
    assert_eq!(tree(&outside), before);
}

#[test]
fn what_is_not_a_configs_to_write_is_refused_under_any_name() {
    let stage = Stage::new();
    let disk = &mut stage.disk();
    fs::create_dir_all(stage.at("/home/core")).unwrap();
    let links =
        [("/state", "etc/machine-config-daemon"), ("/r", "/run"), ("/loop", "loop"), ("/home/core/.ssh", "/etc")];
    links.iter().for_each(|(link, target)| symlink(target, stage.at(link)).unwrap());
    let (before, climbing) = (stage.tree(), "[Install]\nWantedBy=../../../a.target");
    for (config, words) in [
        (files(&[file("/state/record.json", "")]), "keeps its record there"),
        (files(&[file("/r/a", "")]), "outlasts a boot"),
        (files(&[file("/loop/a", "")]), "cannot follow the link"),
        (files(&[file("/etc/.garboard-draft", "")]), "uses that name"),
        (json!({"systemd": {"units": [{"name": "u.service", "contents": climbing}]}}), "name a unit plainly"),
        (json!({"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["k"]}]}}), "is a link"),
    ] {
        let error = apply(disk, "a", config).unwrap_err();
        assert!(error.contains(words), "{error}");
    }
    assert_eq!(stage.tree(), before);
}
