//! An admission request, through SCC admission and then quota.
//!
//! The input is the request in JSON, or [settings](crate::settings) of a plain pod's. Beside its own fields, `grants`,
//! `ranges`, `scc` and `quota` say what the cluster has.

mod quota;
pub(crate) mod sccs;

use serde_json::{Value, json};

use crate::settings;

pub(crate) fn run(input: &[u8]) {
    let mut request = serde_json::from_slice(input).ok().filter(Value::is_object).unwrap_or_else(|| built(input));
    if let Some(admitted) = sccs::admitted(&request) {
        request["object"] = admitted;
    }
    quota::check(&request);
}

/// Lines above a `---` make the stored object, and those below it the update.
fn built(input: &[u8]) -> Value {
    let text = String::from_utf8_lossy(input);
    let (first, update) = text.split_once("\n---\n").map_or((&*text, None), |(first, rest)| (first, Some(rest)));
    let mut request = json!({
        "object": {"metadata": {"namespace": "a", "name": "p", "uid": "1"}, "spec": {"containers": [{"name": "c"}]}},
        "grants": ["restricted-v2"],
    });
    settings::apply(&mut request, first);
    if let Some(update) = update {
        let stored = sccs::admitted(&request).unwrap_or_else(|| request["object"].clone());
        settings::apply(&mut request, "operation=UPDATE");
        (request["oldObject"], request["object"]) = (stored.clone(), stored);
        settings::apply(&mut request, update);
    }
    request
}
