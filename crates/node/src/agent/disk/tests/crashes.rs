//! A crash, a power cut and an error at every step of a change, and of its undoing.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::rc::Rc;

use super::super::item::split;
use super::*;

/// From one to the other a file is changed, added, restored and removed, a file and a folder swap both ways, and a
/// unit, its links and the password change.
fn config(is_new: bool) -> MachineConfig {
    let (name, paths) =
        if is_new { ("new", ["/etc/a", "/b/c", "/d"]) } else { ("old", ["/etc/shipped", "/b", "/d/e"]) };
    let mut ignition = files(&paths.map(|path| file(path, name)));
    let contents = format!("# {name}\n[Install]\nWantedBy=t.target");
    ignition["systemd"]["units"] = json!([{"name": "u.service", "contents": contents, "enabled": is_new}]);
    ignition["passwd"]["users"] = json!([{"name": "core", "passwordHash": name}]);
    object(name, ignition)
}

/// The whole root before and after.
fn ends() -> [Tree; 2] {
    let stage = Stage::new();
    [false, true].map(|is_new| write(&mut stage.disk(), &config(is_new)).map(|_| stage.tree()).unwrap())
}

fn stage_of(tree: &Tree) -> Stage {
    let stage = Stage::empty();
    for (path, (kind, mode, text)) in tree {
        let path = stage.at(path);
        match kind {
            'l' => symlink(text, &path),
            'd' => fs::create_dir(&path),
            _ => fs::write(&path, text),
        }
        .unwrap();
        if *kind != 'l' {
            fs::set_permissions(path, fs::Permissions::from_mode(*mode)).unwrap();
        }
    }
    stage
}

/// Follows what has reached the disk: a name when its folder is flushed, and a file's bytes when the file is.
#[derive(Default)]
struct Platter {
    durable: Tree,
    unflushed: BTreeSet<String>,
    /// Each root that could be found after a stop.
    remains: BTreeSet<Tree>,
}

impl Platter {
    fn before(&mut self, kind: &str, place: &str, mut live: Tree) {
        self.remains.insert(live.clone());
        live.iter_mut().filter(|(path, _)| self.unflushed.contains(*path)).for_each(|(_, entry)| entry.2.clear());
        // A power cut keeps none of the names that are not flushed, or any one.
        let pending = live.keys().chain(self.durable.keys()).filter(|path| live.get(*path) != self.durable.get(*path));
        for kept in pending.map(Some).chain([None]) {
            let mut tree = self.durable.clone();
            tree.retain(|path, _| Some(path) != kept);
            tree.extend(kept.and_then(|path| Some((path.clone(), live.get(path)?.clone()))));
            let folders = BTreeSet::from_iter(tree.iter().filter(|it| it.1.0 == 'd').map(|it| it.0.clone()));
            tree.retain(|path, _| item::folders_above(path).all(|folder| folders.contains(folder)));
            self.remains.insert(tree);
        }
        match kind {
            "write" => drop(self.unflushed.insert(place.into())),
            "flush" => drop(self.unflushed.remove(place)),
            "rename" if self.unflushed.pop_first().is_some() => drop(self.unflushed.insert(place.into())),
            "flush folder" => {
                self.durable.retain(|path, _| split(path).0 != place);
                self.durable.extend(live.into_iter().filter(|(path, _)| split(path).0 == place));
            }
            _ => {}
        }
    }
}

/// All that could be left if the machine stopped at any step of `work` on `start`.
fn remains_of(start: &Tree, work: impl FnOnce(Root)) -> BTreeSet<Tree> {
    let stage = stage_of(start);
    let platter = Rc::new(RefCell::new(Platter { durable: start.clone(), ..Platter::default() }));
    let (mut root, path, shared) = (stage.root(), stage.at(""), platter.clone());
    root.observer = Some(Box::new(move |kind, place| {
        shared.borrow_mut().before(kind, place, tree(&path));
        Ok(())
    }));
    work(root);
    let Platter { durable, remains, .. } = platter.take();
    assert_eq!(durable, stage.tree(), "what is finished must have reached the disk");
    remains
}

fn recovered(remains: &Tree) -> Tree {
    let stage = stage_of(remains);
    assert_eq!(stage.disk().drift(), None, "{remains:#?}");
    stage.tree()
}

#[test]
fn a_crash_or_a_power_cut_at_any_step_leaves_the_old_config_or_the_new() {
    let ends = ends();
    let all = remains_of(&ends[0], |root| drop(write(&mut Disk::open(root).unwrap(), &config(true)).unwrap()));
    let mut counts = [0, 0];
    for remains in &all {
        let tree = recovered(remains);
        counts[ends.iter().position(|end| *end == tree).unwrap_or_else(|| panic!("{remains:#?} became {tree:#?}"))] +=
            1;
    }
    assert!(counts[0] > 50 && counts[1] > 3, "{counts:?}");
}

#[test]
fn so_does_another_while_the_first_is_undone() {
    let [old, new] = ends();
    let record = "/etc/machine-config-daemon/record.json";
    let all = remains_of(&old, |root| drop(write(&mut Disk::open(root).unwrap(), &config(true)).unwrap()));
    let has_every_edit = |tree: &&Tree| new.iter().all(|(path, entry)| tree.get(path) == Some(entry) || path == record);
    let worst = all.iter().filter(has_every_edit).find(|tree| tree[record] == old[record]).unwrap();
    let all = remains_of(worst, |root| Disk::recover(root).unwrap());
    assert!(all.len() > 30, "{}", all.len());
    all.iter().for_each(|remains| assert_eq!(recovered(remains), old, "{remains:#?}"));
}

/// OCPBUGS-84218: the unit is among what has to be back.
#[test]
fn an_error_at_any_step_is_reported_with_the_old_config_back() {
    let ([old, new], config) = (ends(), config(true));
    for failing in 1.. {
        let (stage, steps) = (stage_of(&old), Rc::new(Cell::new(0)));
        let (mut disk, counted) = (stage.disk(), steps.clone());
        disk.store.root.observer = Some(Box::new(move |_, _| {
            counted.set(counted.get() + 1);
            if counted.get() == failing { Err(std::io::ErrorKind::StorageFull.into()) } else { Ok(()) }
        }));
        match write(&mut disk, &config) {
            Err(error) => assert_eq!((error.contains("free some space"), &stage.tree()), (true, &old), "{error}"),
            Ok(_) => assert_eq!((disk.drift(), &stage.tree()), (None, &new), "at step {failing}"),
        }
        if steps.get() < failing {
            return assert!(failing > 100, "{failing}");
        }
    }
}
