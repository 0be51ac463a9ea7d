//! The platform release: what Garboard itself needs in a cluster. It is compiled into the binary.

use garboard_api::security;
use serde_json::{Value, json};

use crate::bundle::{Bundle, File, LoadError};

/// The version of Garboard, and so of the platform release.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Where Garboard keeps its leases and records.
pub const NAMESPACE: &str = "garboard-system";

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { [$(($name, include_str!(concat!("../platform/", $name)))),*] };
}

const FILES: &[(&str, &str)] = &embedded![
    "0000_10_garboard_00_namespaces.yaml",
    "0000_10_garboard_10_rbac.yaml",
    "0000_10_garboard_20_base.yaml",
    "0000_10_garboard-security_00_rbac.yaml",
    "0000_10_garboard-security_10_guard.yaml",
    "0000_10_garboard_40_projects.yaml",
    "0000_10_garboard_30_quota.yaml",
    "0000_10_garboard-approver_00_rbac.yaml",
    "0000_10_garboard_50_pulls.yaml",
    "0000_10_garboard-simulator_00_rbac.yaml",
    "0000_10_garboard-volumes_00_rbac.yaml",
    "0000_20_garboard-operators_00_clusteroperators.yaml",
    "0000_30_garboard-ranges_00_allocation.yaml",
];

pub(crate) fn bundle() -> Result<Bundle, LoadError> {
    // A component each, so that they are created side by side.
    let generated = |level: &'static str| {
        move |body: Value| {
            (format!("0000_{level}_{}_00.yaml", body["metadata"]["name"].as_str().unwrap_or_default()), body)
        }
    };
    let crds = garboard_api::crds().into_iter().map(|crd| json!(crd)).map(generated("00"));
    let sccs =
        security::default_constraint_roles().into_iter().chain(security::default_constraints()).map(generated("30"));
    let files = FILES
        .iter()
        .map(|(name, text)| File { name: (*name).into(), bytes: text.replace("0.0.1-snapshot", VERSION).into_bytes() });
    Ok(Bundle::generated(crds)?
        .followed_by(Bundle::load(&files.collect::<Vec<_>>())?)
        .followed_by(Bundle::generated(sccs)?))
}
