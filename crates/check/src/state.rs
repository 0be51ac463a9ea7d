//! How far a cluster's operators, pools and nodes are.

use garboard_api::machine_config::MachineConfigPool;
use garboard_machines::pools::{self, Unowned};
use garboard_machines::protocol::{self, Exchange};
use serde::Serialize;
use serde_json::Value;

use crate::examination::Examination;
use crate::field::{self, condition, items, text};
use crate::inventory::{Inventory, Object};
use crate::kinds;

/// A cluster's pools and nodes.
pub struct Fleet<'a> {
    pub pools: Vec<Pool<'a>>,
    pub nodes: Vec<Node<'a>>,
}

pub struct Pool<'a> {
    pub object: &'a Object,
    pub body: Value,
    pub typed: MachineConfigPool,
}

pub struct Node<'a> {
    pub object: &'a Object,
    pub exchange: Exchange,
    pub pool: Result<String, Unowned>,
    pub is_cordoned: bool,
    /// What its kubelet says, if it is not ready.
    pub trouble: Option<String>,
}

impl<'a> Fleet<'a> {
    pub fn of(examination: &mut Examination<'a>) -> Self {
        let inventory = examination.inventory;
        let pool = |object: &'a Object| {
            let body = object.body();
            // Its status is read leniently, field by field.
            let described = serde_json::json!({"metadata": body["metadata"], "spec": body.get("spec").unwrap_or(&serde_json::json!({}))});
            Some(Pool { object, typed: examination.typed(object, "", &described)?, body })
        };
        let pools = Vec::from_iter(inventory.of_cluster(kinds::POOL).filter_map(pool));
        let typed = Vec::from_iter(pools.iter().map(|pool| pool.typed.clone()));
        let node = |object: &'a Object| {
            let body = object.body();
            let ready = items(&body["status"]["conditions"]).iter().find(|it| it["type"] == "Ready");
            Node {
                object,
                exchange: Exchange::of(&field::text_map(&body["metadata"]["annotations"])),
                pool: pools::owner(&field::labels(&body), &typed)
                    .map(|it| it.metadata.name.clone().unwrap_or_default()),
                is_cordoned: body["spec"]["unschedulable"] == true,
                trouble: ready
                    .filter(|_| condition(&body, "Ready", true).is_none())
                    .map(|it| text(&it["message"]).into()),
            }
        };
        Self { nodes: inventory.of_cluster(kinds::NODE).map(node).collect(), pools }
    }

    pub fn members(&self, pool: &Pool) -> Vec<&Node<'a>> {
        self.nodes.iter().filter(|node| node.pool.as_deref() == Ok(&pool.object.name)).collect()
    }
}

impl Pool<'_> {
    pub fn is_paused(&self) -> bool {
        self.typed.spec.paused == Some(true)
    }

    /// The condition that says most about why it is degraded.
    pub fn degradation(&self) -> Option<&Value> {
        ["RenderDegraded", "NodeDegraded", "Degraded"].iter().find_map(|type_| condition(&self.body, type_, true))
    }

    pub fn is_updating(&self) -> bool {
        condition(&self.body, "Updating", true).is_some()
    }

    pub fn count(&self, key: &str) -> usize {
        self.body["status"][key].as_u64().and_then(|count| count.try_into().ok()).unwrap_or(0)
    }

    /// The rendered config that it is to have, in `spec`, or that all its nodes have reached, in `status`.
    pub fn config(&self, side: &str) -> &str {
        text(&self.body[side]["configuration"]["name"])
    }
}

