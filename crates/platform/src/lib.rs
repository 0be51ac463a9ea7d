//! The platform process: keeps a cluster's releases applied.
//!
//! It watches, asks [`garboard_release`] what to do, and writes.

mod releases;

use std::sync::Arc;

use garboard_cluster::{Component, Credentials, Name, RunError};
use garboard_release::Sources;

pub use releases::{Hindrance, bootstrap};

const STATUS: &str = "platform";
const RELEASE_APPLIER: &str = "release-applier";

/// The controllers of this process. Each acts as the user `system:garboard:<name>`.
pub const CONTROLLERS: &[&str] = &[STATUS, RELEASE_APPLIER];

/// Runs the process until it is ended.
pub async fn run(component: &Component, credentials: &Credentials, sources: Sources) -> Result<(), RunError> {
    let (sources, applier) = (Arc::new(sources), credentials.client(RELEASE_APPLIER).await?);
    let work = async |reporter: &_| releases::keep_applied(applier.clone(), sources.clone(), reporter).await;
    component.run(Name::Platform, credentials.client(STATUS).await?, async {}, work).await
}
