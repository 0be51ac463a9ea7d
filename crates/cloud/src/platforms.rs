//! The platforms that have a controller, one file each.

mod aws;
mod azure;
mod gcp;
mod ibm;
mod local;
mod nutanix;
mod openstack;
mod powervs;
mod vsphere;

use garboard_api::config::Infrastructure;
use garboard_release::MissingImage;

use crate::Provider;
use crate::layout::{Layout, Site};

pub(crate) const ALL: &[Platform] = &[
    aws::PLATFORM,
    azure::PLATFORM,
    gcp::PLATFORM,
    ibm::PLATFORM,
    local::PLATFORM,
    nutanix::PLATFORM,
    openstack::PLATFORM,
    powervs::PLATFORM,
    vsphere::PLATFORM,
];

/// The type of platforms that are told apart by `platformName`.
pub(crate) const EXTERNAL: &str = "External";

pub(crate) struct Platform {
    pub provider: Provider,
    /// How the provider runs inside the cluster that it serves.
    pub layout: fn(&Site<'_>) -> Result<Layout, MissingImage>,
}

/// The platform's type, once Infrastructure has a status.
pub(crate) fn type_of(infrastructure: &Infrastructure) -> Option<&str> {
    let status = infrastructure.status.as_ref()?;
    let newer = status.platform_status.as_ref().and_then(|platform| platform.type_.as_deref());
    [newer, status.platform.as_deref()].into_iter().flatten().find(|name| !name.is_empty())
}

pub(crate) fn of(infrastructure: &Infrastructure) -> Option<&'static Platform> {
    let type_ = type_of(infrastructure)?;
    let external = infrastructure.spec.platform_spec.as_ref().and_then(|spec| spec.external.as_ref());
    let name = external.and_then(|external| external.platform_name.as_deref());
    ALL.iter().find(|it| it.provider.platform == type_ && (type_ != EXTERNAL || name == Some(it.provider.name)))
}
