//! Keeps containerd, the kubelet, kube-proxy and the agent running inside a node, and reports on them.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::{FutureExt, join_all};
use garboard_host::socket::Listener;
use garboard_host::supervise::{self, State, Supervised};
use garboard_host::{files, pki, process};
use garboard_machines::local::KIND_LABEL;
use jiff::Timestamp;
use tokio::net::UnixStream;
use tokio::process::Command;
use tokio::sync::{Notify, watch};

use super::control::{self, Request};
use super::paths::{self, MAILBOX};
use super::{Description, Error, Guesthood, Machine, Report, Service, agent, failed, images, network, policies};

/// How often to look while something is awaited at boot.
const BRISK: Duration = Duration::from_millis(25);
const CALM: Duration = Duration::from_secs(2);
const RESTART_PATIENCE: Duration = Duration::from_secs(120);

/// Runs the services of the node that this process is in, until it is asked to end.
pub async fn services() -> Result<(), Error> {
    let termination = process::termination().map_err(failed("handle signals"))?;
    let (listener, requests) = (Listener::bind(&mail(paths::SOCKET))?, Listener::bind(Path::new(paths::CONTROL))?);
    // The agent tries again, and tells the cluster.
    if let Err(error) = crate::agent::recover(Path::new("/")) {
        tracing::warn!("cannot undo an interrupted change of configuration: {error}");
    }
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(5)).build();
    let Description { machine, has_cloud, .. } = Description::read(Path::new(MAILBOX))?;
    let node = Node {
        machine,
        has_cloud,
        report: watch::Sender::new(Report { boot_id: read(paths::BOOT_ID).trim().into(), ..Report::default() }),
        client: client.map_err(failed("set up its probes"))?,
    };
    drop_stale_certificates(&node.machine)?;
    node.look_at_certificates();

    let asked = Notify::new();
    let answer = || {
        asked.notify_one();
        serde_json::json!(*node.report.borrow()).to_string().into_bytes()
    };
    let children = Service::ALL.map(|service| Child { node: &node, service, stop: Notify::new() });
    let fulfil = async |request| match request {
        Request::Restart(service) => match children.iter().find(|child| child.service == service) {
            Some(child) => child.restart().await,
            None => Ok(()),
        },
        // Process 1 shuts the node down, and the supervisor boots it again.
        Request::Reboot => process::signal(1, process::Signal::TERM).map_err(|error| format!("cannot reboot: {error}")),
    };
    let work = async {
        tokio::join!(
            join_all(children.iter().map(Child::run)),
            images::keep_imported(&node.report, &asked),
            node.keep_looking(),
            listener.answer(answer),
            agent::keep_running(&node.machine.name, node.report.subscribe()),
            policies::keep_enforced(&node.machine, node.report.subscribe()),
            control::serve(&requests, fulfil),
        )
    };
    // Dropping a child kills it. None has anything to save, and the containers do not need them.
    tokio::select! {
        _ = work => {}
        () = termination => {}
    }
    Ok(())
}

fn guest_flags() -> Vec<String> {
    let Some(Guesthood { label, taints, .. }) = Guesthood::own() else { return Vec::new() };
    let taints = (!taints.is_empty()).then(|| format!("--register-with-taints={}", taints.join(",")));
    taints.into_iter().chain([format!("--node-labels={label}")]).collect()
}

fn mail(name: &str) -> PathBuf {
    Path::new(MAILBOX).join(name)
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap_or_default()
}

fn is_valid(certificate: &str) -> bool {
    pki::is_valid(&read(certificate), &read(mail(paths::AUTHORITY)), Timestamp::now())
}

/// One from an authority that has been replaced, or for an address that has, would pass for sound until it expired.
fn drop_stale_certificates(Machine { slot, addressing, .. }: &Machine) -> Result<(), Error> {
    let addresses = format!("{:?}", addressing.addresses_of(*slot));
    let has_moved = read(paths::ADDRESSES) != addresses;
    for (path, is_stale) in [(paths::CLIENT_CERTIFICATE, false), (paths::SERVING_CERTIFICATE, has_moved)] {
        if is_stale || !is_valid(path) {
            files::remove(Path::new(path))?;
        }
    }
    Ok(files::write(Path::new(paths::ADDRESSES), addresses.as_bytes())?)
}

struct Node {
    machine: Machine,
    has_cloud: bool,
    report: watch::Sender<Report>,
    client: reqwest::Client,
}

impl Node {
    fn look_at_certificates(&self) {
        self.report.send_modify(|report| {
            report.has_client_certificate = is_valid(paths::CLIENT_CERTIFICATE);
            report.has_serving_certificate = is_valid(paths::SERVING_CERTIFICATE);
        });
    }

