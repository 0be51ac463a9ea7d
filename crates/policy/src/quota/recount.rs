//! What a quota's status should say.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::quantity::Quantity;
use jiff::Timestamp;

use super::{Census, Collection, Kind, Ledger, Observed, Quota, Reservation, Usage};
use crate::rbac::Key;

/// The outcome of a recount.
#[derive(Debug)]
pub struct Recount {
    /// The status. It may only replace the one that it was made from.
    pub ledger: Ledger,
    /// When time alone will change it.
    pub holds_until: Option<Timestamp>,
}

impl Quota {
    /// Counts the `selected` namespaces. Each kind stands alone: one that is not known holds up no other.
    pub fn recount(&self, selected: BTreeSet<String>, census: &Census, now: Timestamp) -> Recount {
        let ledger = Ledger {
            generation: Some(self.generation),
            hard: self.hard.clone(),
            namespaces: selected.into_iter().map(|name| (name, Usage::default())).collect(),
            ..Ledger::default()
        };
        let mut recount = Recount { ledger, holds_until: None };
        let (rules, mut recounted) = (self.rules(), BTreeSet::new());
        let kinds: BTreeSet<&Kind> = rules.iter().map(|rule| &rule.kind).collect();
        for kind in kinds.iter().copied() {
            // A count would promise too much while requests can still get past admission.
            let is_guarded = rules.iter().all(|rule| rule.kind != *kind || census.rules_in_force.contains(rule));
            match census.kinds.get(kind).filter(|_| is_guarded) {
                Some(Collection::Ready(objects)) => {
                    self.count(kind, objects, now, &mut recount);
                    recounted.insert(kind);
                }
                Some(Collection::Absent) => {}
                None => self.carry_over(kind, &mut recount.ledger),
            }
        }

        let is_alive = |it: &&Reservation| kinds.contains(&it.kind) && !census.expired.contains(&it.request);
        for mut reservation in self.ledger.reservations.iter().filter(is_alive).cloned() {
            if recounted.contains(&reservation.kind) {
                if census.settles(&reservation) {
                    continue;
                }
                let is_selected = recount.ledger.namespaces.contains_key(&reservation.namespace);
                let occupant = census.occupant(&reservation).filter(|it| is_selected && self.includes(it));
                let counted =
                    |object| reservation.usage.names().map(|name| (name, amount(object, name, now))).collect();
                reservation.counted = occupant.map(counted).unwrap_or_default();
            }
            recount.ledger.reservations.push(reservation);
        }
        recount
    }

    fn includes(&self, object: &Observed) -> bool {
        self.scopes.include(&object.footprint.traits)
    }

    fn count(&self, kind: &Kind, objects: &BTreeMap<Key, Observed>, now: Timestamp, recount: &mut Recount) {
        let limits: Vec<&str> = self.limits_on(kind).collect();
        let Recount { ledger, holds_until } = recount;
        ledger.used.add(&Usage::default().only(limits.iter().copied()));
        for (namespace, part) in &mut ledger.namespaces {
            let inside = objects.range((namespace.clone(), String::new())..).take_while(|(key, _)| key.0 == *namespace);
            let included: Vec<&Observed> = inside.map(|(_, object)| object).filter(|it| self.includes(it)).collect();
            for name in limits.iter().copied() {
                let sum = included.iter().fold(Quantity::ZERO, |sum, object| sum + amount(object, name, now));
                part.set(name, sum);
                ledger.used.set(name, ledger.used.amount(name) + sum);
            }
            let changes = included.iter().filter_map(|object| object.overdue_at).filter(|at| *at > now);
            *holds_until = changes.chain(*holds_until).min();
        }
    }

    /// Keeps the last count of a kind, with which its reservations still agree, as far as it is of the same things.
    fn carry_over(&self, kind: &Kind, ledger: &mut Ledger) {
        if self.ledger.generation != ledger.generation {
            return;
        }
        for name in self.limits_on(kind) {
            let mut total = self.ledger.used.get(name).and(Some(Quantity::ZERO));
            for (namespace, part) in &mut ledger.namespaces {
                let earlier = self.ledger.namespaces.get(namespace).and_then(|part| part.get(name));
                earlier.into_iter().for_each(|amount| part.set(name, amount));
                total = total.zip(earlier).map(|(total, amount)| total + amount);
            }
            total.into_iter().for_each(|total| ledger.used.set(name, total));
        }
    }
}

fn amount(object: &Observed, name: &str, now: Timestamp) -> Quantity {
    let is_overdue = object.overdue_at.is_some_and(|at| at <= now);
    if is_overdue && !name.starts_with("count/") { Quantity::ZERO } else { object.footprint.usage.amount(name) }
}
