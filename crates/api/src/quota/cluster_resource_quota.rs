use k8s_openapi::api::core::v1::{ResourceQuotaSpec, ResourceQuotaStatus};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;

use crate::schema::{at, atomic, nullable, pattern};

/// A signed decimal, then a binary suffix, a decimal suffix or an exponent.
const QUANTITY: &str = r"^[-+]?(\d+\.?\d*|\.\d+)([EGKMPT]i|[EGMPTkmnu]|[Ee][-+]?\d+)?$";

objects! {
    /// The limits, and the namespaces that share them.
    #[derive(Default, CustomResource)]
    #[kube(group = "quota.openshift.io", version = "v1", kind = "ClusterResourceQuota", shortname = "clusterquota")]
    #[kube(doc = "A resource quota over several namespaces.")]
    #[kube(status = "ClusterResourceQuotaStatus", derive = "Default", derive = "PartialEq")]
    pub struct ClusterResourceQuotaSpec {
        /// The namespaces.
        pub selector: ClusterResourceQuotaSelector,
        /// The limits on their total use.
        #[schema(at("/properties/hard/additionalProperties", pattern(QUANTITY)))]
        #[schema(at("/properties/scopeSelector", atomic()))]
        pub quota: ResourceQuotaSpec,
        ..
    }

    /// Chooses namespaces. One must meet both parts.
    #[derive(Default)]
    pub struct ClusterResourceQuotaSelector {
        /// By label.
        #[schema(nullable(), atomic())]
        pub labels: Option<LabelSelector>,
        /// By exact annotation values.
        #[schema(nullable())]
        pub annotations: BTreeMap<String, String>,
        ..
    }

    /// What the namespaces use.
    #[derive(Default)]
    pub struct ClusterResourceQuotaStatus {
        /// The limits in force, and the sum of all use.
        pub total: ResourceQuotaStatus,
        /// Each namespace's part.
        #[schema(nullable())]
        pub namespaces: Vec<NamespaceQuotaStatus>,
        /// The generation of the spec by which the use was counted. OpenShift has no such field.
        pub observed_generation: Option<i64>,
        /// What has been admitted and may not be counted yet. OpenShift has no such field.
        pub reservations: Vec<QuotaReservation>,
        ..
    }

    /// Room that is held for one admitted request, until its outcome is known.
    #[derive(Default)]
    pub struct QuotaReservation {
        /// The UID of the admission request.
        pub request: String,
        /// The object's resource, with its group: `pods`, `deployments.apps`.
        pub resource: String,
        /// The object's namespace.
        pub namespace: String,
        /// The object's name.
        pub name: String,
        /// The object's UID.
        pub uid: String,
        /// For an update, the resource version that it replaces.
        pub replaces: Option<String>,
        /// All that the object would use.
        pub usage: BTreeMap<String, Quantity>,
        /// What the total already holds for an object of this name.
        pub counted: BTreeMap<String, Quantity>,
    }

    /// What one namespace uses.
    #[derive(Default)]
    pub struct NamespaceQuotaStatus {
        /// The namespace.
        pub namespace: String,
        /// Its use.
        pub status: ResourceQuotaStatus,
        ..
    }
}
