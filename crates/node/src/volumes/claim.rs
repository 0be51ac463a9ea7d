//! What a claim gets: a PersistentVolume, or the reason why not.

use std::hash::{DefaultHasher, Hash, Hasher};

use garboard_machines::local::KIND_LABEL;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::{
    Event, EventSource, LocalVolumeSource, NodeSelector, NodeSelectorRequirement, NodeSelectorTerm, ObjectReference,
    PersistentVolume, PersistentVolumeClaim, PersistentVolumeClaimSpec, PersistentVolumeSpec, VolumeNodeAffinity,
};
use k8s_openapi::api::storage::v1::StorageClass;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use kube::{Resource, ResourceExt};

use super::name::Name;
use super::volume::{FINALIZER, PROVISIONED_BY};
use super::{NODE_PATH, PROVISIONER};

/// Kubernetes sets this once no existing volume fits and, under WaitForFirstConsumer, a pod has been given a node.
const ASKED_OF: &str = "volume.kubernetes.io/storage-provisioner";
/// Kubernetes still prefers this to the field.
const OLD_CLASS: &str = "volume.beta.kubernetes.io/storage-class";

/// A claim that waits for this provisioner.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Claim {
    pub volume: Name,
    pub class: String,
    reference: ObjectReference,
    spec: PersistentVolumeClaimSpec,
}

pub(super) fn see(claim: PersistentVolumeClaim) -> Option<Claim> {
    let spec = claim.spec.as_ref()?;
    let is_waiting = claim.annotations().get(ASKED_OF)? == PROVISIONER
        && spec.volume_name.as_deref().is_none_or(str::is_empty)
        && claim.metadata.deletion_timestamp.is_none();
    is_waiting.then_some(Claim {
        volume: Name::parse(&format!("pvc-{}", claim.uid()?))?,
        class: claim.annotations().get(OLD_CLASS).or(spec.storage_class_name.as_ref())?.clone(),
        reference: claim.object_ref(&()),
        spec: spec.clone(),
    })
}

pub(super) fn see_class(class: StorageClass) -> Option<StorageClass> {
    (class.provisioner == PROVISIONER).then(|| StorageClass { metadata: ObjectMeta::default(), ..class })
}

impl Claim {
    /// Why no folder can satisfy it.
    pub(super) fn objection(&self) -> Option<&'static str> {
        let spec = &self.spec;
        if spec.volume_mode.as_deref() == Some("Block") {
            Some("local volumes are folders, so volumeMode cannot be Block")
        } else if spec.data_source.is_some() || spec.data_source_ref.is_some() {
            Some("local volumes start empty, so the claim cannot have a data source")
        } else if spec.selector.is_some() {
            Some("a selector chooses among existing volumes, so none is made for this claim")
        } else if spec.volume_attributes_class_name.as_ref().is_some_and(|name| !name.is_empty()) {
            Some("local volumes have no attributes, so the claim cannot have a volumeAttributesClassName")
        } else {
            None
        }
    }

    pub(super) fn volume(&self, class: &StorageClass) -> PersistentVolume {
        let policy = class.reclaim_policy.as_deref().unwrap_or("Delete");
        let metadata = ObjectMeta {
            name: Some(self.volume.as_str().into()),
            annotations: Some([(PROVISIONED_BY.into(), PROVISIONER.into())].into()),
            finalizers: (policy == "Delete").then(|| vec![FINALIZER.into()]),
            ..Default::default()
        };
        let spec = PersistentVolumeSpec {
            access_modes: self.spec.access_modes.clone(),
            capacity: self.spec.resources.as_ref().and_then(|resources| resources.requests.clone()).map(|mut all| {
                all.retain(|resource, _| resource == "storage");
                all
            }),
            claim_ref: Some(self.reference.clone()),
            local: Some(LocalVolumeSource { path: format!("{NODE_PATH}/{}", self.volume.as_str()), fs_type: None }),
            mount_options: class.mount_options.clone(),
            node_affinity: Some(VolumeNodeAffinity { required: Some(nodes(class)) }),
            persistent_volume_reclaim_policy: Some(policy.into()),
            storage_class_name: Some(self.class.clone()),
            ..Default::default()
        };
        PersistentVolume { metadata, spec: Some(spec), status: None }
    }

    /// The same words give the same name, so that saying them again adds nothing.
    pub(super) fn warning(&self, message: &str, now: Timestamp) -> Event {
        let mut hasher = DefaultHasher::new();
        message.hash(&mut hasher);
        Event {
            metadata: ObjectMeta {
                name: Some(format!("{}.{:x}", self.volume.as_str(), hasher.finish())),
                namespace: self.reference.namespace.clone(),
                ..Default::default()
            },
            involved_object: self.reference.clone(),
            type_: Some("Warning".into()),
            reason: Some("ProvisioningFailed".into()),
            message: Some(message.into()),
            source: Some(EventSource { component: Some(PROVISIONER.into()), host: None }),
            count: Some(1),
            first_timestamp: Some(Time(now)),
            last_timestamp: Some(Time(now)),
            ..Default::default()
        }
    }
}

