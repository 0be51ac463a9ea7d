//! NodePools: how many machines each asks for, and what it reports.

use std::collections::BTreeMap;

use garboard_api::conditions::{self, Editor};
use garboard_api::hypershift::{GuestReport, NodePool, NodePoolStatus};
use jiff::Timestamp;
use semver::Version;

use crate::handoff::{self, Machine, PoolWish};
use crate::object::Live;
use crate::pause::Pause;
use crate::{LOCAL_CLOUD, Plane};

const MOST_MINORS_BEHIND: u64 = 3;
/// The name is the value of a label.
const LONGEST_NAME: usize = 63;

/// The version of a pool's release, or why that cannot be had. Nothing while it is being read.
pub type PoolRelease = Option<Result<Version, String>>;

fn name(pool: &NodePool) -> &str {
    pool.metadata.name.as_deref().unwrap_or_default()
}

fn count(pool: &NodePool) -> u32 {
    let least = pool.spec.auto_scaling.as_ref().map(|bounds| bounds.min);
    pool.spec.replicas.or(least).and_then(|count| count.try_into().ok()).unwrap_or(0)
}

fn skew(pool: &Version, plane: &Version) -> Option<String> {
    if (pool.major, pool.minor) > (plane.major, plane.minor) {
        Some(format!("{pool} is newer than the control plane's {plane}; update that first"))
    } else if pool.major != plane.major || plane.minor - pool.minor > MOST_MINORS_BEHIND {
        Some(format!(
            "{pool} is over {MOST_MINORS_BEHIND} minor versions behind the control plane's {plane}; update the pool"
        ))
    } else {
        None
    }
}

/// What each pool on the local cloud asks for. One that is paused or at fault keeps what it `had`.
pub(crate) fn wishes(plane: &Plane<'_>, had: &BTreeMap<String, PoolWish>) -> BTreeMap<String, PoolWish> {
    let wish = |(pool, release): &(NodePool, PoolRelease)| {
        let (spec, name) = (&pool.spec, name(pool));
        if spec.platform.type_ != LOCAL_CLOUD || pool.metadata.deletion_timestamp.is_some() || name.len() > LONGEST_NAME
        {
            return None;
        }
        let is_sound = matches!(release, Some(Ok(version)) if skew(version, &plane.release.version).is_none());
        if !is_sound || Pause::of(spec.paused_until.as_deref(), plane.now).holds() {
            return Some((name.to_owned(), had.get(name)?.clone()));
        }
        let taints = spec
            .taints
            .iter()
            .map(|it| format!("{}={}:{}", it.key, it.value.as_deref().unwrap_or_default(), it.effect));
        Some((
            name.to_owned(),
            PoolWish { count: count(pool), labels: spec.node_labels.clone(), taints: taints.collect() },
        ))
    };
    plane.pools.iter().filter_map(wish).collect()
}

/// What is known of a pool's cluster.
#[derive(Clone, Copy)]
pub struct Host<'a> {
    /// Its UID.
    pub uid: &'a str,
    /// The version of its control plane.
    pub version: Option<&'a Version>,
    /// What its guest says.
    pub report: &'a GuestReport,
    /// Its objects.
    pub live: &'a Live,
}

fn machines(pool: &NodePool, host: Option<Host<'_>>) -> Vec<Machine> {
    let all = host.map(|host| handoff::machines(host.uid, host.live)).unwrap_or_default();
    all.into_iter().filter(|machine| machine.pool == name(pool)).collect()
}

/// Whether a pool has to outlast its deletion for now.
pub fn needs_finalizer(pool: &NodePool, host: Option<Host<'_>>) -> bool {
    host.is_some() && (pool.metadata.deletion_timestamp.is_none() || !machines(pool, host).is_empty())
}

