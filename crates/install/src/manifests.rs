//! The objects of an installation: its features' share of the platform release, and what running as pods takes.

use garboard_policy::enforcement::CONFIG_MAP;
use garboard_release::{LoadError, Manifest, NAMESPACE, Task, parts};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{Feature, Installation, access, workloads};

/// On every installed object. It is how a later `install` or `uninstall` knows them from other people's.
pub const LABEL: &str = "install.garboard.internal/owned";

/// The value of [`LABEL`]. It follows from the object's name, so that somebody's renamed copy is not taken for it.
pub(crate) fn stamp(object: &Value) -> String {
    let [namespace, name] = ["namespace", "name"].map(|key| object["metadata"][key].as_str().unwrap_or_default());
    hex::encode(&Sha256::digest(format!("{namespace}/{name}"))[..6])
}

/// The release engine finishes one level before it begins the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Level {
    Definitions = 10,
    /// First among the namespaced, so that an interrupted installation is known for what it is.
    Settings = 20,
    Access = 30,
    Content = 40,
    Workloads = 50,
    Reports = 60,
}

fn level(object: &Value) -> Level {
    match object["kind"].as_str().unwrap_or_default() {
        "CustomResourceDefinition" | "Namespace" => Level::Definitions,
        "ConfigMap" => Level::Settings,
        "ClusterRole" | "Role" | "ServiceAccount" | "PriorityClass" | "PriorityLevelConfiguration" => Level::Access,
        "Deployment" | "DaemonSet" => Level::Workloads,
        "ClusterOperator" => Level::Reports,
        _ => Level::Content,
    }
}

/// The features of which any needs an object of the platform release.
fn needed_by(manifest: &Manifest) -> &'static [Feature] {
    use Feature::*;
    let (id, file) = (manifest.id(), manifest.file());
    match (id.name.split_once('.').unwrap_or_default(), id.name.as_str()) {
        (("clusteroperators", _), _) => &[Releases, Machines],
        (("dnses" | "ingresses", _) | ("networks", "operator.openshift.io"), _) => &[],
        ((_, "config.openshift.io"), _) => &[Releases],
        ((_, "machineconfiguration.openshift.io" | "operator.openshift.io"), _) => &[Machines],
        ((_, "hypershift.openshift.io"), _) => &[Hosted],
        ((_, "quota.openshift.io" | "security.openshift.io" | "security.internal.openshift.io"), _) => &[Policy],
        (_, NAMESPACE | "system:garboard:leases") => &Feature::ALL,
        (_, "openshift-config" | "system:garboard:release-applier") => &[Releases],
        (_, "openshift-config-managed") => &[Releases, Certificates],
        (_, "system:garboard:operator-status" | "garboard-platform") => &[Releases, Machines],
        _ if file.starts_with("0000_30_") => &[Policy],
        _ => match file.get("0000_10_garboard".len()..).unwrap_or_default() {
            "_20_base.yaml" | "_30_quota.yaml" | "-security_00_rbac.yaml" | "-security_10_guard.yaml" => &[Policy],
            "_40_projects.yaml" => &[Projects],
            "-approver_00_rbac.yaml" => &[Certificates],
            "-upgrade_00_status.yaml" => &[Releases],
            "-pools_00_rbac.yaml" => &[Machines],
            "-hosted_00_rbac.yaml" => &[Hosted],
            _ => &[],
        },
    }
}

impl Installation {
    /// Every object, in the order in which it is applied.
    pub fn tasks(&self) -> Result<Vec<Task>, LoadError> {
        parts::of(self.objects()?)
    }

    pub(crate) fn objects(&self) -> Result<Vec<(String, Value)>, LoadError> {
        let [kept, defaults] = parts::whole()?;
        let kept = kept.iter().map(|task| &task.manifest).filter(|manifest| self.needs(manifest));
        let pools = defaults.iter().map(|task| &task.manifest).filter(|it| it.file() == "default-pools.yaml");
        let pools = pools.filter(|_| self.features.has(Feature::Machines)).map(|it| create_only(it.body().clone()));
        let settings = object("v1", "ConfigMap", NAMESPACE, CONFIG_MAP, json!({ "data": self.data() }));

        let mut objects = Vec::from_iter(kept.map(|manifest| self.adapted(manifest)));
        objects.extend(pools.chain([settings]).chain(access::objects(self)).chain(workloads::objects(self)));
        objects.sort_by_key(level);
        let placed = |(index, mut object): (usize, Value)| {
            object["metadata"]["labels"][LABEL] = stamp(&object).into();
            (format!("0000_{}_{index}_.yaml", level(&object) as u8), object)
        };
        Ok(objects.into_iter().enumerate().map(placed).collect())
    }

    fn needs(&self, manifest: &Manifest) -> bool {
        if manifest.id().is_cluster_operator() && manifest.id().name == "garboard-base" {
            return self.features.has(Feature::Policy) && self.features.has_operators();
        }
        needed_by(manifest).iter().any(|feature| self.features.has(*feature))
    }

    /// The object as a cluster that is not Garboard's own gets it.
    fn adapted(&self, manifest: &Manifest) -> Value {
        let mut object = manifest.body().clone();
        match (manifest.id().kind.as_str(), manifest.id().name.as_str()) {
            ("Namespace", NAMESPACE) => {
                let uses_hosts = self.has_static_base || self.features.has(Feature::Machines);
                object["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] =
                    if uses_hosts { "privileged" } else { "restricted" }.into();
            }
            ("Service", "projects") => object["spec"] = workloads::service(workloads::PLATFORM),
            ("ValidatingAdmissionPolicyBinding", _) if !self.scope.enforces_any() => {
                object["spec"]["validationActions"] = json!(["Warn"]);
            }
            ("ClusterRole", name) => access::narrow(self, name, &mut object["rules"]),
            _ => {}
        }
        object
    }
}

fn create_only(mut object: Value) -> Value {
    object["metadata"]["annotations"]["release.openshift.io/create-only"] = "true".into();
    object
}

/// `content` with its type and its name. `namespace` is empty for a kind that has none.
pub(crate) fn object(api_version: &str, kind: &str, namespace: &str, name: &str, mut content: Value) -> Value {
    (content["apiVersion"], content["kind"]) = (api_version.into(), kind.into());
    content["metadata"]["name"] = name.into();
    if !namespace.is_empty() {
        content["metadata"]["namespace"] = namespace.into();
    }
    content
}
