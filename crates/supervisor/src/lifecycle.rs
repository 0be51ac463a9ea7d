//! Creating and starting a cluster, as the commands do from outside the supervisor.

use std::ops::Range;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use garboard_host::lock::{self, Lock};
use garboard_host::netlink::Netlink;
use garboard_host::user::Caller;
use garboard_host::{files, log, ports, process};
use garboard_images::programs::{NodePrograms, Program, Programs};
use garboard_machines::addressing;
use garboard_release::install_config::InstallConfig;
use ipnet::Ipv4Net;
use jiff::Timestamp;
use uuid::Uuid;

use crate::folder::{CLIENTS, Content};
use crate::networks::Networks;
use crate::stopping::{clear_up, stop, until};
use crate::{Change, Error, Folder, Inputs, Process, Record, Wishes, credentials};

const API_PORTS: Range<u16> = 20000..25000;
/// etcd sets aside 64 MiB for its log, and as much again for the next one.
const FIRST_START_MIB: u64 = 200;
const RESUME_MIB: u64 = 80;

/// One `up`'s hold on a cluster. No other can begin until it is dropped.
pub struct Session {
    folder: Folder,
    record: Record,
    programs: Programs,
    node_programs: Option<NodePrograms>,
    added: Vec<String>,
    is_new: bool,
    supervisor: Option<Child>,
    _lock: Lock,
}

impl Session {
    /// Takes hold of the cluster in `folder`, creating it if there is none.
    pub fn open(
        folder: Folder,
        wishes: &Wishes,
        programs: Programs,
        node_programs: Option<NodePrograms>,
    ) -> Result<Self, Error> {
        // A folder that is somebody else's must not even get a lock file.
        folder.content()?;
        let made_folder = !folder.path().exists();
        files::create_folder(folder.path())?;
        // What root then makes in it becomes the caller's too.
        Caller::find().filter(|_| made_folder).map(|caller| caller.give(folder.path())).transpose()?;
        let _lock = Lock::try_take(&folder.lock())?.map_err(|holder| Error::Busy(holder.pid))?;
        let (record, before) = match folder.content()? {
            Content::Cluster(record) => (resume(&folder, &record, wishes, &programs)?, Some(record.nodes)),
            Content::Nothing => {
                let created = create(&folder, wishes, &programs, made_folder);
                (created.inspect_err(|_| drop(folder.remove(made_folder)))?, None)
            }
        };
        let added = record.nodes.names_beyond(&before.clone().unwrap_or_default());
        Ok(Self { folder, record, programs, node_programs, added, is_new: before.is_none(), supervisor: None, _lock })
    }

    /// The names of the nodes that the cluster has gained.
    pub fn added(&self) -> &[String] {
        &self.added
    }

    /// Whether the cluster has just been created.
    pub fn is_new(&self) -> bool {
        self.is_new
    }

