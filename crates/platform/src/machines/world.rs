//! All that the controller watches.

use std::convert::identity;

use garboard_api::config::ClusterOperator;
use garboard_api::machine_config::{MachineConfig, MachineConfigNode, MachineConfigPool};
use garboard_api::operator::MachineConfiguration;
use garboard_cluster::Client;
use garboard_cluster::watch::Config;
use garboard_machines::pools::{self, OPERATOR, Stored};
use k8s_openapi::api::core::v1::Node;
use kube::Api;

use super::mirror::Mirror;

pub(super) struct World {
    pub pools: Mirror<MachineConfigPool, MachineConfigPool>,
    pub configs: Mirror<MachineConfig, Stored>,
    pub nodes: Mirror<Node, pools::Node>,
    pub node_reports: Mirror<MachineConfigNode, MachineConfigNode>,
    pub operator: Mirror<ClusterOperator, ClusterOperator>,
    pub settings: Mirror<MachineConfiguration, MachineConfiguration>,
}

impl World {
    pub(super) fn new(client: &Client) -> Self {
        let (all, named) = (Config::default, |name| Config::default().fields(&format!("metadata.name={name}")));
        Self {
            pools: Mirror::new(Api::all(client.clone()), all(), identity),
            configs: Mirror::new(Api::all(client.clone()), all(), Stored::from),
            nodes: Mirror::new(Api::all(client.clone()), all(), pools::Node::from),
            node_reports: Mirror::new(Api::all(client.clone()), all(), identity),
            operator: Mirror::new(Api::all(client.clone()), named(OPERATOR), identity),
            settings: Mirror::new(Api::all(client.clone()), named("cluster"), identity),
        }
    }

    /// Follows the watches until there is a difference. Cancelling it loses nothing.
    pub(super) async fn changed(&mut self) {
        tokio::select! {
            () = self.pools.changed() => {}
            () = self.configs.changed() => {}
            () = self.nodes.changed() => {}
            () = self.node_reports.changed() => {}
            () = self.operator.changed() => {}
            () = self.settings.changed() => {}
        }
    }

    pub(super) async fn synced(&mut self) {
        while !(self.pools.is_synced()
            && self.configs.is_synced()
            && self.nodes.is_synced()
            && self.node_reports.is_synced()
            && self.operator.is_synced()
            && self.settings.is_synced())
        {
            self.changed().await;
        }
    }
}
