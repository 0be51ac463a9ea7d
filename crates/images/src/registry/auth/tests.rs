use super::*;

fn parse(auths: Value) -> (AuthFile, Vec<AuthProblem>) {
    AuthFile::parse(json!({ "auths": auths }).to_string().as_bytes())
}

#[test]
fn the_most_specific_key_gives_the_credentials() {
    let keys = [
        "a.test",
        "https://a.test",
        "a.test/team",
        "a.test/v1",
        "*.test",
        "http://b.test:5000/v2/",
        "https://index.docker.io/v1/",
        "registry-1.docker.io/team",
    ];
    let entry = |key: &&str| (key.to_string(), json!({ "username": key, "password": "p" }));
    let (file, problems) = parse(keys.iter().map(entry).collect());
    assert_eq!(problems, []);
    for (repository, key) in [
        ("a.test/app", Some("a.test")),
        ("a.test/team/app", Some("a.test/team")),
        ("a.test/teams", Some("a.test")),
        ("a.test/v1/app", Some("a.test/v1")),
        ("b.test/app", Some("*.test")),
        ("b.test:5000/app", Some("http://b.test:5000/v2/")),
        ("docker.io/library/app", Some("https://index.docker.io/v1/")),
        ("index.docker.io/team/app", Some("registry-1.docker.io/team")),
        ("a.test:5000/app", None),
        ("x.b.test/app", None),
        ("a.test.example/app", None),
    ] {
        let found = file.credentials(&repository.parse().unwrap());
        assert_eq!(found.map(|credentials| credentials.username.as_str()), key, "{repository}");
    }
}

#[test]
fn auth_is_read_as_people_write_it() {
    let expected = Some(Credentials { username: "me".into(), password: "a:bc".into() });
    for auth in ["bWU6YTpiYw==", "bWU6YTpiYw", "bWU6\nYTpiYw==\n"] {
        assert_eq!(Credentials::of_entry(&json!({ "auth": auth, "username": "other", "password": "x" })), expected);
    }
}

#[test]
fn a_bad_entry_costs_only_itself_and_no_secret_is_shown() {
    let (file, problems) = parse(json!({
        "bad.test": { "auth": "hunter2" },
        "good.test": { "username": "me", "password": "hunter2" },
        "https://me:hunter2@url.test": { "auth": "bWU6eA==" },
    }));
    assert_eq!(problems, [AuthProblem::NoCredentials("bad.test".into()), AuthProblem::BadKey]);
    assert_eq!(file.reveal(), r#"{"auths":{"good.test":{"auth":"bWU6aHVudGVyMg=="}}}"#);
    assert!(!format!("{file:?}").contains("hunter2"));
    for text in ["", "[]", r#"{"auths": "hunter2"}"#] {
        assert_eq!(AuthFile::parse(text.as_bytes()), (AuthFile::default(), vec![AuthProblem::NotAnAuthFile]));
    }
}
