//! An image's name on the first line, and a mirror rule on each of the rest: a source, then its mirrors.

use garboard_images::registry::{MirrorRule, Mirrors, PullKind, Reference, SourcePolicy};

pub(crate) fn run(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (name, rules) = text.split_once('\n').unwrap_or((&text, ""));
    let pinned = garboard_release::digest_of(name);
    let Ok(image) = name.parse::<Reference>() else { return };

    let whole = image.to_string();
    assert_eq!(whole.parse().as_ref(), Ok(&image));
    // Names go into URLs, paths and quoted strings as they are.
    assert!(whole.chars().all(|it| it.is_ascii_alphanumeric() || "._-:/@[]".contains(it)), "{whole}");
    assert!(whole.split('/').all(|part| !["", ".", ".."].contains(&part)), "{whole}");
    // What a release takes to be pinned must be what is pulled.
    assert_eq!(pinned, image.digest().map(ToString::to_string).filter(|it| it.starts_with("sha256:")).as_deref());

    let rules = Vec::from_iter(rules.lines().filter_map(rule));
    let mirrors = Mirrors::new(&rules);
    assert_eq!(mirrors, Mirrors::new(rules.iter().rev()));
    for mirror in [PullKind::ByDigest, PullKind::ByTag].into_iter().flat_map(|kind| mirrors.of(&image.repository, kind))
    {
        assert!(mirrors.registries().any(|registry| registry == *mirror.registry()), "no rule names {mirror}");
        assert!(mirror != image.repository || !mirrors.forbids(&mirror), "{mirror} is forbidden");
    }
}

/// A leading `!` forbids the source, and then a `#` makes the rule one for tags.
fn rule(line: &str) -> Option<MirrorRule> {
    let (policy, line) =
        line.strip_prefix('!').map_or((SourcePolicy::AllowContacting, line), |it| (SourcePolicy::NeverContact, it));
    let (kind, line) = line.strip_prefix('#').map_or((PullKind::ByDigest, line), |it| (PullKind::ByTag, it));
    let mut words = line.split(' ');
    MirrorRule::new(kind, words.next()?, &Vec::from_iter(words.map(String::from)), policy).ok()
}