    async fn keep_looking(&self) {
        let (began, mut silences) = (tokio::time::Instant::now(), 0u64);
        loop {
            self.look_at_certificates();
            let report = self.report.borrow().clone();
            if report.is_ready(Service::KubeProxy) {
                // Until DNS is up questions get lost, and waiting for their answers would only delay the next.
                let patience = if report.resolves { CALM } else { 4 * BRISK + began.elapsed().min(60 * CALM) / 100 };
                silences =
                    if network::resolves(self.machine.addressing.dns(), patience).await { 0 } else { silences + 1 };
                self.report.send_modify(|report| report.resolves = silences == 0 || (report.resolves && silences < 3));
            }
            let is_settled = report.lack(&self.machine.name).is_none();
            tokio::time::sleep(if is_settled { CALM } else { (began.elapsed() / 200).clamp(BRISK, CALM) }).await;
        }
    }

    async fn answers(&self, port: u16) -> bool {
        let reply = self.client.get(format!("http://127.0.0.1:{port}/healthz")).send().await;
        reply.is_ok_and(|reply| reply.status().is_success())
    }
}

struct Child<'a> {
    node: &'a Node,
    service: Service,
    /// Ends it, to start it again.
    stop: Notify,
}

impl Child<'_> {
    /// Each would start sooner, fail, and then back off for longer than it now waits.
    async fn run(&self) {
        let mut reports = self.node.report.subscribe();
        match self.service {
            Service::Containerd => {}
            Service::Kubelet => {
                drop(
                    reports.wait_for(|report| report.is_ready(Service::Containerd) && images::has_tried(report)).await,
                );
                while !mail(paths::BOOTSTRAP_KUBECONFIG).exists() {
                    tokio::time::sleep(BRISK).await;
                }
                // While it waits for its certificate every other call of its fails, so it does better to start afresh.
                if !reports.borrow().has_client_certificate {
                    supervise::supervise(self, reports.wait_for(|report| report.has_client_certificate).map(drop))
                        .await;
                }
            }
            Service::KubeProxy => drop(reports.wait_for(|report| report.has_client_certificate).await),
        }
        loop {
            supervise::supervise(self, self.stop.notified()).await;
        }
    }

    async fn restart(&self) -> Result<(), String> {
        let mut reports = self.node.report.subscribe();
        let pid = |report: &Report| report.services.get(&self.service).and_then(|state| state.pid);
        let old = pid(&reports.borrow());
        self.stop.notify_one();
        let is_back = reports.wait_for(|report| report.is_ready(self.service) && pid(report) != old);
        tokio::time::timeout(RESTART_PATIENCE, is_back).await.map(drop).map_err(|_| {
            let log = format!("{}/{}", self.node.machine.name, self.name());
            format!("{} is not ready after its restart; see `garboard logs {log}`", self.name())
        })
    }
}

impl Supervised for Child<'_> {
    fn name(&self) -> &str {
        self.service.name()
    }

    fn log(&self) -> PathBuf {
        Path::new(paths::LOGS).join(format!("{}.log", self.name()))
    }

    fn command(&self) -> io::Result<Command> {
        let Machine { slot, addressing, .. } = &self.node.machine;
        let mut command = Command::new(Path::new(paths::PROGRAMS).join(self.name()));
        command.envs([super::FRUGAL_GO]);
        match self.service {
            Service::Containerd => command.args(["--config", paths::CONTAINERD_CONFIG]),
            Service::Kubelet => {
                command.args(self.node.has_cloud.then_some("--cloud-provider=external")).args(guest_flags()).args([
                    format!("--config={}", paths::KUBELET_CONFIG),
                    format!("--kubeconfig={}", paths::KUBELET_KUBECONFIG),
                    format!("--bootstrap-kubeconfig={MAILBOX}/{}", paths::BOOTSTRAP_KUBECONFIG),
                    format!(
                        "--node-ip={}",
                        Vec::from_iter(addressing.addresses_of(*slot).iter().map(|it| it.addr().to_string())).join(",")
                    ),
                    format!("--node-labels={KIND_LABEL}=real"),
                ])
            }
            Service::KubeProxy => command
                .arg(format!("--kubeconfig={MAILBOX}/{}", paths::PROXY_KUBECONFIG))
                .arg(format!("--cluster-cidr={}", addressing.pods))
                // By default it goes by the Node, which may still have the address of an earlier boot.
                .arg(format!("--nodeport-addresses={}", addressing.machines))
                // The default of a second between syncs is for clusters of thousands of Services.
                .arg("--iptables-min-sync-period=100ms")
                // The last two are the host's to set.
                .args(["--proxy-mode=nftables", "--conntrack-max-per-core=0", "--oom-score-adj=0"]),
        };
        Ok(command)
    }

    async fn probe(&self) -> bool {
        match self.service {
            Service::Containerd => UnixStream::connect(paths::CONTAINERD_SOCKET).await.is_ok(),
            Service::Kubelet => self.node.answers(10248).await,
            Service::KubeProxy => self.node.answers(10256).await,
        }
    }

    fn report(&self, state: &State) {
        self.node.report.send_modify(|report| drop(report.services.insert(self.service, state.clone())));
    }
}
