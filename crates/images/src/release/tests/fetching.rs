use std::fs;
use std::io::Write;

use serde_json::json;
use tempfile::{TempDir, tempdir};

use super::mock::Mock;
use super::{listing, tar};
use crate::oci::digest::Digest;
use crate::oci::documents::{CONFIG, Descriptor, LAYER};
use crate::registry::{Access, MirrorRule, Mirrors, PullKind, Reference, SourcePolicy};
use crate::release::{Error, FORMAT_LABEL, Fetched, Silent, Store};

const MARKER: &str = "release-manifests/release-metadata=m";

fn store() -> (TempDir, Store) {
    let folder = tempdir().unwrap();
    let store = Store::new(folder.path().join("new/cache"));
    (folder, store)
}

/// In a task, since callers need the future to be `Send`.
async fn fetch(store: &Store, access: &Access, image: &Reference) -> Result<Fetched, Error> {
    let (store, access, image) = (store.clone(), access.clone(), image.clone());
    tokio::spawn(async move { store.fetch(&access, &image, &Silent).await }).await.unwrap()
}

async fn refusal(image: &Reference) -> (String, bool) {
    let (folder, store) = store();
    let error = fetch(&store, &Access::default(), image).await.err().unwrap();
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    (error.to_string(), error.is_bad_input())
}

#[tokio::test]
async fn layers_of_any_compression_make_a_payload_that_outlives_the_registry() {
    let (mock, (folder, store), access) = (Mock::start().await, store(), Access::default());
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&tar(&["manifests/t.yaml=t", "manifests/README=no"])).unwrap();
    let zstd = zstd::encode_all(&tar(&["./release-manifests/a.yaml=a"])[..], 1).unwrap();
    let digest = mock.image(json!(null), &[&gzip.finish().unwrap(), &zstd, &tar(&[MARKER]), &[]]).digest;
    let Fetched { pinned, payload } = fetch(&store, &access, &mock.name(":1")).await.unwrap();
    assert_eq!(pinned, mock.name(&format!("@{digest}")));
    assert_eq!([listing(&payload.templates), listing(&payload.files)], ["t.yaml=t", "a.yaml=a release-metadata=m"]);

    mock.state().requests = 0;
    assert!(fetch(&store, &access, &pinned).await.unwrap().payload == payload && mock.state().requests == 0);
    assert!(fetch(&store, &access, &mock.name(":1")).await.unwrap().payload == payload && mock.state().requests == 1);
    assert!(store.cached(&mock.name(":1")).await.is_none());

    let entry = folder.path().join(format!("new/cache/sha256-{}.release", digest.hex()));
    fs::write(&entry, fs::read_to_string(&entry).unwrap().replace("t.yaml", "u.yaml")).unwrap();
    assert!(store.cached(&pinned).await.is_none());
    assert!(fetch(&store, &access, &pinned).await.unwrap().payload == payload);

    fs::write(entry.with_file_name("my.release"), "").unwrap();
    store.keep_only(std::slice::from_ref(&pinned)).await;
    assert!(store.cached(&pinned).await == Some(payload));
    store.keep_only(&[]).await;
    assert!(!entry.exists() && entry.with_file_name("my.release").exists());
}

#[tokio::test]
async fn a_list_is_pinned_by_its_own_digest() {
    let (mock, (_folder, store)) = (Mock::start().await, store());
    let [other, usual] = [("windows", "amd64"), ("linux", "amd64")].map(|(os, architecture)| {
        let mut entry = json!(mock.image(json!({}), &[&tar(&[&format!("{MARKER}-{os}")])]));
        entry["platform"] = json!({"os": os, "architecture": architecture});
        entry
    });
    let digest = mock.tag(&json!({"manifests": [other, usual]})).digest;
    let fetched = fetch(&store, &Access::default(), &mock.name(":1")).await.unwrap();
    assert_eq!(fetched.pinned, mock.name(&format!("@{digest}")));
    assert_eq!(listing(&fetched.payload.files), "release-metadata=m-linux");
    mock.tag(&json!({"manifests": [other]}));
    assert!(refusal(&mock.name(":1")).await.0.contains("only for windows/amd64"));
}

