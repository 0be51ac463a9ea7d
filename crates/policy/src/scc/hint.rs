//! The line that ends a refusal: the smallest change to the pod, and the least SCC that admits it as it is.

use std::collections::BTreeSet;

use super::constraint::Constraint;
use super::pod::{Pod, Shared, annotation};
use super::rules::{Allocation, UserRule};
use super::search::{Open, Search};
use super::trial::{Holder, Trial, Violation};
use super::{Constraints, Operation, REQUIRED_SCC, Refusal, Request, seccomp};

pub(super) const RECREATE: &str = "recreate the pod, since an SCC cannot be applied to one that exists";
pub(super) const CHANGED_LATE: &str =
    "look for a mutating webhook that changes the pod after its SCC is chosen, or recreate the pod if the SCC changed";

/// Beyond this, a list of fields is no longer a hint.
const MAX_CHANGE_BYTES: usize = 240;

/// `usable` are the candidates that failed, and `admitters` the unusable ones that passed.
pub(super) fn hint(search: &Search, usable: &[Trial], admitters: &[&Constraint]) -> String {
    let grant = least(admitters.iter().copied()).map(|scc| grant(search.request, scc));
    let change = search.editable.then(|| smallest_change(search, usable)).flatten().map(|edits| edits.describe());
    match (change, grant) {
        (Some(change), Some(grant)) if change.len() <= MAX_CHANGE_BYTES => format!("{change}; or {grant}"),
        (_, Some(grant)) => grant,
        (Some(change), None) => shortened(change),
        (None, None) => match (&search.open, search.request.operation) {
            (Open::Nothing, Operation::Create) => CHANGED_LATE.into(),
            (Open::Everything, _) if search.editable => {
                "have a cluster admin grant an SCC that admits this pod, and require no other".into()
            }
            _ => RECREATE.into(),
        },
    }
}

pub(super) fn grant(request: &Request, scc: &Constraint) -> String {
    let subject = match request.service_account.name.rsplit_once(':') {
        Some((_, name)) => format!("-z {name}"),
        None => request.requester.name.clone(),
    };
    format!("have an admin run `oc adm policy add-scc-to-user {} {subject} -n {}`", scc.name, request.namespace.name)
}

fn shortened(change: String) -> String {
    let cut = change.match_indices(", ").map(|(at, _)| at).take_while(|at| *at <= MAX_CHANGE_BYTES).last();
    match cut.and_then(|at| change.get(..at)) {
        Some(start) if change.len() > MAX_CHANGE_BYTES => format!("{start} and the other fields refused above"),
        _ => change,
    }
}

/// The fewest edits after which some usable SCC admits the pod. Of equals, the earlier SCC's.
fn smallest_change(search: &Search, usable: &[Trial]) -> Option<Edits> {
    let mut options: Vec<_> = usable.iter().filter_map(|trial| Edits::to_pass(search, trial)).collect();
    if let (Some(required), Operation::Create) = (search.required, search.request.operation) {
        let others = search.constraints.ordered.iter().filter(|scc| scc.name != required);
        let others = others.filter(|scc| search.subject_type(scc).is_some());
        for rules in others.filter_map(|scc| search.allocation.resolve(scc).ok()) {
            if let Some(mut edits) = Edits::to_pass(search, &Trial::run(rules, search.pod)) {
                edits.remove.insert(required_path());
                options.push(edits);
            }
        }
    }
    options.into_iter().min_by_key(|edits| edits.remove.len() + edits.set_to_false.len())
}

/// Changes to a pod, by the paths of its fields. To remove a field is enough, since the SCC fills in what it wants.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Edits {
    /// Such as `spec.volumes[0]`. The brackets of a capability hold its name, and those of an annotation its key.
    pub remove: BTreeSet<String>,
    /// Such as `spec.hostUsers`.
    pub set_to_false: BTreeSet<&'static str>,
}

impl Constraints {
    /// The fewest edits after which the SCC of that name admits a new pod, if any would do.
    pub fn edits_to_pass(&self, request: &Request, name: &str) -> Option<Edits> {
        let scc = self.ordered.iter().find(|scc| scc.name == name)?;
        let (pod, allocation) = (&Pod::read(request.pod).ok()?, &Allocation::of(request.namespace).ok()?);
        let required = annotation(request.pod, REQUIRED_SCC);
        let (open, candidates) = (Open::Everything, Vec::new());
        let search = Search { constraints: self, request, allocation, pod, open, editable: true, required, candidates };
        search.subject_type(scc)?;
        let mut edits = Edits::to_pass(&search, &Trial::run(allocation.resolve(scc).ok()?, pod))?;
        edits.remove.extend(required.filter(|required| *required != name).map(|_| required_path()));
        Some(edits)
    }

    /// Of the SCCs that would have admitted the pod, the one that allows least.
    pub fn least_admitter(&self, refusal: &Refusal) -> Option<&str> {
        let admitters = self.ordered.iter().filter(|scc| refusal.unusable_admitters.contains(&scc.name));
        least(admitters).map(|scc| scc.name.as_str())
    }
}

fn least<'a>(sccs: impl Iterator<Item = &'a Constraint>) -> Option<&'a Constraint> {
    sccs.min_by_key(|scc| (scc.score, &scc.name))
}

fn required_path() -> String {
    format!("metadata.annotations[{REQUIRED_SCC}]")
}

