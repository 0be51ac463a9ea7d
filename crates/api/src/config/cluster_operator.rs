use kube::CustomResource;

use super::Condition;
use crate::schema::keyed_by;

objects! {
    /// Empty: an operator is configured through its own API.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "ClusterOperator", shortname = "co")]
    #[kube(doc = "An operator's report on its health and version.")]
    #[kube(status = "ClusterOperatorStatus", derive = "Default", derive = "PartialEq")]
    // Some release manifests leave `spec` out. kube has no option for that, and takes no bare `serde` attribute.
    #[kube(attr = "cfg_attr(true, serde(default))")]
    #[kube(printcolumn(name = "Version", type_ = "string",
        json_path = r#".status.versions[?(@.name=="operator")].version"#))]
    #[kube(printcolumn(name = "Available", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Available")].status"#))]
    #[kube(printcolumn(name = "Progressing", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Progressing")].status"#))]
    #[kube(printcolumn(name = "Degraded", type_ = "string",
        json_path = r#".status.conditions[?(@.type=="Degraded")].status"#))]
    #[kube(printcolumn(name = "Since", type_ = "date",
        json_path = r#".status.conditions[?(@.type=="Available")].lastTransitionTime"#))]
    // A JSONPath filter tests one field, so it cannot ask for "Available is False". This shows the first condition
    // whose reason is not the customary one for a healthy operator.
    #[kube(printcolumn(name = "Message", type_ = "string",
        json_path = r#".status.conditions[?(@.reason!="AsExpected")].message"#))]
    pub struct ClusterOperatorSpec { .. }

    /// What the operator reports.
    #[derive(Default)]
    pub struct ClusterOperatorStatus {
        /// Available, Progressing, Degraded and Upgradeable.
        #[schema(keyed_by(&["type"]))]
        pub conditions: Vec<Condition>,
        /// What has finished rolling out. The entry named `operator` is the operator's own.
        pub versions: Vec<OperandVersion>,
        /// The objects to collect when debugging this operator.
        pub related_objects: Vec<ObjectReference>,
        ..
    }

    /// The version of one thing that an operator runs.
    #[derive(Default, Eq)]
    pub struct OperandVersion {
        /// The thing.
        pub name: String,
        /// Its version.
        pub version: String,
    }

    /// Names an object, or with an empty name all objects of a resource.
    #[derive(Default, Eq)]
    pub struct ObjectReference {
        /// The API group; empty for the core group.
        pub group: String,
        /// The plural resource name.
        pub resource: String,
        /// The namespace, if the resource has one.
        pub namespace: Option<String>,
        /// The object's name.
        pub name: String,
    }
}
