//! Input that is made to exhaust the reader.

use std::io::{self, Read};

use flate2::Compression;
use flate2::write::GzEncoder;

use super::*;
use crate::harness::BINARY;

/// Checks `name` beside a good file, with 512 MiB of address space.
#[track_caller]
fn assert_refused(folder: &TempDir, name: &str, cause: &str) {
    fs::write(folder.path().join("good.yaml"), REFUSED).unwrap();
    let mut capped = Command::new("sh");
    let ran = capped
        .args(["-c", r#"ulimit -v 524288; exec "$0" check "$1" good.yaml"#, BINARY, name])
        .current_dir(folder)
        .run();
    assert!(ran.code == Some(2) && ran.out.contains(cause) && ran.out.contains("error[scc-refused]"), "{ran:?}");
}

#[test]
fn aliases_nesting_and_links_have_limits() {
    let level = |at: u32| format!("a{at}: &a{at} [{}]\n", format!("*a{},", at - 1).repeat(9));
    let aliases = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    let (nested, wide) = (format!("{{\"a\": {}", "[".repeat(100_000)), format!("a: [{}]", "{a: 1},".repeat(200_000)));
    let folder = folder(&[("aliases", &aliases), ("nested", &nested), ("wide", &wide)]);
    assert_refused(&folder, "aliases", "aliases expand to more than");
    assert_refused(&folder, "nested", "nest more than");
    assert_refused(&folder, "wide", "one object would take more than");
    assert_refused(&folder, "/dev/zero", "larger than 128 MiB");

    sh(&folder, "mkdir -p up/a self; ln -s .. up/a/back; ln -s a.yaml self/a.yaml");
    assert_refused(&folder, "up", "in a loop");
    assert_refused(&folder, "self", "in a loop");
    // A thousand million paths lead to one file.
    sh(
        &folder,
        "mkdir 0; cp good.yaml 0; for n in $(seq 30); do mkdir $n; ln -s ../$((n-1)) $n/a; ln -s ../$((n-1)) $n/b; done",
    );
    assert_eq!(outcome(check(&folder, "30 -ojson").run()).1.len(), 1);
}

#[test]
fn archives_have_limits() {
    let folder = folder(&[]);
    let compressed = |mut content: &mut dyn Read| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
        io::copy(&mut content, &mut encoder).unwrap();
        encoder.finish().unwrap()
    };
    // Members of gzip may be joined, so one mebibyte is compressed and repeated.
    let mebibyte = compressed(&mut io::repeat(b' ').take(1 << 20));
    let write = |name: &str, path: &str, type_: tar::EntryType, mebibytes: usize| {
        let mut header = tar::Header::new_gnu();
        header.set_path(path).unwrap();
        header.set_entry_type(type_);
        header.set_size((mebibytes as u64) << 20);
        header.set_cksum();
        fs::write(
            folder.path().join(name),
            [compressed(&mut &header.as_bytes()[..]), mebibyte.repeat(mebibytes)].concat(),
        )
        .unwrap();
    };
    write("logs", "a.log", tar::EntryType::Regular, 4000);
    write("manifests", "a.yaml", tar::EntryType::Regular, 120);
    write("names", "a", tar::EntryType::GNULongName, 1000);
    fs::write(folder.path().join("bare"), mebibyte.repeat(4000)).unwrap();
    assert_refused(&folder, "logs", "more than 2 GiB");
    assert_refused(&folder, "manifests", "its manifests unpack to more than");
    assert_refused(&folder, "names", "headers of one entry");
    assert_refused(&folder, "bare", "its manifests unpack to more than");
}
