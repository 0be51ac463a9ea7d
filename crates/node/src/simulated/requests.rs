//! Carries out the simulator's steps.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use garboard_cluster::cache::Key;
use garboard_cluster::{ApiError, Client};
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::Api;
use kube::api::{DeleteParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::PartialObjectMeta;

use super::world::{LeaseStep, NodeStep, PodStep, World};
use super::{lease, node};
use crate::configs;
use crate::queue::{Again, lock, unless_overtaken};

const ADDRESS_RETRY: Duration = Duration::from_secs(2);

pub(super) struct Requests<'a> {
    client: Client,
    world: &'a Mutex<World>,
    /// Each Lease's version as last written, which saves a read for each heartbeat.
    lease_versions: Mutex<BTreeMap<String, String>>,
}

impl<'a> Requests<'a> {
    pub(super) fn new(client: Client, world: &'a Mutex<World>) -> Self {
        Self { client, world, lease_versions: Mutex::default() }
    }

    pub(super) async fn tend_node(&self, name: String) -> Result<Again, ApiError> {
        let Some(step) = lock(self.world).node_step(&name, Timestamp::now(), Instant::now()) else { return Ok(None) };
        match step {
            NodeStep::Object(step) => self.write_node(name, step).await.map(|()| None),
            NodeStep::Say { version, say } => configs::say(&self.client, &name, &version, &say).await.map(|()| None),
            NodeStep::Fetch(config) => {
                let fetched = configs::fetch(&self.client, &config).await?.map(|(_, config)| Arc::new(config));
                lock(self.world).updates.learn(config, fetched, Instant::now());
                Ok(Some(Duration::ZERO))
            }
            NodeStep::Wait(pause) => Ok(Some(pause)),
        }
    }

    async fn write_node(&self, name: String, step: node::Step) -> Result<(), ApiError> {
        let nodes = Api::<Node>::all(self.client.clone());
        match step {
            node::Step::Create(node) => {
                let node = serde_json::from_value(node).map_err(kube::Error::SerdeError)?;
                unless_overtaken(nodes.create(&PostParams::default(), &node).await)?;
            }
            node::Step::Report(patch) => {
                unless_overtaken(nodes.patch_status(&name, &PatchParams::default(), &Patch::Strategic(patch)).await)?;
            }
            node::Step::Delete { version } => {
                let unchanged = Preconditions { resource_version: Some(version), uid: None };
                unless_overtaken(nodes.delete(&name, &DeleteParams::default().preconditions(unchanged)).await)?;
            }
            node::Step::Yield => tracing::warn!("cannot simulate node {name}: another Node has that name"),
        }
        Ok(())
    }

    pub(super) async fn tend_lease(&self, name: String) -> Result<Again, ApiError> {
        // It is put back only after a success, so a failure is followed by a read.
        let version = lock(&self.lease_versions).remove(&name);
        let Some(step) = lock(self.world).lease_step(&name, Instant::now()) else { return Ok(None) };
        let leases = Api::<Lease>::namespaced(self.client.clone(), lease::NAMESPACE);
        let LeaseStep::Renew { node_uid } = step else {
            return unless_overtaken(leases.delete(&name, &DeleteParams::default()).await).map(|()| None);
        };
        let version = match version {
            Some(version) => Some(version),
            None => leases.get_opt(&name).await?.and_then(|lease| lease.metadata.resource_version),
        };
        // Replacing a Lease that does not exist creates it.
        let renewed = lease::renewed(&name, node_uid, version, Timestamp::now());
        let written = leases.replace(&name, &PostParams::default(), &renewed).await?;
        let pause = lease::until_next(&name, Timestamp::now());
        lock(&self.lease_versions).extend(written.metadata.resource_version.map(|version| (name, version)));
        Ok(Some(pause))
    }

    pub(super) async fn tend_pod(&self, key: Key) -> Result<Again, ApiError> {
        let Some(step) = lock(self.world).pod_step(&key, Instant::now()) else { return Ok(None) };
        let (namespace, name) = key;
        let pods = Api::<PartialObjectMeta<Pod>>::namespaced(self.client.clone(), &namespace);
        match step {
            PodStep::Report(patch) => {
                unless_overtaken(pods.patch_status(&name, &PatchParams::default(), &Patch::Strategic(patch)).await)?;
            }
            PodStep::Remove { uid } => {
                let same = Preconditions { resource_version: None, uid: Some(uid) };
                let at_once = DeleteParams::default().grace_period(0).preconditions(same);
                unless_overtaken(pods.delete(&name, &at_once).await)?;
            }
            PodStep::AwaitAddress => return Ok(Some(ADDRESS_RETRY)),
        }
        Ok(None)
    }
}
