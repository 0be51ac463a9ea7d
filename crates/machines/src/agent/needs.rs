//! What changes need under the node disruption policy.

use garboard_api::operator::{DisruptionAction, MachineConfiguration, NodeDisruptionPolicy, ServiceTarget};

use super::Changes;

/// The name of the MachineConfiguration that counts.
pub const POLICY_OBJECT: &str = "cluster";

/// The policy that nodes follow, unless the status has yet to answer the spec.
pub fn policy_in(object: MachineConfiguration) -> Option<NodeDisruptionPolicy> {
    let status = object.status.filter(|status| status.observed_generation == object.metadata.generation)?;
    status.node_disruption_policy_status?.cluster_policies
}

/// Something to ask of the service manager.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// Read the units again.
    DaemonReload,
    /// Have this unit read its configuration again.
    Reload(String),
    /// Stop and start this unit.
    Restart(String),
}

/// What goes with writing some changes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Needs {
    /// Before.
    pub drain: bool,
    /// After, in place of any action.
    pub reboot: bool,
    /// After, in order.
    pub actions: Vec<Action>,
    /// A first configuration gets no reboot, so some of this one takes effect only at the next.
    pub skips_reboot: bool,
}

impl Needs {
    /// Nothing, if that depends on a policy that is not known yet.
    pub fn of(changes: &Changes, policy: Option<&NodeDisruptionPolicy>) -> Option<Self> {
        let reboot = Self { drain: true, reboot: true, ..Self::default() };
        if changes.is_empty() {
            return Some(Self::default());
        } else if changes.is_forced && !changes.is_first {
            return Some(reboot);
        }
        let policy = policy?;
        let files = changes.files.iter().map(|path| {
            let covering = policy.files.iter().filter(|entry| covers(&entry.path, path));
            covering.max_by_key(|entry| entry.path.trim_end_matches('/').len()).map(|entry| &entry.actions)
        });
        let units = changes.units.iter().map(|name| Some(&policy.units.iter().find(|it| it.name == *name)?.actions));
        let keys = policy.sshkey.iter().filter(|_| changes.has_ssh_keys).map(|entry| Some(&entry.actions));

        let mut needs = Self::default();
        if changes.is_first && !changes.units.is_empty() {
            needs.actions.push(Action::DaemonReload);
        }
        for actions in files.chain(units).chain(keys) {
            needs.reboot |= actions.is_none();
            actions.into_iter().flatten().for_each(|action| needs.add(action, changes));
        }
        // Every file is written by then, and a unit that is restarted must have been read.
        needs.actions.sort_by_key(|action| *action != Action::DaemonReload);
        Some(match needs {
            _ if changes.is_first => Self { drain: false, reboot: false, skips_reboot: needs.reboot, ..needs },
            Self { reboot: true, .. } => reboot,
            _ => needs,
        })
    }

    fn add(&mut self, action: &DisruptionAction, changes: &Changes) {
        let unit = |target: &ServiceTarget| target.service_name.clone();
        self.drain |= action.type_ == "Drain" || (action.type_ == "Special" && changes.redirects_images);
        let action = match (action.type_.as_str(), &action.reload, &action.restart) {
            ("None" | "Drain", ..) => return,
            ("DaemonReload", ..) => Action::DaemonReload,
            ("Reload", Some(target), _) => Action::Reload(unit(target)),
            ("Restart", _, Some(target)) => Action::Restart(unit(target)),
            ("Special", ..) => Action::Reload("crio.service".into()),
            // A reboot also does for whatever a later version may ask.
            _ => return self.reboot = true,
        };
        if !self.actions.contains(&action) {
            self.actions.push(action);
        }
    }
}

fn covers(entry: &str, path: &str) -> bool {
    let rest = path.strip_prefix(entry.trim_end_matches('/'));
    !entry.is_empty() && rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
