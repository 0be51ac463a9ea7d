use PullKind::{ByDigest, ByTag};
use SourcePolicy::{AllowContacting, NeverContact};

use super::*;

/// From the source and its mirrors, separated by spaces.
fn rule(kind: PullKind, names: &str, policy: SourcePolicy) -> Result<MirrorRule, NameError> {
    let names: Vec<_> = names.split(' ').map(str::to_owned).collect();
    MirrorRule::new(kind, &names[0], &names[1..], policy)
}

fn mirrors(rules: &[(PullKind, &str, SourcePolicy)]) -> Mirrors {
    Mirrors::new(&rules.iter().map(|(kind, names, policy)| rule(*kind, names, *policy).unwrap()).collect::<Vec<_>>())
}

fn places(mirrors: &Mirrors, repository: &str, kind: PullKind) -> String {
    mirrors.of(&repository.parse().unwrap(), kind).iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")
}

#[test]
fn the_most_specific_source_is_replaced() {
    let rules = ["*.test m/any", "*.a.test m/sub", "x.a.test m/host", "x.a.test/team m:1", "x.a.test/team/db m/sql"];
    let mirrors = mirrors(&rules.map(|names| (ByDigest, names, AllowContacting)));
    for (repository, expected) in [
        ("x.a.test/team/db", "m/sql"),
        ("x.a.test/team/db/replica", "m/sql/replica"),
        ("x.a.test/team/dbx", "m:1/dbx"),
        ("x.a.test/teams", "m/host/teams"),
        ("x.a.test/team", ""),
        ("x.a.test:8443/app", "m/sub/app"),
        ("z.y.a.test/app", "m/sub/app"),
        ("a.test/app", "m/any/app"),
        ("latest/x.a.test", ""),
    ] {
        assert_eq!(places(&mirrors, repository, ByDigest), expected, "{repository}");
    }
}

#[test]
fn each_kind_of_pull_has_its_own_mirrors() {
    let rules = [(ByDigest, "s d"), (ByTag, "s t"), (ByDigest, "s/team e")];
    let mirrors = mirrors(&rules.map(|(kind, names)| (kind, names, AllowContacting)));
    assert_eq!([ByDigest, ByTag].map(|kind| places(&mirrors, "s/app", kind)), ["d/app", "t/app"]);
    assert_eq!([ByDigest, ByTag].map(|kind| places(&mirrors, "s/team/app", kind)), ["e/app", ""]);
}

#[test]
fn rules_for_one_source_merge_and_may_place_the_source_itself() {
    let merged = |rules: [&str; 2]| places(&mirrors(&rules.map(|it| (ByTag, it, AllowContacting))), "s/x", ByTag);
    assert_eq!(merged(["s b a", "s c b"]), "c/x b/x a/x");
    assert_eq!(merged(["s a s", "s z"]), "a/x z/x");
    assert_eq!(merged(["s a s b", "s z"]), "a/x z/x s/x b/x");
}

#[test]
fn never_contacting_a_source_holds_for_its_scope_alone() {
    let mirrors = mirrors(&[
        (ByDigest, "s/shut s/shut m", NeverContact),
        (ByTag, "s/shut m", AllowContacting),
        (ByTag, "s/shut/open m", AllowContacting),
        (ByTag, "unmirrored unmirrored", NeverContact),
        (ByTag, "*.test m", AllowContacting),
    ]);
    let forbids = |repository: &str| mirrors.forbids(&repository.parse().unwrap());
    assert_eq!(["s/shut/app", "s/shut/open", "s/other", "unmirrored/app"].map(forbids), [true, false, false, false]);
    assert_eq!(places(&mirrors, "s/shut/app", ByDigest), "m/app");
    assert_eq!(["s", "m"].map(|registry| mirrors.forbids_part_of(&registry.parse().unwrap())), [true, false]);
    assert!(!mirrors.forbids_a_wildcard());
}

#[test]
fn a_rule_with_a_bad_name_is_refused() {
    for names in ["../s m", "s/app:1 m", "* m", "*.test/app m", "*.test:1 m", "s *.test", "s https://m", "s m/"] {
        assert!(rule(ByTag, names, AllowContacting).is_err(), "{names}");
    }
}
