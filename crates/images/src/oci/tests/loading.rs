//! The archives that users have.

use std::io::Read;

use serde_json::{Value, json};
use tar::EntryType;

use super::archives::*;
use crate::oci::documents::{CONFIG, MANIFEST, REF_NAME};
use crate::oci::limits::Limits;

const WEB: &str = "docker.io/library/web";

fn pinned(repository: &str, descriptor: &Value) -> String {
    format!("{repository}@{}", descriptor["digest"].as_str().unwrap())
}

#[test]
fn an_oci_archive_keeps_its_digest_however_it_is_packed() {
    let (archive, image) = (Archive::web(&here()), Archive::default().image(&here(), "web"));
    let plain = archive.tar();
    let mut bzip2 = Vec::new();
    bzip2::read::BzEncoder::new(&plain[..], bzip2::Compression::fast()).read_to_end(&mut bzip2).unwrap();
    let (first, second) = plain.split_at(700);
    for packed in [
        plain.clone(),
        plain[..plain.len() - 1024].to_vec(),
        [gzip(first), gzip(second)].concat(),
        zstd::encode_all(&plain[..], 1).unwrap(),
        bzip2,
        archive.tar_under("./"),
        archive.tar_under("./web/"),
    ] {
        assert_eq!(load(&packed).unwrap()[0].names, [format!("{WEB}:1"), pinned(WEB, &image)]);
    }
}

#[test]
fn dockers_format_may_link_and_compress_layers_and_hold_several_images() {
    let (base, top) = (layer("base"), layer("top"));
    let (web, db) = (config(&here(), &[&base, &base, &top]), config("", &[&base, &top]));
    let list = json!([
        {"Config": "web.json", "RepoTags": ["web:1", "quay.io/a/web"], "Layers": ["a/layer.tar", "b/layer.tar", "top.gz"]},
        {"Config": digest(&db), "RepoTags": ["localhost/db:2"], "Layers": ["./c/layer.tar", "top.zst"]},
    ]);
    let mut archive = (Archive::default().with("manifest.json", list.to_string()))
        .with("index.json", r#"{"manifests":null}"#)
        .with("web.json", web.clone())
        .with(&digest(&db), db)
        .with("a/layer.tar", base)
        .with("top.gz", gzip(&top))
        .with("top.zst", zstd::encode_all(&top[..], 1).unwrap());
    archive.links.push((EntryType::Symlink, "b/layer.tar".into(), "../a/layer.tar".into()));
    archive.links.push((EntryType::Link, "c/layer.tar".into(), "a/layer.tar".into()));
    let images = load(&archive.tar()).unwrap();
    assert_eq!(images[0].names, [&format!("{WEB}:1"), "quay.io/a/web:latest"]);
    assert_eq!(images[0].id, digest(&web));
    assert_eq!(images[1].names, ["localhost/db:2"]);
}

#[test]
fn a_nested_index_yields_this_platform_under_every_digest_above_it() {
    let mut archive = Archive::default();
    let absent = on("s390x", Archive::default().image("s390x", "absent"));
    let mut demanding = on(&here(), archive.image(&here(), "demanding"));
    demanding["platform"]["variant"] = "v9".into();
    let attestation = on("unknown", archive.image("unknown", "provenance"));
    let (foreign, native) = (archive.image(FOREIGN, "foreign"), on(&here(), archive.image(&here(), "web")));
    let inner = archive.index(&[absent, attestation.clone(), foreign, demanding, native.clone()]);
    let outer = archive.index(std::slice::from_ref(&inner));
    let images = load(&archive.listing(&[named(&outer, "web:1"), attestation]).tar()).unwrap();
    assert_eq!(images.len(), 1);
    assert_eq!(images[0].names, [format!("{WEB}:1"), pinned(WEB, &native), pinned(WEB, &inner), pinned(WEB, &outer)]);
}

#[test]
fn tags_of_one_image_are_joined_and_signatures_and_foreign_twins_left_out() {
    let mut archive = Archive::default();
    let (native, foreign) = (archive.image(&here(), "web"), archive.image(FOREIGN, "web"));
    let (config, payload) = (archive.blob(CONFIG, config("", &[])), archive.blob("application/json", "{}"));
    let signature = archive.blob(MANIFEST, json!({"config": config, "layers": [payload]}).to_string());
    let entries = [named(&foreign, "web:1"), named(&native, "web:1"), annotated(&native, REF_NAME, "web:2"), signature];
    let images = load(&archive.listing(&entries).tar()).unwrap();
    assert_eq!(images.len(), 1);
    assert_eq!(images[0].names, [format!("{WEB}:1"), format!("{WEB}:2"), pinned(WEB, &native)]);
}

#[test]
fn a_bare_tag_needs_a_name_and_a_digest_in_the_name_must_be_true() {
    let mut archive = Archive::default();
    let image = archive.image(&here(), "web");
    let tar = archive.listing(&[annotated(&image, REF_NAME, "latest")]).tar();
    assert!(load(&tar).unwrap_err().contains("only the tag \"latest\""));
    let load_as = |name: &str| load_within(Limits::default(), &tar, Some(name));
    assert_eq!(load_as(&pinned("web:3", &image)).unwrap()[0].names, [format!("{WEB}:3"), pinned(WEB, &image)]);
    assert!(load_as(&format!("web:3@{}", digest(b""))).unwrap_err().contains("no manifest with that digest"));
}
