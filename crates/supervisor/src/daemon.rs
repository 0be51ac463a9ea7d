//! The supervisor process.

use std::io;
use std::net::Ipv4Addr;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use futures::future::{Either, OptionFuture, join_all};
use garboard_host::lock::Lock;
use garboard_host::socket::Listener;
use garboard_host::supervise::{self, State, Supervised};
use garboard_host::{files, ports, process};
use garboard_platform::Hindrance;
use jiff::Timestamp;
use tokio::net::TcpStream;
use tokio::process::Command;
use tokio::sync::watch;

use crate::commands::{ETCD_SOCKET, Layout, Ports};
use crate::folder::read_json;
use crate::networks::Networks;
use crate::nodes::cloud::Keys;
use crate::nodes::{self, Footprint, Ground, Shared};
use crate::probe::Probe;
use crate::roster::Roster;
use crate::snapshot::Snapshot;
use crate::{Error, Folder, ImageStore, Inputs, Process, Record, credentials};

/// Apart from the range of API servers, whose ports are free while their clusters are stopped.
const PRIVATE_PORTS: Range<u16> = 25000..30000;
const PLATFORM_PATIENCE: Duration = Duration::from_secs(15);
const SLOW_BOOTSTRAP: Duration = Duration::from_secs(10);
const CERTIFICATE_CHECK: Duration = Duration::from_secs(60);

/// Keeps the cluster in `folder` running until this process is asked to end.
pub async fn supervise(folder: Folder) -> Result<(), Error> {
    let termination = process::termination().map_err(Error::system("handle signals"))?;
    let _lock = Lock::try_take(&folder.supervisor_lock())?.map_err(|holder| Error::Busy(holder.pid))?;
    let listener = Listener::bind(&folder.supervisor_socket())?;
    let record = folder.record()?;
    let config = Inputs::stored(&folder)?.config(&record.name)?;
    let layout = Layout {
        programs: read_json(&folder.programs())?,
        ports: Ports {
            api: record.api_port,
            others: ports::pick(PRIVATE_PORTS).ok_or(Error::NoFreePort(PRIVATE_PORTS.start, PRIVATE_PORTS.end))?,
        },
        networks: Networks::of(&config, &record),
        has_cloud: config.has_local_cloud(),
        is_stock: record.stock,
        domain: config.apps_domain(),
        certificate_seconds: record.certificate_seconds,
        folder,
    };
    layout.files().iter().try_for_each(|(path, content)| files::write(path, content.as_bytes()))?;

    let folder = layout.folder.clone();
    let outcome = async {
        let ground =
            OptionFuture::from(layout.networks.addressing.map(|addressing| Ground::prepare(&layout, addressing)));
        let (ground, roster) = (ground.await.transpose()?, watch::Sender::new(record.nodes.clone()));
        let daemon = Daemon { layout, record, ground, roster, snapshot: watch::Sender::default() };
        tokio::select! {
            biased;
            outcome = daemon.run(termination) => outcome,
            () = listener.answer(|| daemon.answer()) => Ok(()),
        }
    };
    let outcome = outcome.await;
    outcome.and(OptionFuture::from(Footprint::of(&folder).as_ref().map(|it| it.clear(&folder))).await.unwrap_or(Ok(())))
}

/// A command for `program`, which cannot outlive this process.
pub(crate) fn tied_command(folder: &Folder, program: &Path) -> Command {
    let mut command = Command::new(process::own_binary());
    command.args(["run", "child", "--parent", &std::process::id().to_string(), "--roll"]);
    command.arg(folder.children_roll()).arg("--").arg(program);
    command
}

struct Daemon {
    layout: Layout,
    record: Record,
    ground: Option<Ground>,
    roster: watch::Sender<Roster>,
    snapshot: watch::Sender<Snapshot>,
}

impl Daemon {
    /// A command that changes the nodes writes the record and then asks how things stand, which is the cue to read it.
    fn answer(&self) -> Vec<u8> {
        if let Ok(Record { nodes, .. }) = Record::read(&self.layout.folder.record_file()) {
            self.roster.send_if_modified(|roster| std::mem::replace(roster, nodes.clone()) != nodes);
        }
        serde_json::json!(*self.snapshot.borrow()).to_string().into_bytes()
    }

