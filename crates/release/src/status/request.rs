//! The conditions that answer ClusterVersion's spec, whatever the progress.

use garboard_api::conditions::Editor;
use garboard_api::config::{ClusterVersionSpec, Update};
use uuid::{Uuid, Variant};

use crate::Release;
use crate::selection::Capabilities;

pub(super) fn judge(
    conditions: &mut Editor<'_>,
    spec: &ClusterVersionSpec,
    release: &Release,
    capabilities: &Capabilities,
) {
    match faults(spec, release).join("; ") {
        faults if faults.is_empty() => conditions.remove("Invalid"),
        faults => conditions.set(
            "Invalid",
            true,
            "InvalidClusterVersion",
            &format!("The cluster version is invalid: {faults}"),
        ),
    }

    match spec.desired_update.as_ref().and_then(|update| given(&update.image)).filter(|image| *image != release.image())
    {
        Some(image) => {
            let version = release.version();
            let message =
                format!("Cannot retrieve {image:?}: Garboard does not read release images; {version} stays applied");
            conditions.set("ReleaseAccepted", false, "RetrievePayload", &message);
        }
        None => {
            let message = format!("Payload loaded version=\"{}\" image=\"{}\"", release.version(), release.image());
            conditions.set("ReleaseAccepted", true, "PayloadLoaded", &message);
        }
    }

    match given(&spec.channel) {
        None => conditions.set("RetrievedUpdates", false, "NoChannel", "No update channel is set"),
        Some(_) => {
            conditions.set("RetrievedUpdates", false, "RemoteFailed", "Garboard does not query an update service")
        }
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

    if spec.overrides.iter().any(|entry| entry.unmanaged) {
        let message = "Overrides keep objects from being updated; remove them from spec.overrides before updating";
        conditions.set("Upgradeable", false, "ClusterVersionOverrides", message);
    } else {
        conditions.remove("Upgradeable");
    }
}

fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}

fn faults(spec: &ClusterVersionSpec, release: &Release) -> Vec<String> {
    let is_v4 = |id: Uuid| id.get_version_num() == 4 && id.get_variant() == Variant::RFC4122;
    let mut faults = Vec::new();
    if !spec.cluster_id.is_empty() && !Uuid::parse_str(&spec.cluster_id).is_ok_and(is_v4) {
        faults.push("spec.clusterID must be a version 4 UUID".into());
    }
    let is_url = |url: &str| url.split_once("://").is_some_and(|(scheme, rest)| !scheme.is_empty() && !rest.is_empty());
    if given(&spec.upstream).is_some_and(|url| !is_url(url) || url.contains(char::is_whitespace)) {
        faults.push("spec.upstream must be a URL".into());
    }
    faults.extend(spec.desired_update.as_ref().and_then(|update| unresolvable(update, release)));
    faults
}

fn unresolvable(update: &Update, release: &Release) -> Option<String> {
    match (given(&update.image), given(&update.version)) {
        (None, None) => Some("spec.desiredUpdate needs a version or an image".into()),
        (None, Some(version)) if version != release.version().to_string() => {
            Some(format!("spec.desiredUpdate.version {version:?} is not an available update"))
        }
        _ => None,
    }
}
