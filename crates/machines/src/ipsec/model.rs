//! Explores every interleaving of a small cluster, driven by the real planner and the real node's step.

mod oracle;
mod world;

use stateright::{Checker, HasDiscoveries, Model, Property};

use self::oracle::{Oracle, Planner};
use self::world::{Budget, Event, Fault, Path, World};
use super::Mode;
use super::wanted::Phase;

const COMPATIBLE: &str = "no node sends what a peer cannot accept";
const TRUTHFUL: &str = "Full is not reported while a node sends clear";

struct Rollout {
    oracle: Oracle,
    budget: Budget,
    /// Those that the budget may be spent on.
    faults: &'static [Fault],
}

impl Model for Rollout {
    type State = World;
    type Action = Event;

    fn init_states(&self) -> Vec<World> {
        vec![World::new(self.budget)]
    }

    fn actions(&self, world: &World, events: &mut Vec<Event>) {
        world.progress(events);
        world.disturbances(self.faults, events);
    }

    fn next_state(&self, world: &World, event: Event) -> Option<World> {
        world.after(event, &self.oracle)
    }

    fn properties(&self) -> Vec<Property<Self>> {
        vec![
            Property::always(COMPATIBLE, |_, world: &World| world.loses_nothing()),
            Property::always(TRUTHFUL, |_, world: &World| {
                !world.says_full || world.machines.iter().all(|machine| !machine.path.sends_clear())
            }),
            Property::always("no node goes back to clear unless it is asked to", |_, world: &World| {
                world.may_fall_back || world.machines.iter().all(|it| !it.has_encrypted || !it.path.sends_clear())
            }),
            Property::always("nothing stops short of the mode", |model: &Self, world: &World| {
                let mut events = Vec::new();
                world.progress(&mut events);
                events.into_iter().any(|event| world.after(event, &model.oracle).is_some())
                    || world.has_arrived(&model.oracle)
            }),
            Property::sometimes("Full is reported", |_, world: &World| world.says_full && world.budget.joins == 0),
            Property::sometimes("encryption is off again", |_, world: &World| {
                let first = &world.machines[0];
                world.mode() == Some(Mode::Disabled) && first.has_encrypted && first.path == Path::At(Phase::Off)
            }),
        ]
    }
}

fn check(founders: usize, joins: u8, mode_changes: u8, fault_count: u8, faults: &'static [Fault]) {
    let budget = Budget { founders, joins, mode_changes, faults: fault_count };
    let checker = Rollout { oracle: Oracle::new(Planner::Real), budget, faults }.checker().spawn_bfs().join();
    println!("{} states for {budget:?} and {faults:?}", checker.unique_state_count());
    checker.assert_properties();
}

#[test]
fn the_mode_may_change_at_any_moment() {
    check(2, 0, 2, 0, &[]);
}

#[test]
fn any_one_fault_may_come_at_any_moment() {
    check(2, 0, 1, 1, Fault::ALL);
}

#[test]
fn a_node_may_join_unseen_by_the_cache() {
    check(1, 1, 1, 1, &[Fault::StaleCache]);
}

#[test]
#[ignore = "takes minutes"]
fn deeper() {
    check(2, 0, 4, 0, &[]);
    check(2, 1, 1, 0, &[]);
    check(2, 0, 2, 1, Fault::ALL);
    check(1, 1, 1, 1, Fault::ALL);
    check(2, 0, 1, 2, Fault::ALL);
}

#[test]
fn a_planner_that_sees_only_master_and_worker_fails() {
    let budget = Budget { founders: 2, joins: 0, mode_changes: 0, faults: 0 };
    let model = Rollout { oracle: Oracle::new(Planner::OnlyBuiltInPools), budget, faults: &[] };
    let checker = model.checker().finish_when(HasDiscoveries::AllOf([COMPATIBLE, TRUTHFUL].into())).spawn_bfs().join();
    checker.assert_any_discovery(COMPATIBLE);
    checker.assert_any_discovery(TRUTHFUL);
}

#[test]
fn a_cache_may_lack_a_member_and_a_planner_that_trusts_it_fails() {
    let faults = &[Fault::CacheLacksNode];
    check(2, 0, 1, 1, faults);
    let budget = Budget { founders: 2, joins: 0, mode_changes: 0, faults: 1 };
    let model = Rollout { oracle: Oracle::new(Planner::TrustsItsCache), budget, faults };
    let checker = model.checker().finish_when(HasDiscoveries::AllOf([COMPATIBLE].into())).spawn_bfs().join();
    checker.assert_any_discovery(COMPATIBLE);
}
