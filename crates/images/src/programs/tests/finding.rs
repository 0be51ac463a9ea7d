//! Programs that are already on the machine.

use std::fs;
use std::time::Duration;

use super::machine::{Machine, write_executable};
use crate::programs::Program;

#[tokio::test]
async fn named_folders_come_before_path_and_nothing_needless_is_run() {
    let machine = Machine::new();
    machine.put("named", Program::Oc, "4.18.1");
    machine.put_all("path", "1.33.2");
    let programs = machine.ensure(None).await.unwrap();
    assert_eq!(programs.path(Program::Oc), machine.path("named/oc"));
    assert_eq!(programs.path(Program::Etcd), machine.path("path/etcd"));
    assert_eq!(programs.version(Program::Oc).to_string(), "4.18.1");
    assert_eq!(programs.kubernetes().to_string(), "1.33.2");
    assert_eq!((machine.runs(), machine.progress.notes().as_str()), (6, ""));
}

#[tokio::test]
async fn kubectl_is_chosen_again_once_the_servers_settle_the_version() {
    let machine = Machine::new();
    machine.put("named", Program::Kubectl, "1.35.0");
    machine.put_all("path", "1.33.2");
    assert_eq!(machine.ensure(None).await.unwrap().path(Program::Kubectl), machine.path("path/kubectl"));
}

#[tokio::test]
async fn what_is_passed_over_gets_one_note() {
    let mut machine = Machine::new();
    machine.put("old", Program::Etcd, "3.3.27");
    write_executable(&machine.path("old/oc"), "#!/bin/sh\necho 'no libc' >&2\nexit 1\n");
    machine.put_all("path", "1.34.0");
    machine.finder.settings.path = ["old", "old", "path"].map(|folder| machine.path(folder)).into();
    machine.finder.settings.named = vec![machine.path("typo")];
    machine.ensure(None).await.unwrap();
    let notes = machine.progress.notes();
    assert_eq!(notes.lines().count(), 3, "{notes}");
    for expected in ["typo in GARBOARD_PROGRAMS", "old/etcd: it is version 3.3.27", "no libc"] {
        assert!(notes.contains(expected), "{notes}");
    }
}

#[tokio::test]
async fn a_named_program_that_does_not_work_is_an_error() {
    let mut machine = Machine::new();
    machine.put_all("path", "1.34.0");
    let etcd = machine.path("named/etcd");

    std::os::unix::fs::symlink("gone", &etcd).unwrap();
    assert!(machine.failure().await.contains("named/etcd cannot be run"));
    fs::remove_file(&etcd).unwrap();

    write_executable(&etcd, "#!/bin/sh\necho hello\n");
    assert!(machine.failure().await.contains("named/etcd printed no etcd version: \"hello\""));

    write_executable(&etcd, "#!/bin/sh\nexec sleep 20\n");
    machine.finder.limits.probe = Duration::from_millis(50);
    assert!(machine.failure().await.contains("named/etcd did not print its version within 50ms"));
}

#[tokio::test]
async fn versions_are_remembered_until_the_file_changes() {
    let machine = Machine::new();
    machine.put_all("named", "1.34.0");
    assert_eq!(machine.ensure(None).await.unwrap(), machine.ensure(None).await.unwrap());
    assert_eq!(machine.runs(), 6);

    // The same size, so only the time tells.
    machine.put("named", Program::Oc, "4.18.0");
    fs::File::open(machine.path("named/oc")).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
    assert_eq!(machine.ensure(None).await.unwrap().version(Program::Oc).to_string(), "4.18.0");
    assert_eq!(machine.runs(), 7);
}

#[tokio::test]
async fn a_corrupt_or_unwritable_memo_is_harmless() {
    let machine = Machine::new();
    machine.put_all("named", "1.34.0");
    let programs = machine.ensure(None).await.unwrap();
    for junk in [&b"\xff\x00"[..], b"garboard program versions 1\nx\n1.2 y z\n"] {
        fs::write(machine.path("cache/programs/versions"), junk).unwrap();
        assert_eq!(machine.ensure(None).await.unwrap(), programs);
    }
    fs::remove_dir_all(machine.path("cache")).unwrap();
    fs::write(machine.path("cache"), "").unwrap();
    assert_eq!(machine.ensure(None).await.unwrap(), programs);
    assert_eq!(machine.runs(), 4 * 6);
}

#[tokio::test]
async fn with_downloads_off_only_what_is_missing_is_named() {
    let machine = Machine::new();
    machine.put_all("path", "1.34.0");
    fs::remove_file(machine.path("path/oc")).unwrap();
    let message = machine.failure().await;
    assert!(message.starts_with("cannot find or download oc ("), "{message}");
    assert!(message.contains("GARBOARD_PROGRAMS_FROM=none") && message.contains("are: openshift-cli\n"), "{message}");
}

#[tokio::test]
async fn leftovers_are_removed_unless_an_install_is_running() {
    let machine = Machine::new();
    machine.put_all("path", "1.34.0");
    let lock = machine.finder.cache.try_lock().unwrap();
    write_executable(&machine.path("cache/programs/.partial-x/oc/oc"), "half");
    machine.ensure(None).await.unwrap();
    assert_eq!(machine.cached(), [".partial-x"]);

    drop(lock);
    machine.ensure(None).await.unwrap();
    assert!(machine.cached().is_empty());
}