/// A pool's status. It has no `host` if its HostedCluster does not exist.
pub fn status(pool: &NodePool, release: &PoolRelease, host: Option<Host<'_>>, now: Timestamp) -> NodePoolStatus {
    let (spec, mut status) = (&pool.spec, pool.status.clone().unwrap_or_default());
    let (wanted, machines) = (count(pool), machines(pool, host));
    let ready =
        host.and_then(|host| host.report.pools.iter().find(|it| it.name == name(pool))).map_or(0, |it| it.ready_nodes);
    // A restarted controller reads each release again, and meanwhile the last answer stands.
    let last = status.version.as_ref().filter(|_| conditions::is_true(&status.conditions, "ValidReleaseImage"));
    let release = &release.clone().or_else(|| Some(Ok(last?.parse().ok()?)));
    let version = release.as_ref().and_then(|release| release.as_ref().ok());
    let skew = version.zip(host.and_then(|host| host.version)).and_then(|(pool, plane)| skew(pool, plane));
    let unread = match release {
        None => Some("The release has not been read yet".to_owned()),
        Some(read) => read.clone().err(),
    };
    let no_host =
        host.is_none().then(|| format!("There is no HostedCluster {} in this namespace; create it", spec.cluster_name));
    let lacking_machines = match machines.len() as u32 {
        _ if spec.platform.type_ != LOCAL_CLOUD => None,
        _ if name(pool).len() > LONGEST_NAME => {
            Some(format!("The name has over {LONGEST_NAME} characters; create the pool again"))
        }
        present if present != wanted => Some(format!(
            "{present} of {wanted} machines exist; they take a local cluster with a real node, and room in its network"
        )),
        _ => machines.iter().find_map(|machine| machine.lack.clone()),
    };
    let advice = if spec.platform.type_ == LOCAL_CLOUD {
        ""
    } else {
        "; this platform makes no machines, so see `garboard hosted join --steps`"
    };
    let lacking_nodes =
        (i64::from(ready) < wanted.into()).then(|| format!("{ready} of {wanted} nodes are Ready{advice}"));
    let config = (!spec.config.is_empty())
        .then(|| "spec.config is not applied; create the MachineConfigs in the guest".to_owned());

    let pause = Pause::of(spec.paused_until.as_deref(), now);
    status.replicas = Some(ready);
    if let Some(version) = version.filter(|_| skew.is_none() && !pause.holds()) {
        status.version = Some(version.to_string());
    }
    let mut conditions = Editor::new(&mut status.conditions, now);
    let checks = [
        ("ValidReleaseImage", "InvalidImage", &unread),
        ("SupportedVersionSkew", "UnsupportedSkew", &skew),
        ("AllMachinesReady", "WaitingForMachines", &lacking_machines),
        ("AllNodesHealthy", "WaitingForNodes", &lacking_nodes),
    ];
    let first = no_host
        .as_ref()
        .map(|it| ("ClusterNotFound", it))
        .or_else(|| checks.iter().find_map(|(_, reason, it)| Some((*reason, it.as_ref()?))));
    let overall = ("Ready", first.map_or("", |it| it.0), &first.map(|it| it.1.clone()));
    for (type_, reason, fault) in checks.into_iter().chain([overall, ("ValidMachineConfig", "Unsupported", &config)]) {
        conditions.set(
            type_,
            fault.is_none(),
            if fault.is_some() { reason } else { "AsExpected" },
            fault.as_deref().unwrap_or_default(),
        );
    }
    for (type_, is_asked, message) in [
        (
            "AutoscalingEnabled",
            spec.auto_scaling.is_some(),
            "There is no autoscaler; the pool stays at autoScaling.min",
        ),
        ("AutorepairEnabled", spec.management.auto_repair, "Unhealthy nodes are not replaced"),
        ("UpdatingVersion", false, ""),
        ("UpdatingConfig", false, ""),
    ] {
        let (reason, message) = if is_asked { ("Unsupported", message) } else { ("AsExpected", "") };
        conditions.set(type_, false, reason, message);
    }
    let (reason, message) = pause.explanation();
    conditions.set("ReconciliationActive", !pause.holds(), reason, &message);
    status
}
