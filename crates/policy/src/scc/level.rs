//! The pod-security level that lets through whatever a namespace's SCCs do.

use garboard_api::security::{RunAsUserStrategy, SeLinuxStrategy};

use super::constraint::Constraint;
use super::rules::{first_block, own_label};
use super::{Constraints, seccomp};
use crate::namespace::{Namespace, UID_RANGE};
use crate::rbac::User;

const BASELINE_CAPABILITIES: [&str; 13] = [
    "AUDIT_WRITE",
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "MKNOD",
    "NET_BIND_SERVICE",
    "SETFCAP",
    "SETGID",
    "SETPCAP",
    "SETUID",
    "SYS_CHROOT",
];
const BASELINE_SYSCTLS: [&str; 5] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_syncookies",
];
const BASELINE_SELINUX_TYPES: [&str; 4] = ["", "container_t", "container_init_t", "container_kvm_t"];

/// A level of Kubernetes' Pod Security Standards. The looser is the greater.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Level {
    /// Hardened pods only.
    Restricted,
    /// No access to the host.
    Baseline,
    /// Anything.
    Privileged,
}

impl Level {
    /// Its name in a namespace's labels.
    pub fn name(self) -> &'static str {
        match self {
            Self::Restricted => "restricted",
            Self::Baseline => "baseline",
            Self::Privileged => "privileged",
        }
    }
}

impl Constraints {
    /// The loosest level among the SCCs that any of the service accounts can use.
    ///
    /// `None` if the namespace has no UID range yet, if no SCC is usable, or if a usable one cannot be judged.
    pub fn pod_security_level(
        &self,
        namespace: &Namespace,
        service_accounts: &[User],
        may_use: &dyn Fn(&User, &str) -> bool,
    ) -> Option<Level> {
        let uids = namespace.annotation(UID_RANGE).filter(|uids| !uids.is_empty())?;
        let first_uid = first_block(uids).ok().map(|block| *block.start());
        let usable = |scc: &&Constraint| {
            scc.missing_strategy().is_none() && service_accounts.iter().any(|user| scc.is_usable_by(user, may_use))
        };
        let levels: Vec<_> = self.ordered.iter().filter(usable).map(|scc| level_of(scc, first_uid)).collect();
        let loosest = *levels.iter().flatten().max()?;
        (loosest == Level::Privileged || !levels.contains(&None)).then_some(loosest)
    }
}

fn level_of(scc: &Constraint, namespace_first_uid: Option<i64>) -> Option<Level> {
    let spec = &scc.spec;
    let within = |names: &[String], allowed: &[&str]| names.iter().all(|name| allowed.contains(&name.as_str()));
    let (user, se_linux) = (spec.run_as_user.as_ref()?, spec.se_linux_context.as_ref()?);
    let label = own_label(se_linux);
    let confines = |profile: &String| seccomp::canonical(profile).is_some_and(|name| name != seccomp::UNCONFINED);

    let reaches_host = spec.allow_host_network || spec.allow_host_ports || spec.allow_host_pid || spec.allow_host_ipc;
    let plain_label = se_linux.type_ == SeLinuxStrategy::MustRunAs
        && BASELINE_SELINUX_TYPES.contains(&label.type_)
        && label.user.is_empty()
        && label.role.is_empty();
    let within_baseline = !reaches_host
        && !spec.allow_privileged_container
        && plain_label
        && within(&spec.allowed_capabilities, &BASELINE_CAPABILITIES)
        && within(&spec.allowed_unsafe_sysctls, &BASELINE_SYSCTLS)
        && spec.seccomp_profiles.iter().all(confines);
    if !within_baseline {
        return Some(Level::Privileged);
    }

    let never_root = match (user.type_, user.uid_range_min.zip(user.uid_range_max)) {
        (RunAsUserStrategy::RunAsAny, _) => false,
        (RunAsUserStrategy::MustRunAsNonRoot, _) => true,
        (RunAsUserStrategy::MustRunAs, _) => user.uid.is_some_and(|uid| uid > 0),
        (RunAsUserStrategy::MustRunAsRange, Some((min, _))) => min > 0,
        (RunAsUserStrategy::MustRunAsRange, None) => namespace_first_uid? > 0,
    };
    let hardened = never_root
        && !scc.allows_escalation()
        && within(&spec.allowed_capabilities, &["NET_BIND_SERVICE"])
        && spec.required_drop_capabilities.iter().any(|name| name == "ALL")
        && !spec.seccomp_profiles.is_empty();
    Some(scc.volumes.level()?.max(if hardened { Level::Restricted } else { Level::Baseline }))
}
