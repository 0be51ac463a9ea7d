//! The disruption policy that nodes follow: the defaults, with the administrator's entries over them.

use garboard_api::operator::{
    DisruptionAction, FilePolicy, MachineConfiguration, NodeDisruptionPolicy, ServiceTarget, SshKeyPolicy,
};

const DEFAULT_FILES: [(&str, &str); 4] = [
    ("/var/lib/kubelet/config.json", "None"),
    ("/etc/containers/policy.json", "Reload"),
    ("/etc/containers/registries.d", "Reload"),
    ("/etc/containers/registries.conf", "Special"),
];

/// `settings` with a true status, unless it has one.
pub(super) fn answered(settings: &MachineConfiguration) -> Option<MachineConfiguration> {
    let mut answered = settings.clone();
    let status = answered.status.get_or_insert_default();
    status.observed_generation = settings.metadata.generation;
    let policy = merged(settings.spec.node_disruption_policy.clone().unwrap_or_default());
    status.node_disruption_policy_status.get_or_insert_default().cluster_policies = Some(policy);
    (answered != *settings).then_some(answered)
}

fn merged(mut policy: NodeDisruptionPolicy) -> NodeDisruptionPolicy {
    let actions = |type_: &str| {
        let runtime = ServiceTarget { service_name: "crio.service".into(), ..ServiceTarget::default() };
        let reload = (type_ == "Reload").then_some(runtime);
        vec![DisruptionAction { type_: type_.into(), reload, ..DisruptionAction::default() }]
    };
    for (path, action) in DEFAULT_FILES {
        if !policy.files.iter().any(|file| file.path.trim_end_matches('/') == path) {
            policy.files.push(FilePolicy { path: path.into(), actions: actions(action), ..FilePolicy::default() });
        }
    }
    // Go clients write `sshkey` without actions for none.
    policy.sshkey.take_if(|keys| keys.actions.is_empty());
    policy.sshkey.get_or_insert_with(|| SshKeyPolicy { actions: actions("None"), ..SshKeyPolicy::default() });
    policy
}
