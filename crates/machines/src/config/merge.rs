//! Lays one Ignition config over another.

use std::collections::BTreeMap;

use serde_json::Value;

/// What tells the entries of a list apart. One that has none of these is told by its whole value.
const KEYS: [&str; 3] = ["path", "name", "device"];

/// Field by field, and entry by entry. The later one wins.
pub(super) fn merge(earlier: &mut Value, later: Value) {
    match (earlier, later) {
        (Value::Object(earlier), Value::Object(later)) => {
            for (key, value) in later {
                // OCPBUGS-55327: a compression and a hash belong to their source. So does an ID to its name.
                let is_whole = value.get("source").is_some() || ["user", "group"].contains(&key.as_str());
                match earlier.get_mut(&key) {
                    Some(_) if key == "contents" && value.is_object() && !is_whole => {}
                    Some(old) if !is_whole => merge(old, value),
                    _ => drop(earlier.insert(key, value)),
                }
            }
        }
        (Value::Array(earlier), Value::Array(later)) => {
            let identity = |entry: &Value| KEYS.iter().find_map(|key| entry.get(key)).unwrap_or(entry).to_string();
            let places: BTreeMap<String, usize> = earlier.iter().map(identity).zip(0..).collect();
            for entry in later {
                match places.get(&identity(&entry)) {
                    Some(place) => merge(&mut earlier[*place], entry),
                    None => earlier.push(entry),
                }
            }
        }
        (earlier, later) => *earlier = later,
    }
}