    /// Mends the cluster's files, and starts its supervisor unless one runs. A `tied` one ends with this process.
    pub async fn start(&mut self, tied: bool) -> Result<(), Error> {
        let Self { folder, record, programs, node_programs, .. } = self;
        let config = Inputs::stored(folder)?.config(&record.name)?;
        if record.nodes.is_networked() && record.nodes.network.is_none() {
            // The first real node changes how the API server is started, and perhaps by whom.
            free_network(record, &config).await?;
            stop(folder).await?;
        }
        let is_running = lock::holder(&folder.supervisor_lock())?.is_some();
        if !is_running {
            if folder.is_partly_roots() {
                return Err(Error::NeedsRoot("starting a cluster that root has run"));
            }
            clear_up(folder).await?;
            check_room(folder)?;
            let port = record.api_port;
            // A dead process gives up its locks a moment before its sockets.
            until(Duration::from_millis(300), || Ok(ports::check(port).is_ok())).await?;
            ports::check(port).map_err(|cause| Error::PortTaken { port, cause })?;
            if record.nodes.is_networked() {
                let network = Some(free_network(record, &config).await?);
                if std::mem::replace(&mut record.nodes.network, network) != network {
                    record.write(&folder.record_file())?;
                }
            }
        }
        folder.create_subfolders()?;
        Caller::find().map(|caller| folder.give_to(caller)).transpose()?;
        credentials::ensure(folder, record, &Networks::of(&config, record).services, Timestamp::now())?;
        for (name, program) in CLIENTS.into_iter().zip([Program::Oc, Program::Kubectl]) {
            // After `eval "$(garboard env)"` the program that is found is this very link.
            let target = programs.path(program);
            files::link(&target.canonicalize().unwrap_or_else(|_| target.into()), &folder.bin().join(name))?;
        }
        if !is_running {
            files::write(&folder.programs(), serde_json::json!(programs).to_string().as_bytes())?;
            if let Some(programs) = node_programs {
                files::write(&folder.node_programs(), serde_json::json!(programs).to_string().as_bytes())?;
            }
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
    let nodes = wishes.first_roster()?;
    let record = Record {
        format: Record::format_for(wishes.inputs.is_stock),
        stock: wishes.inputs.is_stock,
        name: folder.name(),
        cluster_id: Uuid::new_v4(),
        kubernetes: programs.kubernetes().without_patch(),
        etcd: programs.version(Program::Etcd).clone(),
        api_port,
        made_folder,
        ipv4_services: nodes.is_networked(),
        nodes,
        certificate_seconds: wishes.certificate_lifetime.map(|lifetime| lifetime.as_secs()),
    };
    check_room(folder)?;
    wishes.inputs.store(folder)?;
    files::write(&folder.first_start(), b"")?;
    // The record comes last: with it the cluster exists, and without it the next `up` begins again.
    record.write(&folder.record_file())?;
    Ok(record)
}

fn resume(folder: &Folder, stored: &Record, wishes: &Wishes, programs: &Programs) -> Result<Record, Error> {
    // Another `up` may have created the cluster since the wishes were first checked.
    let nodes = wishes.check_against(folder, stored)?;
    if programs.kubernetes().without_patch() != stored.kubernetes {
        return Err(Error::Unchangeable(format!("Kubernetes {}", stored.kubernetes)));
    }
    let port = wishes.api_port.unwrap_or(stored.api_port);
    let lifetime = wishes.certificate_lifetime.map(|lifetime| lifetime.as_secs()).or(stored.certificate_seconds);
    let mut record = Record {
        format: Record::format_for(stored.stock),
        api_port: port,
        certificate_seconds: lifetime,
        nodes,
        ..stored.clone()
    };
    if lock::holder(&folder.supervisor_lock())?.is_some() {
        let changes = [
            (port != stored.api_port, "--api-port"),
            (lifetime != stored.certificate_seconds, "--certificate-lifetime"),
        ];
        changes.into_iter().find(|(differs, _)| *differs).map_or(Ok(()), |(_, flag)| Err(Error::Running(flag)))?;
    } else {
        if port != stored.api_port {
            ports::check(port).map_err(|cause| Error::PortTaken { port, cause })?;
        }
        let (found, wrote) = (programs.version(Program::Etcd).clone(), stored.etcd.clone());
        // etcd opens the data of its own minor version and of the one before, and nothing else.
        if found.major != wrote.major || !(wrote.minor..=wrote.minor + 1).contains(&found.minor) {
            return Err(Error::OtherEtcd { found, wrote });
        }
        record.etcd = found;
    }
    if record != *stored {
        record.write(&folder.record_file())?;
    }
    Ok(record)
}

/// A network for the nodes that the host has no other use for: the one that they had, if it is still free.
async fn free_network(record: &Record, config: &InstallConfig) -> Result<Ipv4Net, Error> {
    let routed = async { Netlink::open()?.routed().await };
    let mut taken = routed.await.map_err(Error::system("read the host's routes"))?;
    taken.extend([config.ipv4_pod_network().0, config.ipv4_service_network()]);
    let network = addressing::choose_network(record.nodes.network, &taken, record.cluster_id.as_fields().0);
    network.ok_or(Error::NoFreeNetwork)
}

/// Takes nodes off the roster of a stopped cluster. What is left of them goes at its next start.
pub fn strike_off(folder: &Folder, nodes: Vec<String>) -> Result<(), Error> {
    amend_roster(folder, &Change::Remove(nodes))
}

/// Removes, stops or starts nodes of a stopped cluster, as from its next start.
pub fn amend_roster(folder: &Folder, change: &Change) -> Result<(), Error> {
    let _lock = Lock::try_take(&folder.lock())?.map_err(|holder| Error::Busy(holder.pid))?;
    let record = folder.record()?;
    Record { nodes: record.nodes.after(change, 0)?, ..record }.write(&folder.record_file())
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
