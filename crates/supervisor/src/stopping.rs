//! Stopping and deleting a cluster, as the commands do from outside the supervisor.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use garboard_host::lock::{self, Lock};
use garboard_host::process::{self, Signal};

use crate::folder::Removal;
use crate::nodes::Footprint;
use crate::{Error, Folder, Record};

const ORDERLY_STOP: Duration = Duration::from_secs(30);
const LAST_BREATH: Duration = Duration::from_secs(10);

/// Whether `holds` comes true within `limit`.
pub(crate) async fn until(limit: Duration, holds: impl Fn() -> Result<bool, Error>) -> Result<bool, Error> {
    let deadline = Instant::now() + limit;
    while !holds()? {
        if Instant::now() > deadline {
            return Ok(false);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(true)
}

/// Clears up after a supervisor that has ended. The kernel kills its children, but not at once.
pub(crate) async fn clear_up(folder: &Folder) -> Result<(), Error> {
    let roll = folder.children_roll();
    let has_successor = || Ok::<_, Error>(lock::holder(&folder.supervisor_lock())?.is_some());
    if !until(LAST_BREATH, || Ok(has_successor()? || !(process::any_alive(&roll)? || folder.has_live_node()))).await? {
        return Err(Error::Lingering(roll));
    }
    if Footprint::of(folder).is_none() {
        return Ok(());
    }
    // `up` clears up before it starts a supervisor, so under this lock a note without a supervisor is an old one.
    let path = folder.run("clearing.lock");
    until(LAST_BREATH, || Ok(lock::holder(&path)?.is_none())).await?;
    let _lock = Lock::try_take(&path)?.map_err(|holder| Error::Busy(holder.pid))?;
    match Footprint::of(folder) {
        Some(footprint) if !has_successor()? => footprint.clear(folder).await,
        _ => Ok(()),
    }
}

/// Stops the cluster and keeps its data. Returns whether it was running.
pub async fn stop(folder: &Folder) -> Result<bool, Error> {
    // A damaged cluster can still be stopped; one of a newer format is left to the Garboard that knows it.
    match folder.record() {
        Err(Error::Damaged { .. } | Error::NoCluster(_)) if folder.is_ours() => {}
        other => drop(other?),
    }
    let path = folder.supervisor_lock();
    let Some(holder) = lock::holder(&path)? else { return clear_up(folder).await.map(|()| false) };
    let pid = holder.pid.ok_or_else(|| Error::Lingering(path.clone()))?;
    for (signal, patience) in [(Signal::TERM, ORDERLY_STOP), (Signal::KILL, LAST_BREATH)] {
        process::signal(pid, signal).map_err(|error| match error.kind() {
            ErrorKind::PermissionDenied => Error::NeedsRoot("stopping a cluster that root started"),
            _ => Error::system("stop the supervisor")(error),
        })?;
        if until(patience, || Ok(lock::holder(&path)? != Some(holder) && !process::is_alive(pid))).await? {
            return clear_up(folder).await.map(|()| true);
        }
    }
    Err(Error::Lingering(path))
}

/// Stops the cluster and removes what Garboard made of it.
pub async fn delete(folder: &Folder) -> Result<Removal, Error> {
    stop(folder).await?;
    if folder.is_partly_roots() {
        return Err(Error::NeedsRoot("deleting a cluster that root has run"));
    }
    // An `up` that was waiting for the cluster lets go as soon as it sees that the supervisor is gone.
    until(Duration::from_secs(2), || Ok(lock::holder(&folder.lock())?.is_none())).await?;
    let _lock = Lock::try_take(&folder.lock())?.map_err(|holder| Error::Busy(holder.pid))?;
    if let Some(holder) = lock::holder(&folder.supervisor_lock())? {
        return Err(Error::Busy(holder.pid));
    }
    folder.remove(Record::read(&folder.record_file()).map_or(true, |record| record.made_folder))
}

/// Returns once the cluster's supervisor has ended.
pub async fn await_stop(folder: &Folder) -> Result<(), Error> {
    while lock::holder(&folder.supervisor_lock())?.is_some() {
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    Ok(())
}
