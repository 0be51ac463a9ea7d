//! What the unit tests share.

use garboard_release::{ObjectId, Release};
use serde_json::{Value, json};

use crate::object::{Kind, Object};
use crate::{Snapshot, plan};

/// OpenShift's eight: the type, the prefix of the Deployment and of its image's name, and `--cloud-provider`.
pub(crate) const CLOUDS: [(&str, &str, &str); 8] = [
    ("AWS", "aws", "aws"),
    ("Azure", "azure", "azure"),
    ("GCP", "gcp", "gce"),
    ("IBMCloud", "ibm", "ibm"),
    ("Nutanix", "nutanix", "nutanix"),
    ("OpenStack", "openstack", "openstack"),
    ("PowerVS", "powervs", "ibm"),
    ("VSphere", "vsphere", "vsphere"),
];

pub(crate) fn reference(entry: &str, digit: char) -> String {
    format!("example.com/{entry}@sha256:{}", digit.to_string().repeat(64))
}

/// A release with every image, whose digests repeat `digit`.
pub(crate) fn release(digit: char) -> Release {
    let entries = CLOUDS.iter().map(|(_, name, _)| format!("{name}-cloud-controller-manager"));
    let entries = entries
        .chain(["azure-cloud-node-manager", "cluster-cloud-controller-manager-operator", "garboard"].map(String::from));
    Release::of_images(
        semver::Version::new(1, 0, 0),
        entries.map(|entry| (entry.clone(), reference(&entry, digit))).collect(),
    )
}

pub(crate) fn snapshot(platform: &str) -> Snapshot {
    snapshot_with(json!({}), json!({ "type": platform }))
}

pub(crate) fn snapshot_with(spec: Value, platform_status: Value) -> Snapshot {
    let status = json!({ "infrastructureName": "demo-x1", "platformStatus": platform_status });
    let infrastructure = serde_json::from_value(json!({ "metadata": {}, "spec": spec, "status": status })).unwrap();
    Snapshot { infrastructure, ..Snapshot::default() }
}

pub(crate) fn add_config_map(snapshot: &mut Snapshot, namespace: &str, name: &str, data: Value) {
    snapshot.live.insert(ObjectId::new("", "ConfigMap", namespace, name), json!({ "data": data }));
}

/// Has Infrastructure name the key `config` of a ConfigMap with this data.
pub(crate) fn configured(mut snapshot: Snapshot, data: Value) -> Snapshot {
    snapshot.infrastructure.spec.cloud_config =
        serde_json::from_value(json!({ "name": "mine", "key": "config" })).unwrap();
    add_config_map(&mut snapshot, "openshift-config", "mine", data);
    snapshot
}

pub(crate) fn planned(snapshot: &Snapshot) -> Vec<Object> {
    plan(snapshot, &release('a')).unwrap()
}

pub(crate) fn deployment(snapshot: &Snapshot) -> Object {
    planned(snapshot).into_iter().find(|object| object.kind() == Kind::DEPLOYMENT).unwrap()
}

pub(crate) fn data(snapshot: &Snapshot, config_map: &str) -> Value {
    planned(snapshot).iter().find(|object| object.id().name == config_map).unwrap().body()["data"].clone()
}
