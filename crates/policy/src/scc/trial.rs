//! Tries a pod under one SCC: what it would fill in, and what it would still refuse.
//!
//! The pod is neither copied nor changed, and nothing is put into words yet.

use std::collections::BTreeSet;

use garboard_api::security::UserNamespaceLevel;

use super::constraint::Ids;
use super::pod::{Container, Pod, SeLinux, Shared};
use super::rules::{Rules, UserRule};
use super::seccomp;
use super::volumes::Volume;

/// The container that something is about, or `None` for the pod.
pub(super) type Holder<'a> = Option<&'a Container<'a>>;

/// A value that the SCC fills in.
pub(super) enum Setting<'a> {
    FsGroup(i64),
    SupplementalGroup(i64),
    SeLinux(SeLinux<'a>),
    /// An annotation overrides the field, and clears it if it names no profile.
    SeccompField(Option<&'a str>),
    SeccompAnnotation(&'a str),
    RunAsUser(i64),
    RunAsNonRoot,
    Capabilities {
        add: BTreeSet<&'a str>,
        drop: BTreeSet<&'a str>,
    },
    ReadOnlyRoot,
    AllowEscalation(bool),
}

/// Something that the SCC refuses.
#[derive(Clone, Copy)]
pub(super) enum Violation<'a> {
    MissingStrategy(&'static str),
    FsGroup(i64),
    SupplementalGroup(i64),
    Seccomp(&'a str),
    SeLinux {
        part: &'static str,
        found: &'a str,
        wanted: &'a str,
    },
    HostNetwork,
    HostPid,
    HostIpc,
    HostUsers,
    /// All those of the pod.
    HostPorts,
    Sysctl(usize, &'a str),
    Volume(&'a Volume<'a>),
    FlexDriver(&'a Volume<'a>),
    RunAsUser(i64),
    MayRunAsRoot,
    Privileged,
    Capability(&'a str),
    WritableRoot,
    Escalation,
}

pub(super) struct Trial<'a> {
    pub rules: Rules<'a>,
    pub pod: &'a Pod<'a>,
    pub defaults: Vec<(Holder<'a>, Setting<'a>)>,
    /// In the order in which upstream reports them.
    pub violations: Vec<(Holder<'a>, Violation<'a>)>,
    holder: Holder<'a>,
}

impl<'a> Trial<'a> {
    pub fn run(rules: Rules<'a>, pod: &'a Pod<'a>) -> Self {
        let mut trial = Self { rules, pod, defaults: Vec::new(), violations: Vec::new(), holder: None };
        if let Some(strategy) = rules.scc.missing_strategy() {
            trial.refuse_if(true, Violation::MissingStrategy(strategy));
            return trial;
        }
        trial.groups();
        let profile = trial.pod_seccomp();
        trial.fill(rules.se_linux.filter(|_| pod.context.se_linux.is_none()).map(Setting::SeLinux));
        trial.se_linux(pod.context.se_linux);
        trial.host_access(false);
        trial.user_namespace();
        trial.sysctls();
        trial.volumes();

        let has_host_ports = pod.containers.iter().any(|container| !container.host_ports.is_empty());
        for container in &pod.containers {
            trial.holder = Some(container);
            trial.user(&container.context);
            trial.se_linux(container.context.se_linux.or(pod.context.se_linux));
            trial.container_seccomp(&container.context, profile);
            trial.refuse_if(container.privileged && !rules.scc.spec.allow_privileged_container, Violation::Privileged);
            let adds_sys_admin = trial.capabilities(container);
            trial.host_access(has_host_ports);
            trial.root_filesystem(container);
            trial.escalation(container, adds_sys_admin);
        }
        trial
    }

    fn fill(&mut self, setting: Option<Setting<'a>>) {
        self.defaults.extend(setting.map(|setting| (self.holder, setting)));
    }

    fn refuse_if(&mut self, refused: bool, violation: Violation<'a>) {
        if refused {
            self.violations.push((self.holder, violation));
        }
    }

    fn groups(&mut self) {
        let pod = self.pod;
        self.group(self.rules.fs_groups, pod.fs_group.as_slice(), Setting::FsGroup, Violation::FsGroup);
        let allowed = self.rules.supplemental_groups;
        self.group(allowed, &pod.supplemental_groups, Setting::SupplementalGroup, Violation::SupplementalGroup);
    }

    fn group(
        &mut self,
        allowed: Option<&[Ids]>,
        asked: &[i64],
        setting: fn(i64) -> Setting<'a>,
        violation: fn(i64) -> Violation<'a>,
    ) {
        let Some(allowed) = allowed else { return };
        let default = allowed.first().filter(|_| asked.is_empty()).map(|range| *range.start());
        self.fill(default.map(setting));
        for group in asked.iter().chain(&default) {
            self.refuse_if(!allowed.iter().any(|range| range.contains(group)), violation(*group));
        }
    }

    /// Returns the profile that containers inherit, which is empty for none.
    fn pod_seccomp(&mut self) -> &'a str {
        let (context, allowed) = (&self.pod.context, &self.rules.scc.seccomp);
        let asked = context.seccomp_annotation.or(context.seccomp_field.as_deref());
        let profile = asked.or(allowed.named.first().map(String::as_str)).unwrap_or_default();
        if !profile.is_empty() {
            self.fill(context.seccomp_annotation.is_none().then_some(Setting::SeccompAnnotation(profile)));
            self.seccomp_field(context, profile);
        }
        self.refuse_if(!allowed.allows(profile), Violation::Seccomp(profile));
        seccomp::canonical(profile).unwrap_or(profile)
    }

    fn container_seccomp(&mut self, context: &'a Shared<'a>, inherited: &'a str) {
        let profile = match context.seccomp_annotation {
            Some(annotation) => self.seccomp_field(context, annotation).unwrap_or(annotation),
            None => context.seccomp_field.as_deref().unwrap_or(inherited),
        };
        self.refuse_if(!self.rules.scc.seccomp.allows(profile), Violation::Seccomp(profile));
    }

    /// Makes the field agree with an annotation, and returns it.
    fn seccomp_field(&mut self, context: &Shared, annotation: &'a str) -> Option<&'a str> {
        let field = seccomp::canonical(annotation);
        self.fill((field != context.seccomp_field.as_deref()).then_some(Setting::SeccompField(field)));
        field
    }

    fn se_linux(&mut self, asked: Option<SeLinux<'a>>) {
        let (Some(asked), Some(required)) = (asked, self.rules.se_linux) else { return };
        for ((part, found), (_, wanted)) in asked.parts().into_iter().zip(required.parts()) {
            let same = found == wanted || part == "level" && same_level(found, wanted);
            self.refuse_if(!same, Violation::SeLinux { part, found, wanted });
        }
    }

    fn host_access(&mut self, has_host_ports: bool) {
        let (pod, spec) = (self.pod, &self.rules.scc.spec);
        self.refuse_if(pod.host_network && !spec.allow_host_network, Violation::HostNetwork);
        self.refuse_if(has_host_ports && !spec.allow_host_ports, Violation::HostPorts);
        self.refuse_if(pod.host_pid && !spec.allow_host_pid, Violation::HostPid);
        self.refuse_if(pod.host_ipc && !spec.allow_host_ipc, Violation::HostIpc);
    }

    fn user_namespace(&mut self) {
        let required = self.rules.scc.spec.user_namespace_level == Some(UserNamespaceLevel::RequirePodLevel);
        self.refuse_if(required && self.pod.host_users != Some(false), Violation::HostUsers);
    }

    fn sysctls(&mut self) {
        for (index, name) in self.pod.sysctls.iter().enumerate() {
            self.refuse_if(!self.rules.scc.allows_sysctl(name), Violation::Sysctl(index, name));
        }
    }

    fn volumes(&mut self) {
        let (pod, scc) = (self.pod, self.rules.scc);
        for volume in &pod.volumes {
            self.refuse_if(!scc.volumes.allows(volume), Violation::Volume(volume));
        }
        let drivers = &scc.spec.allowed_flex_volumes;
        for volume in pod.volumes.iter().filter(|volume| !drivers.is_empty() && scc.volumes.allows(volume)) {
            let unlisted = |driver: &str| drivers.iter().all(|allowed| allowed.driver != driver);
            self.refuse_if(volume.flex_driver().is_some_and(unlisted), Violation::FlexDriver(volume));
        }
    }

    fn user(&mut self, own: &Shared) {
        let (inherited, rule) = (&self.pod.context, self.rules.user);
        let asked = own.run_as_user.or(inherited.run_as_user);
        let default = rule.default_uid().filter(|_| asked.is_none());
        self.fill(default.map(Setting::RunAsUser));
        let uid = asked.or(default);

        // Pod security's restricted level wants the flag even beside a UID that makes it needless.
        let non_root = own.run_as_non_root.or(inherited.run_as_non_root);
        let never_root = uid.map_or(rule == UserRule::NonRoot, |uid| uid > 0);
        self.fill((non_root.is_none() && never_root).then_some(Setting::RunAsNonRoot));

        if rule == UserRule::NonRoot && non_root == Some(false) {
            self.refuse_if(true, Violation::MayRunAsRoot);
        } else if let Some(uid) = uid {
            self.refuse_if(!rule.allows(uid), Violation::RunAsUser(uid));
        }
    }

    /// Returns whether the container ends up adding `CAP_SYS_ADMIN`, in that very spelling.
    fn capabilities(&mut self, container: &'a Container<'a>) -> bool {
        let scc = self.rules.scc;
        let undropped = |name: &&str| !container.dropped.contains(name);
        let to_add = scc.spec.default_add_capabilities.iter().map(String::as_str).filter(undropped);
        let to_add = to_add.filter(|name| !container.added.contains(name));
        let to_drop = scc.spec.required_drop_capabilities.iter().map(String::as_str).filter(undropped);

        let mut added = container.added.clone();
        if to_add.clone().chain(to_drop.clone()).next().is_some() {
            let add: BTreeSet<_> = to_add.chain(added).collect();
            let drop = to_drop.chain(container.dropped.iter().copied()).collect();
            added = add.iter().copied().collect();
            self.fill(Some(Setting::Capabilities { add, drop }));
        }
        for name in &added {
            self.refuse_if(!scc.allows_capability(name), Violation::Capability(name));
        }
        added.contains(&"CAP_SYS_ADMIN")
    }

    fn root_filesystem(&mut self, container: &Container) {
        if self.rules.scc.spec.read_only_root_filesystem {
            self.fill(container.read_only_root.is_none().then_some(Setting::ReadOnlyRoot));
            self.refuse_if(container.read_only_root == Some(false), Violation::WritableRoot);
        }
    }

    fn escalation(&mut self, container: &Container, adds_sys_admin: bool) {
        let scc = self.rules.scc;
        // Kubernetes rejects `false` beside either of these (Bug 1934400).
        let preferred =
            scc.spec.default_allow_privilege_escalation.filter(|_| !container.privileged && !adds_sys_admin);
        let default = preferred.or((!scc.allows_escalation()).then_some(false));
        self.fill(default.filter(|_| container.allow_escalation.is_none()).map(Setting::AllowEscalation));
        let escalates = container.allow_escalation.or(default) == Some(true);
        self.refuse_if(escalates && !scc.allows_escalation(), Violation::Escalation);
    }
}

/// Whether two levels, such as `s0:c1,c0`, differ at most in the order of their categories.
fn same_level(first: &str, second: &str) -> bool {
    fn sorted(level: &str) -> Option<(&str, Vec<&str>)> {
        let (sensitivity, categories) = level.split_once(':')?;
        let mut categories: Vec<_> = categories.split(',').collect();
        categories.sort_unstable();
        Some((sensitivity, categories))
    }
    // Every container inherits the pod's level, which can be as long as the request.
    first.len() == second.len() && sorted(first).is_some_and(|first| Some(first) == sorted(second))
}
