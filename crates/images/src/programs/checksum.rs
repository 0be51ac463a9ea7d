//! SHA-256 of files, and the formats in which makers publish it.

use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;

use sha2::{Digest, Sha256};

/// In lower-case hex.
pub(super) fn of_file(path: &Path) -> io::Result<String> {
    let mut hasher = Sha256::new();
    io::copy(&mut BufReader::with_capacity(1 << 18, File::open(path)?), &mut hasher)?;
    Ok(hex::encode(hasher.finalize()))
}

/// The digest of `file` in the output of `sha256sum`, or in a list that is one bare digest.
pub(super) fn find(list: &str, file: &str) -> Option<String> {
    let named = list.lines().find_map(|line| {
        let (digest, name) = line.split_once(char::is_whitespace)?;
        (name.trim().trim_start_matches('*').trim_start_matches("./") == file).then_some(digest)
    });
    let digest = named.unwrap_or(list.trim());
    (digest.len() == 64 && digest.bytes().all(|byte| byte.is_ascii_hexdigit())).then(|| digest.to_ascii_lowercase())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_digest_of_exactly_the_file_asked_for() {
        let (a, b) = ("a".repeat(64), "b".repeat(64));
        for (list, expected) in [
            (a.clone(), Some(&a)),
            (format!("{}\n", a.to_uppercase()), Some(&a)),
            (format!("{a}  oc.tar.gz.sig\n{a}  arm-oc.tar.gz\n{b}  oc.tar.gz\n"), Some(&b)),
            (format!("{b} *./oc.tar.gz\r\n"), Some(&b)),
            (format!("{a}  other.tar.gz\n"), None),
            ("abc  oc.tar.gz".to_owned(), None),
            ("<html>Please sign in</html>".to_owned(), None),
        ] {
            assert_eq!(find(&list, "oc.tar.gz").as_ref(), expected, "{list}");
        }
    }
}
