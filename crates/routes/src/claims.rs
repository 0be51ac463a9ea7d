//! Who has a host: the namespace of its oldest Route, and there for each path the oldest.

use std::collections::BTreeMap;

use crate::entry::Termination;
use crate::{Entry, Key, Rejection};

/// The entries that are served, and why each other is not.
pub fn settle<'a>(entries: impl IntoIterator<Item = &'a Entry>) -> (Vec<&'a Entry>, BTreeMap<&'a Key, Rejection>) {
    let mut entries = Vec::from_iter(entries);
    entries.sort_by_key(|entry| (&entry.host, &entry.seniority, &entry.key));
    let (mut served, mut rejected) = (Vec::<&Entry>::new(), BTreeMap::new());
    for rivals in entries.chunk_by(|a, b| a.host == b.host) {
        let (first, owner) = (served.len(), &rivals[0].key.0);
        for entry @ Entry { key: key @ (namespace, name), host, .. } in rivals {
            let objection = match served[first..].iter().find(|older| collide(older, entry)) {
                _ if namespace != owner => {
                    format!("a route in another namespace holds {host} and is older than {name}")
                }
                Some(older) => format!("route {} already exposes {host} and is older", older.key.1),
                None => {
                    served.push(entry);
                    continue;
                }
            };
            rejected.insert(key, Rejection::new("HostAlreadyClaimed", objection));
        }
    }
    (served, rejected)
}

/// TLS that is passed through shows no path.
fn collide(first: &Entry, second: &Entry) -> bool {
    let terminations = [first.termination, second.termination];
    first.path.trim_end_matches('/') == second.path.trim_end_matches('/')
        || terminations.contains(&Termination::Passthrough) && !terminations.contains(&Termination::Plain)
}
