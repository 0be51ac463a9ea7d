//! IBM Power Virtual Server: IBM Cloud's controller, in an image of its own.

use garboard_release::MissingImage;

use super::{Platform, ibm};
use crate::layout::{Layout, Site};
use crate::{Provider, config};

pub(super) const PLATFORM: Platform = Platform {
    provider: Provider {
        platform: "PowerVS",
        name: "powervs",
        image: "powervs-cloud-controller-manager",
        program: "/bin/ibm-cloud-controller-manager",
        flag: "ibm",
        prefers_managed_config: false,
        transform: config::unchanged,
    },
    layout,
};

fn layout(site: &Site<'_>) -> Result<Layout, MissingImage> {
    ibm::layout_with(site, None, |container| container.env("ENABLE_VPC_PUBLIC_ENDPOINT", "true"))
}
