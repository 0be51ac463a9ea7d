use k8s_openapi::ByteString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Extra;

objects! {
    /// The fields of a [`RangeAllocation`], which in JSON are at the top level.
    #[derive(Default, CustomResource)]
    #[kube(group = "security.internal.openshift.io", version = "v1", kind = "RangeAllocation", no_spec)]
    #[kube(doc = "Which blocks of a range are taken. The one named `scc-uid` holds the namespaces' UIDs.")]
    #[kube(derive = "Default", derive = "PartialEq")]
    pub struct RangeAllocationSpec {
        /// The range, as `first-last/blocksize`.
        pub range: Option<String>,
        /// A big-endian integer with one bit set for each block that is taken.
        pub data: Option<Bitmap>,
        /// Every other field.
        #[serde(flatten, deserialize_with = "crate::object::top_level_extra")]
        pub extra: Extra,
    }
}

/// Bytes, which JSON holds as base64.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[schemars(with = "String", extend("format" = "byte"))]
pub struct Bitmap(pub ByteString);
