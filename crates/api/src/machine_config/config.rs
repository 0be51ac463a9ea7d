use kube::CustomResource;

use crate::Extra;
use crate::schema::nullable;

objects! {
    /// Files, units and kernel settings for nodes.
    #[derive(Default, CustomResource)]
    #[kube(group = "machineconfiguration.openshift.io", version = "v1", kind = "MachineConfig", shortname = "mc")]
    #[kube(doc = "A part of a node's configuration, or a pool's merge of all its parts.")]
    #[kube(derive = "Default", derive = "PartialEq", attr = "cfg_attr(true, serde(default))")]
    #[kube(printcolumn(name = "GeneratedByController", type_ = "string",
        json_path = r".metadata.annotations.machineconfiguration\.openshift\.io/generated-by-controller-version"))]
    #[kube(printcolumn(name = "IgnitionVersion", type_ = "string", json_path = ".spec.config.ignition.version"))]
    #[kube(printcolumn(name = "Age", type_ = "date", json_path = ".metadata.creationTimestamp"))]
    pub struct MachineConfigSpec {
        /// An Ignition config.
        pub config: Option<Extra>,
        /// Additions to the kernel's command line.
        #[schema(nullable())]
        pub kernel_arguments: Vec<String>,
        /// The kernel to boot: default, realtime or 64k-pages.
        pub kernel_type: Option<String>,
        /// Optional groups of packages.
        pub extensions: Vec<String>,
        /// Runs nodes in FIPS mode.
        pub fips: Option<bool>,
        /// The operating system's image.
        #[serde(rename = "osImageURL")]
        pub os_image_url: Option<String>,
        /// The image that extensions come from.
        #[serde(rename = "baseOSExtensionsContainerImage")]
        pub base_os_extensions_container_image: Option<String>,
        ..
    }
}