impl Node<'_> {
    pub fn is_degraded(&self) -> bool {
        matches!(self.exchange.state, Some(protocol::State::Degraded | protocol::State::Unreconcilable))
    }

    pub fn is_updating(&self) -> bool {
        self.exchange.state == Some(protocol::State::Working)
    }

    pub fn is_draining(&self) -> bool {
        let Exchange { desired_drain, last_applied_drain, .. } = &self.exchange;
        desired_drain.starts_with("drain-") && desired_drain != last_applied_drain
    }

    /// Why it is out of service, unless an update is the reason.
    pub fn unavailability(&self) -> Option<String> {
        match &self.trouble {
            _ if self.is_degraded() || self.is_updating() => None,
            Some(trouble) if trouble.is_empty() => Some("is not ready".into()),
            Some(trouble) => Some(format!("is not ready: {}", crate::words::quoted(trouble))),
            None if self.is_cordoned => Some("is cordoned, though no update is under way on it".into()),
            None if self.exchange.current_config.is_empty() && !self.exchange.desired_config.is_empty() => {
                Some("has not said which config it has".into())
            }
            None => None,
        }
    }
}

/// A summary of a cluster, in the terms of `oc adm upgrade status`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    /// The version that it has, or is on its way to.
    pub version: Option<String>,
    /// Whether it is on its way.
    pub control_plane_updating: bool,
    /// The reason of ClusterVersion's `Failing`, if that is true.
    pub failing_reason: Option<String>,
    /// Its ClusterOperators.
    pub operators: Operators,
    /// Its pools.
    pub pools: Pools,
    /// Its nodes.
    pub nodes: Nodes,
}

#[derive(Debug, Serialize)]
pub struct Operators {
    pub unavailable: Vec<String>,
    pub degraded: Vec<String>,
    pub updating: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Pools {
    pub paused: Vec<String>,
    pub degraded: Vec<String>,
    pub updating: Vec<String>,
}

#[derive(Debug, Serialize)]
pub struct Nodes {
    pub degraded: Vec<String>,
    pub unavailable: Vec<String>,
    pub updating: Vec<String>,
    pub paused: Vec<String>,
}

impl State {
    pub(crate) fn of(inventory: &Inventory, fleet: &Fleet) -> Option<Self> {
        [kinds::VERSION, kinds::OPERATOR, kinds::POOL, kinds::NODE]
            .iter()
            .find_map(|kind| inventory.stored(kind).next())?;
        let version = inventory.version().map(|(_, body)| body).unwrap_or_default();
        let desired = &version["status"]["desired"]["version"];
        let all = Vec::from_iter(inventory.stored(kinds::OPERATOR).map(|operator| (operator, operator.body())));
        let operators =
            |is: &dyn Fn(&Value) -> bool| all.iter().filter(|it| is(&it.1)).map(|it| it.0.name.to_string()).collect();
        let pools = |is: &dyn Fn(&Pool) -> bool| {
            Vec::from_iter(fleet.pools.iter().filter(|it| is(it)).map(|it| it.object.name.to_string()))
        };
        let nodes = |is: &dyn Fn(&Node) -> bool| {
            fleet.nodes.iter().filter(|it| is(it)).map(|it| it.object.name.to_string()).collect()
        };
        let is_behind = |operator: &Value| {
            let own = items(&operator["status"]["versions"]).iter().find(|it| it["name"] == "operator");
            own.is_none_or(|own| own["version"] != *desired)
        };
        let paused = pools(&|it| it.is_paused());
        Some(Self {
            version: desired.as_str().map(String::from),
            control_plane_updating: inventory.is_updating(),
            failing_reason: condition(&version, "Failing", true).map(|failing| text(&failing["reason"]).into()),
            operators: Operators {
                unavailable: operators(&|it| condition(it, "Available", false).is_some()),
                degraded: operators(&|it| condition(it, "Degraded", true).is_some()),
                updating: operators(&|it| condition(it, "Progressing", true).is_some() && is_behind(it)),
            },
            nodes: Nodes {
                degraded: nodes(&|it| it.is_degraded()),
                unavailable: nodes(&|it| it.unavailability().is_some()),
                updating: nodes(&|it| it.is_updating()),
                paused: nodes(&|it| it.pool.as_ref().is_ok_and(|pool| paused.contains(pool))),
            },
            pools: Pools {
                degraded: pools(&|it| it.degradation().is_some()),
                updating: pools(&|it| it.is_updating()),
                paused,
            },
        })
    }
}
