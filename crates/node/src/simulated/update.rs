//! A simulated node's machine configuration. It has no disk, and takes the same steps as a node that has.

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use garboard_api::operator::NodeDisruptionPolicy;
use garboard_machines::agent::{self, Changes, Facts, Failure, Needs};
use garboard_machines::config::Config;
use garboard_machines::protocol::{Exchange, State};

use super::node::Seen;

/// On a Node: the seconds that each update takes, or `hold`.
pub const UPDATE_DELAY: &str = "simulation.garboard.internal/update-delay";
/// On a Node: the reason for which updates fail.
pub const UPDATE_FAILURE: &str = "simulation.garboard.internal/update-failure";

const REBOOT: Duration = Duration::from_millis(300);
const LOOK_AGAIN: Duration = Duration::from_secs(5);
const MOST_CONFIGS: usize = 32;

/// A rendered config, or why it cannot be had.
pub(super) type Fetched = Result<Arc<Config>, String>;

#[derive(Debug, PartialEq)]
pub(super) enum Step {
    /// Read this config, and [tell](Updates::learn) of it.
    Fetch(String),
    Say(Exchange),
    /// Report not Ready.
    GoDown,
    /// Report Ready, under a new boot ID.
    ComeUp,
    Wait(Duration),
}

#[derive(Default)]
pub(super) struct Updates {
    pub policy: Option<NodeDisruptionPolicy>,
    /// A rendered config is named for its content, so only a failure to read one goes stale.
    configs: BTreeMap<String, (Fetched, Instant)>,
    /// Only the nodes that are not settled. The annotations say all about the others.
    under_way: BTreeMap<String, Update>,
}

#[derive(Default)]
struct Update {
    uid: String,
    written: String,
    unsettled: Changes,
    failure: Option<Failure>,
    /// The config that it is writing, and since when.
    writing: Option<(String, Instant)>,
    /// The boot that is ending, and when the next is up.
    reboot: Option<(String, Instant)>,
}

impl Updates {
    pub(super) fn learn(&mut self, name: String, config: Fetched, now: Instant) {
        if self.configs.len() >= MOST_CONFIGS {
            let oldest = self.configs.iter().min_by_key(|(_, (_, since))| *since).map(|(name, _)| name.clone());
            self.configs.retain(|name, _| Some(name) != oldest.as_ref());
        }
        self.configs.insert(name, (config, now));
    }

    pub(super) fn unsettled_nodes(&self) -> Vec<String> {
        self.under_way.keys().cloned().collect()
    }

    pub(super) fn forget(&mut self, name: &str) {
        self.under_way.remove(name);
    }

    pub(super) fn is_rebooting(&self, name: &str) -> bool {
        self.under_way.get(name).is_some_and(|update| update.reboot.is_some())
    }

    pub(super) fn step(&mut self, name: &str, seen: &Seen, now: Instant) -> Option<Step> {
        let said = &seen.exchange;
        let mut update = self.under_way.remove(name).filter(|update| update.uid == seen.uid).unwrap_or_else(|| {
            Update { uid: seen.uid.clone(), written: said.current_config.clone(), ..Update::default() }
        });
        let step = self.advance(&mut update, seen, now);
        if step.is_some() || (!said.desired_config.is_empty() && said.state != Some(State::Done)) {
            self.under_way.insert(name.into(), update);
        }
        step
    }

    fn advance(&self, update: &mut Update, seen: &Seen, now: Instant) -> Option<Step> {
        let said = &seen.exchange;
        update.failure.take_if(|failure| Some(&failure.reason) != seen.update_failure.as_ref());
        loop {
            match &update.reboot {
                Some((boot, _)) if *boot != seen.boot_id => (update.reboot, update.unsettled) = Default::default(),
                Some(_) if seen.is_healthy() => return Some(Step::GoDown),
                Some((_, up)) if now < *up => return Some(Step::Wait(*up - now)),
                Some(_) => return Some(Step::ComeUp),
                None => {}
            }
            let (changes, refusal) = match self.outlook(update, &said.desired_config, now) {
                Ok(outlook) => outlook,
                Err(unread) => return Some(Step::Fetch(unread)),
            };
            let facts = Facts {
                written: update.written.clone(),
                is_unsettled: !update.unsettled.is_empty(),
                needs: Needs::of(&changes, self.policy.as_ref()),
                refusal,
                failure: update.failure.clone(),
                ..Facts::default()
            };
            match agent::next(said, &facts) {
                // No watch tells when a missing config appears.
                agent::Step::Rest if facts.refusal.is_some() => {
                    return Some(Step::Wait(LOOK_AGAIN));
                }
                agent::Step::Rest => return None,
                agent::Step::Say(say) => return Some(Step::Say(say)),
                agent::Step::Write => match update.time_left(seen, now) {
                    Duration::ZERO => update.write(seen, changes),
                    _ if said.state.is_none() => {
                        return Some(Step::Say(Exchange { state: Some(State::Working), ..said.clone() }));
                    }
                    left => return Some(Step::Wait(left.min(LOOK_AGAIN))),
                },
                agent::Step::Act(_) => update.unsettled = Changes::default(),
                agent::Step::Reboot => update.reboot = Some((seen.boot_id.clone(), now + REBOOT)),
            }
        }
    }

    /// The outstanding changes, and why the desired config is not among them. The error names a config to read first.
    fn outlook(&self, update: &Update, desired: &str, now: Instant) -> Result<(Changes, Option<String>), String> {
        if desired.is_empty() || desired == update.written {
            return Ok((update.unsettled.clone(), None));
        }
        let fetched = |name: &str| match self.configs.get(name) {
            Some((config, since)) if config.is_ok() || now < *since + LOOK_AGAIN => Ok(config.clone()),
            _ => Err(name.to_owned()),
        };
        // An old config that has been deleted counts as an empty one.
        let old = (!update.written.is_empty()).then(|| fetched(&update.written)).transpose()?;
        let old = old.map(Result::unwrap_or_default);
        let changes = fetched(desired)?.and_then(|new| match agent::refusal(old.as_deref(), &new) {
            Some(refusal) => Err(refusal),
            None => Ok(Changes::between(old.as_deref(), &new)),
        });
        Ok((changes.clone().unwrap_or_default().after(&update.unsettled), changes.err()))
    }
}

impl Update {
    fn time_left(&mut self, seen: &Seen, now: Instant) -> Duration {
        let desired = &seen.exchange.desired_config;
        self.writing.take_if(|(config, _)| config != desired);
        let (_, since) = self.writing.get_or_insert_with(|| (desired.clone(), now));
        match seen.update_delay.as_deref() {
            Some("hold") => Duration::MAX,
            delay => {
                let delay = delay.and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
                delay.unwrap_or_default().saturating_sub(now - *since)
            }
        }
    }

    fn write(&mut self, seen: &Seen, changes: Changes) {
        let desired = seen.exchange.desired_config.clone();
        match seen.update_failure.clone() {
            Some(reason) => self.failure = Some(Failure { desired, reason, is_due: false }),
            None => (self.written, self.unsettled, self.writing) = (desired, changes, None),
        }
    }
}
