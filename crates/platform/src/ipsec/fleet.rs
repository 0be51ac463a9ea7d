//! The nodes, pools and configs, as far as the planner reads them.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::machine_config::{MachineConfig, MachineConfigPool, MachineConfigPoolStatus};
use garboard_cluster::Client;
use garboard_cluster::cache::{Cache, Key, Touches, changes};
use garboard_cluster::watch::{Config, SHORT_PAGE};
use garboard_machines::ipsec::{self, EXTENSION, HOST_PART, Node, Plan, Snapshot};
use kube::core::ObjectMeta;
use kube::{Api, ResourceExt};

#[derive(Default)]
struct Held {
    nodes: BTreeMap<Key, Node>,
    pools: BTreeMap<Key, MachineConfigPool>,
}

pub(super) struct Fleet {
    held: Cache<Held>,
    /// The resource versions of the configs with the extension. These are large, and safety never needs them fresh.
    configs: Cache<BTreeMap<Key, String>>,
}

/// Tells when any of a fleet's caches changes.
pub(super) struct Changes([Touches; 2]);

impl Changes {
    pub(super) async fn next(&mut self) {
        let [held, configs] = &mut self.0;
        tokio::select! {
            _ = held.next() => {}
            _ = configs.next() => {}
        }
    }
}

impl Fleet {
    pub(super) fn new() -> Self {
        Self { held: Cache::new(2), configs: Cache::new(1) }
    }

    pub(super) fn subscribe(&self) -> Changes {
        Changes([self.held.subscribe(), self.configs.subscribe()])
    }

    pub(super) async fn follow(&self, client: &Client) {
        let nodes =
            || changes(Api::all(client.clone()), Config::default().page_size(SHORT_PAGE), |node| Some(Node::of(node)));
        let pools = || changes(Api::all(client.clone()), Config::default(), |pool| Some(slim(pool)));
        let with_extension = |config: MachineConfig| {
            config.resource_version().filter(|_| config.spec.extensions.iter().any(|name| name == EXTENSION))
        };
        let configs = || changes(Api::all(client.clone()), Config::default(), with_extension);
        tokio::join!(
            self.held.feed(nodes, |change, held| change.apply(&mut held.nodes)),
            self.held.feed(pools, |change, held| change.apply(&mut held.pools)),
            self.configs.feed(configs, |change, configs| change.apply(configs)),
        );
    }

    /// Plans for `read`, which has all but the fleet and has just been read. Nodes are listed afresh if that matters.
    pub(super) async fn plan(&self, read: Snapshot<'_>) -> Plan {
        tokio::join!(self.held.synced(), self.configs.synced());
        let plan = self.plan_as_cached(read);
        if !plan.needs_fresh_list {
            return plan;
        }
        self.held.refresh().await;
        self.plan_as_cached(read)
    }

    fn plan_as_cached(&self, read: Snapshot<'_>) -> Plan {
        let held = self.held.read();
        let (nodes, pools) = (Vec::from_iter(held.nodes.values()), Vec::from_iter(held.pools.values().cloned()));
        let configs = BTreeSet::from_iter(self.configs.read().keys().map(|(_, name)| name.clone()));
        ipsec::plan(&Snapshot { nodes: &nodes, pools: &pools, configs_with_host_part: &configs, ..read })
    }
}

/// Without the counts, which change with every node that is updated.
fn slim(mut pool: MachineConfigPool) -> MachineConfigPool {
    pool.metadata = ObjectMeta { name: pool.metadata.name, ..ObjectMeta::default() };
    if let Some(target) = &mut pool.spec.configuration {
        target.source.retain(|source| source.name.as_deref() == Some(HOST_PART));
    }
    let mut conditions = pool.status.map(|status| status.conditions).unwrap_or_default();
    conditions.retain(|condition| condition.type_ == "Degraded");
    pool.status = Some(MachineConfigPoolStatus { conditions, ..MachineConfigPoolStatus::default() });
    pool
}