    fn shared(&self) -> Shared<'_> {
        Shared { layout: &self.layout, record: &self.record, roster: &self.roster, snapshot: &self.snapshot }
    }

    /// Runs the processes, and all of them anew whenever a certificate has been reissued.
    async fn run(&self, termination: impl Future<Output = ()>) -> Result<(), Error> {
        let mut termination = std::pin::pin!(termination);
        loop {
            let has_system_images = self.snapshot.borrow().has_system_images;
            self.snapshot.send_replace(Snapshot {
                has_system_images,
                is_stock: self.record.stock,
                version: garboard_release::VERSION.into(),
                without_limits: self.ground.as_ref().and_then(Ground::without_limits),
                without_ipv6: self.layout.networks.lacks_ipv6,
                ..Snapshot::default()
            });
            self.layout.folder.clear_mailboxes()?;
            let certificates = self.ensure_credentials()?;
            let child = |process| Ok(Child { daemon: self, process, probe: Probe::new(&self.layout, process)? });
            let children = self.snapshot.borrow().expected().map(child).collect::<Result<Vec<_>, Error>>()?;
            let stop = watch::Sender::new(false);
            let decide = async {
                let mut stopping = stop.subscribe();
                let goes_on = tokio::select! {
                    () = &mut termination => Ok(false),
                    () = self.await_reissue(&certificates) => Ok(true),
                    Err(error) = self.keep_bootstrapped() => Err(error),
                    Err(error) = nodes::simulate(self.shared()) => Err(error),
                    _ = stopping.wait_for(|stop| *stop) => Ok(false),
                };
                tracing::info!("stopping the processes");
                stop.send_replace(true);
                goes_on
            };
            let nodes = OptionFuture::from(self.ground.as_ref().map(|ground| ground.run(self.shared(), &stop)));
            let (goes_on, _, nodes) =
                tokio::join!(decide, join_all(children.iter().map(|child| child.run(&stop))), nodes);
            nodes.transpose()?;
            if !goes_on? {
                return Ok(());
            }
        }
    }

    fn ensure_credentials(&self) -> Result<String, Error> {
        let (Layout { folder, networks, has_cloud, .. }, now) = (&self.layout, Timestamp::now());
        let mut certificates = credentials::ensure(folder, &self.record, &networks.services, now)?;
        if *has_cloud || networks.addressing.is_some() {
            certificates += &Keys::ensure(folder, &self.record, now)?.certificates();
        }
        Ok(certificates)
    }

    async fn await_reissue(&self, certificates: &str) {
        loop {
            tokio::time::sleep(CERTIFICATE_CHECK).await;
            match self.ensure_credentials() {
                Ok(current) if current != certificates => return tracing::info!("certificates have been reissued"),
                Ok(_) => {}
                Err(error) => tracing::warn!("cannot check the certificates: {error}"),
            }
        }
    }

    async fn until(&self, holds: impl Fn(&Snapshot) -> bool) {
        self.shared().until(holds).await;
    }

    /// A `platform` that stays unready may have lost its permissions, which only bootstrap can give back.
    async fn keep_bootstrapped(&self) -> Result<(), Error> {
        let is_ready = |snapshot: &Snapshot| snapshot.is_ready(Process::Platform);
        self.assemble_images().await?;
        self.bootstrap().await?;
        if self.record.stock {
            return std::future::pending().await;
        }
        loop {
            self.until(|snapshot| !is_ready(snapshot)).await;
            if tokio::time::timeout(PLATFORM_PATIENCE, self.until(is_ready)).await.is_err() {
                self.bootstrap().await?;
            }
        }
    }

    /// The releases name them by digest, so they come first, while the API server starts. Only once, since the
    /// programs on disk may have been replaced by the time that certificates are reissued.
    async fn assemble_images(&self) -> Result<(), Error> {
        if !self.snapshot.borrow().has_system_images {
            let programs = self.ground.as_ref().map(|ground| ground.programs.clone());
            ImageStore::of(&self.layout.folder).ensure_system_images(programs, self.layout.has_cloud).await?;
            self.snapshot.send_modify(|snapshot| snapshot.has_system_images = true);
        }
        Ok(())
    }

    async fn bootstrap(&self) -> Result<(), Error> {
        let (folder, record) = (self.layout.folder.clone(), self.record.clone());
        let load = move || {
            let inputs = Inputs::stored(&folder)?;
            if record.stock {
                inputs.stock_tasks(&record).map(Either::Left)
            } else {
                inputs.sources(&record).map(Either::Right)
            }
        };
        let loaded = tokio::task::spawn_blocking(load).await.map_err(Error::system("load the releases"))??;
        let client = self.layout.folder.credentials().client(credentials::ADMIN).await;
        let client = client.map_err(Error::system("bootstrap"))?;
        // The API server takes writes a second before it calls itself ready, and mostly waits in that second.
        self.until(|snapshot| snapshot.processes.get(&Process::KubeApiserver).is_some_and(|state| state.pid.is_some()))
            .await;
        while TcpStream::connect((Ipv4Addr::LOCALHOST, self.record.api_port)).await.is_err() {
            tokio::time::sleep(Duration::from_millis(50)).await;
        }

        let began = Instant::now();
        let hindered = |hindrances: Vec<Hindrance>| {
            self.snapshot.send_modify(|snapshot| {
                snapshot.is_bootstrap_slow = began.elapsed() > SLOW_BOOTSTRAP;
                snapshot.is_stuck = hindrances.iter().any(|hindrance| hindrance.is_final);
                snapshot.hindrances = hindrances.into_iter().map(|hindrance| hindrance.message).collect();
            });
        };
        match loaded {
            Either::Left(tasks) => {
                self.until(|snapshot| snapshot.is_ready(Process::KubeApiserver)).await;
                garboard_platform::apply(client, &tasks, &hindered).await;
            }
            Either::Right(sources) => {
                garboard_platform::bootstrap(client, self.layout.folder.releases(sources), &hindered).await
            }
        }
        hindered(Vec::new());
        tracing::info!("the platform release is applied");
        self.snapshot.send_modify(|snapshot| snapshot.is_bootstrapped = true);
        Ok(())
    }
}

