//! Programs that have to be downloaded.

use std::fs;
use std::time::Duration;

use super::machine::{Machine, Recorder, script, write_executable};
use super::mirror::{Fault, Mirror, tar};
use crate::programs::settings::{Sources, Via};
use crate::programs::{Program, Programs};

async fn empty_machine() -> (Machine, Mirror) {
    let mut machine = Machine::new();
    let mirror = Mirror::serve(&mut machine).await;
    (machine, mirror)
}

async fn machine_without_oc() -> (Machine, Mirror) {
    let (machine, mirror) = empty_machine().await;
    machine.put_all("path", "1.34.0");
    fs::remove_file(machine.path("path/oc")).unwrap();
    (machine, mirror)
}

fn versions(programs: &Programs) -> String {
    Program::ALL.map(|program| programs.version(program).to_string()).join(" ")
}

#[tokio::test]
async fn installs_the_newest_from_conda_forge_once() {
    let (machine, mirror) = empty_machine().await;
    let programs = machine.ensure(None).await.unwrap();
    assert_eq!(versions(&programs), "3.4.16 1.34.3 1.34.3 1.34.3 1.34.3 4.20.2");
    assert_eq!(programs.path(Program::Oc), machine.path("cache/programs/oc-4.20.2/oc"));
    assert_eq!(machine.cached().len(), 6);
    let bars = machine.progress.bars();
    assert!(bars.len() == 4 && bars.iter().all(|bar| bar.finished && bar.total == Some(bar.received)), "{bars:?}");

    assert_eq!(machine.ensure(None).await.unwrap(), programs);
    assert_eq!((mirror.requests("/conda/"), mirror.requests("/makers/")), (4, 0));
}

#[tokio::test]
async fn versions_live_side_by_side() {
    let (machine, _mirror) = empty_machine().await;
    for (requested, expected) in [(Some("1.33"), "1.33.4"), (Some("1.34.1"), "1.34.1"), (None, "1.34.1")] {
        assert_eq!(machine.ensure(requested).await.unwrap().kubernetes().to_string(), expected);
    }
    assert_eq!((machine.cached().len(), machine.progress.notes().as_str()), (9, ""));
}

#[tokio::test]
async fn installs_from_the_makers() {
    let (mut machine, mirror) = empty_machine().await;
    machine.finder.settings.sources.conda_forge = None;
    assert_eq!(versions(&machine.ensure(None).await.unwrap()), "3.6.5 1.34.3 1.34.3 1.34.3 1.34.3 4.20.10");
    assert_eq!(mirror.requests("/conda/"), 0);
}

#[tokio::test]
async fn the_makers_stand_in_for_an_unavailable_package() {
    let (machine, mirror) = empty_machine().await;
    mirror.fail("kubernetes-server", &[Fault::Status(403)]);
    machine.ensure(None).await.unwrap();
    assert_eq!((mirror.requests("kubernetes-server"), mirror.requests("/makers/")), (1, 6));
    assert!(machine.progress.notes().contains("403 Forbidden"));
}

#[tokio::test]
async fn a_wrong_checksum_installs_nothing_and_is_not_papered_over() {
    let (mut machine, mirror) = machine_without_oc().await;
    mirror.fail("openshift-cli-", &[Fault::Corrupt]);
    let message = machine.failure().await;
    assert!(message.contains(".conda was not installed: its SHA-256 is") && !message.contains("secret"), "{message}");
    assert_eq!(mirror.requests("/makers/"), 0);

    machine.finder.settings.sources.conda_forge = None;
    mirror.fail("sha256sum.txt", &[Fault::Corrupt]);
    assert!(machine.failure().await.contains("sha256sum.txt gives no SHA-256 for it"));
    mirror.fail("openshift-client-", &[Fault::Corrupt]);
    assert!(machine.failure().await.contains(".tar.gz was not installed: its SHA-256 is"));
    assert!(machine.cached().is_empty());
}

#[tokio::test]
async fn transient_failures_are_retried_twice() {
    let (mut machine, mirror) = machine_without_oc().await;
    machine.finder.settings.sources.makers = None;
    mirror.fail("openshift-cli-", &[Fault::Truncate; 3]);
    assert!(machine.failure().await.starts_with("cannot find or download oc ("));
    assert!(machine.cached().is_empty());

    mirror.fail("openshift-cli-", &[Fault::Status(503), Fault::Truncate]);
    machine.ensure(None).await.unwrap();
    assert_eq!(mirror.requests("openshift-cli-"), 6);
    assert!(machine.progress.bars().iter().all(|bar| bar.finished));
}

#[tokio::test]
async fn a_stalled_download_times_out() {
    let (mut machine, mirror) = machine_without_oc().await;
    machine.finder.settings.sources.makers = None;
    machine.finder.limits.stall = Duration::from_millis(50);
    mirror.fail("openshift-cli-", &[Fault::Stall; 3]);
    assert!(machine.failure().await.contains("the server stopped sending"));
}

