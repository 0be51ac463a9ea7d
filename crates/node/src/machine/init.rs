//! Process 1 of a node. When it ends, the kernel ends every other, and with them the node's mounts and links.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use garboard_host::process::{self, Signal};
use garboard_host::{cgroup, namespace};
use rustix::io::Errno;
use rustix::process::WaitOptions;
use tokio::signal::unix::{self, SignalKind};

use super::{Description, Error, Guesthood, encryption, failed, network, paths, policies, root};

/// How long containers get to end by themselves when the node shuts down.
pub const GRACE: Duration = Duration::from_secs(10);
/// The same for one without a handler for the signal. Most are a shell that will never notice it.
const SHORT_GRACE: Duration = Duration::from_secs(1);

/// Boots the node that `mailbox` describes, and runs it until it is asked to end.
///
/// The supervisor starts this as the first process of a PID namespace, in the hub's network namespace.
pub async fn init(mailbox: &Path) -> Result<(), Error> {
    if std::process::id() != 1 {
        return Err(failed("boot")("it must be started by `garboard up`"));
    }
    let termination = process::termination().map_err(failed("handle signals"))?;
    let mut endings = unix::signal(SignalKind::child()).map_err(failed("handle signals"))?;
    let description = Description::read(mailbox)?;
    let machine = &description.machine;
    // Pods under any UID have to read what the node makes for them.
    rustix::process::umask(0o022.into());

    namespace::isolate(&machine.name).map_err(failed("have namespaces of its own"))?;
    if let Some(group) = &machine.cgroup {
        cgroup::remove(group)?;
        cgroup::join_new(group)?;
        namespace::isolate_cgroup().map_err(failed("have a cgroup namespace"))?;
        cgroup::join_new(&group.join("system"))?;
        cgroup::hand_down(group)?;
    }
    network::connect(machine, Guesthood::read(mailbox)).await.map_err(failed("set up its network"))?;
    let disk = root::enter(&description)?;
    network::filter(&description).await.map_err(failed("set up its firewall"))?;
    encryption::close_if_on(&description).await.map_err(failed("refuse clear traffic"))?;
    policies::close_if_on(machine).await.map_err(failed("hold its pods' traffic"))?;

    let mut services = Command::new(paths::GARBOARD);
    services.args(["run", "machine-services"]).env("CONTAINERD_SNAPSHOTTER", disk.snapshotter());
    let services = services.spawn().map_err(failed("start its services"))?.id();
    let mut services_end = async || {
        while !reap(services) {
            endings.recv().await;
        }
    };
    tokio::select! {
        () = services_end() => return Err(failed("go on")("its services have ended")),
        () = termination => {}
    }
    // The kubelet goes first, or it would start the pods again.
    process::signal(services, Signal::TERM).map_err(failed("stop its services"))?;
    drop(tokio::time::timeout(SHORT_GRACE, services_end()).await);
    // They are the children of the shims, which this process has adopted.
    let containers = || process::children(1).into_iter().flat_map(process::children);
    containers().for_each(|container| drop(process::signal(container, Signal::TERM)));
    let began = Instant::now();
    let grace = |container: u32| if process::handles(container, Signal::TERM) { GRACE } else { SHORT_GRACE };
    while containers().any(|container| process::is_alive(container) && began.elapsed() < grace(container)) {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    Ok(())
}

/// Collects the children that have ended, adopted ones too. Returns whether `awaited` was one, or none is left.
fn reap(awaited: u32) -> bool {
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some((pid, _))) if pid.as_raw_pid().unsigned_abs() == awaited => return true,
            Ok(Some(_)) | Err(Errno::INTR) => {}
            Ok(None) => return false,
            Err(_) => return true,
        }
    }
}
