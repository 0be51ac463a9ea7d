//! Decides who may run what: UID ranges, SCCs, pod-security levels and cluster quotas.

pub mod allocation;
pub mod enforcement;
pub mod namespace;
pub mod pod_security;
pub mod project;
pub mod quota;
pub mod rbac;
pub mod scc;
pub mod service_ca;
