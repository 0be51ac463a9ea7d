//! Builds JSON from lines such as `spec containers 0 name="a"`.
//!
//! Nearly every mutation of JSON's own text is a syntax error, and would test nothing but serde_json.

use serde_json::{Value, json};

/// The API server's own limit is far higher, but serde_json reads no deeper than 128.
const MAX_STEPS: usize = 20;

/// Sets each line's path to its value, which is JSON or else text. What is in the way is replaced.
pub(crate) fn apply(root: &mut Value, lines: &str) {
    for (path, value) in lines.lines().filter_map(|line| line.split_once('=')) {
        let place = path.split(' ').take(MAX_STEPS).fold(&mut *root, enter);
        *place = serde_json::from_str(value).unwrap_or_else(|_| value.into());
    }
}

/// A number leads into a list, and appends to it if it is past the end.
fn enter<'a>(parent: &'a mut Value, step: &str) -> &'a mut Value {
    let Ok(index) = step.parse::<usize>() else {
        if !parent.is_object() {
            *parent = json!({});
        }
        return &mut parent[step];
    };
    if !parent.is_array() {
        *parent = json!([]);
    }
    let items = parent.as_array_mut().expect("it has just been made a list");
    let index = index.min(items.len());
    items.resize(items.len().max(index + 1), Value::Null);
    &mut items[index]
}