#[tokio::test]
async fn a_cancelled_install_leaves_nothing_and_frees_the_lock() {
    let (machine, mirror) = machine_without_oc().await;
    mirror.fail("openshift-cli-", &[Fault::Stall]);
    tokio::select! {
        result = machine.ensure(None) => panic!("a stalled download ended with {result:?}"),
        () = machine.progress.advanced.notified() => {}
    }
    assert!(machine.cached().is_empty());
    machine.ensure(None).await.unwrap();
}

#[tokio::test]
async fn offline_one_message_names_everything() {
    // Bound but not listening: connections are refused, and no other test can take the port.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let via = Some(Via::Mirror(format!("http://me:secret@{}", socket.local_addr().unwrap())));
    let mut machine = Machine::new();
    machine.finder.settings.sources = Sources { conda_forge: via.clone(), makers: via };

    let message = machine.failure().await;
    for expected in [
        "etcd, kube-apiserver, kube-controller-manager, kube-scheduler, kubectl, oc",
        "Connection refused",
        "etcd kubernetes-client=1.34 kubernetes-server=1.34 openshift-cli",
        "GARBOARD_PROGRAMS",
        "GARBOARD_CONDA_MIRROR or GARBOARD_DOWNLOAD_MIRROR",
    ] {
        assert!(message.contains(expected), "{message}");
    }
    assert_eq!(message.matches("cannot reach").count(), 1, "{message}");
    assert!(!message.contains("secret") && !machine.progress.notes().contains("secret"));
}

#[tokio::test]
async fn two_installs_at_once_download_once() {
    let (machine, mirror) = empty_machine().await;
    let lock = machine.finder.cache.try_lock().unwrap();
    let (finder, other) = (machine.finder.clone(), std::sync::Arc::new(Recorder::default()));
    let second = tokio::spawn({
        let other = other.clone();
        async move { finder.ensure(None, &*other).await }
    });
    // Both have found the cache empty before either may install.
    let (first, ()) = tokio::join!(machine.ensure(None), async {
        tokio::join!(machine.progress.noted.notified(), other.noted.notified());
        drop(lock);
    });
    assert_eq!(first.unwrap(), second.await.unwrap().unwrap());
    assert_eq!(mirror.requests("/"), 4);
}

#[tokio::test]
async fn a_damaged_program_is_reinstalled_even_if_it_still_runs() {
    let (machine, mirror) = empty_machine().await;
    let programs = machine.ensure(None).await.unwrap();
    let scheduler = programs.path(Program::KubeScheduler);
    let original = fs::read_to_string(scheduler).unwrap();
    write_executable(scheduler, &format!("{original}# damage\n"));
    fs::remove_file(programs.path(Program::Etcd)).unwrap();
    // A cache restored from an archive has new times and the same contents.
    fs::File::open(programs.path(Program::Oc)).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();

    assert_eq!(machine.ensure(None).await.unwrap(), programs);
    assert_eq!(fs::read_to_string(scheduler).unwrap(), original);
    assert_eq!((mirror.requests("/"), machine.cached().len()), (4 + 2, 6));
    assert!(machine.progress.notes().contains("kube-scheduler: it has changed since it was installed"));
}

#[tokio::test]
async fn size_limits_hold() {
    let (mut machine, mirror) = machine_without_oc().await;
    machine.finder.limits.unpacked_bytes = 2048;
    assert!(machine.failure().await.contains("more than the limit of 2048 bytes"));
    machine.finder.limits.download_bytes = 100;
    assert!(machine.failure().await.contains("larger than the limit of 100 bytes"));
    mirror.fail("openshift-cli-", &[Fault::NoLength]);
    assert!(machine.failure().await.contains("larger than the limit of 100 bytes"));
    assert!(machine.cached().is_empty());
}

#[tokio::test]
async fn a_package_must_hold_a_working_program_and_chooses_no_paths() {
    let (mut machine, mirror) = machine_without_oc().await;
    for (name, text, expected) in [
        ("../../../bin/oc", script(Program::Oc, "4.20.2"), "it has no file bin/oc"),
        ("./bin/oc", script(Program::Oc, "3.11.0"), "its oc has the wrong version, 3.11.0"),
        ("bin/oc", "#!/bin/sh\nexit 1\n".to_owned(), "its oc failed when asked for its version"),
    ] {
        mirror.pin(&mut machine, "openshift-cli", &tar(&[(name.to_owned(), text)]));
        let message = machine.failure().await;
        assert!(message.contains(expected), "{message}");
        assert!(machine.cached().is_empty() && !machine.path("bin").exists());
    }
}

#[tokio::test]
async fn an_unwritable_cache_is_named() {
    let (machine, _mirror) = empty_machine().await;
    fs::write(machine.path("cache"), "").unwrap();
    let message = machine.failure().await;
    assert!(message.contains("cache/programs: Not a directory") && message.contains("writable"), "{message}");
}
