//! What is true of a cloud's controller wherever it runs.

use std::collections::BTreeSet;

use garboard_api::config::{Infrastructure, PlatformStatus};

use crate::platforms;

/// A cloud's controller manager.
#[derive(Debug)]
pub struct Provider {
    /// The type in Infrastructure.
    pub platform: &'static str,
    /// What its objects' names start with. For the type `External`, also the `platformName`.
    pub name: &'static str,
    /// Its entry in a release's table of images.
    pub image: &'static str,
    /// Its path in that image.
    pub program: &'static str,
    /// The value of `--cloud-provider`.
    pub flag: &'static str,
    /// Whether `openshift-config-managed/kube-cloud-config` wins over the config that Infrastructure names.
    pub prefers_managed_config: bool,
    /// Makes `cloud.conf` of the user's, which is empty if there is none. The error is a cause and a next step, and
    /// never quotes the config, which may hold a password.
    pub transform: fn(&str, &Facts<'_>) -> Result<String, String>,
}

impl Provider {
    /// The provider of a cluster, if Garboard deploys one there.
    pub fn of(infrastructure: &Infrastructure) -> Option<&'static Self> {
        platforms::of(infrastructure).map(|platform| &platform.provider)
    }

    /// The provider of a platform's type. That of `External` is the local cloud.
    pub fn of_type(type_: &str) -> Option<&'static Self> {
        platforms::ALL.iter().map(|platform| &platform.provider).find(|provider| provider.platform == type_)
    }
}

/// What a controller's configuration depends on.
#[derive(Clone, Copy, Debug)]
pub struct Facts<'a> {
    /// Infrastructure `cluster`.
    pub infrastructure: &'a Infrastructure,
    /// The Services' networks, the primary family first.
    pub service_networks: &'a [String],
    /// The feature gates that are on.
    pub gates: &'a BTreeSet<String>,
}

impl<'a> Facts<'a> {
    /// What marks the cluster's cloud resources.
    pub(crate) fn infrastructure_name(&self) -> &'a str {
        self.infrastructure.status.as_ref().and_then(|status| status.infrastructure_name.as_deref()).unwrap_or_default()
    }

    pub(crate) fn platform_status(&self) -> Option<&'a PlatformStatus> {
        self.infrastructure.status.as_ref()?.platform_status.as_ref()
    }
}
