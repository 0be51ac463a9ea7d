//! What a HostedCluster reports.

mod versions;

use garboard_api::NameReference;
use garboard_api::conditions::{self, time};
use garboard_api::config::ConditionStatus::{self, False, True, Unknown};
use garboard_api::hypershift::{GuestReport, HostedCluster, HostedClusterStatus};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde_json::{Value, json};

pub(crate) use self::versions::unfinished;
use crate::credentials::{ADMIN, CUSTOM_ADMIN};
use crate::object::{Id, Kind, Live, Place};
use crate::pause::Pause;
use crate::publishing::API_SERVER;
use crate::release::Pinned;
use crate::rollout::Standing;
use crate::{Fault, Plan, claim, publishing, shared};

/// The key in the status that names the control plane's namespace.
pub const NAMESPACE_KEY: &str = "controlPlaneNamespace";

/// The conditions that only a [`Fault`] makes False.
pub const VALIDITIES: [&str; 6] = [
    "SupportedHostedCluster",
    "ValidConfiguration",
    "PlatformCredentialsFound",
    "ValidReleaseImage",
    "ValidReleaseInfo",
    "ValidHostedControlPlaneConfiguration",
];

/// What a pass has found.
pub struct Findings<'a> {
    /// The cluster.
    pub cluster: &'a HostedCluster,
    /// Its control plane's namespace, which is empty until it has one.
    pub place: Place<'a>,
    /// Its objects.
    pub live: &'a Live,
    /// The release that its plane has.
    pub release: Option<&'a Pinned>,
    /// Whether the one in its spec is still being read.
    pub is_reading_release: bool,
    /// The last plan, if the pass got that far.
    pub plan: Option<&'a Plan>,
    /// What stands in the way.
    pub fault: Option<&'a Fault>,
    /// The request that failed, if any did.
    pub failure: Option<&'a str>,
    /// Why its endpoint takes no connection, if it was tried and does not.
    pub unreachable: Option<&'a str>,
    /// The time.
    pub now: Timestamp,
}

/// What the guest last said of itself.
pub fn report(cluster: &HostedCluster, place: Place<'_>, live: &Live) -> GuestReport {
    let plane = live.get(&place.id(Kind::CONTROL_PLANE, claim::key(cluster).1));
    serde_json::from_value(plane["status"]["guest"].clone()).unwrap_or_default()
}

/// Whether that condition is True.
pub fn holds(status: Option<&HostedClusterStatus>, type_: &str) -> bool {
    status.iter().flat_map(|status| &status.conditions).any(|it| it.type_ == type_ && it.status == "True")
}

/// A reason and a message, if something is lacking.
type Lack = Option<(&'static str, String)>;

struct Conditions<'a> {
    list: &'a mut Vec<Condition>,
    generation: Option<i64>,
    now: Timestamp,
}

impl Conditions<'_> {
    fn set(&mut self, type_: &str, status: impl Into<ConditionStatus>, reason: &str, message: &str) {
        let (status, place) = (format!("{:?}", status.into()), self.list.iter().position(|it| it.type_ == type_));
        let unchanged = place.and_then(|place| self.list.get(place)).filter(|old| old.status == status);
        let new = Condition {
            last_transition_time: unchanged.map_or_else(|| time(self.now), |old| old.last_transition_time.clone()),
            observed_generation: self.generation,
            type_: type_.into(),
            status,
            reason: reason.into(),
            message: message.into(),
        };
        match place.and_then(|place| self.list.get_mut(place)) {
            Some(old) => *old = new,
            None => self.list.push(new),
        }
    }

    fn unless(&mut self, type_: &str, lack: &Lack, otherwise: &str) {
        let (reason, message) = lack.as_ref().map_or(("AsExpected", otherwise), |(reason, message)| (reason, message));
        self.set(type_, lack.is_none(), reason, message);
    }
}

