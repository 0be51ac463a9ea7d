//! Creating, starting, stopping and deleting a cluster, as the commands do from outside the supervisor.

use std::ops::Range;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use garboard_host::lock::{self, Lock};
use garboard_host::process::{self, Signal};
use garboard_host::{files, log, ports};
use garboard_images::programs::{KubernetesVersion, Program, Programs};
use jiff::Timestamp;
use uuid::Uuid;

use crate::folder::{CLIENTS, Content, Removal};
use crate::record::FORMAT;
use crate::{Error, Folder, Inputs, Process, Record, credentials};

const API_PORTS: Range<u16> = 20000..25000;
/// etcd sets aside 64 MiB for its log, and as much again for the next one.
const FIRST_START_MIB: u64 = 200;
const RESUME_MIB: u64 = 80;
const ORDERLY_STOP: Duration = Duration::from_secs(20);
const LAST_BREATH: Duration = Duration::from_secs(10);

/// What `up` was asked for.
pub struct Wishes {
    /// The files that it was given.
    pub inputs: Inputs,
    /// `--kubernetes`.
    pub kubernetes: Option<KubernetesVersion>,
    /// `--api-port`.
    pub api_port: Option<u16>,
}

impl Wishes {
    /// Checks the wishes against what `folder` holds, and says which Kubernetes is needed. Nothing is written.
    pub fn kubernetes_for(&self, folder: &Folder) -> Result<Option<KubernetesVersion>, Error> {
        let Content::Cluster(record) = folder.content()? else { return Ok(self.kubernetes) };
        self.check_against(folder, &record)?;
        Ok(self.kubernetes.or(Some(record.kubernetes)))
    }

    fn check_against(&self, folder: &Folder, record: &Record) -> Result<(), Error> {
        if self.kubernetes.is_some_and(|wanted| wanted.without_patch() != record.kubernetes) {
            return Err(Error::Unchangeable(format!("Kubernetes {}", record.kubernetes)));
        }
        self.inputs.check_same_as(&Inputs::stored(folder)?, record)
    }
}

/// One `up`'s hold on a cluster. No other can begin until it is dropped.
pub struct Session {
    folder: Folder,
    record: Record,
    programs: Programs,
    is_new: bool,
    supervisor: Option<Child>,
    _lock: Lock,
}

impl Session {
    /// Takes hold of the cluster in `folder`, creating it if there is none.
    pub fn open(folder: Folder, wishes: &Wishes, programs: Programs) -> Result<Self, Error> {
        // A folder that is somebody else's must not even get a lock file.
        folder.content()?;
        let made_folder = !folder.path().exists();
        files::create_folder(folder.path())?;
        let _lock = Lock::try_take(&folder.lock())?.map_err(|holder| Error::Busy(holder.pid))?;
        let (record, is_new) = match folder.content()? {
            Content::Cluster(record) => (resume(&folder, record, wishes, &programs)?, false),
            Content::Nothing => {
                let created = create(&folder, wishes, &programs, made_folder);
                (created.inspect_err(|_| drop(folder.remove(made_folder)))?, true)
            }
        };
        Ok(Self { folder, record, programs, is_new, supervisor: None, _lock })
    }

    /// Whether the cluster has just been created.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Mends the cluster's files, and starts its supervisor unless one runs. A `tied` one ends with this process.
    pub async fn start(&mut self, tied: bool) -> Result<(), Error> {
        let Self { folder, record, programs, .. } = self;
        let is_running = lock::holder(&folder.supervisor_lock())?.is_some();
        if !is_running {
            await_children(folder).await?;
            check_room(folder)?;
            let port = record.api_port;
            // A dead process gives up its locks a moment before its sockets.
            until(Duration::from_millis(300), || Ok(ports::check(port).is_ok())).await?;
            ports::check(port).map_err(|cause| Error::PortTaken { port, cause })?;
        }
        folder.create_subfolders()?;
        let config = Inputs::stored(folder)?.config(record)?;
        credentials::ensure(folder, record, config.service_networks(), Timestamp::now())?;
        for (name, program) in CLIENTS.into_iter().zip([Program::Oc, Program::Kubectl]) {
            // After `eval "$(garboard env)"` the program that is found is this very link.
            let target = programs.path(program);
            files::link(&target.canonicalize().unwrap_or_else(|_| target.into()), &folder.bin().join(name))?;
        }
        if !is_running {
            files::write(&folder.programs(), serde_json::json!(programs).to_string().as_bytes())?;
            self.supervisor = Some(spawn_supervisor(folder, tied)?);
        }
        Ok(())
    }

    /// Whether this session started the supervisor.
    pub fn has_started(&self) -> bool {
        self.supervisor.is_some()
    }

    /// Fails if there is no supervisor, and none on its way.
    pub fn check_supervisor(&mut self) -> Result<(), Error> {
        let ended = self.supervisor.as_mut().map(Child::try_wait).transpose().map_err(Error::system("wait"))?;
        if ended == Some(None) || lock::holder(&self.folder.supervisor_lock())?.is_some() {
            return Ok(());
        }
        Err(Error::SupervisorStopped(match ended.flatten() {
            Some(status) if status.code().is_none() => status.to_string(),
            Some(status) if !status.success() => log::last_line(&self.folder.log(Process::SUPERVISOR)),
            _ => "another command ended it".into(),
        }))
    }
}

