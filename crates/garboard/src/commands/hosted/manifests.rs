//! The objects that the commands create.

use std::collections::BTreeMap;

use clap::ValueEnum;
use garboard_hosted::LOCAL_CLOUD;
use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::WhichGuest;

/// On a pull secret that `create` has made, and so may replace.
pub const MADE_HERE: &str = "hosted.garboard.internal/made-by-create";
const API_VERSION: &str = "hypershift.openshift.io/v1beta1";

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Platform {
    /// The local cloud, with its controller.
    Local,
    /// No cloud.
    None,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Etcd {
    /// Its own, on a volume.
    Dedicated,
    /// A prefix and a user in the one that guests share.
    Shared,
}

/// What sets one new cluster apart.
pub struct Design<'a> {
    pub release: &'a str,
    pub platform: Platform,
    pub is_highly_available: bool,
    pub etcd: Etcd,
    pub snapshot: Option<&'a str>,
    /// The address of a NodePort. Without one it gets a load balancer.
    pub address: Option<&'a str>,
    /// Capabilities to enable, and to disable.
    pub capabilities: [&'a [String]; 2],
}

fn object(api_version: &str, kind: &str, which: &WhichGuest, name: &str, mut fields: Value) -> Value {
    (fields["apiVersion"], fields["kind"]) = (api_version.into(), kind.into());
    fields["metadata"] = json!({ "name": name, "namespace": which.namespace });
    garboard_hosted::object::without_blanks(fields)
}

fn pull_secret_name(which: &WhichGuest) -> String {
    format!("{}-pull-secret", which.guest)
}

pub fn pull_secret(which: &WhichGuest, content: Vec<u8>) -> Value {
    let data = BTreeMap::from([(".dockerconfigjson", ByteString(content))]);
    let mut secret = object(
        "v1",
        "Secret",
        which,
        &pull_secret_name(which),
        json!({ "type": "kubernetes.io/dockerconfigjson", "data": data }),
    );
    secret["metadata"]["labels"][MADE_HERE] = "true".into();
    secret
}

pub fn cluster(which: &WhichGuest, design: &Design<'_>) -> Value {
    let api_server = match design.address {
        Some(address) => json!({ "type": "NodePort", "nodePort": { "address": address } }),
        None => json!({ "type": "LoadBalancer" }),
    };
    // The API requires these, and Garboard runs none of them.
    let others = ["OAuthServer", "Konnectivity", "Ignition"].map(|name| (name, json!({ "type": "None" })));
    let services = [("APIServer", api_server)].into_iter().chain(others);
    let storage = json!({ "type": "PersistentVolume", "restoreSnapshotURL": design.snapshot.map(|url| [url]) });
    let spec = json!({
        "release": { "image": design.release },
        "pullSecret": { "name": pull_secret_name(which) },
        "platform": { "type": if design.platform == Platform::Local { LOCAL_CLOUD } else { "None" } },
        "controllerAvailabilityPolicy": if design.is_highly_available { "HighlyAvailable" } else { "SingleReplica" },
        "etcd": { "managementType": "Managed", "managed": { "storage": storage, "shared": (design.etcd == Etcd::Shared).then_some(true) } },
        "services": Value::from_iter(services.map(|(name, way)| json!({ "service": name, "servicePublishingStrategy": way }))),
        "capabilities": { "enabled": design.capabilities[0], "disabled": design.capabilities[1] },
    });
    object(API_VERSION, "HostedCluster", which, &which.guest, json!({ "spec": spec }))
}

/// A pool of local nodes, named as its cluster.
pub fn pool(which: &WhichGuest, release: &str, replicas: i32) -> Value {
    let spec = json!({
        "clusterName": which.guest,
        "release": { "image": release },
        "platform": { "type": LOCAL_CLOUD },
        "management": { "upgradeType": "Replace" },
        "replicas": replicas,
    });
    object(API_VERSION, "NodePool", which, &which.guest, json!({ "spec": spec }))
}
