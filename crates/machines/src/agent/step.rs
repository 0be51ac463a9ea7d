//! The agent's side of the protocol.
//!
//! No phase is remembered. Each step follows from the annotations and the disk, so the agent can be restarted, and
//! the desired config changed, at any point.

use std::collections::BTreeMap;

use super::{Action, Needs};
use crate::protocol::{self, Exchange, State};

const DRAIN: &str = "drain-";
const UNCORDON: &str = "uncordon-";
const REBOOTING: &str = "Rebooting";

/// What a node knows of itself.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The config on its disk. Empty before the first.
    pub written: String,
    /// Whether changes on the disk have yet to get their actions or their reboot.
    pub is_unsettled: bool,
    /// Whether the force file is there.
    pub is_forced: bool,
    /// How the disk differs from `written`.
    pub drift: Option<String>,
    /// Why the desired config cannot be written here.
    pub refusal: Option<String>,
    /// Of the unsettled changes, together with those to the desired config unless that is refused.
    pub needs: Option<Needs>,
    /// The last write, action or reboot, if it failed.
    pub failure: Option<Failure>,
    /// Whether the Node still has the ID of an earlier boot.
    pub is_boot_unreported: bool,
}

/// A step has failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The config that was desired then. Under another, the failure no longer counts.
    pub desired: String,
    /// The cause and the next step.
    pub reason: String,
    /// Whether it is time to try again.
    pub is_due: bool,
}

/// What to do now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    /// Nothing, until something changes.
    Rest,
    /// Make the annotations this.
    Say(Exchange),
    /// Put the desired config on the disk, whole or not at all.
    Write,
    /// Do these, which settles the changes.
    Act(Vec<Action>),
    /// Reboot, which settles them too.
    Reboot,
}

/// The next step of a node whose annotations are `said`.
pub fn next(said: &Exchange, facts: &Facts) -> Step {
    if said.desired_config.is_empty() {
        return Step::Rest;
    }
    let mut say = said.clone();
    if !facts.is_unsettled && !facts.is_boot_unreported {
        say.post_config_action.clear();
    }
    if !facts.is_unsettled && facts.written != said.desired_config {
        say.current_config.clone_from(&facts.written);
    }
    let is_behind = facts.written != said.desired_config || facts.is_forced;
    let refusal = facts.refusal.as_deref().filter(|_| is_behind);
    let must_write = is_behind && refusal.is_none();
    let step = match &facts.drift {
        Some(drift) if !facts.is_forced => rest(&mut say, State::Degraded, drift),
        _ if must_write || facts.is_unsettled => work(&mut say, facts, must_write),
        _ => finish(&mut say, facts, refusal),
    };
    // Nobody waits on a first configuration, and thousands of nodes may get theirs at once.
    let goes_unsaid =
        matches!(step, Step::Write | Step::Act(_)) && say.current_config.is_empty() && said.state.is_none();
    if say == *said || goes_unsaid { step } else { Step::Say(say) }
}

fn rest(say: &mut Exchange, state: State, reason: &str) -> Step {
    (say.state, say.reason) = (Some(state), reason.into());
    Step::Rest
}

fn work(say: &mut Exchange, facts: &Facts, must_write: bool) -> Step {
    // A node stays Degraded while it tries again, so that its pool's status does not flap.
    match facts.failure.as_ref().filter(|failure| failure.desired == say.desired_config) {
        Some(failure) if !failure.is_due => return rest(say, State::Degraded, &failure.reason),
        Some(failure) => rest(say, State::Degraded, &failure.reason),
        None => rest(say, State::Working, ""),
    };
    let Some(needs) = &facts.needs else { return Step::Rest };
    if needs.drain {
        let request = format!("{DRAIN}{}", if must_write { &say.desired_config } else { &facts.written });
        if say.desired_drain != request {
            // Until then, the answer to an earlier drain could pass for the answer to this one.
            if !is_open(say, UNCORDON) {
                say.desired_drain = request;
            }
            return Step::Rest;
        } else if is_open(say, DRAIN) {
            return Step::Rest;
        }
    }
    if must_write {
        Step::Write
    } else if needs.reboot {
        say.post_config_action = REBOOTING.into();
        Step::Reboot
    } else {
        Step::Act(needs.actions.clone())
    }
}

fn finish(say: &mut Exchange, facts: &Facts, refusal: Option<&str>) -> Step {
    // A config that keeps the kubelet from starting must not go on to the next node.
    let is_booting = !say.post_config_action.is_empty();
    if say.desired_drain.starts_with(DRAIN) && !is_booting {
        say.desired_drain = format!("{UNCORDON}{}", facts.written);
        // A drain that is called off has cordoned the node, and the last answer must not pass for the one to this.
        if say.desired_drain == say.last_applied_drain {
            say.desired_drain += "-again";
        }
    }
    match refusal {
        Some(reason) => rest(say, State::Unreconcilable, reason),
        None if is_booting || is_open(say, UNCORDON) => rest(say, State::Working, ""),
        None => {
            say.current_config.clone_from(&facts.written);
            rest(say, State::Done, "")
        }
    }
}

fn is_open(said: &Exchange, kind: &str) -> bool {
    said.desired_drain.starts_with(kind) && said.desired_drain != said.last_applied_drain
}

/// The annotations that the agent writes. One without a value is to be removed.
pub fn annotations(say: &Exchange) -> BTreeMap<&'static str, Option<&str>> {
    let all = [
        (protocol::CURRENT_CONFIG, &*say.current_config),
        (protocol::STATE, say.state.map_or("", State::name)),
        (protocol::REASON, &say.reason),
        (protocol::DESIRED_DRAIN, &say.desired_drain),
        (protocol::POST_CONFIG_ACTION, &say.post_config_action),
    ];
    all.into_iter().map(|(key, value)| (key, Some(value).filter(|value| !value.is_empty()))).collect()
}
