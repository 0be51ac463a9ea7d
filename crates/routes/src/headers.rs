//! A Route's changes to headers, as HAProxy's rules.

use garboard_api::route::Header;

/// `text` as one word of HAProxy's configuration, whatever it holds.
pub fn word(text: &str) -> String {
    let escaped =
        |byte: u8| if byte.is_ascii_alphanumeric() { char::from(byte).into() } else { format!("\\x{byte:02x}") };
    text.bytes().map(escaped).collect()
}

/// `direction` is `req` or `res`. The error is the cause.
pub fn rule(header: &Header, direction: &str) -> Result<String, String> {
    let is_token = |c: char| c.is_ascii_alphanumeric() || "-_!#$%&'*+.^`|~".contains(c);
    if header.name.is_empty() || !header.name.chars().all(is_token) {
        return Err("a header's name is not valid".into());
    }
    let (start, name) = (if direction == "req" { "http-request" } else { "http-response" }, word(&header.name));
    match &header.action.set {
        None => Ok(format!("{start} del-header {name}")),
        Some(set) if is_harmless(&set.value, direction) == Some(true) => {
            Ok(format!("{start} set-header {name} {}", word(&set.value)))
        }
        Some(_) => {
            Err(format!("the value of the header {} has a control character, or a % that is not allowed", header.name))
        }
    }
}

/// HAProxy reads the word as a log format, in which a `%` could fetch anything. The API allows a few samples.
fn is_harmless(value: &str, direction: &str) -> Option<bool> {
    let mut rest = Some(value).filter(|value| !value.is_empty() && !value.contains(char::is_control))?;
    while let Some((_, after)) = rest.split_once('%') {
        if let Some(after) = after.strip_prefix('%') {
            rest = after;
            continue;
        }
        let (flags, after) = after.strip_prefix('{').map_or(Some(("Q", after)), |flagged| flagged.split_once('}'))?;
        let (sample, after) = after.strip_prefix('[')?.split_once(']')?;
        let (fetch, converters) = sample.split_once(',').unwrap_or((sample, "lower"));
        let header = fetch.strip_prefix(direction).and_then(|it| it.strip_prefix(".hdr(")?.strip_suffix(')'));
        let is_header =
            header.is_some_and(|name| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'));
        let is_allowed = (is_header || fetch == "ssl_c_der")
            && flags.split(',').all(|flag| ["E", "Q", "X"].contains(&flag.strip_prefix(['+', '-']).unwrap_or(flag)))
            && converters.split(',').all(|converter| ["base64", "lower"].contains(&converter));
        rest = is_allowed.then_some(after)?;
    }
    Some(true)
}
