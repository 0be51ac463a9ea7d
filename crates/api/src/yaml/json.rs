//! Reads JSON, including several objects in a row, much faster than the YAML parser would.

use std::sync::Arc;

use serde_json::{Deserializer, Value};

use super::{Cause, Document, Error, MAX_DEPTH, Source, scalar};

pub(super) fn documents(text: &Arc<str>) -> Result<Vec<Document>, Error> {
    let mut stream = Deserializer::from_str(text).into_iter::<Value>();
    let mut documents = Vec::new();
    let (mut previous_start, mut previous_end, mut line) = (0, 0, 1);
    while let Some(value) = stream.next() {
        let mut value = value.map_err(syntax_error)?;
        let start = text.len() - text[previous_end..].trim_start().len();
        line += text[previous_start..start].matches('\n').count();
        (previous_start, previous_end) = (start, stream.byte_offset());
        normalise(&mut value, 0).map_err(|cause| cause.at(line))?;
        if !value.is_null() {
            let source = Source { file: Arc::clone(text), range: start..previous_end, first_line: line };
            documents.push(Document { value, line, source });
        }
    }
    Ok(documents)
}

/// Only the YAML parser can tell whether undecodable bytes sit harmlessly in a comment.
pub(super) fn may_be(text: &str, lossy: bool) -> bool {
    !lossy && text.trim_start().starts_with('{')
}

/// For text that is no JSON, since a YAML flow mapping starts as JSON does.
pub(super) fn or_yaml<T>(text: &str, as_json: Error, as_yaml: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    // YAML would take a comment for part of the next key.
    if stopped_at_comment(text, &as_json) {
        return Err(as_json);
    }
    as_yaml().map_err(|as_yaml| match as_yaml.cause {
        Cause::Yaml { .. } if was_meant(text) => as_json,
        _ => as_yaml,
    })
}

/// Whether text that starts with `{` but is neither JSON nor YAML was more likely meant as JSON.
fn was_meant(text: &str) -> bool {
    let first_key = text.trim_start().trim_start_matches('{').trim_start();
    first_key.starts_with(['"', '/']) && !text.contains("\n---")
}

fn stopped_at_comment(text: &str, error: &Error) -> bool {
    let line = error.line.and_then(|line| text.lines().nth(line.checked_sub(1)?)).unwrap_or_default();
    was_meant(text) && line.split_whitespace().any(|word| word.starts_with("//") || word.starts_with("/*"))
}

/// Holds JSON to the same numbers and depth as YAML.
pub(super) fn normalise(value: &mut Value, depth: usize) -> Result<(), Cause> {
    match value {
        Value::Array(_) | Value::Object(_) if depth == MAX_DEPTH => Err(Cause::TooDeep),
        Value::Array(items) => items.iter_mut().try_for_each(|item| normalise(item, depth + 1)),
        Value::Object(entries) => entries.values_mut().try_for_each(|entry| normalise(entry, depth + 1)),
        Value::Number(number) if number.is_f64() => {
            *value = number.as_f64().map_or(Value::Null, scalar::number);
            Ok(())
        }
        _ => Ok(()),
    }
}

pub(super) fn syntax_error(error: serde_json::Error) -> Error {
    let message = error.to_string();
    let problem = message.split(" at line ").next().unwrap_or_default();
    Cause::Json(problem.to_owned()).at(error.line())
}
