mod crashes;
mod escapes;
mod units;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::item::Access;
use super::*;

const BOOT: &str = "boot";

/// What a test makes of a file, a link or a folder: its kind, its mode, and its text or target.
type Entry = (char, u32, String);
type Tree = BTreeMap<String, Entry>;

/// A root, in a folder that stands for the rest of the machine.
struct Stage(tempfile::TempDir);

impl Stage {
    /// In memory if possible, where the thousands of flushes cost nothing.
    fn empty() -> Self {
        Self::within(tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap())
    }

    fn within(folder: tempfile::TempDir) -> Self {
        let stage = Self(folder);
        fs::create_dir(stage.at("")).unwrap();
        stage
    }

    fn new() -> Self {
        let (stage, Access { user, group, .. }) = (Self::empty(), core());
        stage.put("/etc/passwd", &format!("root:x:0:0::/:\ncore:x:{user}:{group}::/home/core:\n"));
        stage.put("/etc/shadow", "root:*:1:\ncore:!:2:\n");
        stage.put("/etc/shipped", "as shipped");
        stage
    }

    fn at(&self, path: &str) -> PathBuf {
        self.0.path().join(format!("root{path}"))
    }

    fn put(&self, path: &str, text: &str) {
        fs::create_dir_all(self.at(path).parent().unwrap()).unwrap();
        fs::write(self.at(path), text).unwrap();
    }

    fn text(&self, path: &str) -> String {
        fs::read_to_string(self.at(path)).unwrap()
    }

    fn root(&self) -> Root {
        Root::open(&self.at("")).unwrap()
    }

    fn disk(&self) -> Disk {
        Disk::open(self.root()).unwrap()
    }

    fn tree(&self) -> Tree {
        tree(&self.at(""))
    }

    /// Without the agent's own folder.
    fn visible(&self) -> Tree {
        self.tree().into_iter().filter(|(path, _)| !path.starts_with("/etc/machine-config-daemon")).collect()
    }
}

/// Only root can give a file away.
fn core() -> Access {
    Some(Access::roots(0o600)).filter(|own| own.user != 0).unwrap_or(Access { mode: 0o600, user: 1000, group: 1001 })
}

fn tree(root: &Path) -> Tree {
    let (mut tree, mut folders) = (Tree::new(), vec![String::new()]);
    while let Some(folder) = folders.pop() {
        for found in fs::read_dir(root.join(folder.trim_start_matches('/'))).unwrap().map(Result::unwrap) {
            let (path, about) = (format!("{folder}/{}", found.file_name().display()), found.metadata().unwrap());
            let entry = if about.is_dir() {
                folders.push(path.clone());
                ('d', about.mode() & 0o7777, String::new())
            } else if about.is_symlink() {
                ('l', 0, fs::read_link(found.path()).unwrap().display().to_string())
            } else {
                ('f', about.mode() & 0o7777, fs::read_to_string(found.path()).unwrap())
            };
            tree.insert(path, entry);
        }
    }
    tree
}

fn file(path: &str, text: &str) -> Value {
    json!({"path": path, "contents": {"source": format!("data:,{text}")}})
}

fn files(files: &[Value]) -> Value {
    json!({"storage": {"files": files}})
}

fn object(name: &str, mut ignition: Value) -> MachineConfig {
    ignition["ignition"]["version"] = "3.5.0".into();
    serde_json::from_value(json!({"metadata": {"name": name}, "spec": {"config": ignition}})).unwrap()
}

fn write(disk: &mut Disk, object: &MachineConfig) -> Result<Vec<String>, String> {
    let config = Config::of(&object.spec).unwrap();
    let changes = disk.changes_to(&config, disk.is_forced())?;
    disk.write(object, &config, changes, BOOT)
}

fn apply(disk: &mut Disk, name: &str, ignition: Value) -> Result<Vec<String>, String> {
    write(disk, &object(name, ignition))
}

