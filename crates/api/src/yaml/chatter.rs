//! What tools print around manifests: warnings, prompts, and Helm's summary of a dry run.

use std::ops::Range;

/// Log levels and programs' names, which look like keys.
const SPEAKERS: [&str; 12] =
    ["bash", "debug", "error", "go", "info", "make", "note", "sh", "sudo", "warn", "warning", "zsh"];

/// The part of `text` from its first document on. When in doubt it is all of it, and the parser judges.
pub(super) fn content(text: &str) -> Range<usize> {
    let mut start = 0;
    let mut chatter_end = 0;
    for line in text.split_inclusive('\n') {
        let bare = line.trim();
        if starts_a_document(bare) {
            let is_indented = line.starts_with([' ', '\t']);
            return if is_indented || chatter_end == 0 { 0..text.len() } else { after_chatter(text, chatter_end) };
        }
        start += line.len();
        if !bare.is_empty() && !bare.starts_with('#') {
            chatter_end = start;
        }
    }
    0..text.len()
}

fn after_chatter(text: &str, start: usize) -> Range<usize> {
    const HOOKS: &str = "\nHOOKS:\n";
    const EMPTY_HOOKS: &str = "MANIFEST:\n";
    let Some(hooks) = text[..start].contains("LAST DEPLOYED: ").then(|| text.find(HOOKS)).flatten() else {
        return start..text.len();
    };
    let start = hooks + HOOKS.len();
    let start = start + if text[start..].starts_with(EMPTY_HOOKS) { EMPTY_HOOKS.len() } else { 0 };
    start..text[start..].find("\nNOTES:\n").map_or(text.len(), |end| start + end + 1)
}

fn starts_a_document(line: &str) -> bool {
    let is_list = line.strip_prefix('[').is_some_and(|rest| rest.is_empty() || rest.trim_start().starts_with('{'));
    let is_marked = ["---", "- ", "{", "&", "!", "? ", "<<", "%YAML", "%TAG"].iter().any(|it| line.starts_with(it));
    is_list || is_marked || line == "-" || is_field(line)
}

/// Kubernetes' fields start in lower case, and chatter seldom does.
fn is_field(line: &str) -> bool {
    let Some((key, rest)) = line.split_once(':') else { return false };
    let key = key.trim_end().trim_matches(['"', '\'']);
    (key.starts_with(|first: char| first.is_ascii_lowercase() || first == '_' || first == '.')
        || ["ApiVersion", "Kind"].contains(&key))
        && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c))
        && rest.chars().next().is_none_or(char::is_whitespace)
        && !SPEAKERS.contains(&key)
}
