//! OpenShift's API types, their CRDs, and the one YAML reader.

#[macro_use]
mod object;
mod reference;
mod schema;

pub mod conditions;
pub mod config;
pub mod hypershift;
pub mod machine_config;
pub mod names;
pub mod operator;
pub mod quantity;
pub mod quota;
pub mod route;
pub mod security;
pub mod selector;
pub mod stored;
pub mod yaml;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;

pub use object::{Extra, Nullable};
pub use reference::NameReference;

/// The CRD of every kind in this crate.
///
/// Apply these, not a type's own `crd()`: that one lets the API server drop unknown fields.
pub fn crds() -> Vec<CustomResourceDefinition> {
    use schema::crd;
    vec![
        crd::<config::ClusterOperator>(),
        crd::<config::ClusterVersion>(),
        crd::<config::Dns>(),
        crd::<config::FeatureGate>(),
        crd::<config::ImageDigestMirrorSet>(),
        crd::<config::ImageTagMirrorSet>(),
        crd::<config::Infrastructure>(),
        crd::<config::Ingress>(),
        config::network_crd(),
        crd::<config::Proxy>(),
        crd::<hypershift::HostedCluster>(),
        crd::<hypershift::HostedControlPlane>(),
        crd::<hypershift::NodePool>(),
        crd::<machine_config::MachineConfig>(),
        crd::<machine_config::MachineConfigNode>(),
        crd::<machine_config::MachineConfigPool>(),
        crd::<operator::MachineConfiguration>(),
        crd::<operator::Network>(),
        crd::<quota::ClusterResourceQuota>(),
        crd::<route::Route>(),
        crd::<security::RangeAllocation>(),
        crd::<security::SecurityContextConstraints>(),
    ]
}

#[cfg(test)]
mod tests;
