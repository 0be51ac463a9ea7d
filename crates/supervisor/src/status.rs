//! Whether a cluster is ready, and if not, why.

mod cloud;
mod nodes;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::time::Duration;

use garboard_api::config::{ClusterOperator, ClusterVersion, Condition};
use garboard_api::{conditions, stored};
use garboard_cluster::{ApiError, Client, Name};
use garboard_host::supervise::State;
use garboard_host::{lock, socket};
use garboard_machines::local::KIND_LABEL;
use k8s_openapi::api::core::v1::Node;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::Api;
use kube::api::ListParams;
use serde::Serialize;

pub use self::nodes::NodeStatus;
use crate::nodes::{ROUTER_AUTHORITY, ROUTER_NAME};
use crate::snapshot::{RouterState, Snapshot};
use crate::{Error, Folder, Process, Record, credentials};

/// After this many, another attempt is unlikely to go better.
const HOPELESS_STARTS: u32 = 4;

/// The answer of `status`. It serialises to that command's JSON.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The last part of `dir`.
    pub name: String,
    /// The cluster's folder.
    pub dir: String,
    /// The administrator's kubeconfig.
    pub kubeconfig: String,
    /// Where the API server is.
    pub api_url: String,
    /// The minor version of Kubernetes.
    pub kubernetes: String,
    /// The cluster release's version, if the API server answers.
    pub version: Option<String>,
    /// Whether the supervisor runs.
    pub running: bool,
    /// Whether every process serves and the platform release is applied.
    pub serving: bool,
    /// Whether the cluster release is applied as well, and every node is ready.
    pub ready: bool,
    /// Whether it will not become ready until somebody acts.
    pub stuck: bool,
    /// The processes that run now.
    pub processes: Vec<Running>,
    /// The local nodes.
    pub nodes: Vec<NodeStatus>,
    /// Whether pods are held to their resource limits. Absent unless real nodes run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limits_enforced: Option<bool>,
    /// Where Routes are served. Absent unless real nodes run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub routes: Option<Routes>,
    /// The kinds that are accepted, and that nothing acts on. Known once the cluster is ready.
    pub only_stored: Vec<String>,
    /// Why it is not ready.
    pub waiting_for: Vec<String>,
    /// What is wrong without keeping it from being ready.
    pub warnings: Vec<String>,
    /// The nodes that are off the roster and not yet gone, if that is known.
    #[serde(skip)]
    leaving: Option<BTreeSet<String>>,
}

/// How the host reaches Routes.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Routes {
    /// Generated hosts are under it.
    pub domain: String,
    /// On 127.0.0.1.
    pub http_port: u16,
    /// The same.
    pub https_port: u16,
    /// The file with the authority of the default certificate.
    pub authority: String,
}

/// A running process.
#[derive(Clone, Debug, Serialize)]
pub struct Running {
    /// Its name, as `logs` takes it.
    pub name: String,
    /// Its id.
    pub pid: u32,
    /// Whether its last probe passed.
    pub ready: bool,
    /// How often the supervisor has had to start it again.
    pub restarts: u32,
}

impl Running {
    fn of(name: &str, state: &State) -> Option<Self> {
        Some(Self { name: name.into(), pid: state.pid?, ready: state.is_ready, restarts: state.restarts })
    }
}

/// What the API server says.
struct Reports {
    /// Absent on a cluster of Kubernetes alone.
    platform: Option<(ClusterVersion, [ClusterOperator; 2])>,
    nodes: Vec<Node>,
    /// Looked into only while a node waits for the cloud controller.
    cloud: cloud::Delay,
}

/// Looks at one cluster, as often as asked.
pub struct Inspector {
    folder: Folder,
    record: Record,
    client: Option<Client>,
}

impl Inspector {
    /// For the cluster that must be in `folder`.
    pub fn new(folder: Folder) -> Result<Self, Error> {
        Ok(Self { record: folder.record()?, folder, client: None })
    }