impl Findings<'_> {
    fn standings(&self) -> Vec<Standing> {
        if let Some(plan) = self.plan.filter(|plan| !plan.standings.is_empty()) {
            return plan.standings.clone();
        }
        let workloads = self.live.of(self.place).filter(|(id, _)| id.kind.is_workload());
        let shared = shared::is_tenant(self.cluster).then(|| shared::standing(self.place.owner, self.live));
        workloads.map(|(id, workload)| Standing::of(id, workload)).chain(shared).collect()
    }

    fn beside(&self, ending: &str) -> Option<String> {
        let (namespace, name) = claim::key(self.cluster);
        Some(format!("{name}-{ending}"))
            .filter(|name| self.live.is_of(&Id::new(Kind::SECRET, namespace, name), self.place.owner))
    }

    /// The cluster's status.
    pub fn status(&self) -> HostedClusterStatus {
        let Self { cluster, place, live, now, .. } = *self;
        let (report, standings) = (report(cluster, place, live), self.standings());
        let mut status = cluster.status.clone().unwrap_or_default();
        status.control_plane_endpoint = publishing::endpoint(cluster, place, live).or(status.control_plane_endpoint);
        status.kubeconfig =
            self.beside(ADMIN).map(|name| NameReference { name, ..NameReference::default() }).or(status.kubeconfig);
        status.extra.remove("customKubeconfig");
        status.extra.extend(self.beside(CUSTOM_ADMIN).map(|name| ("customKubeconfig".into(), json!({ "name": name }))));
        status.extra.extend((!place.namespace.is_empty()).then(|| (NAMESPACE_KEY.into(), place.namespace.into())));
        let is_planned = self.plan.is_some_and(|plan| !plan.standings.is_empty());
        let pending = Vec::from_iter(standings.iter().filter(|it| !it.is_rolled_out).map(|it| it.name.as_str()));
        if let Some(release) = self.release {
            let is_rolled_out = is_planned && pending.is_empty();
            let is_applied = report.release_image.as_ref() == Some(&release.image) && report.is_applied == Some(true);
            versions::record(
                &mut status,
                release,
                [is_rolled_out, is_rolled_out && is_applied],
                cluster.metadata.generation,
                now,
            );
        }
        let progress = unfinished(&status).map(|version| match pending.first() {
            Some(component) => format!("Working towards {version}: waiting for {component}"),
            None => format!("Working towards {version}: waiting for the guest to apply it"),
        });

        let mut conditions = Conditions { list: &mut status.conditions, generation: cluster.metadata.generation, now };
        self.set_availability(&mut conditions, &standings, &report);
        self.set_validity(&mut conditions, progress);
        mirror_guest(&mut conditions, &report);
        status
    }

    fn set_availability(&self, conditions: &mut Conditions<'_>, standings: &[Standing], report: &GuestReport) {
        let namespace = self.place.namespace;
        let lack = |is_lacking: bool, reason, message: &str| is_lacking.then(|| (reason, message.to_owned()));
        let component = |name: &str, reason| {
            let is_available = standings.iter().any(|it| it.name == name && it.is_available);
            lack(!is_available, reason, &format!("Waiting for {name}; see `oc get pods -n {namespace}`"))
        };
        let is_published = publishing::endpoint(self.cluster, self.place, self.live).is_some();
        let infrastructure = lack(
            !is_published,
            "WaitingOnInfrastructureReady",
            "Waiting for the Service kube-apiserver to be published",
        );
        let (etcd, api_server) =
            (component("etcd", "EtcdWaitingForQuorum"), component(API_SERVER, "WaitingForAvailable"));
        let others = standings.iter().find_map(|it| component(&it.name, "ComponentsNotAvailable"));
        let unserved = lack(
            report.is_served != Some(true),
            "ComponentsNotAvailable",
            "Waiting for base and platform to serve the guest",
        );
        let was_available = holds(self.cluster.status.as_ref(), "Available");
        let lacks = [
            infrastructure.clone(),
            lack(self.beside(ADMIN).is_none(), "KubeconfigWaitingForCreate", "Waiting for the kubeconfig"),
            etcd.clone(),
            api_server.clone(),
            self.unreachable.map(|cause| ("KASLoadBalancerNotReachable", cause.to_owned())),
            others.or(unserved).filter(|_| !was_available),
        ];
        let first = lacks.into_iter().flatten().next();
        // What keeps a plane from being made says more than what it then lacks.
        let first = first.map(|(reason, message)| (reason, self.fault.map_or(message, |fault| fault.message.clone())));
        conditions.unless("Available", &first, "The hosted control plane is available");
        conditions.unless("InfrastructureReady", &infrastructure, "");
        conditions.unless("EtcdAvailable", &etcd, "");
        conditions.unless("KubeAPIServerAvailable", &api_server, "");
        conditions.set(
            "IgnitionEndpointAvailable",
            False,
            "NotServed",
            "Nodes join with a kubeconfig; see `garboard hosted join`",
        );

        let short = standings
            .iter()
            .filter(|it| it.unavailable > 0)
            .map(|it| format!("{} lacks {} replicas", it.name, it.unavailable));
        let short = Vec::from_iter(short).join("; ");
        conditions.set(
            "Degraded",
            !short.is_empty(),
            if short.is_empty() { "AsExpected" } else { "UnavailableReplicas" },
            &short,
        );
    }

    fn set_validity(&self, conditions: &mut Conditions<'_>, progress: Option<String>) {
        let pause = Pause::of(self.cluster.spec.paused_until.as_deref(), self.now);
        for type_ in VALIDITIES {
            let is_about_release = type_.starts_with("ValidRelease");
            match self.fault.filter(|fault| fault.condition == type_) {
                Some(fault) => conditions.set(type_, False, fault.reason, &fault.message),
                None if is_about_release && (self.is_reading_release || self.release.is_none()) => {
                    conditions.set(type_, Unknown, "StatusUnknown", "The release has not been read yet");
                }
                None => conditions.set(type_, True, "AsExpected", ""),
            }
        }
        match (self.fault, progress) {
            (Some(fault), _) => conditions.set("Progressing", False, "Blocked", &fault.message),
            _ if self.is_reading_release => conditions.set("Progressing", True, "Progressing", "Reading the release"),
            (_, Some(message)) => conditions.set("Progressing", True, "Progressing", &message),
            _ => conditions.set("Progressing", False, "AsExpected", "The cluster is at the expected version"),
        }
        let (reason, message) = pause.explanation();
        conditions.set("ReconciliationActive", !pause.holds(), reason, &message);
        let failure = self.failure.or(self.fault.map(|fault| fault.message.as_str()));
        conditions.unless(
            "ReconciliationSucceeded",
            &failure.map(|cause| ("ReconciliationError", cause.to_owned())),
            "",
        );
    }
}

