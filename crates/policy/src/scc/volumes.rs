//! The types of volume, and which of them an SCC allows.

use garboard_api::security::SecurityContextConstraintsSpec;
use serde_json::Value;

use super::Level::{self, Baseline, Privileged, Restricted};

/// Each type as SCCs name it, with the pod-security level that it needs.
const TYPES: [(&str, Level); 30] = [
    ("configMap", Restricted),
    ("csi", Restricted),
    ("downwardAPI", Restricted),
    ("emptyDir", Restricted),
    ("ephemeral", Restricted),
    ("image", Restricted),
    ("persistentVolumeClaim", Restricted),
    ("projected", Restricted),
    ("secret", Restricted),
    ("hostPath", Privileged),
    ("awsElasticBlockStore", Baseline),
    ("azureDisk", Baseline),
    ("azureFile", Baseline),
    ("cephFS", Baseline),
    ("cinder", Baseline),
    ("fc", Baseline),
    ("flexVolume", Baseline),
    ("flocker", Baseline),
    ("gcePersistentDisk", Baseline),
    ("gitRepo", Baseline),
    ("glusterfs", Baseline),
    ("iscsi", Baseline),
    ("nfs", Baseline),
    ("photonPersistentDisk", Baseline),
    ("portworxVolume", Baseline),
    ("quobyte", Baseline),
    ("rbd", Baseline),
    ("scaleIO", Baseline),
    ("storageOS", Baseline),
    ("vsphere", Baseline),
];

/// One source of a pod's volume.
#[derive(Clone, Copy)]
pub(super) struct Volume<'a> {
    /// Its place in `spec.volumes`.
    pub index: usize,
    pub name: &'a str,
    /// The field that holds the source, such as `cephfs`.
    pub field: &'a str,
    pub source: &'a Value,
}

impl<'a> Volume<'a> {
    /// Its type as SCCs name it, unless it is newer than this code.
    pub fn known_type(&self) -> Option<&'a str> {
        match self.field {
            "cephfs" => Some("cephFS"),
            "storageos" => Some("storageOS"),
            "vsphereVolume" => Some("vsphere"),
            field => TYPES.iter().any(|(name, _)| *name == field).then_some(field),
        }
    }

    pub fn flex_driver(&self) -> Option<&'a str> {
        (self.field == "flexVolume").then(|| self.source["driver"].as_str().unwrap_or_default())
    }

    /// Whether it holds only what Kubernetes injects for the service account, which once came in a secret.
    pub fn is_service_account_token(&self) -> bool {
        self.field == "projected"
            && every(&self.source["sources"], |source| {
                let parts = source.as_object();
                parts.is_some_and(|parts| !parts.is_empty() && parts.iter().all(|(kind, part)| is_injected(kind, part)))
            })
    }
}

fn every(list: &Value, holds: impl Fn(&Value) -> bool) -> bool {
    list.as_array().map_or(list.is_null(), |items| items.iter().all(holds))
}

fn is_injected(kind: &str, part: &Value) -> bool {
    let only = |file: &str| match part["items"].as_array().map(Vec::as_slice) {
        Some([item]) => item["key"] == file && item["path"] == file,
        _ => false,
    };
    match (kind, part["name"].as_str()) {
        ("serviceAccountToken", _) => part["path"] == "token" && (part["audience"].is_null() || part["audience"] == ""),
        ("configMap", Some("kube-root-ca.crt")) => only("ca.crt"),
        ("configMap", Some("openshift-service-ca.crt")) => only("service-ca.crt"),
        ("downwardAPI", _) => every(&part["items"], |item| {
            let field = &item["fieldRef"];
            item["path"] == "namespace" && field["apiVersion"] == "v1" && field["fieldPath"] == "metadata.namespace"
        }),
        _ => false,
    }
}

#[derive(Clone, Debug)]
pub(super) enum AllowedVolumes {
    /// Even types that do not exist yet.
    All,
    Only(Vec<String>),
}

impl AllowedVolumes {
    /// `allowHostDirVolumePlugin` has the last word on hostPath, whatever the list says.
    pub fn new(spec: &SecurityContextConstraintsSpec) -> Self {
        let mut types = spec.volumes.clone().unwrap_or_else(|| vec!["*".into()]);
        if types.iter().any(|name| name == "*") {
            if spec.allow_host_dir_volume_plugin {
                return Self::All;
            }
            types.extend(TYPES.map(|(name, _)| name.into()));
        }
        types.retain(|name| !["*", "none", "hostPath"].contains(&name.as_str()));
        types.extend(spec.allow_host_dir_volume_plugin.then(|| "hostPath".into()));
        Self::Only(types)
    }

    fn has(&self, wanted: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(types) => types.iter().any(|name| name == wanted),
        }
    }

    pub fn allows(&self, volume: &Volume) -> bool {
        volume.known_type().map_or(matches!(self, Self::All), |name| self.has(name))
            || self.has("secret") && volume.is_service_account_token()
    }

    /// What they add to an SCC's score.
    pub fn score(&self) -> i64 {
        let trivial =
            |name: &String| ["configMap", "downwardAPI", "emptyDir", "projected", "secret"].contains(&&**name);
        match self {
            Self::Only(types) if types.iter().all(trivial) => 0,
            _ if self.has("hostPath") => 200_000,
            _ => 100_000,
        }
    }

    /// The pod-security level that they need; `None` if one of them is unknown.
    pub fn level(&self) -> Option<Level> {
        let level_of = |name: &str| match name {
            "serviceAccountToken" => Some(Restricted),
            _ => TYPES.iter().find(|(known, _)| *known == name).map(|(_, level)| *level),
        };
        match self {
            Self::Only(types) if !self.has("hostPath") => {
                types.iter().try_fold(Restricted, |loosest, name| Some(loosest.max(level_of(name)?)))
            }
            _ => Some(Privileged),
        }
    }
}
