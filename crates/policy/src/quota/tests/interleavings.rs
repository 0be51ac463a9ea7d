//! A model of the API server, with a cache that lags, in which anything may happen in any order.

use std::collections::{BTreeMap, VecDeque};

use garboard_api::quantity::Quantity;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;

const HARD_PODS: usize = 3;
const HARD_CPU: usize = 6;

#[derive(Clone, Debug)]
enum Step {
    /// Asks to create, or to resize if the name is taken and the flag is set.
    Admit(usize, usize, bool),
    /// The API server tries to store an admitted request.
    Store(usize),
    /// A later admission step refuses one; the flag says whether that is another quota, which gives back at once.
    Refuse(usize, bool),
    Delete(usize),
    /// The leader's cache takes one event.
    Deliver,
    Recount,
    Expire,
    NewLeader,
}

struct World {
    quota: Quota,
    version: u64,
    stored: BTreeMap<String, Value>,
    /// Each request's ID, object and old object.
    in_flight: Vec<(String, Value, Value)>,
    /// Each object, and whether it was deleted.
    events: VecDeque<(Value, bool)>,
    cached: BTreeMap<String, Value>,
    deleted: BTreeMap<String, Timestamp>,
    expired: BTreeSet<String>,
}

fn field(object: &Value, name: &str) -> String {
    object["metadata"][name].as_str().unwrap().into()
}

impl World {
    fn new() -> Self {
        let mut world = Self {
            quota: quota(json!({"hard": {"pods": HARD_PODS.to_string(), "cpu": HARD_CPU.to_string()}})),
            version: 0,
            stored: BTreeMap::new(),
            in_flight: Vec::new(),
            events: VecDeque::new(),
            cached: BTreeMap::new(),
            deleted: BTreeMap::new(),
            expired: BTreeSet::new(),
        };
        world.take(Step::Recount);
        world
    }

    fn take(&mut self, step: Step) {
        self.version += 1;
        match step {
            Step::Admit(name, cpu, resizes) => self.admit(&name.to_string(), cpu, resizes),
            Step::Store(index) => self.land(index).into_iter().for_each(|(_, object, old)| self.store(object, &old)),
            Step::Refuse(index, gives_back) => {
                if let Some((id, ..)) = self.land(index).filter(|_| gives_back) {
                    self.quota.ledger.give_back(&id);
                }
            }
            Step::Delete(name) => self.events.extend(self.stored.remove(&name.to_string()).map(|gone| (gone, true))),
            Step::Deliver => match self.events.pop_front() {
                Some((object, false)) => drop(self.cached.insert(field(&object, "name"), object)),
                Some((object, true)) => {
                    self.cached.remove(&field(&object, "name"));
                    self.deleted.insert(field(&object, "uid"), NOW);
                }
                None => {}
            },
            Step::Recount => {
                let (deleted, expired) = (self.deleted.clone(), self.expired.clone());
                let census = Census { deleted, expired, ..census(&self.quota, self.cached.values()) };
                recount(&mut self.quota, &census);
            }
            Step::Expire => self.expire(),
            Step::NewLeader => {
                self.cached = self.stored.clone();
                (self.events, self.deleted, self.expired) = Default::default();
            }
        }
    }

    fn admit(&mut self, name: &str, cpu: usize, resizes: bool) {
        let (id, mut object) = (self.version.to_string(), pod(name, &cpu.to_string()));
        let old = self.stored.get(name).filter(|_| resizes).cloned().unwrap_or_default();
        object["metadata"]["uid"] = old["metadata"]["uid"].as_str().unwrap_or(&id).into();
        if self.quota.admit(&Request::new(id.clone(), pods(), &object, &old)).is_ok() {
            self.in_flight.push((id, object, old));
        }
    }

    fn land(&mut self, index: usize) -> Option<(String, Value, Value)> {
        index.checked_rem(self.in_flight.len()).map(|index| self.in_flight.remove(index))
    }

    /// It fails unless the name is still as the request found it.
    fn store(&mut self, mut object: Value, old: &Value) {
        if self.stored.get(&field(&object, "name")).unwrap_or(&Value::Null) == old {
            object["metadata"]["resourceVersion"] = self.version.to_string().into();
            self.stored.insert(field(&object, "name"), object.clone());
            self.events.push_back((object, false));
        }
    }

    fn expire(&mut self) {
        for reservation in &self.quota.ledger.reservations {
            let decides = |it: &Value| {
                reservation.is_decided_by(&field(it, "uid"), field(it, "resourceVersion").parse().unwrap())
            };
            let is_in_flight = self.in_flight.iter().any(|(id, ..)| *id == reservation.request);
            if !is_in_flight && !self.stored.get(&reservation.name).is_some_and(decides) {
                self.expired.insert(reservation.request.clone());
            }
        }
    }

    fn truth(&self) -> Usage {
        let mut sum = Usage::default();
        self.stored.values().for_each(|object| sum.add(&Footprint::of(&pods(), object).usage));
        sum.only(["cpu", "pods"])
    }
}

fn step() -> impl Strategy<Value = Step> {
    prop_oneof![
        6 => (0..4usize, 1..5usize, prop::bool::weighted(0.8)).prop_map(|(name, cpu, resizes)| Step::Admit(name, cpu, resizes)),
        5 => (0..9usize).prop_map(Step::Store),
        1 => (0..9usize, any::<bool>()).prop_map(|(index, gives_back)| Step::Refuse(index, gives_back)),
        1 => (0..4usize).prop_map(Step::Delete),
        2 => Just(Step::Deliver),
        4 => Just(Step::Recount),
        1 => prop_oneof![3 => Just(Step::Expire), 1 => Just(Step::NewLeader)],
    ]
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::with_cases(100) })]

    #[test]
    fn no_order_of_events_overshoots_and_the_count_ends_exact(steps in prop::collection::vec(step(), 50..150)) {
        let mut world = World::new();
        for step in steps {
            world.take(step);
            let truth = world.truth();
            prop_assert!(truth.amount("pods") <= Quantity::count(HARD_PODS) && truth.amount("cpu") <= Quantity::count(HARD_CPU));
            prop_assert_eq!(truth.beyond(&world.quota.ledger.committed()), Usage::default());
        }
        world.in_flight.clear();
        (0..world.events.len()).for_each(|_| world.take(Step::Deliver));
        [Step::Expire, Step::Recount].into_iter().for_each(|step| world.take(step));
        let settled = world.quota.ledger.clone();
        prop_assert_eq!((&settled.used, settled.reservations.len()), (&world.truth(), 0));
        world.take(Step::Recount);
        prop_assert_eq!(world.quota.ledger, settled);
    }
}
