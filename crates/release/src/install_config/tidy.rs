//! Holds a document to the schema: keys get their proper case, types are checked, and empty values are dropped.

use serde_json::{Map, Value};

use super::field::{Fault, Field};
use super::schema::{Keys, ROOT, Shape};
use crate::capability::{UnknownName, nearest, one_of};

pub(super) fn tidy(document: &Value, warnings: &mut Vec<Fault>) -> Result<Value, Fault> {
    value(document, &Shape::Mapping(ROOT), &Field::default(), warnings)
}

/// The part of a tidied document whose types have been checked.
pub(super) fn checked_part(tidied: &Value) -> Value {
    fn part(tidied: &Value, shape: &Shape) -> Value {
        if !tidied.is_object() || matches!(shape, Shape::Verbatim) {
            return tidied.clone();
        }
        let read = shape.keys().iter().filter(|(_, inner)| inner.is_read());
        read.filter_map(|(name, inner)| Some((*name, part(tidied.get(name)?, inner)))).collect()
    }
    part(tidied, &Shape::Mapping(ROOT))
}

/// Null stands for a value that is as good as absent.
fn value(written: &Value, shape: &Shape, field: &Field, warnings: &mut Vec<Fault>) -> Result<Value, Fault> {
    let text = written.as_str().map(str::trim);
    if written.is_null() || text == Some("") {
        return Ok(Value::Null);
    }
    match shape {
        Shape::Verbatim => Ok(written.clone()),
        Shape::Unused => Ok(unused(written)),
        Shape::Text if written.is_number() || written.is_boolean() => {
            Err(field.fault("YAML reads this as a number or a boolean; put it in quotes"))
        }
        Shape::Text => text.map(Value::from).ok_or_else(|| field.fault("expected text; write one value after the key")),
        Shape::Count => {
            let count = written.as_u64().and_then(|count| u32::try_from(count).ok()).or_else(|| text?.parse().ok());
            count.map(Value::from).ok_or_else(|| field.fault("expected a count; write a whole number, 0 or more"))
        }
        Shape::OneOf(..) if written.is_array() || written.is_object() => {
            Err(field.fault("expected one name; write it without brackets or a colon"))
        }
        Shape::OneOf(what, valid) => {
            let given = text.map_or_else(|| written.to_string(), str::to_owned);
            one_of(what, &given, valid).map(Value::from).map_err(|unknown| field.fault(unknown))
        }
        Shape::List(item) => {
            let items = written.as_array().ok_or_else(|| field.fault("expected a list; start each item with `- `"))?;
            list(items, item, field, warnings)
        }
        Shape::Mapping(keys) | Shape::Strict(keys) | Shape::Partial(keys) | Shape::Platforms(keys) => {
            let entries = written.as_object().ok_or_else(|| not_a_mapping(field, keys))?;
            mapping(entries, shape, field, warnings)
        }
    }
}

fn list(items: &[Value], shape: &Shape, field: &Field, warnings: &mut Vec<Fault>) -> Result<Value, Fault> {
    let tidy_item = |(index, item)| {
        let field = field.index(index);
        // Dropping an item would shift the positions that later messages name.
        Some(value(item, shape, &field, warnings)?)
            .filter(|item| !item.is_null())
            .ok_or_else(|| field.fault("this item is empty; fill it in or remove it"))
    };
    if items.is_empty() { Ok(Value::Null) } else { items.iter().enumerate().map(tidy_item).collect() }
}

fn mapping(
    entries: &Map<String, Value>,
    shape: &Shape,
    parent: &Field,
    warnings: &mut Vec<Fault>,
) -> Result<Value, Fault> {
    let mut tidied = Map::new();
    for (key, written) in entries {
        let field = parent.key(key);
        let (name, entry) = match shape.keys().iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
            Some((name, inner)) => (*name, value(written, inner, &field, warnings)?),
            None => match unknown_key(key, shape, parent)? {
                Some(warning) => {
                    warnings.push(warning);
                    continue;
                }
                None => (key.as_str(), unused(written)),
            },
        };
        let entry = if entry.is_null() && matches!(shape, Shape::Platforms(_)) { Map::new().into() } else { entry };
        if !entry.is_null() && tidied.insert(name.to_owned(), entry).is_some() {
            return Err(field.fault("this key is given twice, in different case; remove one"));
        }
    }
    Ok(tidied.into())
}

/// An error if ignoring the key could change the cluster; otherwise a warning, or nothing if it may well be valid.
fn unknown_key(key: &str, shape: &Shape, parent: &Field) -> Result<Option<Fault>, Fault> {
    let field = parent.key(key);
    let names: Vec<&str> = shape.keys().iter().map(|(name, _)| *name).collect();
    // Without a space after its colon, a key runs on into its value.
    let meant = nearest(key.split(':').next().unwrap_or(key), &names);
    if let Some(meant) = meant.filter(|meant| is_read(shape.keys(), meant)) {
        return Err(field.fault(format!("unknown key; did you mean {meant:?}?")));
    }
    // A platform's own keys, such as `proxy` or `source`, may share a name with any other.
    if (!matches!(shape, Shape::Partial(_)) || *parent == Field::of("metadata"))
        && let Some(home) = home_of(key)
    {
        return Err(field.fault(format!("this key belongs {home}; check its indentation")));
    }
    match (shape, meant) {
        (Shape::Platforms(_), _) => Err(field.fault(UnknownName::new("platform", key, &names))),
        (Shape::Strict(_), _) => Err(field.fault(UnknownName::new("key", key, &names))),
        (Shape::Partial(_), _) => Ok(None),
        (_, Some(meant)) => Ok(Some(field.fault(format!("unknown key, ignored; did you mean {meant:?}?")))),
        (_, None) => Ok(Some(field.fault("unknown key, ignored; check its spelling and indentation"))),
    }
}

/// Where a key that Garboard reads should have been, if its name tells.
fn home_of(key: &str) -> Option<String> {
    if ["name", "type"].iter().any(|common| key.eq_ignore_ascii_case(common)) {
        return None;
    }
    if is_read(ROOT, key) {
        return Some("at the top level".to_owned());
    }
    let homes: Vec<&str> = ROOT.iter().filter(|(_, shape)| is_read(shape.keys(), key)).map(|(name, _)| *name).collect();
    (!homes.is_empty()).then(|| format!("under {}", homes.join(" or ")))
}

fn is_read(keys: Keys, key: &str) -> bool {
    keys.iter().any(|(name, shape)| name.eq_ignore_ascii_case(key) && shape.is_read())
}

fn not_a_mapping(field: &Field, keys: Keys) -> Fault {
    match keys.iter().find(|(_, shape)| shape.is_read()) {
        Some((example, _)) => field.fault(format!("expected a mapping; write keys such as `{example}:` here")),
        None => field.fault("expected a mapping; write `{}` for an empty one"),
    }
}

/// Evens out the ways of writing a value that Garboard only stores.
fn unused(written: &Value) -> Value {
    match written {
        Value::String(text) => text.trim_end().into(),
        Value::Array(items) => items.iter().map(unused).collect(),
        Value::Object(entries) => {
            entries.iter().filter(|(_, entry)| !entry.is_null()).map(|(key, entry)| (key, unused(entry))).collect()
        }
        _ => written.clone(),
    }
}
