//! The action `Special`: which edits of `registries.conf` leave running pods' images meaning what they did.

use crate::config::Config;

pub(super) const PATH: &str = "/etc/containers/registries.conf";

const REGISTRY: &str = "[[registry]]";
const MIRROR: &str = "[[registry.mirror]]";

/// Whether all that was there still is, and each new registry only gains mirrors for digests. In doubt, no.
pub(super) fn only_adds_safely(old: &Config, new: &Config) -> bool {
    let (Some(old), Some(new)) = (lines(old), lines(new)) else { return false };
    let [old, new] = [&old, &new].map(|lines| Vec::from_iter(lines.split(|line| line == REGISTRY)));
    old.first() == new.first()
        && old.iter().all(|registry| new.contains(registry))
        && new.iter().all(|registry| old.contains(registry) || only_mirrors_digests(registry))
}

/// Without blanks and comments.
fn lines(config: &Config) -> Option<Vec<String>> {
    let text = std::str::from_utf8(config.files.get(PATH)?.contents.as_ref().ok()?).ok()?;
    let lines = text.lines().map(|line| line.split_whitespace().collect::<String>());
    Some(lines.filter(|line| !line.is_empty() && !line.starts_with('#')).collect())
}

fn only_mirrors_digests(registry: &[String]) -> bool {
    const ALL_BY_DIGEST: &str = "mirror-by-digest-only=true";
    let has = |lines: &[String], wanted: &str| lines.iter().any(|line| line == wanted);
    let is_harmless =
        |line: &String| line.starts_with("location=") || [ALL_BY_DIGEST, r#"prefix="""#].contains(&&**line);
    let mut parts = registry.split(|line| line == MIRROR);
    let own = parts.next().unwrap_or_default();
    own.iter().all(is_harmless)
        && (has(own, ALL_BY_DIGEST) || parts.all(|mirror| has(mirror, r#"pull-from-mirror="digest-only""#)))
}