fn create(folder: &Folder, wishes: &Wishes, programs: &Programs, made_folder: bool) -> Result<Record, Error> {
    let api_port = match wishes.api_port {
        Some(port) => ports::check(port).map(|()| port).map_err(|cause| Error::PortTaken { port, cause })?,
        None => ports::pick::<1>(API_PORTS).ok_or(Error::NoFreePort(API_PORTS.start, API_PORTS.end))?[0],
    };
    let record = Record {
        format: FORMAT,
        name: folder.name(),
        cluster_id: Uuid::new_v4(),
        kubernetes: programs.kubernetes().without_patch(),
        etcd: programs.version(Program::Etcd).clone(),
        api_port,
        made_folder,
    };
    check_room(folder)?;
    wishes.inputs.store(folder)?;
    files::write(&folder.first_start(), b"")?;
    // The record comes last: with it the cluster exists, and without it the next `up` begins again.
    record.write(&folder.record_file())?;
    Ok(record)
}

fn resume(folder: &Folder, stored: Record, wishes: &Wishes, programs: &Programs) -> Result<Record, Error> {
    // Another `up` may have created the cluster since the wishes were first checked.
    wishes.check_against(folder, &stored)?;
    if programs.kubernetes().without_patch() != stored.kubernetes {
        return Err(Error::Unchangeable(format!("Kubernetes {}", stored.kubernetes)));
    }
    let port = wishes.api_port.unwrap_or(stored.api_port);
    if lock::holder(&folder.supervisor_lock())?.is_some() {
        return if port == stored.api_port { Ok(stored) } else { Err(Error::Running(stored.api_port)) };
    }
    if port != stored.api_port {
        ports::check(port).map_err(|cause| Error::PortTaken { port, cause })?;
    }
    let (found, wrote) = (programs.version(Program::Etcd).clone(), stored.etcd.clone());
    // etcd opens the data of its own minor version and of the one before, and nothing else.
    if found.major != wrote.major || !(wrote.minor..=wrote.minor + 1).contains(&found.minor) {
        return Err(Error::OtherEtcd { found, wrote });
    }
    let record = Record { api_port: port, etcd: found, ..stored.clone() };
    if record != stored {
        record.write(&folder.record_file())?;
    }
    Ok(record)
}

fn check_room(folder: &Folder) -> Result<(), Error> {
    let needed_mib = if folder.etcd().exists() { RESUME_MIB } else { FIRST_START_MIB };
    match files::free_bytes(folder.path())? >> 20 {
        free_mib if free_mib < needed_mib => Err(Error::DiskFull { path: folder.path().into(), free_mib, needed_mib }),
        _ => Ok(()),
    }
}

fn spawn_supervisor(folder: &Folder, tied: bool) -> Result<Child, Error> {
    let mut command = Command::new(process::own_binary());
    command.args(["run", Process::SUPERVISOR, "--dir"]).arg(folder.path());
    if tied {
        command.args(["--parent", &std::process::id().to_string()]);
    }
    command.current_dir("/").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command.spawn().map_err(Error::system("start the supervisor"))
}

/// Whether `holds` comes true within `limit`.
async fn until(limit: Duration, holds: impl Fn() -> Result<bool, Error>) -> Result<bool, Error> {
    let deadline = Instant::now() + limit;
    while !holds()? {
        if Instant::now() > deadline {
            return Ok(false);
        }
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
    Ok(true)
}

/// The kernel kills a dead supervisor's children, but not at once.
async fn await_children(folder: &Folder) -> Result<(), Error> {
    let roll = folder.children_roll();
    if until(LAST_BREATH, || Ok(!process::any_alive(&roll)?)).await? { Ok(()) } else { Err(Error::Lingering(roll)) }
}

/// Stops the cluster and keeps its data. Returns whether it was running.
pub async fn stop(folder: &Folder) -> Result<bool, Error> {
    // A damaged cluster can still be stopped; one of a newer format is left to the Garboard that knows it.
    match folder.record() {
        Err(Error::Damaged { .. } | Error::NoCluster(_)) if folder.is_ours() => {}
        other => drop(other?),
    }
    let path = folder.supervisor_lock();
    let Some(holder) = lock::holder(&path)? else { return await_children(folder).await.map(|()| false) };
    let pid = holder.pid.ok_or_else(|| Error::Lingering(path.clone()))?;
    for (signal, patience) in [(Signal::TERM, ORDERLY_STOP), (Signal::KILL, LAST_BREATH)] {
        process::signal(pid, signal).map_err(Error::system("stop the supervisor"))?;
        if until(patience, || Ok(lock::holder(&path)? != Some(holder) && !process::is_alive(pid))).await? {
            return await_children(folder).await.map(|()| true);
        }
    }
    Err(Error::Lingering(path))
}

/// Stops the cluster and removes what Garboard made of it.
pub async fn delete(folder: &Folder) -> Result<Removal, Error> {
    stop(folder).await?;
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