impl Edits {
    fn describe(&self) -> String {
        let set = self.set_to_false.iter().map(|path| format!("set {path} to false"));
        let removed: Vec<_> = self.remove.iter().map(String::as_str).collect();
        let remove = (!removed.is_empty()).then(|| format!("remove {}", removed.join(", ")));
        set.chain(remove).collect::<Vec<_>>().join(" and ")
    }

    /// What would make the pod pass the trial, if anything that is still open would.
    fn to_pass(search: &Search, trial: &Trial) -> Option<Self> {
        let user = trial.rules.user;
        let admits_some_pod =
            trial.rules.scc.missing_strategy().is_none() && user.default_uid().is_none_or(|uid| user.allows(uid));
        let open =
            search.can_default(trial) && trial.violations.iter().all(|(holder, _)| search.open.includes(*holder));
        if !admits_some_pod || !open {
            return None;
        }
        let mut edits = Self::default();
        for (holder, violation) in &trial.violations {
            edits.undo(trial, *holder, *violation);
        }
        if trial.violations.iter().any(|(_, violation)| matches!(violation, Violation::HostPorts)) {
            edits.undo_host_ports(trial);
        }
        Some(edits)
    }

    fn remove_field(&mut self, path: impl Into<String>) {
        self.remove.insert(path.into());
    }

    fn remove_setting(&mut self, holder: Holder, field: &str) {
        self.remove_field(match holder {
            Some(container) => format!("spec.{}.securityContext.{field}", container.place),
            None => format!("spec.securityContext.{field}"),
        });
    }

    fn undo(&mut self, trial: &Trial, holder: Holder, violation: Violation) {
        let own = holder.map_or(&trial.pod.context, |container| &container.context);
        match violation {
            Violation::MissingStrategy(_) | Violation::HostPorts => {}
            Violation::FsGroup(_) => self.remove_setting(holder, "fsGroup"),
            Violation::SupplementalGroup(_) => self.remove_setting(holder, "supplementalGroups"),
            Violation::Seccomp(_) => self.undo_seccomp(trial, holder, own),
            // An inherited label is a violation of the pod's too.
            Violation::SeLinux { .. } if own.se_linux.is_none() => {}
            Violation::SeLinux { .. } => self.remove_setting(holder, "seLinuxOptions"),
            Violation::HostNetwork => self.remove_field("spec.hostNetwork"),
            Violation::HostPid => self.remove_field("spec.hostPID"),
            Violation::HostIpc => self.remove_field("spec.hostIPC"),
            Violation::HostUsers => self.set_to_false.extend(["spec.hostUsers"]),
            Violation::Sysctl(index, _) => self.remove_setting(holder, &format!("sysctls[{index}]")),
            // The pod's author never wrote this volume.
            Violation::Volume(volume)
                if volume.name.starts_with("kube-api-access-") && volume.is_service_account_token() =>
            {
                self.set_to_false.insert("spec.automountServiceAccountToken");
            }
            Violation::Volume(volume) | Violation::FlexDriver(volume) => {
                self.remove_field(format!("spec.volumes[{}]", volume.index));
            }
            Violation::RunAsUser(_) | Violation::MayRunAsRoot => self.undo_user(trial, holder, own),
            Violation::Privileged => self.remove_setting(holder, "privileged"),
            Violation::Capability(name) => {
                self.remove_setting(holder, &format!("capabilities.add[{}]", name.escape_debug()));
            }
            Violation::WritableRoot => self.remove_setting(holder, "readOnlyRootFilesystem"),
            Violation::Escalation => self.remove_setting(holder, "allowPrivilegeEscalation"),
        }
    }

    /// Without its own value a container inherits the pod's, which then has to pass too.
    fn undo_user(&mut self, trial: &Trial, holder: Holder, own: &Shared) {
        let rule = trial.rules.user;
        let sources = [(holder, own), (None, &trial.pod.context)];
        let uids = sources.iter().filter_map(|(holder, context)| Some((*holder, context.run_as_user?)));
        for (holder, _) in uids.take_while(|(_, uid)| !rule.allows(*uid)) {
            self.remove_setting(holder, "runAsUser");
        }
        let flags = sources.iter().filter_map(|(holder, context)| Some((*holder, context.run_as_non_root?)));
        for (holder, _) in flags.take_while(|(_, non_root)| rule == UserRule::NonRoot && !non_root) {
            self.remove_setting(holder, "runAsNonRoot");
        }
    }

    /// Without the annotation the field counts, and then has to pass too.
    fn undo_seccomp(&mut self, trial: &Trial, holder: Holder, own: &Shared) {
        if own.seccomp_annotation.is_some() {
            self.remove_field(seccomp::annotation_path(holder.map(|container| container.name)));
        }
        if own.seccomp_field.as_deref().is_some_and(|profile| !trial.rules.scc.seccomp.allows(profile)) {
            self.remove_setting(holder, "seccompProfile");
        }
    }

    fn undo_host_ports(&mut self, trial: &Trial) {
        // On the host's network Kubernetes would put them straight back.
        if trial.pod.host_network {
            self.remove_field("spec.hostNetwork");
        }
        for container in &trial.pod.containers {
            for (index, _) in &container.host_ports {
                self.remove_field(format!("spec.{}.ports[{index}].hostPort", container.place));
            }
        }
    }
}
