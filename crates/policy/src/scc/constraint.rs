//! One SCC, with everything worked out that depends on neither pod nor namespace.

use std::ops::RangeInclusive;

use garboard_api::security::{
    GroupStrategy, Groups, RunAsUserStrategy, SeLinuxStrategy, SecurityContextConstraints,
    SecurityContextConstraintsSpec,
};

use super::seccomp::AllowedProfiles;
use super::volumes::AllowedVolumes;
use crate::rbac::User;

/// The sysctls that are namespaced on every kernel that Kubernetes still supports.
const SAFE_SYSCTLS: [&str; 12] = [
    "kernel.shm_rmid_forced",
    "net.ipv4.ip_local_port_range",
    "net.ipv4.ip_local_reserved_ports",
    "net.ipv4.ip_unprivileged_port_start",
    "net.ipv4.ping_group_range",
    "net.ipv4.tcp_fin_timeout",
    "net.ipv4.tcp_keepalive_intvl",
    "net.ipv4.tcp_keepalive_probes",
    "net.ipv4.tcp_keepalive_time",
    "net.ipv4.tcp_rmem",
    "net.ipv4.tcp_syncookies",
    "net.ipv4.tcp_wmem",
];

pub(super) type Ids = RangeInclusive<i64>;

#[derive(Clone, Debug)]
pub(super) struct Constraint {
    pub name: String,
    pub spec: SecurityContextConstraintsSpec,
    /// How much it allows. Of two with one priority, the lower is tried first.
    pub score: i64,
    pub volumes: AllowedVolumes,
    pub seccomp: AllowedProfiles,
    /// `None` for any group, and empty for the namespace's.
    pub fs_groups: Option<Vec<Ids>>,
    /// Likewise.
    pub supplemental_groups: Option<Vec<Ids>>,
}

impl Constraint {
    pub fn new(scc: SecurityContextConstraints) -> Self {
        let spec = scc.spec;
        let volumes = AllowedVolumes::new(&spec);
        Self {
            name: scc.metadata.name.unwrap_or_default(),
            score: score(&spec, &volumes),
            volumes,
            seccomp: AllowedProfiles::new(&spec.seccomp_profiles),
            fs_groups: group_ranges(spec.fs_group.as_ref()),
            supplemental_groups: group_ranges(spec.supplemental_groups.as_ref()),
            spec,
        }
    }

    pub fn is_usable_by(&self, user: &User, may_use: &dyn Fn(&User, &str) -> bool) -> bool {
        self.spec.users.contains(&user.name)
            || self.spec.groups.iter().any(|group| user.groups.contains(group))
            || may_use(user, &self.name)
    }

    /// The strategy that it lacks. Such an SCC admits nothing, and stands in no other's way.
    pub fn missing_strategy(&self) -> Option<&'static str> {
        match (&self.spec.run_as_user, &self.spec.se_linux_context) {
            (None, _) => Some("runAsUser"),
            (_, None) => Some("seLinuxContext"),
            _ => None,
        }
    }

    pub fn allows_escalation(&self) -> bool {
        self.spec.allow_privilege_escalation.unwrap_or(true)
    }

    pub fn allows_capability(&self, capability: &str) -> bool {
        self.spec.allowed_capabilities.iter().any(|allowed| allowed == "*" || allowed == capability)
            || self.spec.default_add_capabilities.iter().any(|added| added == capability)
    }

    pub fn forbids_sysctl(&self, name: &str) -> bool {
        matches_any(&self.spec.forbidden_sysctls, name)
    }

    pub fn allows_sysctl(&self, name: &str) -> bool {
        !self.forbids_sysctl(name)
            && (SAFE_SYSCTLS.contains(&name) || matches_any(&self.spec.allowed_unsafe_sysctls, name))
    }
}

fn matches_any(patterns: &[String], name: &str) -> bool {
    patterns.iter().any(|pattern| pattern.strip_suffix('*').map_or(pattern == name, |start| name.starts_with(start)))
}

fn group_ranges(groups: Option<&Groups>) -> Option<Vec<Ids>> {
    let groups = groups.filter(|groups| groups.type_ == GroupStrategy::MustRunAs)?;
    Some(groups.ranges.iter().map(|range| range.min..=range.max).collect())
}

/// Upstream's weights. They decide the order, and so which SCC a pod gets.
fn score(spec: &SecurityContextConstraintsSpec, volumes: &AllowedVolumes) -> i64 {
    let host = 1_600_000 * i64::from(spec.allow_privileged_container)
        + 800_000 * i64::from(spec.allow_host_ports)
        + 400_000 * i64::from(spec.allow_host_network);
    let user = spec.run_as_user.as_ref().map_or(0, |user| match user.type_ {
        RunAsUserStrategy::RunAsAny => 40_000,
        RunAsUserStrategy::MustRunAsNonRoot => 30_000,
        RunAsUserStrategy::MustRunAsRange => 20_000,
        RunAsUserStrategy::MustRunAs => 10_000,
    });
    let se_linux = spec.se_linux_context.as_ref().map_or(0, |context| match context.type_ {
        SeLinuxStrategy::RunAsAny => 40_000,
        SeLinuxStrategy::MustRunAs => 10_000,
    });
    host + volumes.score() + user + se_linux + capability_score(spec)
}

fn capability_score(spec: &SecurityContextConstraintsSpec) -> i64 {
    let has = |list: &[String], name| list.iter().any(|capability| capability.eq_ignore_ascii_case(name));
    let each = |list: &[String], points: i64| list.iter().map(|_| points).sum::<i64>();
    let (allowed, dropped) = (&spec.allowed_capabilities, &spec.required_drop_capabilities);
    let for_allowed = if has(allowed, "*") || has(allowed, "ALL") { 4000 } else { each(allowed, 10) };
    let for_dropped = if has(dropped, "ALL") { 3000 } else { each(dropped, 50) };
    (5000 + each(&spec.default_add_capabilities, 300) + for_allowed - for_dropped).clamp(0, 9999)
}
