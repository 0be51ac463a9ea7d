use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::Path;

use futures::{StreamExt, stream};
use garboard_cluster::cache::{Cache, Change};
use garboard_host::files::{self, Limits};
use tokio::net::TcpListener;
use tokio::sync::watch;

use super::*;
use crate::pulls::layout::Layout;
use crate::pulls::{follow, store};

const OPEN: &str = "[host.\"http://192.0.2.1:5000\"]\ncapabilities = [\"pull\", \"resolve\"]\n";
const GUARDED: &str = "server = \"http://192.0.2.1:5000\"\ncapabilities = [\"pull\", \"resolve\"]\n[host]\n";

fn read(shared: &Path) -> BTreeMap<String, String> {
    let limits = Limits { depth: 2, entries: 100, file_bytes: 1 << 20, total_bytes: 1 << 20 };
    let tree = files::read_tree(shared, limits, |_| true).unwrap();
    tree.into_iter().map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect()
}

fn written(shared: &Path, observed: &Observed) -> BTreeMap<String, String> {
    store::write(shared, &Layout::new(&observed.settings(), "192.0.2.1:5000".parse().unwrap())).unwrap();
    read(shared)
}

#[test]
fn the_folder_follows_the_objects_there_and_back() {
    let (shared, ca) = (tempfile::tempdir().unwrap(), authority("a").certificate);
    let observed = Observed::default().by_tag(never("shut.test/app", &["mirror.test:8443"]));
    let observed = observed.with_auths(json!({ "https://private.test": { "auth": "dTpw" } }));
    let files = written(shared.path(), &observed);
    assert_eq!(files["config.json"], r#"{"auths":{"private.test":{"auth":"dTpw"}}}"#);
    let hosts = ["shut.test", "mirror.test:8443", "private.test", "_default"];
    assert_eq!(hosts.map(|host| &files[&format!("certs.d/{host}/hosts.toml")]), [GUARDED, OPEN, OPEN, OPEN]);

    let files = written(shared.path(), &observed.with_bundle("user-ca-bundle", &ca));
    assert_eq!(files["trust/extra.crt"], ca);
    for host in hosts {
        let (top, _) = files[&format!("certs.d/{host}/hosts.toml")].split_once("[host").unwrap();
        assert!(top.ends_with("ca = \"/etc/garboard/shared/trust/extra.crt\"\n"), "{top}");
    }

    let bare = [("certs.d/_default/hosts.toml", OPEN), ("config.json", r#"{"auths":{}}"#), ("trust/extra.crt", "")];
    assert_eq!(
        written(shared.path(), &Observed::default()),
        bare.map(|(path, text)| (path.into(), text.into())).into()
    );
    assert_eq!(files::names(&shared.path().join("certs.d")).unwrap(), ["_default"]);
}

#[test]
fn a_forbidden_wildcard_guards_every_registry() {
    let shared = tempfile::tempdir().unwrap();
    let observed = Observed::default().by_tag(never("*.test", &["m"])).by_tag(allow("a.test/app", &["m"]));
    let files = written(shared.path(), &observed);
    assert_eq!([&files["certs.d/_default/hosts.toml"], &files["certs.d/a.test/hosts.toml"]], [GUARDED; 2]);
}

#[test]
fn what_is_bad_is_named_and_costs_only_itself() {
    let [user, named, unnamed] = ["user", "named", "unnamed"].map(|name| authority(name).certificate);
    let mut good = Observed::default().by_tag(allow("a.test", &["m"])).with_bundle("user-ca-bundle", &user);
    good = good.with_bundle("named", &named).with_bundle("unnamed", &unnamed);
    good.trusted_name.insert(key("cluster"), "named".into());
    let (settings, warnings) = good.access();
    assert_eq!(warnings, [].into());
    assert_eq!([&user, &named, &unnamed].map(|ca| settings.trust.pem().contains(ca)), [true, true, false]);

    let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    let mut bad = good.by_tag(allow("../../etc", &["m"])).by_tag(allow("b.test", &["m\"]\n[x"]));
    bad = bad.with_bundle("named", &format!("{damaged}{named}")).with_auths(json!({ "../x": { "auth": "dTpw" } }));
    bad.digest_sets.insert(key("odd"), Err("wrong type".into()));
    let (despite, warnings) = bad.access();
    assert_eq!(despite, settings);
    let objects: Vec<_> = warnings.iter().map(|warning| warning.split([':', ',']).next().unwrap()).collect();
    let expected = [
        "ConfigMap openshift-config/named",
        "ImageDigestMirrorSet odd",
        "ImageTagMirrorSet set-1",
        "ImageTagMirrorSet set-2",
        "Secret openshift-config/pull-secret",
    ];
    assert_eq!(objects, expected);
}

#[tokio::test]
async fn written_is_told_only_of_a_complete_state() {
    let (shared, cache) = (tempfile::tempdir().unwrap(), Cache::<Observed>::new(1));
    let (sender, receiver) = futures::channel::mpsc::unbounded();
    let receiver = Cell::new(Some(receiver));
    let states = watch::Sender::new(Vec::new());
    let note = || states.send_modify(|states| states.push(read(shared.path())["config.json"].clone()));
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let early = format!("http://{}/v2/app/manifests/1?ns=a.test", listener.local_addr().unwrap());
    let secret = r#"{"auths":{"a.test":{"auth":"dTpw"}}}"#;
    let check = async {
        assert_eq!(mock::http().get(early).send().await.unwrap().status(), 503);
        sender.unbounded_send(Change::All([(key("pull-secret"), secret.into())].into())).unwrap();
        drop(states.subscribe().wait_for(|states| !states.is_empty()).await);
        sender.unbounded_send(Change::One(key("pull-secret"), None)).unwrap();
        assert_eq!(*states.subscribe().wait_for(|states| states.len() > 1).await.unwrap(), [secret, r#"{"auths":{}}"#]);
    };
    tokio::select! {
        () = cache.feed(|| stream::iter(receiver.take()).flatten(), |it, all| it.apply(&mut all.pull_secret)) => panic!(),
        () = follow(&cache, listener, shared.path(), note) => panic!(),
        outcome = tokio::time::timeout(std::time::Duration::from_secs(30), check) => outcome.unwrap(),
    }
}
