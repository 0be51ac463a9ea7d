//! What a HostedCluster is given once: its finalizer, its IDs and its namespace.

use garboard_api::hypershift::HostedCluster;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use crate::FINALIZER;
use crate::object::{Kind, Object, Place};

/// The label of a control plane's namespace.
pub const PLANE_LABEL: &str = "hypershift.openshift.io/hosted-control-plane";
const CLUSTER: &str = "hypershift.openshift.io/cluster";
/// How many members the etcd in its volumes has.
const AVAILABILITY: &str = "hosted.garboard.internal/availability";
const LONGEST_NAME: usize = 63;
/// A name under these would lend the namespace a meaning.
const RESERVED: [&str; 3] = ["openshift-", "kube-", "garboard-"];

/// The UID of an object that the API server has stored.
pub fn uid(cluster: &HostedCluster) -> &str {
    cluster.metadata.uid.as_deref().unwrap_or_default()
}

/// Its namespace and name.
pub fn key(cluster: &HostedCluster) -> (&str, &str) {
    let ObjectMeta { namespace, name, .. } = &cluster.metadata;
    (namespace.as_deref().unwrap_or_default(), name.as_deref().unwrap_or_default())
}

/// The merge patch that gives an object the finalizer or takes that away, if any is needed.
pub fn finalizer_patch(metadata: &ObjectMeta, is_wanted: bool) -> Option<Value> {
    let mut finalizers = metadata.finalizers.clone().unwrap_or_default();
    (finalizers.iter().any(|it| it == FINALIZER) != is_wanted).then(|| {
        finalizers.retain(|it| it != FINALIZER);
        finalizers.extend(is_wanted.then(|| FINALIZER.into()));
        json!({ "metadata": { "resourceVersion": metadata.resource_version, "finalizers": finalizers } })
    })
}

/// The merge patch that a cluster needs before anything is made for it. The UID stands in for randomness.
pub fn first_patch(cluster: &HostedCluster) -> Option<Value> {
    let (spec, uid) = (&cluster.spec, uid(cluster));
    let patch = finalizer_patch(&cluster.metadata, true);
    if spec.cluster_id.is_some() && spec.infra_id.is_some() {
        return patch;
    }
    let mut patch =
        patch.unwrap_or_else(|| json!({ "metadata": { "resourceVersion": cluster.metadata.resource_version } }));
    let infra_id = format!("{}-{uid:.5}", shortened(key(cluster).1, 21));
    let (cluster_id, infra_id) =
        (spec.cluster_id.as_deref().unwrap_or(uid), spec.infra_id.as_deref().unwrap_or(&infra_id));
    patch["spec"] = json!({ "clusterID": cluster_id, "infraID": infra_id });
    Some(patch)
}

pub(crate) fn shortened(name: &str, longest: usize) -> String {
    format!("{:.longest$}", name.replace('.', "-")).trim_end_matches('-').into()
}

/// The names that its control plane's namespace may have, best first. OpenShift's is the same for `a-b/c` and `a/b-c`,
/// so the other ends in part of the UID.
pub fn namespaces(cluster: &HostedCluster) -> Vec<String> {
    let (namespace, name) = key(cluster);
    let flat = format!("{namespace}-{name}").replace('.', "-");
    let is_reserved = RESERVED.iter().any(|start| flat.starts_with(start));
    let stem = if is_reserved { format!("hosted-{flat}") } else { flat.clone() };
    let own = format!("{}-{:.8}", shortened(&stem, LONGEST_NAME - 9), uid(cluster));
    (!is_reserved && flat.len() <= LONGEST_NAME).then_some(flat).into_iter().chain([own]).collect()
}

/// Whether `namespace` was kept from an earlier cluster of the same name, and is this one's to take over. Its volumes
/// would split an etcd of another size, and win over a snapshot.
pub fn may_adopt(cluster: &HostedCluster, namespace: &Value) -> bool {
    let ((space, name), metadata) = (key(cluster), &namespace["metadata"]);
    let storage = cluster.spec.etcd.as_ref().and_then(|etcd| Some(&etcd.managed.as_ref()?.storage));
    metadata["annotations"][CLUSTER] == format!("{space}/{name}")
        && metadata["deletionTimestamp"].is_null()
        && metadata["labels"][AVAILABILITY].as_str() == cluster.spec.controller_availability_policy.as_deref()
        && storage.is_none_or(|storage| storage.restore_snapshot_url.is_empty())
}

/// The control plane's Namespace.
pub fn namespace(cluster: &HostedCluster, chosen: &str) -> Object {
    let (space, name) = key(cluster);
    let labels = json!({ PLANE_LABEL: "true", AVAILABILITY: cluster.spec.controller_availability_policy });
    let metadata = json!({ "labels": labels, "annotations": { CLUSTER: format!("{space}/{name}") } });
    Place { namespace: "", owner: uid(cluster) }.object(Kind::NAMESPACE, chosen, json!({ "metadata": metadata }))
}
