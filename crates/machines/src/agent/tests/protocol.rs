//! The protocol, between [`next`] and a model of a node and its controller.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::protocol::{Exchange, State};

/// A config's name is the path of its one file, from `/etc/app/` on. `bad` cannot be written, and `refused` is.
#[derive(Debug, Default)]
struct Model {
    said: Exchange,
    facts: Facts,
    unsettled: Changes,
    is_cordoned: bool,
    is_drained: bool,
    story: Vec<String>,
}

impl Model {
    fn on(name: &str) -> Self {
        let mut model = Self::default();
        assert_eq!(model.go_to(name), ["write", "act", "Done"]);
        model
    }

    /// Returns whether the node did anything.
    fn step(&mut self) -> bool {
        let (desired, facts) = (self.said.desired_config.clone(), &mut self.facts);
        let named = |name: &str| file(&format!("/etc/app/{name}"), "");
        let old = Some(&facts.written).filter(|name| !name.is_empty()).map(|name| named(name));
        facts.refusal = (desired == "refused").then(|| "no".into());
        let changes = match facts.refusal {
            Some(_) => self.unsettled.clone(),
            None => Changes { is_forced: facts.is_forced, ..Changes::between(old.as_ref(), &named(&desired)) },
        };
        let changes = changes.after(&self.unsettled);
        (facts.needs, facts.is_unsettled) = (Some(needs(&changes)), !self.unsettled.is_empty());
        let step = next(&self.said, facts);
        assert!(matches!(step, Step::Rest | Step::Say(_)) || self.is_drained || !needs(&changes).drain);
        let word = match step {
            Step::Rest => return false,
            Step::Say(say) => {
                self.said = say;
                format!("{} {}", self.said.state.unwrap().name(), self.said.post_config_action)
            }
            Step::Write if desired.ends_with("bad") => {
                facts.failure = Some(Failure { desired, reason: "it failed".into(), is_due: false });
                "fail".into()
            }
            Step::Write => {
                *facts = Facts { written: desired, ..Facts::default() };
                self.unsettled = changes;
                "write".into()
            }
            Step::Act(_) | Step::Reboot => {
                self.unsettled = Changes::default();
                if step == Step::Reboot { "reboot" } else { "act" }.into()
            }
        };
        if self.story.last().is_none_or(|last| last != word.trim()) {
            self.story.push(word.trim().into());
        }
        true
    }

    /// The controller takes a step. A drain has two.
    fn answer(&mut self) -> bool {
        if self.said.desired_drain == self.said.last_applied_drain {
            return false;
        }
        let is_drain = self.said.desired_drain.starts_with("drain-");
        if !is_drain || self.is_cordoned {
            self.said.last_applied_drain = self.said.desired_drain.clone();
            self.story.push(self.said.desired_drain.clone());
            self.is_drained = is_drain;
        }
        self.is_cordoned = is_drain;
        true
    }

    fn go_to(&mut self, name: &str) -> Vec<String> {
        self.said.desired_config = name.into();
        assert!((0..50).any(|_| !self.step() && !self.answer()), "{self:#?}");
        std::mem::take(&mut self.story)
    }

    #[track_caller]
    fn assert_done_on(&self, name: &str) {
        let said = &self.said;
        assert_eq!((&*said.current_config, &*self.facts.written, said.state), (name, name, Some(State::Done)));
        assert!(!self.is_cordoned && self.unsettled.is_empty() && said.reason.is_empty(), "{self:#?}");
    }
}

#[test]
fn an_update_takes_the_steps_in_order_and_only_those_that_it_needs() {
    let mut node = Model::on("a");
    assert_eq!(node.go_to("b"), ["Working", "write", "act", "Done"]);
    let story = node.go_to("boot").join(", ");
    assert_eq!(story, "Working, drain-boot, write, Working Rebooting, reboot, Working, uncordon-boot, Done");
    node.assert_done_on("boot");
}

#[test]
fn a_node_stays_cordoned_until_its_kubelet_has_reported_the_new_boot() {
    let mut node = Model::on("a");
    node.said.desired_config = "boot".into();
    while node.story.last().is_none_or(|word| word != "reboot") {
        assert!(node.step() || node.answer());
    }
    node.facts.is_boot_unreported = true;
    node.go_to("boot");
    assert_eq!((node.said.state, node.is_cordoned), (Some(State::Working), true));
    node.facts.is_boot_unreported = false;
    node.go_to("boot");
    node.assert_done_on("boot");
}

/// MCO issue 1443.
#[test]
fn a_node_that_failed_is_freed_when_the_config_goes_back() {
    let mut node = Model::on("a");
    assert_eq!(node.go_to("boot/bad"), ["Working", "drain-boot/bad", "fail", "Degraded"]);
    node.facts.failure.as_mut().unwrap().is_due = true;
    assert_eq!((node.go_to("boot/bad"), node.is_cordoned), (vec!["fail".into()], true));
    assert_eq!(node.go_to("a"), ["Working", "uncordon-a", "Done"]);
    node.assert_done_on("a");
}

#[test]
fn a_drain_that_is_called_off_is_undone() {
    let mut node = Model::on("a");
    node.go_to("boot");
    node.said.desired_config = "b".into();
    assert!(node.step() && node.answer() && node.is_cordoned && !node.step());
    node.go_to("boot");
    node.assert_done_on("boot");
}

#[test]
fn drift_holds_an_update_until_it_is_forced_and_a_refusal_touches_nothing() {
    let mut node = Model::on("a");
    assert_eq!((node.go_to("refused"), &*node.said.current_config), (vec!["Unreconcilable".into()], "a"));
    node.facts.drift = Some("it differs".into());
    assert_eq!((node.go_to("b"), &*node.said.reason), (vec!["Degraded".into()], "it differs"));
    node.facts.is_forced = true;
    assert!(node.go_to("a").contains(&"reboot".into()));
    node.assert_done_on("a");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn whenever_the_desired_config_changes_the_node_ends_on_the_last(moves in prop::collection::vec(0..20usize, 0..50)) {
        let mut node = Model::on("a");
        for choice in moves {
            match ["a", "boot", "drain", "boot/bad", "refused"].get(choice) {
                Some(name) => node.said.desired_config = name.to_string(),
                None if choice < 12 => drop(node.answer()),
                None if node.step() && node.said.state == Some(State::Done) => {
                    node.assert_done_on(&node.said.desired_config);
                }
                None => {}
            }
        }
        node.go_to("a");
        node.assert_done_on("a");
    }
}
