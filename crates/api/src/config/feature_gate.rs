use k8s_openapi::apimachinery::pkg::apis::meta::v1 as meta;
use kube::CustomResource;

use crate::schema::{each, keyed_by, nullable, one_of, pattern, rule, stays};

/// Every feature set that the API accepts. The empty name is the default set.
pub const FEATURE_SETS: &[&str] = &["", "TechPreviewNoUpgrade", "DevPreviewNoUpgrade", "CustomNoUpgrade", "OKD"];

const GATE_NAME: &str = r"^[-0-9A-Za-z]+(\.[-0-9A-Za-z]+)*\.?$";

objects! {
    /// The features that the administrator wants.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "FeatureGate")]
    #[kube(doc = "The cluster's feature set. The one that counts is named `cluster`.")]
    #[kube(status = "FeatureGateStatus", derive = "Default", derive = "PartialEq")]
    #[schema(stays("featureSet"))]
    pub struct FeatureGateSpec {
        /// A named set of gates; the default set if empty.
        #[schema(one_of(FEATURE_SETS))]
        #[schema(rule("self == oldSelf || !oldSelf.endsWith('NoUpgrade')", "a NoUpgrade feature set is permanent"))]
        #[schema(rule("oldSelf != 'OKD' || size(self) > 0", "an OKD cluster cannot move to the default feature set"))]
        pub feature_set: Option<String>,
        /// The gates to force when the feature set is CustomNoUpgrade.
        #[schema(nullable())]
        pub custom_no_upgrade: Option<CustomFeatureGates>,
    }

    /// Gates forced on or off.
    #[derive(Default, Eq)]
    pub struct CustomFeatureGates {
        /// Forced on.
        #[schema(each(pattern(GATE_NAME)))]
        pub enabled: Vec<String>,
        /// Forced off.
        #[schema(each(pattern(GATE_NAME)))]
        pub disabled: Vec<String>,
    }

    /// The gates in effect.
    #[derive(Default)]
    pub struct FeatureGateStatus {
        /// One entry for each release version that may still be running.
        #[schema(keyed_by(&["version"]))]
        pub feature_gates: Vec<FeatureGateDetails>,
        /// Problems in working the gates out.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<meta::Condition>,
        ..
    }

    /// The gates of one release version.
    #[derive(Default, Eq)]
    pub struct FeatureGateDetails {
        /// The release version.
        pub version: String,
        /// Gates that are on.
        pub enabled: Vec<FeatureGateAttributes>,
        /// Gates that are off.
        pub disabled: Vec<FeatureGateAttributes>,
    }

    /// One gate.
    #[derive(Default, Eq)]
    pub struct FeatureGateAttributes {
        /// Its name.
        #[schema(pattern(GATE_NAME))]
        pub name: String,
    }
}
