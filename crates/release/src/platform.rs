//! The platform release: what Garboard itself needs in a cluster. It is compiled into the binary.

use serde_json::json;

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
    "0000_20_garboard-operators_00_clusteroperators.yaml",
];

pub(crate) fn bundle() -> Result<Bundle, LoadError> {
    // A component each, so that they are created side by side.
    let crds = garboard_api::crds().into_iter().map(|crd| {
        let name = crd.metadata.name.clone().unwrap_or_default();
        let mut body = json!(crd);
        body["status"].take();
        (format!("0000_00_{name}_00_crd.yaml"), body)
    });
    let files = FILES
        .iter()
        .map(|(name, text)| File { name: (*name).into(), bytes: text.replace("0.0.1-snapshot", VERSION).into_bytes() });
    Ok(Bundle::generated(crds)?.followed_by(Bundle::load(&files.collect::<Vec<_>>())?))
}
