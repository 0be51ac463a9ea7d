//! The conditions that answer ClusterVersion's spec, whatever the progress.

use garboard_api::conditions::Editor;
use garboard_api::config::{ClusterVersionSpec, ClusterVersionStatus, Release};
use jiff::Timestamp;
use uuid::{Uuid, Variant};

use crate::selection::Capabilities;
use crate::update::{self, ACCEPTED, Target, given};

pub(super) fn judge(
    status: &mut ClusterVersionStatus,
    spec: &ClusterVersionSpec,
    capabilities: &Capabilities,
    now: Timestamp,
) {
    let (faults, target) = (faults(spec, status), Target::of(spec, status));
    if let Some(target) = &target {
        update::hold(status, &target.image, None, now);
    }
    let mut conditions = Editor::new(&mut status.conditions, now);
    match faults.join("; ") {
        faults if faults.is_empty() => conditions.remove("Invalid"),
        faults => conditions.set(
            "Invalid",
            true,
            "InvalidClusterVersion",
            &format!("The cluster version is invalid: {faults}"),
        ),
    }

    if target.is_none() {
        let Release { version, image, .. } = &status.desired;
        conditions.set(ACCEPTED, true, "PayloadLoaded", &format!("Payload loaded version={version:?} image={image:?}"));
    }

    const IMPLICIT: &str = "ImplicitlyEnabledCapabilities";
    match capabilities.implicit.iter().cloned().collect::<Vec<_>>().join(", ") {
        names if names.is_empty() => {
            conditions.set(IMPLICIT, false, "AsExpected", "The capabilities are those asked for")
        }
        names => conditions.set(
            IMPLICIT,
            true,
            "CapabilitiesImplicitlyEnabled",
            &format!("Enabled although not asked for: {names}"),
        ),
    }
}

fn faults(spec: &ClusterVersionSpec, status: &ClusterVersionStatus) -> Vec<String> {
    let is_v4 = |id: Uuid| id.get_version_num() == 4 && id.get_variant() == Variant::RFC4122;
    let mut faults = Vec::new();
    if !spec.cluster_id.is_empty() && !Uuid::parse_str(&spec.cluster_id).is_ok_and(is_v4) {
        faults.push("spec.clusterID must be a version 4 UUID".into());
    }
    let is_url = |url: &str| url.split_once("://").is_some_and(|(scheme, rest)| !scheme.is_empty() && !rest.is_empty());
    if given(&spec.upstream).is_some_and(|url| !is_url(url) || url.contains(char::is_whitespace)) {
        faults.push("spec.upstream must be a URL".into());
    }
    faults.extend(update::fault(spec, status));
    faults
}
