//! The statuses of a simulated pod's containers.

use k8s_openapi::api::core::v1::{
    ContainerState, ContainerStateRunning, ContainerStateTerminated, ContainerStatus, PodSpec, PodStatus,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use super::Phase;

/// The exit status of a process that SIGTERM has ended.
const TERMINATED: i32 = 143;

#[derive(Debug)]
pub(super) struct Statuses {
    pub init: Vec<ContainerStatus>,
    pub ordinary: Vec<ContainerStatus>,
    pub ephemeral: Vec<ContainerStatus>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Init,
    /// An ordinary container or a sidecar.
    Lasting,
    Ephemeral,
}

impl Statuses {
    /// The statuses in `phase`. Whatever `live` has right is kept, times included.
    pub(super) fn wanted(uid: &str, spec: &PodSpec, live: &PodStatus, phase: Phase, now: &Time) -> Self {
        let status = |name: &str, image: &Option<String>, role, live: &Option<Vec<ContainerStatus>>| {
            let live = live.iter().flatten().find(|status| status.name == name);
            Wanted { uid, name, image: image.as_deref().unwrap_or_default(), role, phase, now }.status(live)
        };
        let init = spec.init_containers.iter().flatten().map(|container| {
            let role = if container.restart_policy.as_deref() == Some("Always") { Role::Lasting } else { Role::Init };
            status(&container.name, &container.image, role, &live.init_container_statuses)
        });
        let ordinary = spec.containers.iter();
        let ephemeral = spec.ephemeral_containers.iter().flatten();
        Self {
            init: init.collect(),
            ordinary: ordinary.map(|c| status(&c.name, &c.image, Role::Lasting, &live.container_statuses)).collect(),
            ephemeral: ephemeral
                .map(|c| status(&c.name, &c.image, Role::Ephemeral, &live.ephemeral_container_statuses))
                .collect(),
        }
    }

    pub(super) fn are_in(&self, live: &PodStatus) -> bool {
        self.init == live.init_container_statuses.as_deref().unwrap_or_default()
            && self.ordinary == live.container_statuses.as_deref().unwrap_or_default()
            && self.ephemeral == live.ephemeral_container_statuses.as_deref().unwrap_or_default()
    }
}

struct Wanted<'a> {
    uid: &'a str,
    name: &'a str,
    image: &'a str,
    role: Role,
    phase: Phase,
    now: &'a Time,
}

impl Wanted<'_> {
    fn status(&self, live: Option<&ContainerStatus>) -> ContainerStatus {
        let has_ended = |live: &ContainerStatus| live.state.as_ref().is_some_and(|state| state.terminated.is_some());
        let mut status = match live {
            Some(live) if has_ended(live) && self.role != Role::Lasting => return live.clone(),
            Some(live) if started_at(live).is_some() && live.image == self.image => live.clone(),
            Some(live) => ContainerStatus {
                last_state: Some(self.ended(live, 0)),
                ..self.begun(live.restart_count.saturating_add(1))
            },
            None => self.begun(0),
        };
        let exit_code = match (self.role, self.phase) {
            (Role::Init, _) | (_, Phase::Succeeded) => Some(0),
            (_, Phase::Failed) => Some(TERMINATED),
            (_, Phase::Running) => None,
        };
        if let Some(exit_code) = exit_code {
            status.state = Some(self.ended(&status, exit_code));
        }
        status.started = Some(exit_code.is_none());
        status.ready = self.role == Role::Init || (self.role == Role::Lasting && exit_code.is_none());
        status
    }

    fn begun(&self, restart_count: i32) -> ContainerStatus {
        let running = ContainerStateRunning { started_at: Some(self.now.clone()) };
        ContainerStatus {
            name: self.name.into(),
            image: self.image.into(),
            image_id: self.image.into(),
            container_id: Some(format!("simulated://{}-{}-{restart_count}", self.uid, self.name)),
            restart_count,
            state: Some(ContainerState { running: Some(running), ..Default::default() }),
            ..Default::default()
        }
    }

    fn ended(&self, status: &ContainerStatus, exit_code: i32) -> ContainerState {
        let terminated = ContainerStateTerminated {
            exit_code,
            reason: Some(if exit_code == 0 { "Completed" } else { "Error" }.into()),
            container_id: status.container_id.clone(),
            started_at: started_at(status).cloned(),
            finished_at: Some(self.now.clone()),
            ..Default::default()
        };
        ContainerState { terminated: Some(terminated), ..Default::default() }
    }
}

fn started_at(status: &ContainerStatus) -> Option<&Time> {
    status.state.as_ref()?.running.as_ref()?.started_at.as_ref()
}
