//! One pass over every pool and node.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::config::ClusterOperator;
use garboard_api::machine_config::{MachineConfig, MachineConfigNode, MachineConfigPool};
use garboard_api::operator::MachineConfiguration;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::Value;

use super::drain::{self, Progress};
use super::node::{Edit, Node};
use super::operator::{self, Standing};
use super::rollout::{self, Member};
use super::{Notice, Render, Stored, Unowned, disruption, name_of, node_report, owner, status};

/// So many Nodes, and so many MachineConfigNodes, are written on one view of the cluster. A pause thus takes hold
/// promptly, and a large pool's taints keep no drain waiting.
const MOST_WRITES: usize = 64;
/// A node gets its role just after it joins.
const JOINING: SignedDuration = SignedDuration::from_secs(5);

/// The cluster, with each collection by name.
#[derive(Clone, Copy)]
pub struct Snapshot<'a> {
    /// Every pool.
    pub pools: &'a [MachineConfigPool],
    /// Every MachineConfig.
    pub configs: &'a BTreeMap<String, Stored>,
    /// Each pool's [`Render::of`] those. A pool without one is left as it is, but for its nodes' drains.
    pub renders: &'a BTreeMap<String, Result<Render, String>>,
    /// Every node, with the effect of every earlier plan's writes: `maxUnavailable` rests on that.
    pub nodes: &'a BTreeMap<String, Node>,
    /// Every MachineConfigNode.
    pub node_reports: &'a BTreeMap<String, MachineConfigNode>,
    /// What has come of the last plan's [drains](Plan::drains).
    pub drains: &'a BTreeMap<String, Progress>,
    /// ClusterOperator `machine-config`.
    pub operator: Option<&'a ClusterOperator>,
    /// MachineConfiguration `cluster`.
    pub settings: Option<&'a MachineConfiguration>,
    /// The cluster release's version, if all of its MachineConfigs are in `configs`.
    pub release: Option<&'a str>,
    /// The time.
    pub now: Timestamp,
}

/// One request. An object without a resource version is created, and one with is replaced if that still holds.
#[derive(Clone, Debug, PartialEq)]
#[expect(missing_docs, reason = "each is named for what it writes")]
pub enum Write {
    Render {
        pool: String,
        config: Box<MachineConfig>,
    },
    Pool(Box<MachineConfigPool>),
    PoolStatus(Box<MachineConfigPool>),
    /// A merge patch, to be made only if the Node is still as in the snapshot.
    Node {
        name: String,
        patch: Value,
    },
    NodeReport(Box<MachineConfigNode>),
    NodeReportStatus(Box<MachineConfigNode>),
    NodeReportDeletion(Box<MachineConfigNode>),
    Operator(Box<ClusterOperator>),
    OperatorStatus(Box<ClusterOperator>),
    SettingsStatus(Box<MachineConfiguration>),
}

/// What to do. Any part of it is safe without the rest.
#[derive(Debug, Default)]
pub struct Plan {
    /// At most one for each object. Plan again after them, until there are none.
    pub writes: Vec<Write>,
    /// The nodes to evict pods from, each with the time when its drain began.
    pub drains: BTreeMap<String, Timestamp>,
    /// Every warning that holds.
    pub notices: BTreeSet<Notice>,
    /// When time alone changes the plan.
    pub expires: Option<Timestamp>,
}

/// Decides the next writes.
pub fn plan(snapshot: &Snapshot) -> Plan {
    let mut plan = Plan::default();
    plan.writes.extend(snapshot.settings.and_then(disruption::answered).map(|it| Write::SettingsStatus(it.into())));

    let (mut members, mut strays) = (BTreeMap::<&str, Vec<Member>>::new(), Vec::new());
    let mut unowned = BTreeMap::<Unowned, Vec<&str>>::new();
    for node in snapshot.nodes.values() {
        let edit = plan.answer_drain(node, snapshot);
        match owner(&node.labels, snapshot.pools) {
            Ok(pool) => members.entry(name_of(pool)).or_default().push((node, edit)),
            Err(cause) => {
                strays.push((node, Edit { taint: node.is_tainted().then_some(false), ..edit }));
                if plan.tell_unowned(node, &cause, snapshot.now) {
                    unowned.entry(cause).or_default().push(&node.name);
                }
            }
        }
    }

    let pools = snapshot.pools.iter().filter(|pool| pool.metadata.deletion_timestamp.is_none());
    let standings = pools.map(|pool| plan.advance(pool, members.entry(name_of(pool)).or_default(), snapshot));
    let standings = Vec::from_iter(standings);
    plan.writes.extend(operator::next(&standings, &unowned, snapshot));

    let edits = || members.values().flatten().chain(&strays).filter(|(_, edit)| *edit != Edit::default());
    let edits = edits().filter(|(_, edit)| edit.is_urgent()).chain(edits().filter(|(_, edit)| !edit.is_urgent()));
    let patch = |(node, edit): &Member| Write::Node { name: node.name.clone(), patch: edit.patch(node) };
    plan.writes.extend(edits.take(MOST_WRITES).map(patch));

    let owned = members.iter().flat_map(|(pool, members)| members.iter().map(move |(node, _)| (*node, *pool)));
    let reports = owned.filter_map(|(node, pool)| node_report::next(node, pool, snapshot));
    let of_gone = snapshot.node_reports.iter().filter(|(name, _)| !snapshot.nodes.contains_key(*name));
    let of_strays = strays.iter().filter_map(|(node, _)| snapshot.node_reports.get(&node.name));
    let obsolete =
        of_gone.map(|(_, report)| report).chain(of_strays).filter(|it| it.metadata.deletion_timestamp.is_none());
    plan.writes
        .extend(reports.chain(obsolete.map(|it| Write::NodeReportDeletion(it.clone().into()))).take(MOST_WRITES));
    plan
}

