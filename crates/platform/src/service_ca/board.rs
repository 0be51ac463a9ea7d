//! What the service CA knows of, and what it has yet to look at.

use std::collections::{BTreeMap, BTreeSet};

use garboard_cluster::cache::{Change, Key};
use garboard_policy::service_ca::EVERYWHERE;

use super::{Item, Subject, authority};

pub(super) struct Board {
    known: BTreeMap<Subject, BTreeMap<Key, String>>,
    pub dirty: BTreeSet<Item>,
    /// ConfigMaps that are probably right. There is one in each namespace, so they wait until nothing is dirty.
    doubted: BTreeSet<Key>,
    /// Whether the authority's Secret may have changed, or what the cluster trusts.
    pub is_shaken: bool,
}

impl Board {
    pub fn new() -> Self {
        Self { known: BTreeMap::new(), dirty: BTreeSet::new(), doubted: BTreeSet::new(), is_shaken: true }
    }

    /// The next object to tend.
    pub fn next(&mut self) -> Option<Item> {
        // Until the ConfigMaps have been listed, each would seem to be missing.
        self.known.get(&Subject::ConfigMap).and(self.known.get(&Subject::Namespace))?;
        while let Some(item) = self.dirty.pop_first() {
            match item {
                (Subject::Namespace, (_, namespace)) => {
                    let map = (namespace, EVERYWHERE.into());
                    if !self.has(Subject::ConfigMap, &map) {
                        return Some(self.hand_over(map));
                    }
                }
                (Subject::ConfigMap, map) => return Some(self.hand_over(map)),
                other => return Some(other),
            }
        }
        Some((Subject::ConfigMap, self.doubted.pop_first()?))
    }

    /// Whatever else would have led to this ConfigMap is thereby seen to.
    fn hand_over(&mut self, map: Key) -> Item {
        self.doubted.remove(&map);
        if map.1 == EVERYWHERE {
            self.dirty.remove(&(Subject::Namespace, (String::new(), map.0.clone())));
        }
        (Subject::ConfigMap, map)
    }

    pub fn written(&mut self, (subject, key): &Item, version: String) {
        self.known.entry(*subject).or_default().insert(key.clone(), version);
    }

    pub fn take(&mut self, (subject, change): (Subject, Change<String>)) {
        let is_first_list = subject == Subject::ConfigMap && !self.known.contains_key(&subject);
        let changes = match change {
            Change::One(key, note) => vec![(key, note)],
            Change::All(all) => {
                let gone = self.known.entry(subject).or_default().keys().filter(|key| !all.contains_key(key));
                let gone = Vec::from_iter(gone.map(|key| (key.clone(), None)));
                gone.into_iter().chain(all.into_iter().map(|(key, note)| (key, Some(note)))).collect()
            }
        };
        for (key, note) in changes {
            let known = self.known.entry(subject).or_default();
            let former =
                if let Some(note) = &note { known.insert(key.clone(), note.clone()) } else { known.remove(&key) };
            if is_first_list && key.1 == EVERYWHERE {
                self.doubted.insert(key);
            } else if former != note {
                self.stir(subject, key, &note.or(former).unwrap_or_default());
            }
        }
    }

    fn stir(&mut self, subject: Subject, (namespace, name): Key, note: &str) {
        self.is_shaken |=
            subject == Subject::Proxy || [authority::NAMESPACE, crate::pulls::NAMESPACE].contains(&&*namespace);
        self.dirty.extend(match subject {
            Subject::Proxy => None,
            Subject::Secret => {
                note.split(' ').next().filter(|it| !it.is_empty()).map(|it| (Subject::Service, (namespace, it.into())))
            }
            _ => Some((subject, (namespace, name))),
        });
    }

    pub fn doubt_all(&mut self) {
        let all = self.known.iter().filter(|(subject, _)| **subject < Subject::ConfigMap);
        self.dirty.extend(all.flat_map(|(subject, objects)| objects.keys().map(|key| (*subject, key.clone()))));
        self.doubted.extend(self.known.get(&Subject::ConfigMap).into_iter().flat_map(BTreeMap::keys).cloned());
    }

    pub fn has(&self, subject: Subject, key: &Key) -> bool {
        self.known.get(&subject).is_some_and(|objects| objects.contains_key(key))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_leader_serves_what_is_missing_or_changed_before_it_looks_over_the_rest() {
        let (map, namespace) = (|at: &str| (at.into(), EVERYWHERE.into()), |name: &str| (String::new(), name.into()));
        let listed = |keys: Vec<Key>| Change::All(keys.into_iter().map(|key| (key, "1".into())).collect());
        let mut board = Board::new();
        board.take((Subject::Namespace, listed(["a", "b", "c", "new"].map(namespace).into())));
        assert_eq!(board.next(), None);
        board.take((Subject::ConfigMap, listed(["a", "b", "c"].map(map).into())));
        board.take((Subject::ConfigMap, Change::One(map("c"), Some("2".into()))));
        let order = Vec::from_iter(std::iter::from_fn(|| board.next()));
        assert_eq!(order, ["c", "new", "a", "b"].map(|at| (Subject::ConfigMap, map(at))));
    }
}
