//! What the pools' controller and a node's agent tell each other, in the Node's annotations.

use std::collections::BTreeMap;

/// By the controller: the rendered config that the node is to have.
pub const DESIRED_CONFIG: &str = "machineconfiguration.openshift.io/desiredConfig";
/// By the agent: the one that it has, whole. Absent until it has applied its first.
pub const CURRENT_CONFIG: &str = "machineconfiguration.openshift.io/currentConfig";
/// By the agent: a [`State`].
pub const STATE: &str = "machineconfiguration.openshift.io/state";
/// By the agent: why it is degraded.
pub const REASON: &str = "machineconfiguration.openshift.io/reason";
/// By the agent: `drain-CONFIG` or `uncordon-CONFIG`.
pub const DESIRED_DRAIN: &str = "machineconfiguration.openshift.io/desiredDrain";
/// By the controller: a copy of that request, once it is fulfilled.
pub const LAST_APPLIED_DRAIN: &str = "machineconfiguration.openshift.io/lastAppliedDrain";
/// By the agent: `Rebooting`, while it is.
pub const POST_CONFIG_ACTION: &str = "machineconfiguration.openshift.io/post-config-action";

/// What an agent is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum State {
    /// Nothing is left to do for the config that it calls current.
    Done,
    /// It is on its way to the desired config.
    Working,
    /// A step has failed, or the disk has drifted.
    Degraded,
    /// The desired config asks for what this node cannot do.
    Unreconcilable,
}

impl State {
    /// The value of [`STATE`].
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "Done",
            Self::Working => "Working",
            Self::Degraded => "Degraded",
            Self::Unreconcilable => "Unreconcilable",
        }
    }
}

/// The annotations, read. Text that is absent is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the annotation of its name")]
pub struct Exchange {
    pub desired_config: String,
    pub current_config: String,
    pub state: Option<State>,
    pub reason: String,
    pub desired_drain: String,
    pub last_applied_drain: String,
    pub post_config_action: String,
}

impl Exchange {
    /// Reads a Node's annotations.
    pub fn of(annotations: &BTreeMap<String, String>) -> Self {
        let text = |key: &str| annotations.get(key).cloned().unwrap_or_default();
        let states = [State::Done, State::Working, State::Degraded, State::Unreconcilable];
        Self {
            desired_config: text(DESIRED_CONFIG),
            current_config: text(CURRENT_CONFIG),
            state: states.into_iter().find(|state| annotations.get(STATE).is_some_and(|it| it == state.name())),
            reason: text(REASON),
            desired_drain: text(DESIRED_DRAIN),
            last_applied_drain: text(LAST_APPLIED_DRAIN),
            post_config_action: text(POST_CONFIG_ACTION),
        }
    }
}
