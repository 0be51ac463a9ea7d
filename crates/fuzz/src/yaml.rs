//! A YAML or JSON file: read whole and written back, then scanned, located and edited as `check` does.

use garboard_api::yaml::{self, Edit, Layout, Step, Text};
use serde_json::Value;

/// Each costs another parse.
const MAX_DOCUMENTS: usize = 3;
/// Aliases may expand to megabytes, which an instrumented build cannot write and read again in time.
const MAX_WRITTEN: usize = 16 << 10;

pub(crate) fn run(input: &[u8]) {
    let Ok(text) = Text::decode(input) else { return };
    let lines = 1..=text.as_str().matches('\n').count() + 1;
    for document in yaml::read(input).unwrap_or_default().iter().take(MAX_DOCUMENTS) {
        assert!(lines.contains(&document.line_of(&path_into(&document.value, input.len()))));
        if yaml::content_bytes(&document.value) > MAX_WRITTEN {
            continue;
        }
        let written = yaml::write(&document.value).expect("what is read can be written");
        let again = yaml::read(written.as_bytes()).expect("what is written can be read");
        assert!(again.iter().map(|it| &it.value).eq([&document.value]), "{written}");
    }

    let mut left = MAX_DOCUMENTS;
    drop(yaml::scan(&text, |value, extent| {
        assert!(text.as_str().get(extent.range.clone()).is_some(), "{extent:?}");
        let Some(fewer) = left.checked_sub(1) else { return };
        left = fewer;
        let path = path_into(&value, input.len());
        drop(Layout::of(text.as_str(), &extent).spot(&path));
        drop(yaml::edit(text.as_str(), &extent, &[(path.clone(), Edit::Remove), (path, Edit::SetFalse)]));
    }));
}

/// A path to some leaf, which `choice` picks.
fn path_into(mut value: &Value, choice: usize) -> Vec<Step<'_>> {
    let mut path = Vec::new();
    loop {
        let next = match value {
            Value::Array(items) => {
                items.iter().enumerate().nth(choice % items.len().max(1)).map(|(at, it)| (Step::Index(at), it))
            }
            Value::Object(entries) => {
                entries.iter().nth(choice % entries.len().max(1)).map(|(key, it)| (Step::Key(key), it))
            }
            _ => None,
        };
        let Some((step, inner)) = next else { return path };
        path.push(step);
        value = inner;
    }
}
