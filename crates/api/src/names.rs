//! The forms that names must have.

/// Whether `name` is a lower-case DNS label, as a namespace's must be.
pub fn is_dns_label(name: &str) -> bool {
    let is_inner = |byte: u8| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-');
    (1..=63).contains(&name.len()) && name.bytes().all(is_inner) && !name.starts_with('-') && !name.ends_with('-')
}

/// Whether `name` is such labels with dots between them, and short enough for DNS.
pub fn is_dns_name(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_label)
}

/// Whether `text` can stand between two slashes in the path of an image's repository.
pub fn is_path_component(text: &str) -> bool {
    let in_word = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    let is_separator = |between: &str| matches!(between, "." | "_" | "__") || between.bytes().all(|dash| dash == b'-');
    text.starts_with(in_word) && text.ends_with(in_word) && text.split(in_word).all(is_separator)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_dns_name_is_short_lower_case_labels_with_only_inner_hyphens() {
        let label = "a".repeat(63);
        for name in ["a", "0-a.b", label.as_str()] {
            assert!(is_dns_name(name), "{name}");
        }
        let (long_label, long_name) = ("a".repeat(64), format!("{label}.{label}.{label}.{label}"));
        for name in ["", "A", "-a", "a-", "a_b", "a..b", "a.", long_label.as_str(), long_name.as_str()] {
            assert!(!is_dns_name(name), "{name}");
        }
        assert!(!is_dns_label("a.b"));
    }
}