    /// The cluster as it is now.
    pub async fn status(&mut self) -> Result<Status, Error> {
        // A start may move the nodes' network, and another command may change the nodes.
        self.record = self.folder.record().unwrap_or_else(|_| self.record.clone());
        let mut status = Status::unready(&self.folder, &self.record);
        let Some(holder) = lock::holder(&self.folder.supervisor_lock())? else {
            status.waiting_for.push("the cluster is stopped; start it with `garboard up`".into());
            return Ok(status);
        };
        let answer = socket::ask(&self.folder.supervisor_socket()).await.ok();
        let snapshot: Option<Snapshot> = answer.and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let supervisor =
            |pid| Running { name: Process::SUPERVISOR.into(), pid, ready: snapshot.is_some(), restarts: 0 };
        status.running = true;
        status.processes.extend(holder.pid.map(supervisor));
        let Some(snapshot) = snapshot else {
            status.waiting_for.push("the supervisor does not answer".into());
            return Ok(status);
        };
        status.judge_processes(&snapshot);
        status.list_node_processes(&snapshot);
        if snapshot.is_bootstrapped && snapshot.is_ready(Process::KubeApiserver) {
            match self.reports().await {
                Ok(reports) => {
                    status.judge_reports(&reports);
                    status.judge_nodes(&snapshot, &reports.nodes, &reports.cloud);
                }
                Err(cause) => status.waiting_for.push(cause),
            }
        }
        if let Some(RouterState { domain, ports: [http_port, https_port], process, fault }) = snapshot.router {
            let authority = self.folder.pki().certificate(ROUTER_AUTHORITY).to_string_lossy().into_owned();
            status.routes = Some(Routes { domain, http_port, https_port, authority });
            status.processes.extend(Running::of(ROUTER_NAME, &process));
            status.warnings.extend(fault.map(|fault| format!("Routes are not served as they now are: {fault}")));
        }
        if status.ready && !self.record.stock {
            status.only_stored = self.only_stored().await.unwrap_or_default();
            status.only_stored.extend(status.routes.is_none().then(|| "routes.route.openshift.io".into()));
        }
        Ok(status)
    }

    async fn only_stored(&self) -> Option<Vec<String>> {
        let (crds, labelled) =
            (Api::<CustomResourceDefinition>::all(self.client.clone()?), ListParams::default().labels(stored::LABEL));
        let list = tokio::time::timeout(Duration::from_secs(5), crds.list_metadata(&labelled)).await.ok()?.ok()?;
        Some(list.into_iter().filter_map(|crd| crd.metadata.name).collect())
    }

    async fn reports(&mut self) -> Result<Reports, String> {
        let client = match self.client.take() {
            Some(client) => client,
            None => self.folder.credentials().client(credentials::ADMIN).await.map_err(|error| error.to_string())?,
        };
        let (versions, operators) = (Api::<ClusterVersion>::all(client.clone()), Api::all(client.clone()));
        let [base, platform] = [Name::Base, Name::Platform].map(|name| operators.get(name.operator()));
        let (nodes, local) = (Api::<Node>::all(client.clone()), ListParams::default().labels(KIND_LABEL));
        let all = async {
            let platform = async {
                let all = async { futures::try_join!(versions.get("version"), base, platform) };
                if self.record.stock { Ok(None) } else { all.await.map(|(version, a, b)| Some((version, [a, b]))) }
            };
            let (platform, nodes) = futures::try_join!(platform, nodes.list(&local))?;
            let awaits_cloud = nodes.iter().any(|node| cloud::taint(node).is_some());
            let cloud = if awaits_cloud { cloud::delay(&client).await? } else { cloud::Delay::default() };
            Ok::<_, kube::Error>(Reports { platform, nodes: nodes.items, cloud })
        };
        let answer =
            tokio::time::timeout(Duration::from_secs(5), all).await.map_err(|_| "the API server does not answer")?;
        let reports = answer.map_err(|error| ApiError::from(error).to_string())?;
        self.client = Some(client);
        Ok(reports)
    }
}

