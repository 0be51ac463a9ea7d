//! Merges lists of preferences into one.

use std::collections::{BTreeMap, BTreeSet};

/// Every item once, in an order that agrees with each list unless they contradict each other. Names settle the rest.
pub(super) fn merge<'a>(lists: &[Vec<&'a str>]) -> Vec<&'a str> {
    let mut waits_for: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for list in lists {
        let mut previous = None;
        for item in list {
            waits_for.entry(item).or_default().extend(previous.replace(*item).filter(|previous| previous != item));
        }
    }
    let mut merged = Vec::new();
    loop {
        let is_free = |earlier: &BTreeSet<&str>| !earlier.iter().any(|item| waits_for.contains_key(item));
        let free = waits_for.iter().find(|(_, earlier)| is_free(earlier)).map(|(item, _)| *item);
        // In a contradiction nothing is free, so take what some list would try next.
        let next_in_a_list = || lists.iter().filter_map(|list| list.iter().find(|item| waits_for.contains_key(*item)));
        let Some(next) = free.or_else(|| next_in_a_list().min().copied()) else { return merged };
        waits_for.remove(next);
        merged.push(next);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_merged_order_agrees_with_each_list_and_survives_contradictions() {
        let merged = |lists: &[&'static str]| {
            merge(&lists.iter().map(|list| list.split(' ').collect()).collect::<Vec<_>>()).join(" ")
        };
        assert_eq!(merged(&["b a", "c b"]), "c b a");
        assert_eq!(merged(&["z y x", "x w"]), "z y x w");
        assert_eq!(merged(&["b", "a a"]), "a b");
        assert_eq!(merged(&["c b a", "b c"]), "b a c");
        assert_eq!(merged(&["b c", "c b a"]), "b a c");
        assert_eq!(merged(&[]), "");
    }
}