struct Child<'a> {
    daemon: &'a Daemon,
    process: Process,
    probe: Probe,
}

impl Child<'_> {
    async fn run(&self, stop: &watch::Sender<bool>) {
        let stopping = async || drop(stop.subscribe().wait_for(|stop| *stop).await);
        tokio::select! {
            biased;
            () = stopping() => return,
            () = self.daemon.until(|snapshot| snapshot.may_start(self.process)) => {}
        }
        let its_turn = async {
            stopping().await;
            self.daemon.until(|snapshot| snapshot.may_stop(self.process)).await;
        };
        supervise::supervise(self, its_turn).await;
    }

    fn folder(&self) -> &Folder {
        &self.daemon.layout.folder
    }

    fn is_first_start_of_etcd(&self) -> bool {
        self.process == Process::Etcd && self.folder().first_start().exists()
    }
}

impl Supervised for Child<'_> {
    fn name(&self) -> &str {
        self.process.name()
    }

    fn log(&self) -> PathBuf {
        self.folder().log(self.name())
    }

    fn command(&self) -> io::Result<Command> {
        // Killed before it has stored its own membership, etcd would never elect a leader. It holds nothing yet.
        if self.is_first_start_of_etcd() {
            files::remove(&self.folder().etcd()).map_err(io::Error::other)?;
        }
        // One that was killed has left it, and would find it in use.
        if self.process == Process::Etcd {
            files::remove(&self.folder().run(ETCD_SOCKET)).map_err(io::Error::other)?;
        }
        let (program, arguments) = self.daemon.layout.command(self.process);
        let mut command = tied_command(self.folder(), &program);
        command.args(arguments).current_dir(self.folder().run(""));
        command.envs(self.daemon.layout.environment(self.process));
        // These would configure the programs behind the command line's back.
        let is_meddling =
            |name: &str| ["ETCD_", "KUBERNETES_", "KUBECONFIG"].iter().any(|start| name.starts_with(start));
        for (name, _) in std::env::vars_os().filter(|(name, _)| is_meddling(&name.to_string_lossy())) {
            command.env_remove(name);
        }
        Ok(command)
    }

    async fn probe(&self) -> bool {
        let marker = self.folder().first_start();
        // The marker must be gone for good before the API server can store anything.
        let clear = || files::remove(&marker).and_then(|()| files::sync_parent(&marker)).is_ok();
        self.probe.passes().await && (!self.is_first_start_of_etcd() || clear())
    }

    fn report(&self, state: &State) {
        self.daemon.snapshot.send_modify(|snapshot| drop(snapshot.processes.insert(self.process, state.clone())));
    }
}
