//! The guest's own `base` and `platform`.

use garboard_cloud::object::{Container, Volume};
use serde_json::json;

use super::Parts;
use crate::component::{CONFIG, Component, PULL_SECRET, SECRETS, container, http_get, probed};
use crate::credentials::TO_WEBHOOKS;
use crate::guest::{self, Charter};
use crate::isolation::{Access, management_kubeconfig};
use crate::publishing::API_SERVER;

/// Where each answers the API server.
pub(super) const PORT: u16 = 8443;
const HEALTH_PORT: u16 = 8080;
const RELEASE: &str = "/etc/garboard/release";

fn process(parts: &Parts<'_>, name: &str, kubeconfigs: &'static str) -> Container {
    let process = container(name, &parts.images.garboard, &[kubeconfigs])
        .command(["/usr/bin/garboard", "run", &format!("guest-{name}")])
        .command([
            format!("--credentials={SECRETS}/{kubeconfigs}"),
            format!("--serve-address=0.0.0.0:{PORT}"),
            format!("--health-address=0.0.0.0:{HEALTH_PORT}"),
        ])
        .with("args", json!(["--holder=$(POD_NAME)"]))
        .env_of_field("POD_NAME", "metadata.name")
        .port(PORT)
        .requests("5m", "24Mi");
    // The port opens once it can answer. `/readyz` would wait for calls that come only through the Service.
    probed(process, &json!({ "tcpSocket": { "port": PORT } }), Some(&http_get("HTTP", HEALTH_PORT, "/healthz")))
}

pub(super) fn base(parts: &Parts<'_>) -> Component {
    let base = process(parts, "base", "base-kubeconfigs").command([format!("--callers={CONFIG}/callers.crt")]);
    let files = vec![("callers.crt", parts.ring.bundle(&[TO_WEBHOOKS]))];
    let component = Component::new("base", Access::GuestOnly, base).with_files("base-config", files);
    Component { after: &[API_SERVER], is_patient: true, replicas: parts.replicas(3), ..component }
}

/// It applies the release, so it is updated last.
pub(super) fn platform(parts: &Parts<'_>) -> Component {
    let (plane, (management, kubeconfig)) = (parts.plane, management_kubeconfig());
    let mut platform = process(parts, "platform", "platform-kubeconfigs")
        .command([
            format!("--charter={CONFIG}/{}", guest::CHARTER),
            format!("--release={RELEASE}"),
            format!("--pull-secret={SECRETS}/{PULL_SECRET}/.dockerconfigjson"),
            format!("--management-kubeconfig={CONFIG}/{management}"),
        ])
        .mount(&Volume::secret(PULL_SECRET, PULL_SECRET, &[]), &format!("{SECRETS}/{PULL_SECRET}"));
    if plane.release.parts > 0 {
        platform = platform.mount(&Volume::secrets("release", plane.release.part_names()), RELEASE);
    }
    let charter = Charter::new(plane, parts.endpoint, &parts.images.dns);
    let access = Access::Management(&[
        ("hypershift.openshift.io", "hostedcontrolplanes", &["list", "watch"]),
        ("hypershift.openshift.io", "hostedcontrolplanes/status", &["patch"]),
    ]);
    let files = vec![(guest::CHARTER, json!(charter).to_string()), (management, kubeconfig)];
    Component {
        after: &["kube-controller-manager", "kube-scheduler", "base"],
        is_patient: true,
        replicas: parts.replicas(2),
        ..Component::new("platform", access, platform).with_files("platform-config", files)
    }
}
