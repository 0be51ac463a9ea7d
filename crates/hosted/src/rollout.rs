//! How far each component has got, and whose turn it is.

use garboard_cloud::apply::{Step, next_for};
use serde_json::Value;

use crate::component::{Component, Surroundings};
use crate::object::{Id, Kind, Object};

/// How one component is doing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Standing {
    pub name: String,
    /// Whether enough of it runs to serve.
    pub is_available: bool,
    /// Whether every replica runs as is wanted now.
    pub is_rolled_out: bool,
    /// Whether what comes after it may be changed.
    pub lets_others_go: bool,
    /// How many replicas it lacks.
    pub unavailable: i64,
}

impl Standing {
    /// By its workload's own account. One that does not exist is null.
    pub fn of(id: &Id, workload: &Value) -> Self {
        let (wanted, status) = (workload["spec"]["replicas"].as_i64().unwrap_or(1), &workload["status"]);
        let count = |field: &str| status[field].as_i64().unwrap_or(0);
        let quorum = if id.kind == Kind::STATEFUL_SET { wanted / 2 + 1 } else { 1 };
        let is_seen = status["observedGeneration"].as_i64() >= workload["metadata"]["generation"].as_i64();
        let is_rolled_out = is_seen && ["replicas", "updatedReplicas", "availableReplicas"].map(count) == [wanted; 3];
        Self {
            name: id.name.clone(),
            is_available: count("availableReplicas") >= quorum,
            is_rolled_out,
            lets_others_go: is_rolled_out,
            unavailable: (wanted - count("availableReplicas")).max(0),
        }
    }
}

/// Components' objects, as far as their turn has come.
#[derive(Default)]
pub(crate) struct Rollout {
    pub write: Vec<Object>,
    /// Those that stay as they are for now.
    pub held: Vec<Id>,
    pub standings: Vec<Standing>,
    /// Whether the guest has never run. `base` cannot start until `platform` has, so neither may wait for the other.
    pub is_installing: bool,
}

impl Rollout {
    /// Takes in a component, after all that it needs. One that `lacks` something from elsewhere is held.
    pub fn add(&mut self, component: &Component, around: Surroundings<'_>, lacks: bool) {
        let objects = component.objects(around);
        let Some(workload) = objects.last() else { return };
        let live = around.live.0.get(&workload.id);
        let mut standing = Standing::of(&workload.id, live.unwrap_or(&Value::Null));
        standing.is_rolled_out &= next_for(workload.body(), live) == Step::Rest;

        // Replacing a member while another is down would lose the quorum. That must not hold up others' certificates.
        let limping = live.filter(|live| {
            let is_at_rest = live["status"]["updatedReplicas"] == live["spec"]["replicas"];
            component.claim.is_some() && standing.is_available && standing.unavailable > 0 && is_at_rest
        });
        let image = |workload: &Value| workload["spec"]["template"]["spec"]["containers"][0]["image"].clone();
        standing.lets_others_go =
            standing.is_rolled_out || limping.is_some_and(|live| image(live) == image(workload.body()));

        let is_met = |name: &&str| {
            let needed = self.standings.iter().find(|it| it.name == *name);
            needed.is_some_and(|it| if live.is_some() { it.lets_others_go } else { it.is_available })
        };
        let goes_ahead = component.is_patient && (self.is_installing || live.is_none());
        if !lacks && limping.is_none() && (goes_ahead || component.after.iter().all(is_met)) {
            self.write.extend(objects);
        } else {
            self.held.extend(objects.into_iter().map(|object| object.id));
        }
        self.standings.push(standing);
    }
}