#[tokio::test]
async fn only_faults_that_may_pass_are_tried_again_and_not_for_ever() {
    let (mock, (_folder, store)) = (Mock::start().await, store());
    mock.image(json!({}), &[&tar(&[MARKER])]);
    mock.state().faults = vec![200, 0, 429, 0, 503];
    assert!(fetch(&store, &Access::default(), &mock.name(":1")).await.is_ok());
    for (status, requests, message, is_bad_input) in
        [(502, 4, "status 502", false), (403, 1, "denied", false), (404, 1, "not there", true)]
    {
        mock.state().faults = vec![status; 9];
        mock.state().requests = 0;
        let refusal = refusal(&mock.name(":1")).await;
        assert!(refusal.0.contains(message) && refusal.1 == is_bad_input, "{refusal:?}");
        assert_eq!(mock.state().requests, requests);
    }
}

#[tokio::test]
async fn a_corrupt_mirror_is_passed_over_and_a_forbidden_source_is_never_asked() {
    let (source, mirror, layer) = (Mock::start().await, Mock::start().await, tar(&[MARKER]));
    let [_, image] = [&mirror, &source].map(|mock| mock.name(&format!("@{}", mock.image(json!({}), &[&layer]).digest)));
    mirror.state().content.insert(Digest::of(&layer).to_string(), tar(&["release-manifests/release-metadata=x"]));
    let access = |policy| {
        let rule = MirrorRule::new(PullKind::ByDigest, &source.address, std::slice::from_ref(&mirror.address), policy);
        Access { mirrors: Mirrors::new([&rule.unwrap()]), ..Access::default() }
    };
    let (_folder, store) = store();
    let error = fetch(&store, &access(SourcePolicy::NeverContact), &image).await.err().unwrap();
    assert!(error.to_string().contains(&format!("at {}/release, what it sent is corrupt", mirror.address)), "{error}");
    let error = fetch(&store, &access(SourcePolicy::NeverContact), &source.name(":1")).await.err().unwrap();
    assert!(error.to_string().contains("forbids its source"), "{error}");
    assert!(store.cached(&image).await.is_none() && source.state().requests == 0);

    let fetched = fetch(&store, &access(SourcePolicy::AllowContacting), &image).await.unwrap();
    assert_eq!((fetched.pinned, listing(&fetched.payload.files)), (image, "release-metadata=m".into()));
    assert_eq!(source.state().requests, 1);
}

#[tokio::test]
async fn what_is_no_sound_release_is_refused_and_not_cached() {
    let mock = Mock::start().await;
    let assert_refused = async |version: &str, expected: &str, is_bad_input: bool| {
        let refusal = refusal(&mock.name(version)).await;
        assert!(refusal.0.contains(expected) && refusal.1 == is_bad_input, "{refusal:?}");
    };
    mock.image(json!({}), &[&tar(&["manifests/a.yaml=a"])]);
    assert_refused(":1", "not a release", true).await;
    mock.image(json!({}), &[&[7; 2000]]);
    assert_refused(":1", "cannot be read as a tar file", true).await;
    let digest = mock.image(json!({FORMAT_LABEL: "2"}), &[&tar(&[MARKER])]).digest;
    assert_refused(":1", "use a newer Garboard", true).await;
    mock.state().content.get_mut(&digest.to_string()).unwrap().push(b' ');
    assert_refused(&format!("@{digest}"), "corrupt", false).await;

    let (config, layer) = (mock.put(CONFIG, b"{}"), mock.put(LAYER, &tar(&[MARKER])));
    mock.tag(&json!({"config": config, "layers": [Descriptor { size: 3 << 30, ..layer.clone() }]}));
    assert_refused(":1", "a layer of more than 2048 MiB", true).await;
    mock.tag(&json!({"config": config, "layers": [Descriptor { size: 10, ..layer }]}));
    assert_refused(":1", "corrupt", false).await;
}
