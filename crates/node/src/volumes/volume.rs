//! What an existing PersistentVolume needs.

use k8s_openapi::api::core::v1::{ObjectReference, PersistentVolume, PersistentVolumeClaim};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::PROVISIONER;
use super::name::Name;

pub(super) const PROVISIONED_BY: &str = "pv.kubernetes.io/provisioned-by";
pub(super) const FINALIZER: &str = "external-provisioner.volume.kubernetes.io/finalizer";

/// What decisions read of one of this provisioner's volumes. The path that it claims is not among that.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Volume {
    pub name: Name,
    pub version: String,
    pub claim: Option<ObjectReference>,
    phase: String,
    pub is_deleting: bool,
    is_disposable: bool,
    finalizers: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// See that the folder exists.
    Keep,
    /// Add the finalizer.
    Hold,
    /// Remove the finalizer.
    LetGo,
    /// Remove the folder and then the volume.
    Reclaim,
    /// It was deleted without having been released: remove the folder only if it is empty, and the finalizer.
    Abandon,
}

pub(super) fn see(volume: PersistentVolume) -> Option<Volume> {
    let spec = volume.spec.as_ref()?;
    (volume.annotations().get(PROVISIONED_BY)? == PROVISIONER).then_some(Volume {
        name: Name::parse(volume.metadata.name.as_ref()?)?,
        version: volume.resource_version()?,
        claim: spec.claim_ref.clone().filter(|claim| claim.uid.is_some()),
        phase: volume.status.as_ref().and_then(|status| status.phase.clone()).unwrap_or_default(),
        is_deleting: volume.metadata.deletion_timestamp.is_some(),
        is_disposable: spec.persistent_volume_reclaim_policy.as_deref() == Some("Delete"),
        finalizers: volume.finalizers().to_vec(),
    })
}

impl Volume {
    pub(super) fn is_held(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    pub(super) fn step(&self) -> Option<Step> {
        // The phase lags when somebody clears the claim in order to use the volume again.
        let is_released = self.phase == "Released" && self.claim.is_some();
        if self.is_disposable && is_released {
            Some(Step::Reclaim)
        } else if self.is_held() && !self.is_disposable {
            Some(Step::LetGo)
        } else if self.is_deleting && self.phase != "Bound" {
            self.is_held().then_some(Step::Abandon)
        } else if self.is_disposable && !self.is_held() && !self.is_deleting {
            Some(Step::Hold)
        } else {
            (!is_released).then_some(Step::Keep)
        }
    }

    /// Whether `claim` has this volume or is about to, whatever the phase says.
    pub(super) fn is_wanted_by(&self, claim: &PersistentVolumeClaim) -> bool {
        let bound_to = claim.spec.as_ref().and_then(|spec| spec.volume_name.as_deref()).unwrap_or_default();
        self.claim.as_ref().is_some_and(|own| own.uid == claim.metadata.uid)
            && (bound_to.is_empty() || bound_to == self.name.as_str())
    }

    /// A merge patch that adds or removes the finalizer, if the volume has not changed.
    pub(super) fn holding(&self, is_held: bool) -> Value {
        let others = self.finalizers.iter().map(String::as_str).filter(|finalizer| *finalizer != FINALIZER);
        let finalizers: Value = others.chain(is_held.then_some(FINALIZER)).collect();
        json!({ "metadata": { "resourceVersion": self.version, "finalizers": finalizers } })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::volumes::name::tests::NAME;

    fn volume(policy: &str, phase: &str, edit: impl FnOnce(&mut Value)) -> Option<Volume> {
        let annotations = json!({ PROVISIONED_BY: PROVISIONER });
        let mut volume = json!({
            "metadata": { "name": NAME, "resourceVersion": "1", "annotations": annotations, "finalizers": [FINALIZER] },
            "spec": { "persistentVolumeReclaimPolicy": policy, "claimRef": { "uid": "u" } },
            "status": { "phase": phase },
        });
        edit(&mut volume);
        see(serde_json::from_value(volume).unwrap())
    }

    #[test]
    fn data_goes_only_on_release_under_the_policy_delete() {
        let as_is: fn(&mut Value) = |_| ();
        let deleted: fn(&mut Value) = |volume| volume["metadata"]["deletionTimestamp"] = json!("2020-01-01T00:00:00Z");
        let unheld: fn(&mut Value) = |volume| volume["metadata"]["finalizers"] = json!([]);
        for (policy, phase, edit, step) in [
            ("Delete", "Released", as_is, Some(Step::Reclaim)),
            ("Delete", "Released", deleted, Some(Step::Reclaim)),
            ("Delete", "Released", |volume| volume["spec"]["claimRef"] = json!({}), Some(Step::Keep)),
            ("Delete", "Released", |volume| volume["metadata"]["name"] = json!("other"), None),
            ("Delete", "Released", |volume| volume["metadata"]["annotations"][PROVISIONED_BY] = json!("other"), None),
            ("Delete", "Bound", deleted, Some(Step::Keep)),
            ("Delete", "Bound", unheld, Some(Step::Hold)),
            ("Delete", "Available", deleted, Some(Step::Abandon)),
            ("Retain", "Released", deleted, Some(Step::LetGo)),
            ("Retain", "Released", unheld, None),
        ] {
            let volume = volume(policy, phase, edit);
            assert_eq!(volume.as_ref().and_then(Volume::step), step, "{volume:?}");
        }
    }

    #[test]
    fn a_volume_is_wanted_by_its_own_claim_unless_that_has_another() {
        let volume = volume("Delete", "Released", |_| ()).unwrap();
        for (uid, bound_to, is_wanted) in [("u", "", true), ("u", NAME, true), ("u", "b", false), ("v", "", false)] {
            let claim = json!({ "metadata": { "uid": uid }, "spec": { "volumeName": bound_to } });
            assert_eq!(volume.is_wanted_by(&serde_json::from_value(claim).unwrap()), is_wanted);
        }
    }
}
