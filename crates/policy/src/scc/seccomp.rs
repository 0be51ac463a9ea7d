//! Seccomp profiles. SCCs spell them as the old annotations did, such as `localhost/a.json`, and so does this module.

use serde_json::{Value, json};

pub(super) const POD_ANNOTATION: &str = "seccomp.security.alpha.kubernetes.io/pod";
pub(super) const CONTAINER_ANNOTATION_PREFIX: &str = "container.seccomp.security.alpha.kubernetes.io/";
pub(super) const RUNTIME_DEFAULT: &str = "runtime/default";
pub(super) const UNCONFINED: &str = "unconfined";
pub(super) const LOCALHOST_PREFIX: &str = "localhost/";

/// Where the annotation for the named container is, or else the pod's.
pub(super) fn annotation_path(container: Option<&str>) -> String {
    match container {
        Some(name) => format!("metadata.annotations[{CONTAINER_ANNOTATION_PREFIX}{name}]"),
        None => format!("metadata.annotations[{POD_ANNOTATION}]"),
    }
}

/// How the profile that an annotation names reads once it is in a `seccompProfile` field; `None` if it names none.
pub(super) fn canonical(profile: &str) -> Option<&str> {
    match profile {
        RUNTIME_DEFAULT | "docker/default" => Some(RUNTIME_DEFAULT),
        UNCONFINED => Some(UNCONFINED),
        _ => profile.strip_prefix(LOCALHOST_PREFIX).is_some_and(|file| !file.is_empty()).then_some(profile),
    }
}

/// The `seccompProfile` field for a canonical profile, as a merge patch.
pub(super) fn field(profile: &str) -> Value {
    let file = profile.strip_prefix(LOCALHOST_PREFIX);
    let type_ = match profile {
        RUNTIME_DEFAULT => "RuntimeDefault",
        UNCONFINED => "Unconfined",
        _ => "Localhost",
    };
    json!({"type": type_, "localhostProfile": file})
}

#[derive(Clone, Debug)]
pub(super) struct AllowedProfiles {
    pub any: bool,
    /// The first is the default.
    pub named: Vec<String>,
}

impl AllowedProfiles {
    pub fn new(profiles: &[String]) -> Self {
        let named: Vec<_> = profiles.iter().filter(|profile| *profile != "*").cloned().collect();
        Self { any: named.len() < profiles.len(), named }
    }

    /// Whether a pod may have `profile`, which is empty for none.
    pub fn allows(&self, profile: &str) -> bool {
        let same = |named: &String| canonical(named).unwrap_or(named) == canonical(profile).unwrap_or(profile);
        self.any || self.named.iter().any(same) || self.named.is_empty() && profile.is_empty()
    }
}
