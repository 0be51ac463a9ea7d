//! Puts other people's text into messages.

const MOST_NAMED: usize = 5;
const MOST_QUOTED_CHARACTERS: usize = 400;

/// `text` with control and direction characters spelt out, so that it cannot drive or mislead a terminal.
pub fn inert(text: &str) -> String {
    let mut inert = String::with_capacity(text.len());
    for character in text.chars() {
        match is_active(character) {
            true => inert.extend(character.escape_default()),
            false => inert.push(character),
        }
    }
    inert
}

pub fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{fffe}' | '\u{ffff}')
}

/// `a, b and c`, or the first few and how many more there are.
pub fn list<T: AsRef<str>>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let mut named: Vec<String> = items.by_ref().take(MOST_NAMED).map(|item| item.as_ref().into()).collect();
    named.extend(Some(items.count()).filter(|more| *more > 0).map(|more| format!("{more} more")));
    whole_list(&named)
}

pub fn whole_list(items: &[String]) -> String {
    match items.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, others)) => format!("{} and {last}", others.join(", ")),
        None => String::new(),
    }
}

/// `1 node`, `2 nodes`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// A cluster's message, on one line of bounded length.
pub fn quoted(message: &str) -> String {
    let line = message.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(MOST_QUOTED_CHARACTERS) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line.trim_end_matches('.').into(),
    }
}

/// `text` as one word of a command that a reader may paste.
pub fn word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:".contains(c));
    if is_plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

/// Whether `message` has `name` whole, and not as a part of a longer name.
pub fn mentions(message: &str, name: &str) -> bool {
    let is_of_a_name = |c: char| c.is_ascii_alphanumeric() || c == '-';
    message
        .match_indices(name)
        .any(|(at, _)| !message[..at].ends_with(is_of_a_name) && !message[at + name.len()..].starts_with(is_of_a_name))
}