impl Plan {
    fn answer_drain<'a>(&mut self, node: &'a Node, snapshot: &Snapshot) -> Edit<'a> {
        let (is_alone, progress) = (snapshot.nodes.len() == 1, snapshot.drains.get(&node.name));
        if let Some(began) = drain::evicting_since(node).filter(|_| !is_alone) {
            self.drains.insert(node.name.clone(), began);
        }
        match drain::failure(node, progress, snapshot.now) {
            Some(message) => {
                self.notices
                    .extend(["FailedToDrain", "DrainFailed"].map(|it| Notice::of_node(node, it, message.clone())));
            }
            None => self.expire(drain::deadline(node)),
        }
        drain::answer(node, is_alone, progress, snapshot.now)
    }

    /// Returns whether it is time to.
    fn tell_unowned(&mut self, node: &Node, cause: &Unowned, now: Timestamp) -> bool {
        let joined = node.created.checked_add(JOINING).ok().filter(|joined| now < *joined);
        let reason = match cause {
            Unowned::Unselected if joined.is_some() => {
                self.expire(joined);
                return false;
            }
            Unowned::Contested(_) => "MultiplePools",
            Unowned::Unselected | Unowned::Windows => "NoPool",
        };
        self.notices.insert(Notice::of_node(node, reason, format!("Node {} is {cause}", node.name)));
        true
    }

    /// Nodes and status wait until the target is settled, so that neither acts on one that is about to be replaced.
    fn advance<'a>(
        &mut self,
        pool: &'a MachineConfigPool,
        members: &mut [Member<'a>],
        snapshot: &Snapshot,
    ) -> Standing<'a> {
        let render = snapshot.renders.get(name_of(pool));
        self.warn(pool, render.and_then(|render| render.as_ref().ok()));
        let former_release = operator::version(snapshot.operator);
        let step = render.map(|render| render.as_ref()?.next(pool, snapshot.configs, snapshot.release, former_release));
        let unrendered = match step {
            Some(Ok(None)) => None,
            Some(Err(cause)) => Some(cause),
            None | Some(Ok(Some(_))) => {
                self.writes.extend(step.and_then(Result::ok).flatten());
                return Standing { pool, status: pool.status.clone().unwrap_or_default(), is_current: false };
            }
        };
        rollout::steer(pool, members, snapshot.configs);
        let status = status::of(pool, members, unrendered.as_deref(), snapshot);
        if pool.status.as_ref() != Some(&status) {
            self.writes
                .push(Write::PoolStatus(MachineConfigPool { status: Some(status.clone()), ..pool.clone() }.into()));
        }
        Standing { pool, status, is_current: true }
    }

    fn warn(&mut self, pool: &MachineConfigPool, render: Option<&Render>) {
        let mut warn = |reason, message: &str| self.notices.insert(Notice::of_pool(pool, reason, message));
        let terms = |it: &LabelSelector| {
            it.match_labels.iter().flatten().count() + it.match_expressions.iter().flatten().count()
        };
        if pool.spec.node_selector.as_ref().map_or(0, terms) == 0 {
            warn("SelectingAll", "An empty nodeSelector selects no node; give it a label");
        }
        if rollout::limit(pool, 0).is_none() {
            warn(
                "InvalidMaxUnavailable",
                "maxUnavailable is taken as 1; write a number without quotes, or a percentage",
            );
        }
        for warning in render.into_iter().flat_map(|render| &render.warnings).take(super::MOST_NAMED) {
            warn("UnknownIgnitionKey", warning);
        }
    }

    fn expire(&mut self, time: Option<Timestamp>) {
        self.expires = self.expires.into_iter().chain(time).min();
    }
}
