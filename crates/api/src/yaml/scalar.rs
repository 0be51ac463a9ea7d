//! What a scalar means to kubectl.

use k8s_openapi::ByteString;
use serde_json::Value;
use serde_saphyr::granit_parser::{ScalarStyle, Tag};

use super::Cause;

/// The value of a scalar as it was written.
pub(super) fn resolve(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Cause> {
    let untagged = || Ok(typed(text)?.unwrap_or_else(|| text.into()));
    let Some(tag) = tag else {
        return if style == ScalarStyle::Plain { untagged() } else { Ok(text.into()) };
    };
    let fits = match tag.suffix_in_namespace("tag:yaml.org,2002:").as_deref() {
        Some("binary") => return binary(text).ok_or(Cause::WrongTag),
        Some("bool") => Value::is_boolean,
        Some("int" | "float") => Value::is_number,
        Some("null") => Value::is_null,
        _ => return Ok(text.into()),
    };
    Some(untagged()?).filter(fits).ok_or(Cause::WrongTag)
}

/// The value of an unquoted scalar, unless it is a string.
pub(super) fn typed(text: &str) -> Result<Option<Value>, Cause> {
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true.into()),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false.into()),
        ".nan" | ".NaN" | ".NAN" => return Err(Cause::NotFinite),
        _ if !text.starts_with(|first: char| first.is_ascii_digit() || "+-.".contains(first)) => None,
        _ if matches!(split_sign(text).1, ".inf" | ".Inf" | ".INF") => return Err(Cause::NotFinite),
        _ if text.starts_with('.') => float(text),
        _ => {
            let digits = text.replace('_', "");
            integer(&digits).or_else(|| float(&digits))
        }
    })
}

/// A key as JSON needs it: `80` becomes `"80"`, and `on` becomes `"true"`.
pub(super) fn key(value: Value) -> Result<String, Cause> {
    match value {
        Value::String(text) => Ok(text),
        Value::Array(_) | Value::Object(_) => Err(Cause::CollectionAsKey),
        other => Ok(other.to_string()),
    }
}

/// A whole number becomes an integer, as it does on its way to the API server.
pub(super) fn number(float: f64) -> Value {
    if float.fract() == 0.0 && float.abs() < i64::MAX as f64 { (float as i64).into() } else { float.into() }
}

fn integer(text: &str) -> Option<Value> {
    let (negative, unsigned) = split_sign(text);
    let (radix, digits) = match unsigned.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => (16, digits),
        Some(("0o" | "0O", digits)) => (8, digits),
        Some(("0b" | "0B", digits)) => (2, digits),
        _ if unsigned.starts_with('0') => (8, unsigned),
        _ => (10, unsigned),
    };
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    if negative { 0_i64.checked_sub_unsigned(magnitude).map(Value::from) } else { Some(magnitude.into()) }
}

/// Rust parses the same forms as kubectl, plus `inf` and `nan`, which are not finite.
fn float(text: &str) -> Option<Value> {
    text.parse().ok().filter(|float: &f64| float.is_finite()).map(number)
}

fn split_sign(text: &str) -> (bool, &str) {
    (text.starts_with('-'), text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn binary(base64: &str) -> Option<Value> {
    let unwrapped: String = base64.split_whitespace().collect();
    let ByteString(bytes) = serde_json::from_value(unwrapped.into()).ok()?;
    Some(String::from_utf8_lossy(&bytes).into())
}
