//! `quota.openshift.io/v1`: limits that several namespaces share.

mod cluster_resource_quota;

pub use cluster_resource_quota::*;
