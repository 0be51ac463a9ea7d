//! One namespace to a line, through allocation and into a pod's user ID.
//!
//! A line is a preset `uid-range` annotation. An empty one asks for a block, and `!` deletes the oldest namespace.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use garboard_policy::allocation::{Allocator, Assignment, Bitmap};
use garboard_policy::namespace::{Namespace, UID_RANGE};
use garboard_policy::scc::first_block;
use serde_json::json;

use crate::admission;

/// Each can cost a pass over the whole pool.
const MAX_LINES: usize = 6;

pub(crate) fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let mut allocator = Allocator::new(Bitmap::default());
    // The IDs that SCC admission gives each namespace's pods.
    let mut in_use = BTreeMap::<String, RangeInclusive<i64>>::new();
    for (index, line) in text.lines().take(MAX_LINES).chain([""]).enumerate() {
        let name = index.to_string();
        let range = match line {
            "!" => {
                in_use.pop_first().inspect(|(oldest, _)| allocator.forget(oldest));
                continue;
            }
            "" => {
                let Some(range) = allocate(&mut allocator, &name) else { continue };
                let ids = first_block(&range).expect("an allocated range can be read");
                let shared = in_use.values().find(|other| other.start() <= ids.end() && ids.start() <= other.end());
                assert_eq!(shared, None, "{range} is handed out, though a namespace uses some of it");
                range
            }
            preset => preset.to_owned(),
        };
        allocator.observe(&name, Some(&range));
        let ids = first_block(&range).ok();
        if let Some(uid) = uid_of_a_pod(&range) {
            assert_eq!(ids.as_ref().map(|ids| *ids.start()), Some(uid));
        }
        in_use.extend(ids.map(|ids| (name, ids)));
    }
}

fn allocate(allocator: &mut Allocator, name: &str) -> Option<String> {
    allocator.observe(name, None);
    if let Some(bitmap) = allocator.reservation() {
        allocator.reserved(bitmap);
    }
    match allocator.assign(name) {
        Assignment::Block(block) => {
            let mut annotations = block.annotations(&Namespace::default()).into_iter();
            annotations.find(|(key, _)| *key == UID_RANGE).map(|(_, range)| range)
        }
        other => {
            assert_eq!(other, Assignment::Exhausted);
            None
        }
    }
}

fn uid_of_a_pod(range: &str) -> Option<i64> {
    let request =
        json!({"object": {"spec": {"containers": [{}]}}, "ranges": {"uids": range}, "grants": ["restricted-v2"]});
    admission::sccs::admitted(&request)?["spec"]["containers"][0]["securityContext"]["runAsUser"].as_i64()
}