impl Status {
    fn unready(folder: &Folder, record: &Record) -> Self {
        let text = |path: PathBuf| path.to_string_lossy().into_owned();
        Self {
            name: folder.name(),
            dir: text(folder.path().into()),
            kubeconfig: text(folder.kubeconfig()),
            api_url: record.api_url(),
            kubernetes: record.kubernetes.to_string(),
            version: None,
            running: false,
            serving: false,
            ready: false,
            stuck: false,
            processes: Vec::new(),
            nodes: record.nodes.nodes().map(|(kind, slot)| NodeStatus::unready(kind, slot, &record.nodes)).collect(),
            limits_enforced: None,
            routes: None,
            only_stored: Vec::new(),
            waiting_for: Vec::new(),
            warnings: Vec::new(),
            leaving: None,
        }
    }

    /// Names a process only if what it needs is ready, so that causes are not buried under their effects.
    fn judge_processes(&mut self, snapshot: &Snapshot) {
        for process in snapshot.expected() {
            let (name, state) = (process.name(), snapshot.processes.get(&process).cloned().unwrap_or_default());
            self.processes.extend(Running::of(name, &state));
            self.stuck |= state.failed_starts >= HOPELESS_STARTS;
            self.waiting_for.extend(state.complaint(name).filter(|_| snapshot.may_start(process)));
        }
        if snapshot.is_ready(Process::KubeApiserver) && !snapshot.is_bootstrapped {
            self.stuck |= snapshot.is_stuck;
            self.waiting_for.push("the platform release is not applied yet".into());
            self.waiting_for.extend(snapshot.hindrances.iter().cloned());
        }
        if snapshot.version != garboard_release::VERSION {
            self.warnings.push(format!(
                "Garboard {} runs this cluster; `down` and `up` move it to this version",
                snapshot.version
            ));
        }
    }

    fn judge_reports(&mut self, reports: &Reports) {
        let Some((version, operators)) = &reports.platform else {
            (self.serving, self.ready) = (self.waiting_for.is_empty(), self.waiting_for.is_empty());
            return;
        };
        for operator in operators {
            let conditions = operator.status.as_ref().map_or(&[][..], |status| &status.conditions);
            if !conditions::is_true(conditions, "Available") {
                let name = operator.metadata.name.as_deref().unwrap_or_default();
                let why = lines(conditions, "Available").next().unwrap_or_else(|| "it has not reported yet".into());
                self.waiting_for.push(format!("cluster operator {name} is not available: {why}"));
            }
        }
        let Some(status) =
            version.status.as_ref().filter(|s| Some(s.observed_generation) >= version.metadata.generation)
        else {
            self.waiting_for.push("ClusterVersion has not been acted on yet".into());
            return;
        };
        self.version = Some(status.desired.version.clone());
        self.serving = self.waiting_for.is_empty();

        let conditions = &status.conditions;
        let failures = lines(conditions, "Failing").filter(|line| !line.ends_with("preventing progress:"));
        if conditions::is_true(conditions, "Available") && !conditions::is_true(conditions, "Progressing") {
            self.warnings.extend(failures);
        } else {
            self.waiting_for.extend(lines(conditions, "Progressing").chain(failures));
            let reason = conditions::find(conditions, "Failing").and_then(|failing| failing.reason.as_deref());
            self.stuck |= self.serving && reason == Some("UpdatePayloadResourceInvalid");
        }
        self.ready = self.waiting_for.is_empty();
    }
}

/// The lines of a condition's message, without their bullets.
fn lines<'a>(conditions: &'a [Condition], type_: &str) -> impl Iterator<Item = String> + use<'a> {
    let message = conditions::find(conditions, type_).and_then(|condition| condition.message.as_deref());
    message.into_iter().flat_map(str::lines).map(|line| line.trim_start_matches("* ").to_owned())
}
