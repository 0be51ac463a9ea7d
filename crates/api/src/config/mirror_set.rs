//! ImageDigestMirrorSet and ImageTagMirrorSet, which differ only in their names.

use kube::CustomResource;

use crate::schema::{each, one_of, pattern, set};

const HOST_LABEL: &str = "[[:alnum:]]+(-+[[:alnum:]]+)*";

/// `host[:port][/path]`, with neither tag nor digest.
fn repository() -> String {
    format!(r"{HOST_LABEL}(\.{HOST_LABEL})*(:\d+)?(/[0-9a-z]+((\.|__?|-+)[0-9a-z]+)*)*")
}

objects! {
    /// Mirrors for pulls by digest.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "ImageDigestMirrorSet", shortname = "idms")]
    #[kube(doc = "Registries to try first when an image is pulled by digest.")]
    #[kube(status = "MirrorSetStatus", derive = "Default", derive = "PartialEq")]
    pub struct ImageDigestMirrorSetSpec {
        /// The mirrors of each source.
        pub image_digest_mirrors: Vec<ImageMirrors>,
        ..
    }

    /// Mirrors for pulls by tag.
    #[derive(Default, CustomResource)]
    #[kube(group = "config.openshift.io", version = "v1", kind = "ImageTagMirrorSet", shortname = "itms")]
    #[kube(doc = "Registries to try first when an image is pulled by tag.")]
    #[kube(status = "MirrorSetStatus", derive = "Default", derive = "PartialEq")]
    pub struct ImageTagMirrorSetSpec {
        /// The mirrors of each source.
        pub image_tag_mirrors: Vec<ImageMirrors>,
        ..
    }

    /// Other places that hold a source's images.
    #[derive(Default)]
    pub struct ImageMirrors {
        /// A registry, a path in one, or `*.domain`.
        #[schema(pattern(format!(r"^({}|\*(\.{HOST_LABEL})+)$", repository())))]
        pub source: String,
        /// What replaces the source, in order of preference.
        #[schema(set(), each(pattern(format!("^{}$", repository()))))]
        pub mirrors: Vec<String>,
        /// Whether to fall back on the source; allowed if absent.
        #[schema(one_of(&["AllowContactingSource", "NeverContactSource"]))]
        pub mirror_source_policy: Option<String>,
        ..
    }

    /// Empty so far.
    #[derive(Default)]
    pub struct MirrorSetStatus { .. }
}
