use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{CustomResource, core::Rule};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;
use crate::Nullable;
use crate::schema::{each, items, keyed_by, no_default, one_of, optional, require, rule, set};

/// Every capability name that the API accepts, in the order they were introduced.
pub const CAPABILITIES: &[&str] = &[
    "baremetal",
    "marketplace",
    "openshift-samples",
    "MachineAPI",
    "Console",
    "Insights",
    "Storage",
    "CSISnapshot",
    "NodeTuning",
    "Build",
    "DeploymentConfig",
    "ImageRegistry",
    "OperatorLifecycleManager",
    "CloudCredential",
    "Ingress",
    "CloudControllerManager",
    "OperatorLifecycleManagerV1",
    "CompatibilityRequirements",
    "ClusterAPI",
];

/// Every baseline capability set that the API accepts.
pub const BASELINES: &[&str] =
    &["None", "v4.11", "v4.12", "v4.13", "v4.14", "v4.15", "v4.16", "v4.17", "v4.18", "vCurrent"];

/// With no baseline, asking for `capability` needs `dependency` to be asked for too, or to be enabled already.
fn needs(capability: &str, dependency: &str) -> Rule {
    // The API server cannot estimate the cost of `in` on an optional's value, hence `hasValue` and then the path.
    let lists =
        |path: &str, name: &str| format!("self.?{}.hasValue() && '{name}' in self.{path}", path.replace('.', ".?"));
    let asked = "spec.capabilities.additionalEnabledCapabilities";
    let cel = format!(
        "self.spec.?capabilities.?baselineCapabilitySet.orValue('') != 'None' || !({}) || {} || {}",
        lists(asked, capability),
        lists(asked, dependency),
        lists("status.capabilities.enabledCapabilities", dependency),
    );
    let message = format!("capability {capability} needs {dependency}: add it to additionalEnabledCapabilities");
    Rule::new(cel).message(message.as_str())
}

objects! {
    /// The release and capabilities that the administrator wants.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "ClusterVersion")]
    #[kube(doc = "The cluster's release and its updates. The one that counts is named `version`.")]
    #[kube(status = "ClusterVersionStatus", derive = "Default", derive = "PartialEq")]
    #[kube(validation = needs("marketplace", "OperatorLifecycleManager"))]
    #[kube(validation = needs("ClusterAPI", "CompatibilityRequirements"))]
    #[kube(printcolumn(name = "Version", type_ = "string",
        json_path = r#".status.history[?(@.state=="Completed")].version"#))]
    #[kube(printcolumn(name = "Available", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Available")].status"#))]
    #[kube(printcolumn(name = "Progressing", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Progressing")].status"#))]
    #[kube(printcolumn(name = "Since", type_ = "date",
        json_path = r#".status.conditions[?(@.type=="Progressing")].lastTransitionTime"#))]
    #[kube(printcolumn(name = "Status", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Progressing")].message"#))]
    pub struct ClusterVersionSpec {
        /// A UUID for this cluster.
        #[serde(rename = "clusterID")]
        pub cluster_id: String,
        /// The release to move to.
        pub desired_update: Option<Update>,
        /// The URL of the update service.
        pub upstream: Option<String>,
        /// The update channel to follow.
        pub channel: Option<String>,
        /// The optional components to install.
        pub capabilities: Option<CapabilitiesSpec>,
        /// Objects of the release to leave alone.
        #[schema(keyed_by(&["kind", "group", "namespace", "name"]))]
        pub overrides: Vec<ComponentOverride>,
        ..
    }

    /// A request to update, by version or by image.
    #[derive(Default)]
    #[schema(rule("self.?architecture.orValue('') == '' || self.?image.orValue('') == ''",
        "give architecture or image, not both"))]
    #[schema(rule("self.?architecture.orValue('') == '' || self.?version.orValue('') != ''",
        "architecture needs a version"))]
    pub struct Update {
        /// The version to move to.
        pub version: Option<String>,
        /// The release image to move to.
        pub image: Option<String>,
        /// Goes ahead even if verification or a precondition fails.
        pub force: Option<bool>,
        /// Multi moves the cluster to the multi-architecture release.
        #[schema(one_of(&["", "Multi"]))]
        pub architecture: Option<String>,
        ..
    }

    /// The capabilities asked for.
    #[derive(Default, Eq)]
    pub struct CapabilitiesSpec {
        /// The set to start from; vCurrent if absent.
        #[schema(one_of(BASELINES))]
        pub baseline_capability_set: Option<String>,
        /// Capabilities on top of the baseline.
        #[schema(each(one_of(CAPABILITIES)))]
        pub additional_enabled_capabilities: Vec<String>,
    }

    /// Takes one object out of the release's hands.
    #[derive(Default, Eq)]
    pub struct ComponentOverride {
        /// The object's kind.
        pub kind: String,
        /// Its API group.
        pub group: String,
        /// Its namespace; ignored if it is cluster-scoped.
        pub namespace: String,
        /// Its name.
        pub name: String,
        /// The override has an effect only when this is true.
        pub unmanaged: bool,
    }

    /// The release that the cluster runs, and how it got there.
    #[derive(Default)]
    #[schema(require("availableUpdates"))]
    pub struct ClusterVersionStatus {
        /// The release being applied.
        pub desired: Release,
        /// Releases applied so far, newest first.
        pub history: Vec<UpdateHistory>,
        /// The generation of the spec that this status answers.
        pub observed_generation: i64,
        /// A fingerprint of the release's manifests.
        pub version_hash: String,
        /// The capabilities in effect.
        #[serde(default, deserialize_with = "crate::object::null_as_default")]
        #[schema(no_default())]
        pub capabilities: CapabilitiesStatus,
        /// Available, Progressing, Failing and others.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<Condition>,
        /// Recommended updates; null if there are none or none were fetched.
        pub available_updates: Nullable<Vec<Release>>,
        /// Updates that are recommended only for clusters that their risks do not touch.
        #[schema(items(0, 500))]
        pub conditional_updates: Vec<crate::Extra>,
        ..
    }

    /// A release image and what it says about itself.
    #[derive(Default)]
    pub struct Release {
        /// Its semantic version.
        pub version: String,
        /// Its pull spec.
        pub image: String,
        /// Where its release notes are.
        pub url: Option<String>,
        /// The update channels that carry it.
        #[schema(set())]
        pub channels: Vec<String>,
        ..
    }

    /// One release that the cluster applied, or began to.
    #[schema(require("completionTime"), optional("version"))]
    pub struct UpdateHistory {
        /// Completed or Partial.
        pub state: UpdateState,
        /// When it began.
        pub started_time: Time,
        /// When it finished or was superseded; null until then.
        pub completion_time: Nullable<Time>,
        /// The release's version; empty if it could not be read.
        pub version: String,
        /// The release's pull spec.
        pub image: String,
        /// Whether its signature was checked.
        pub verified: bool,
        /// The failed checks that were overridden to start it.
        pub accepted_risks: Option<String>,
    }

    /// The capabilities in effect.
    #[derive(Default, Eq)]
    pub struct CapabilitiesStatus {
        /// Those that are on.
        pub enabled_capabilities: Vec<String>,
        /// All that this cluster knows.
        pub known_capabilities: Vec<String>,
    }
}

/// How far an update got.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "String")]
pub enum UpdateState {
    /// Every object was applied.
    Completed,
    /// It is under way or was abandoned. Any other string reads as this.
    #[default]
    #[serde(other)]
    Partial,
}
