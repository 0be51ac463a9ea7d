//! The cloud controller, if the platform has one.

use garboard_cloud::object::Volume;

use super::Parts;
use super::kubernetes::api_client;
use crate::component::Component;
use crate::credentials::API_HOST;
use crate::handoff::CLOUD_KEY;
use crate::isolation::Access;
use crate::publishing::API_SERVER;
use crate::settings::CLOUD_CONFIG_KEY;

const NAME: &str = "cloud-controller-manager";
const FOLDER: &str = "/etc/cloud";

pub(super) fn controller(parts: &Parts<'_>) -> Option<Component> {
    let settings = parts.plane.settings;
    let (provider, image) = settings.provider.zip(parts.images.cloud.as_ref())?;
    let secrets = ["cloud-controller-manager-kubeconfig", "cloud-controller-manager-server-crt"];
    let container = match settings.has_local_cloud() {
        true => api_client(NAME, image, &[provider.program, "run", "cloud"], secrets, 10258)
            .command([format!("--cloud-config={FOLDER}/{CLOUD_KEY}")]),
        false => api_client(NAME, image, &[provider.program], secrets, 10258)
            .command([
                format!("--cloud-provider={}", provider.flag),
                format!("--cloud-config={FOLDER}/{CLOUD_CONFIG_KEY}"),
                format!("--cluster-name={}", settings.cluster.spec.infra_id.as_deref().unwrap_or_default()),
            ])
            .command([
                "--use-service-account-credentials=false",
                "--configure-cloud-routes=false",
                "--leader-elect=true",
                "--leader-elect-lease-duration=137s",
                "--leader-elect-renew-deadline=107s",
                "--leader-elect-retry-period=26s",
            ]),
    };
    let container =
        container.mount(&Volume::secret("cloud-config", "cloud-config", &[]), FOLDER).requests("5m", "24Mi");
    let component = Component::new(NAME, Access::GuestOnly, container);
    let alias =
        parts.plane.site.local.as_ref().filter(|_| settings.has_local_cloud()).map(|local| (local.hub, API_HOST));
    Some(Component { alias, after: &[API_SERVER], replicas: parts.replicas(2), ..component })
}
