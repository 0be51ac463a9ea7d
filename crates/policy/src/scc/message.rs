//! Puts violations into upstream's words, which scripts and search engines know.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::json;

use super::constraint::Constraint;
use super::rules::UserRule;
use super::seccomp;
use super::trial::{Holder, Trial, Violation};

/// Each container repeats every host port, and each group the whole list, so a message could grow quadratically.
const MAX_BYTES: usize = 64 * 1024;

/// The reasons for a refusal.
#[derive(Default)]
pub(super) struct Entries {
    entries: Vec<String>,
    bytes: usize,
}

impl Entries {
    fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub fn push(&mut self, entry: String) {
        if !self.is_full() {
            self.bytes += entry.len();
            self.entries.push(entry);
            self.entries.extend(self.is_full().then(|| "and more".into()));
        }
    }

    /// As Go prints an aggregate error.
    pub fn aggregate(self) -> String {
        let mut seen = BTreeSet::new();
        let distinct: Vec<_> = self.entries.iter().map(String::as_str).filter(|entry| seen.insert(*entry)).collect();
        match distinct.as_slice() {
            [] => "<nil>".into(),
            [only] => (*only).into(),
            several => format!("[{}]", several.join(", ")),
        }
    }

    /// As Go prints a slice.
    pub fn list(self) -> String {
        format!("[{}]", self.entries.join(" "))
    }

    pub fn push_unusable(&mut self, scc: &Constraint) {
        self.push(format!("provider \"{}\": Forbidden: not usable by user or serviceaccount", scc.name));
    }

    pub fn push_restricted_would_do(&mut self) {
        let entry = "no access to scc/restricted: Forbidden: the pod fails to validate against the `restricted-v2` \
                     security context constraint, but would validate successfully against the `restricted` \
                     security context constraint";
        self.push(entry.into());
    }

    pub fn push_violations(&mut self, trial: &Trial) {
        for (holder, violation) in &trial.violations {
            if self.is_full() {
                return;
            }
            self.push_violation(trial, *holder, *violation);
        }
    }

    fn push_violation(&mut self, trial: &Trial, holder: Holder, violation: Violation) {
        let (pod, scc) = (trial.pod, trial.rules.scc);
        let (place, context) = match holder {
            Some(container) => (container.place.to_string(), ""),
            None => ("spec".into(), "securityContext."),
        };
        let invalid = |field: &str, value: &dyn Display, detail: &str| {
            format!("provider {}: .{place}.{field}: Invalid value: {value}: {detail}", scc.name)
        };
        let entry = match violation {
            Violation::MissingStrategy(strategy) => {
                format!("provider \"{}\": Forbidden: admits no pod, because it has no {strategy}", scc.name)
            }
            Violation::FsGroup(group) => {
                invalid("securityContext.fsGroup", &json!([group]), &format!("{group} is not an allowed group"))
            }
            Violation::SupplementalGroup(group) => {
                let detail = format!("{group} is not an allowed group");
                invalid("securityContext.supplementalGroups", &json!(pod.supplemental_groups), &detail)
            }
            Violation::Seccomp(profile) => seccomp_entry(scc, holder, profile),
            Violation::SeLinux { part, found, wanted } => {
                invalid(&format!("{context}seLinuxOptions.{part}"), &json!(found), &format!("must be {wanted}"))
            }
            Violation::HostNetwork => invalid("hostNetwork", &true, "Host network is not allowed to be used"),
            Violation::HostPid => invalid("hostPID", &true, "Host PID is not allowed to be used"),
            Violation::HostIpc => invalid("hostIPC", &true, "Host IPC is not allowed to be used"),
            Violation::HostUsers => invalid("hostUsers", &json!(pod.host_users), "Host Users must be set to false"),
            Violation::HostPorts => {
                for container in &pod.containers {
                    for (_, port) in &container.host_ports {
                        let field = format!("{}.hostPort", container.place);
                        self.push(invalid(&field, port, "Host ports are not allowed to be used"));
                    }
                }
                return;
            }
            Violation::Sysctl(index, name) => {
                let what = if scc.forbids_sysctl(name) { "sysctl" } else { "unsafe sysctl" };
                format!("spec.securityContext.sysctls[{index}]: Forbidden: {what} {} is not allowed", json!(name))
            }
            Violation::Volume(volume) => {
                let field = format!("volumes[{}]", volume.index);
                match volume.known_type() {
                    Some(name) => invalid(&field, &json!(name), &format!("{name} volumes are not allowed to be used")),
                    None => invalid(&field, &json!(volume.field), "unknown volume type"),
                }
            }
            Violation::FlexDriver(volume) => {
                let field = format!("volumes[{}].flexVolume.driver", volume.index);
                invalid(&field, &json!(volume.flex_driver()), "Flexvolume driver is not allowed to be used")
            }
            Violation::RunAsUser(uid) => {
                let detail = match trial.rules.user {
                    UserRule::Exactly(only) => format!("must be: {only}"),
                    UserRule::Between(min, max) => format!("must be in the ranges: [{min}, {max}]"),
                    UserRule::NonRoot | UserRule::Any => "running with the root UID is forbidden".into(),
                };
                invalid("runAsUser", &uid, &detail)
            }
            Violation::MayRunAsRoot => invalid("runAsNonRoot", &false, "must be true"),
            Violation::Privileged => invalid("privileged", &true, "Privileged containers are not allowed"),
            Violation::Capability(name) => invalid("capabilities.add", &json!(name), "capability may not be added"),
            Violation::WritableRoot => {
                invalid("readOnlyRootFilesystem", &false, "ReadOnlyRootFilesystem must be set to true")
            }
            Violation::Escalation => invalid(
                "allowPrivilegeEscalation",
                &true,
                "Allowing privilege escalation for containers is not allowed",
            ),
        };
        self.push(entry);
    }
}

fn seccomp_entry(scc: &Constraint, holder: Holder, profile: &str) -> String {
    let detail = match scc.seccomp.named.as_slice() {
        [] => "seccomp may not be set".into(),
        named => format!("{profile} is not an allowed seccomp profile. Valid values are [{}]", named.join(" ")),
    };
    format!("{}: Forbidden: {detail}", seccomp::annotation_path(holder.map(|container| container.name)))
}
