//! `image build`.

use std::fs::File;

use garboard_images::oci;
use serde_json::json;

use crate::harness::{Ran, Run, garboard};

#[test]
fn the_image_is_reproducible_and_loads_under_its_name() {
    let folder = tempfile::tempdir().unwrap();
    let build =
        |arguments: &[&str]| -> Ran { garboard(&["image", "build"]).args(arguments).current_dir(&folder).run() };
    let report = build(&["-o", "json"]).json();
    let name = concat!("garboard.local/garboard:", env!("CARGO_PKG_VERSION"));
    assert_eq!((&report["names"], &report["file"]), (&json!([name]), &json!("garboard-image.tar")));

    let table = build(&["--tag", "mine:1", "--to", "mine.tar"]).ok();
    assert!(table.contains(report["digest"].as_str().unwrap()), "{table}");
    let archive = File::open(folder.path().join("mine.tar")).unwrap();
    let images = oci::normalize(archive, None, &folder.path().join("loaded.tar")).unwrap();
    assert_eq!(images[0].names[0], "docker.io/library/mine:1");

    build(&["--tag", "Mine"]).fails(2, "lower-case");
    build(&["--to", "absent/mine.tar"]).fails(1, "cannot write absent/mine.tar");
}