/// Every local node that the class allows.
fn nodes(class: &StorageClass) -> NodeSelector {
    let local = NodeSelectorRequirement { key: KIND_LABEL.into(), operator: "Exists".into(), values: None };
    let mut topologies = class.allowed_topologies.clone().unwrap_or_default();
    if topologies.is_empty() {
        topologies.push(Default::default());
    }
    let terms = topologies.into_iter().map(|topology| {
        let labels = topology.match_label_expressions.into_iter().flatten();
        let allowed = labels.map(|label| NodeSelectorRequirement {
            key: label.key,
            operator: "In".into(),
            values: Some(label.values),
        });
        NodeSelectorTerm { match_expressions: Some(allowed.chain([local.clone()]).collect()), match_fields: None }
    });
    NodeSelector { node_selector_terms: terms.collect() }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::volumes::name::tests::NAME;

    fn claim(provisioner: &str, mut spec: Value) -> Option<Claim> {
        spec["storageClassName"] = json!("local");
        let metadata = json!({ "uid": NAME[4..], "annotations": { ASKED_OF: provisioner } });
        see(serde_json::from_value(json!({ "metadata": metadata, "spec": spec })).unwrap())
    }

    #[test]
    fn only_unbound_claims_that_a_folder_can_satisfy_are_served() {
        assert_eq!(claim(PROVISIONER, json!({})).unwrap().objection(), None);
        assert_eq!((claim("other", json!({})), claim(PROVISIONER, json!({ "volumeName": "a" }))), (None, None));
        let source = json!({ "kind": "PersistentVolumeClaim", "name": "a" });
        for (spec, word) in [
            (json!({ "volumeMode": "Block" }), "Block"),
            (json!({ "dataSource": source }), "data source"),
            (json!({ "dataSourceRef": source }), "data source"),
            (json!({ "selector": {} }), "selector"),
            (json!({ "volumeAttributesClassName": "fast" }), "attributes"),
        ] {
            assert!(claim(PROVISIONER, spec).unwrap().objection().unwrap().contains(word));
        }
    }

    #[test]
    fn a_volume_follows_its_class() {
        let zone = json!({ "matchLabelExpressions": [{ "key": "zone", "values": ["a"] }] });
        let class = json!({ "provisioner": PROVISIONER, "reclaimPolicy": "Retain", "allowedTopologies": [zone] });
        let volume = json!(claim(PROVISIONER, json!({})).unwrap().volume(&serde_json::from_value(class).unwrap()));
        assert_eq!(volume["metadata"]["finalizers"], Value::Null);
        assert_eq!(
            volume["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"][0]["matchExpressions"],
            json!([{ "key": "zone", "operator": "In", "values": ["a"] }, { "key": KIND_LABEL, "operator": "Exists" }])
        );
    }
}
