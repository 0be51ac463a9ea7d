//! The base process. It needs nothing but kube-apiserver, and its crate cannot depend on the platform's.
//!
//! It holds its Lease, reports its ClusterOperator, and marks the platform's as unavailable when that process dies.

use garboard_cluster::{Component, Credentials, Health, Name, Reporter, RunError};

const STATUS: &str = "base";

/// The controllers of this process. Each acts as the user `system:garboard:<name>`.
pub const CONTROLLERS: &[&str] = &[STATUS];

/// Runs the process until it is ended.
pub async fn run(component: &Component, credentials: &Credentials) -> Result<(), RunError> {
    let work = async |reporter: &Reporter| {
        reporter.report(Health::Working("Running; SCCs and cluster quotas are stored, not enforced".into()));
        std::future::pending().await
    };
    component.run(Name::Base, credentials.client(STATUS).await?, work).await
}