/// Bug 1814397.
#[test]
fn what_leaves_the_config_is_as_it_was_before_the_first() {
    let stage = Stage::new();
    fs::set_permissions(stage.at("/etc/shipped"), fs::Permissions::from_mode(0o4750)).unwrap();
    symlink("shipped", stage.at("/etc/link")).unwrap();
    let before = stage.visible();
    for text in ["first", "second"] {
        let all = ["/etc/shipped", "/etc/link", "/etc/new/deep/added"].map(|path| file(path, text));
        apply(&mut stage.disk(), text, files(&all)).unwrap();
        let tree = stage.tree();
        assert_eq!([&tree["/etc/link"], &tree["/etc/new/deep/added"]], [&('f', 0o644, text.into()); 2]);
        assert_eq!(tree["/etc/new"].1, 0o755);
        assert!(stage.text("/etc/machine-config-daemon/currentconfig").contains(&format!(r#""name":"{text}""#)));
    }
    apply(&mut stage.disk(), "none", json!({})).unwrap();
    assert_eq!(stage.visible(), before);
    assert_eq!(fs::read_dir(stage.at("/etc/machine-config-daemon/orig")).unwrap().count(), 1);
}

/// OCPBUGS-55327.
#[test]
fn a_plain_file_over_a_gzipped_one_is_written_verbatim() {
    let source = "data:;base64,H4sIAAAAAAAAA8vPSQEA5dRdPwMAAAA=";
    let gzipped = object("a", files(&[json!({"path": "/f", "contents": {"source": source, "compression": "gzip"}})]));
    let configs = [gzipped, object("b", files(&[file("/f", "plain")]))].map(|mut config| {
        config.labels_mut().insert("role".into(), "any".into());
        config
    });
    let spec = json!({"machineConfigSelector": {"matchLabels": {"role": "any"}}});
    let (stage, pool) = (Stage::new(), serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap());
    for (count, text) in [(1, "old"), (2, "plain")] {
        write(&mut stage.disk(), &garboard_machines::config::render(&pool, &configs[..count]).unwrap().object).unwrap();
        assert_eq!(stage.text("/f"), text);
    }
}

/// MCO issue 1443.
#[test]
fn a_file_in_a_folders_way_fails_the_change_and_leaves_the_good_config() {
    let stage = Stage::new();
    let disk = &mut stage.disk();
    apply(disk, "good", files(&[file("/etc/a", "good")])).unwrap();
    let before = stage.tree();
    let error = apply(disk, "bad", files(&[file("/etc/a", "bad"), file("/etc/shipped/b", "")])).unwrap_err();
    assert!(error.contains(r#""/etc/shipped" is not a directory"#), "{error}");
    assert!(apply(disk, "bad", files(&[file("/etc", "")])).unwrap_err().contains("it is a folder"));
    assert_eq!((stage.tree(), disk.drift(), disk.written()), (before, None, "good"));
}

#[test]
fn drift_is_named_and_only_the_force_file_overwrites_it() {
    let (stage, config) = (Stage::new(), files(&[file("/etc/a", "right")]));
    let disk = &mut stage.disk();
    apply(disk, "a", config.clone()).unwrap();
    assert_eq!((disk.drift(), disk.is_forced()), (None, false));
    fs::set_permissions(stage.at("/etc/a"), fs::Permissions::from_mode(0o600)).unwrap();
    assert!(disk.drift().unwrap().starts_with(r#"mode mismatch for file "/etc/a": it is 0600, not 0644"#));
    stage.put("/etc/a", "wrong");
    assert!(disk.drift().unwrap().starts_with(r#"content mismatch for file "/etc/a"; restore it"#));
    fs::remove_file(stage.at("/etc/a")).unwrap();
    assert!(disk.drift().unwrap().contains("it is missing"));

    stage.put(FORCE_FILE, "");
    apply(disk, "a", config).unwrap();
    assert_eq!((disk.drift(), disk.is_forced(), disk.unsettled(BOOT).is_forced), (None, false, true));
}

#[test]
fn changes_stay_unsettled_across_a_restart_until_they_are_settled_or_the_node_boots() {
    let stage = Stage::new();
    apply(&mut stage.disk(), "a", files(&[file("/a", "")])).unwrap();
    assert_eq!(stage.disk().unsettled(BOOT).files, ["/a".to_owned()].into());
    assert!(stage.disk().unsettled("next").is_empty());
    stage.disk().settle().unwrap();
    assert!(stage.disk().unsettled(BOOT).is_empty());
}

#[test]
fn keys_a_password_and_owners_go_by_the_nodes_own_accounts() {
    let stage = Stage::new();
    let disk = &mut stage.disk();
    let account =
        |hash| json!({"passwd": {"users": [{"name": "core", "sshAuthorizedKeys": ["k", "l"], "passwordHash": hash}]}});
    let owned = |name| files(&[json!({"path": "/a", "user": {"name": name}})]);
    for hash in ["$1", "$2"] {
        assert_eq!(apply(disk, "a", account(hash)), Ok(vec![]));
        assert_eq!(stage.text("/etc/shadow"), format!("root:*:1:\ncore:{hash}:2:\n"));
    }
    let keys = "/home/core/.ssh/authorized_keys.d/ignition";
    let access = |path| stage.at(path).metadata().map(|it| (it.mode() & 0o777, it.uid(), it.gid())).unwrap();
    let Access { user, group, .. } = core();
    assert_eq!([access(keys), access("/home/core/.ssh")], [(0o600, user, group), (0o700, user, group)]);
    assert_eq!((&*stage.text(keys), access("/home").0), ("k\nl\n", 0o755));

    stage.put("/etc/shadow", "core:$2:3:\nadded:x:\n");
    assert_eq!(disk.drift(), None);
    apply(disk, "b", owned("core")).unwrap();
    assert_eq!((&*stage.text("/etc/shadow"), access("/a").1), ("core:!:3:\nadded:x:\n", user));
    assert!(apply(disk, "c", owned("nobody")).unwrap_err().contains("not in this node's /etc/passwd"));

    stage.put("/etc/passwd", "");
    assert!(apply(disk, "d", account("$3")).unwrap()[0].contains("no account core") && !stage.at("/home").exists());
}

#[test]
fn a_second_agent_and_a_newer_record_are_refused() {
    let stage = Stage::new();
    let first = stage.disk();
    assert!(Disk::open(stage.root()).err().unwrap().contains("another agent"));
    drop(first);
    stage.put("/etc/machine-config-daemon/journal.json", r#"{"version": 2}"#);
    assert!(stage.disk().drift().unwrap().contains("version 2; run the newer Garboard"));
    stage.put("/etc/machine-config-daemon/record.json", r#"{"version": 3}"#);
    assert!(Disk::open(stage.root()).err().unwrap().contains("version 3; run the newer Garboard"));
}
