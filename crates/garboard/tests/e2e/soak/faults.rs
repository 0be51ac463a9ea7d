//! What goes wrong. Each fault is over when it returns, and shows that it has struck.

use std::fs::{self, File};
use std::net::{Shutdown, TcpStream};
use std::thread::sleep;
use std::time::Duration;

use fastrand::Rng;
use garboard_host::process::{Signal, signal};
use rustix::fs::{FallocateFlags, fallocate};
use rustix::process::{Pid, PidfdFlags, PidfdGetfdFlags, pidfd_getfd, pidfd_open};
use serde_json::{Value, json};

use super::load::PACE;
use super::scene::{Scene, UP};
use super::settling;
use crate::harness::{Replica, Run, eventually, is_alive, kill, until};

const API_SERVER: &str = "kube-apiserver";
const OWN: [&str; 2] = ["base", "platform"];

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Kill(&'static str),
    Pause(&'static str),
    /// A pause that outlasts others' timeouts.
    Stall(&'static str),
    /// It runs for a tenth of the time, so its replies are slow.
    Slow(&'static str),
    DropWatches(&'static str),
    /// The API server no longer has the history from which they would go on.
    ExpireWatches(&'static str),
    DeleteLease(&'static str),
    StealLease(&'static str),
    /// It is paused for longer than it may lead without a renewal.
    OversleepLease(&'static str),
    /// A second `base` is given the lease, so that two lead until the first notices. Then it is killed.
    TwoLeaders,
    FillDisk,
}

impl Fault {
    /// For a short run.
    pub const SAMPLE: [Self; 10] = [
        Self::Kill("base"),
        Self::Pause("platform"),
        Self::Slow(API_SERVER),
        Self::DropWatches("base"),
        Self::Kill("etcd"),
        Self::TwoLeaders,
        Self::ExpireWatches("platform"),
        Self::DeleteLease("platform"),
        Self::FillDisk,
        Self::Kill("platform"),
    ];

    /// Those from which Kubernetes itself takes long to recover are the rarer.
    pub fn pick(dice: &mut Rng) -> Self {
        let kubernetes = ["etcd", API_SERVER, "kube-controller-manager", "kube-scheduler"];
        let (own, other) = (dice.choice(OWN).unwrap(), dice.choice(kubernetes).unwrap());
        match dice.u32(0..100) {
            0..18 => Self::Kill(own),
            18..27 => Self::Kill(other),
            27..28 => Self::Kill("supervisor"),
            28..42 => Self::Pause(own),
            42..52 => Self::Pause(other),
            52..54 => Self::Stall(dice.choice([own, other]).unwrap()),
            54..57 => Self::Pause("supervisor"),
            57..69 => Self::Slow(dice.choice(["etcd", API_SERVER, "base"]).unwrap()),
            69..87 => Self::DropWatches(own),
            87..89 => Self::ExpireWatches(own),
            89..92 => Self::DeleteLease(own),
            92..94 => Self::TwoLeaders,
            94..97 => Self::StealLease(own),
            97..98 => Self::OversleepLease(own),
            _ => Self::FillDisk,
        }
    }

    /// Calls `set_off` just before, so that whatever that starts is under way.
    pub fn strike(self, scene: &Scene, dice: &mut Rng, set_off: impl FnOnce()) {
        let (cluster, pids, url) = (&scene.cluster, scene.cluster.pids(), scene.cluster.status()["apiUrl"].take());
        let duration = Duration::from_millis(dice.u64(100..1000));
        let lease = |name| format!("/apis/coordination.k8s.io/v1/namespaces/garboard-system/leases/garboard-{name}");
        let holder = |name| scene.api.get(&lease(name)).unwrap_or_default()["spec"]["holderIdentity"].take();
        let give = |name, spec: Value| {
            drop(eventually(|| scene.api.patch(&lease(name), &json!({"spec": spec})), Result::is_ok))
        };
        let steal = |name| {
            give(name, json!({"holderIdentity": "thief", "leaseDurationSeconds": 1}));
            until(|| holder(name) == "supervised");
        };
        let second = matches!(self, Self::TwoLeaders).then(|| {
            let second = Replica::start(cluster);
            until(|| {
                give("base", json!({"holderIdentity": "second"}));
                sleep(PACE);
                fs::read_to_string(cluster.scratch.join("second.log")).unwrap().contains("leading as second")
            });
            // The first may have noticed by now. Given the lease back, it leads again beside the second.
            give("base", json!({"holderIdentity": "supervised"}));
            second
        });
        set_off();
        sleep(Duration::from_millis(dice.u64(0..60)));
        match self {
            Self::Kill("supervisor") => {
                kill(pids["supervisor"]);
                until(|| !pids.values().any(|pid| is_alive(*pid)));
                cluster.garboard(&UP).run().ok();
            }
            Self::Kill(name) => cluster.replace(name, pids[name]),
            Self::Pause("platform") => while_paused(pids["platform"], || {
                settling::await_base_alone(scene, &format!("alone-{}", dice.u64(..)));
                sleep(duration);
            }),
            Self::Stall(name) => while_paused(pids[name], || sleep(Duration::from_secs(dice.u64(3..15)))),
            Self::Pause(name) => while_paused(pids[name], || sleep(duration)),
            Self::Slow(name) => (0..4).for_each(|_| {
                while_paused(pids[name], || sleep(Duration::from_millis(270)));
                sleep(Duration::from_millis(30));
            }),
            Self::DropWatches(name) => assert!(cut_connections(pids[name], &url) > 0),
            Self::ExpireWatches(name) => while_paused(pids[name], || cluster.restart(API_SERVER)),
            Self::DeleteLease(name) => drop(eventually(|| scene.api.delete(&lease(name)), Result::is_ok)),
            Self::StealLease(name) => steal(name),
            Self::TwoLeaders => {
                (0..6).for_each(|_| {
                    drop(scene.api.create("/api/v1/namespaces", &json!({"metadata": {"generateName": "contested-"}})));
                    sleep(duration / 3);
                });
                drop(second);
                steal("base");
            }
            Self::OversleepLease(name) => while_paused(pids[name], || sleep(Duration::from_secs(11))),
            Self::FillDisk => fill_disk(scene),
        }
    }
}

fn while_paused(pid: u32, meanwhile: impl FnOnce()) {
    struct Paused(u32);
    impl Drop for Paused {
        fn drop(&mut self) {
            drop(signal(self.0, Signal::CONT));
        }
    }
    signal(pid, Signal::STOP).unwrap();
    let _paused = Paused(pid);
    meanwhile();
}

/// Shuts the process's connections to the API server, and counts them.
fn cut_connections(pid: u32, url: &Value) -> usize {
    let process = pidfd_open(Pid::from_raw(pid.cast_signed()).unwrap(), PidfdFlags::empty()).unwrap();
    let numbers =
        fs::read_dir(format!("/proc/{pid}/fd")).unwrap().filter_map(|it| it.ok()?.file_name().to_str()?.parse().ok());
    let sockets = numbers.filter_map(|number| pidfd_getfd(&process, number, PidfdGetfdFlags::empty()).ok());
    let to_api =
        sockets.map(TcpStream::from).filter(|it| it.peer_addr().is_ok_and(|peer| *url == format!("https://{peer}")));
    to_api.filter(|connection| connection.shutdown(Shutdown::Both).is_ok()).count()
}

/// Until etcd has had to refuse a write.
fn fill_disk(scene: &Scene) {
    let path = scene.cluster.file("ballast");
    let (ballast, mut size) = (File::create(&path).unwrap(), 0);
    for step in [64 << 20, 1 << 20, 4096] {
        while fallocate(&ballast, FallocateFlags::empty(), size, step).is_ok() {
            size += step;
        }
    }
    let bulky = "/api/v1/namespaces/default/configmaps/bulky";
    drop(scene.api.create("/api/v1/namespaces/default/configmaps", &json!({"metadata": {"name": "bulky"}})));
    let write = |round: u32| scene.api.patch(bulky, &json!({"data": {"key": round.to_string().repeat(100_000)}}));
    assert!((1000..3000).any(|round| write(round).is_err()), "the disk is not full");
    drop(ballast);
    fs::remove_file(path).unwrap();
    eventually(|| scene.api.delete(bulky), |it| it.as_ref().err().is_none_or(|error| error.is_not_found())).ok();
}
