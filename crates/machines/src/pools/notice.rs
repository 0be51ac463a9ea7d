//! What is worth an Event.

use garboard_api::machine_config::MachineConfigPool;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Event, EventSource, ObjectReference};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use sha2::{Digest, Sha256};

use super::name_of;
use super::node::Node;

/// A warning about a node or a pool. A plan has it for as long as it holds, and it is said once.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Notice {
    api_version: &'static str,
    kind: &'static str,
    name: String,
    uid: String,
    reason: &'static str,
    message: String,
}

impl Notice {
    pub(super) fn of_node(node: &Node, reason: &'static str, message: String) -> Self {
        Self { api_version: "v1", kind: "Node", name: node.name.clone(), uid: node.uid.clone(), reason, message }
    }

    pub(super) fn of_pool(pool: &MachineConfigPool, reason: &'static str, message: &str) -> Self {
        Self {
            api_version: "machineconfiguration.openshift.io/v1",
            kind: "MachineConfigPool",
            name: name_of(pool).into(),
            uid: pool.metadata.uid.clone().unwrap_or_default(),
            reason,
            message: message.into(),
        }
    }

    /// The Event. It is named for what it says, so that a new leader can tell that it has been said.
    pub fn event(&self, now: Timestamp) -> Event {
        let digest = hex::encode(&Sha256::digest(format!("{} {}", self.reason, self.message))[..8]);
        Event {
            metadata: ObjectMeta { name: Some(format!("{}.{digest}", self.uid)), ..ObjectMeta::default() },
            involved_object: ObjectReference {
                api_version: Some(self.api_version.into()),
                kind: Some(self.kind.into()),
                name: Some(self.name.clone()),
                uid: Some(self.uid.clone()),
                ..ObjectReference::default()
            },
            type_: Some("Warning".into()),
            reason: Some(self.reason.into()),
            message: Some(self.message.clone()),
            source: Some(EventSource { component: Some("garboard-pools".into()), host: None }),
            count: Some(1),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            ..Event::default()
        }
    }
}
