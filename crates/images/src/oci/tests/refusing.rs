//! Archives that are damaged, too large, or something else.

use serde_json::json;
use tar::EntryType;

use super::archives::*;
use crate::oci::limits::Limits;

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: Result<T, String>, expected: &str) {
    assert!(outcome.as_ref().is_err_and(|message| message.contains(expected)), "wanted {expected:?}: {outcome:?}");
}

#[test]
fn other_files_are_told_for_what_they_are() {
    for (bytes, expected) in [
        (Vec::new(), "it is empty"),
        (b"FROM scratch\n".repeat(100), "no tar file"),
        (gzip(b"<html>"), "no tar file"),
        (b"\xfd7zXZ\0\0\x04".to_vec(), "xz -d"),
        (Archive::default().with(".dockerenv", "").with("app/manifest.json", "{}").tar(), "docker export"),
        (Archive::default().with("etc/passwd", "").with("manifest.json", "{}").tar(), "docker export"),
        (Archive::default().with("chart/Chart.yaml", "").tar(), "no index.json or manifest.json"),
    ] {
        assert_refused(load(&bytes), expected);
    }
}

#[test]
fn another_architecture_is_named_with_the_remedy() {
    let mut partial = Archive::default();
    let children =
        [on(&here(), Archive::default().image(&here(), "absent")), on(FOREIGN, partial.image(FOREIGN, "web"))];
    let index = partial.index(&children);
    let mut mixed = Archive::default();
    let entries = [named(&mixed.image(&here(), "db"), "db"), named(&mixed.image(FOREIGN, "web"), "web")];
    for archive in [Archive::web(FOREIGN), Archive::docker(FOREIGN), partial.listing(&[index]), mixed.listing(&entries)]
    {
        assert_refused(load(&archive.tar()), &format!("for linux/{FOREIGN} only"));
        assert_refused(load(&archive.tar()), &format!("--platform linux/{}", here()));
    }
}

#[test]
fn an_archive_cut_anywhere_is_incomplete() {
    for archive in [Archive::web(&here()).with("oci-layout", "x".repeat(512)), Archive::docker(&here())] {
        let plain = archive.tar();
        let end_of_list = plain.windows(5).rposition(|window| window == b"web:1").unwrap();
        for length in (512..end_of_list).step_by(128) {
            assert_refused(load(&plain[..length]), "damaged or incomplete");
        }
        let compressed = gzip(&plain);
        for length in [20, compressed.len() / 2, compressed.len() - 1] {
            assert_refused(load(&compressed[..length]), "damaged or incomplete");
        }
    }
}

#[test]
fn every_blob_must_be_present_and_have_its_digest() {
    for archive in [Archive::web(&here()), Archive::docker(&here())] {
        let lists = ["index.json", "manifest.json", "oci-layout"];
        for path in archive.files.keys().filter(|path| !lists.contains(&path.as_str())) {
            let mut damaged = archive.clone();
            *damaged.files.get_mut(path).unwrap().last_mut().unwrap() ^= 1;
            assert_refused(load(&damaged.tar()), "does not have the digest");
            damaged.files.remove(path);
            assert_refused(load(&damaged.tar()), &format!("it lacks {path:?}"));
        }
    }
    let list = json!([{"Config": "config", "RepoTags": ["web"], "Layers": []}]).to_string();
    let archive = Archive::default().with("config", config(&here(), &[b"layer"])).with("manifest.json", list);
    assert_refused(load(&archive.tar()), "number of layers");
}

#[test]
fn links_lead_only_to_other_entries() {
    let outside = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&outside, layer("web")).unwrap();
    for target in [outside.path().to_str().unwrap(), "layer.tar"] {
        let mut archive = Archive::docker(&here());
        archive.files.remove("a/layer.tar");
        archive.links.push((EntryType::Symlink, "a/layer.tar".into(), target.into()));
        assert_refused(load(&archive.tar()), "it lacks");
    }
}

#[test]
fn each_limit_holds() {
    let mut archive = Archive::default();
    let image = archive.image(&here(), "web");
    let inner = archive.index(&[image]);
    let outer = archive.index(&[inner]);
    let nested = archive.listing(&[named(&outer, "web")]).tar();
    let mut long_name = tar::Builder::new(Vec::new());
    long_name.append_data(&mut tar::Header::new_gnu(), "x".repeat(20_000), std::io::empty()).unwrap();
    let inflating = Archive::docker(&here()).with("a/layer.tar", gzip(&[0; 9000])).tar();
    let usual = Limits::default();
    for (limits, archive, expected) in [
        (Limits { bytes: 500, ..usual }, &nested, "has more than 500 bytes"),
        (Limits { bytes: 8000, ..usual }, &inflating, "a layer of more than 8000 bytes"),
        (Limits { entries: 6, ..usual }, &nested, "more than 6 entries"),
        (Limits { document_bytes: 50, ..usual }, &nested, "index.json of more than 50 bytes"),
        (Limits { images: 2, ..usual }, &nested, "more than 2 manifests"),
        (Limits { images: 0, ..usual }, &inflating, "more than 0 images"),
        (Limits { depth: 1, ..usual }, &nested, "more than 1 deep"),
        (usual, &long_name.into_inner().unwrap(), "is too long"),
    ] {
        assert_refused(load_within(limits, archive, None), expected);
    }
    load_within(Limits { entries: 7, images: 3, depth: 2, ..usual }, &nested, None).unwrap();
}