fn mirror_guest(conditions: &mut Conditions<'_>, report: &GuestReport) {
    for (own, theirs) in [
        ("Available", "Available"),
        ("Succeeding", "Failing"),
        ("Progressing", "Progressing"),
        ("ReleaseAccepted", "ReleaseAccepted"),
        ("Upgradeable", "Upgradeable"),
    ] {
        let (type_, said) = (format!("ClusterVersion{own}"), conditions::find(&report.conditions, theirs));
        let status = match (said.map(|said| said.status), own) {
            (None, "Upgradeable") if !report.conditions.is_empty() => True,
            (Some(True), "Succeeding") => False,
            (Some(False), "Succeeding") => True,
            (status, _) => status.unwrap_or(Unknown),
        };
        let reason =
            said.and_then(|said| said.reason.as_deref()).filter(|it| !it.is_empty()).unwrap_or("FromClusterVersion");
        conditions.set(&type_, status, reason, said.and_then(|said| said.message.as_deref()).unwrap_or_default());
    }
    let unserved = (report.is_served != Some(true))
        .then(|| ("NotServed", "The guest's base or platform is not available".to_owned()));
    conditions.unless("ConfigOperatorReconciliationSucceeded", &unserved, "");
    for type_ in ["DataPlaneConnectionAvailable", "ControlPlaneConnectionAvailable"] {
        match report.unreached_node.as_ref().filter(|_| type_.starts_with("Data")) {
            _ if report.ready_nodes.unwrap_or(0) == 0 => {
                conditions.set(type_, Unknown, "NoWorkerNodesAvailable", "No node is Ready")
            }
            Some(cause) => conditions.set(type_, False, "NodeNotReachable", cause),
            None => conditions.set(type_, True, "AsExpected", ""),
        }
    }
}

/// The status of a cluster that is being deleted, and waits for `subject` to go.
pub fn leaving(cluster: &HostedCluster, subject: &str, now: Timestamp) -> HostedClusterStatus {
    let (mut status, message) = (cluster.status.clone().unwrap_or_default(), format!("Deleting {subject}"));
    let mut conditions = Conditions { list: &mut status.conditions, generation: cluster.metadata.generation, now };
    conditions.set("Available", False, "Deleting", &message);
    conditions.set("Progressing", True, "Deleting", &message);
    status
}

/// The HostedControlPlane `live` with its cluster's `status`, unless it has that or does not exist.
pub fn mirrored(status: &HostedClusterStatus, mut live: Value) -> Option<Value> {
    let condition = |it: &Condition| json!({ "type": it.type_, "status": it.status, "reason": it.reason, "message": it.message, "lastTransitionTime": it.last_transition_time });
    let wanted = json!({
        "ready": holds(Some(status), "Available"),
        "controlPlaneEndpoint": status.control_plane_endpoint,
        "versionStatus": status.version,
        "conditions": Value::from_iter(status.conditions.iter().map(condition)),
    });
    let before = live.as_object()?.get("status").cloned();
    let fields = wanted.as_object()?.iter().filter(|(_, value)| !value.is_null());
    fields.for_each(|(key, value)| live["status"][key] = value.clone());
    (live.get("status") != before.as_ref()).then_some(live)
}
