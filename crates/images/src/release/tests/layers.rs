use super::{listing, tar};
use crate::release::layer;
use crate::release::limits::Limits;
use crate::release::tree::Tree;

fn unpack(layers: &[&[&str]], limits: Limits) -> String {
    let mut tree = Tree::default();
    let applied =
        layers.iter().try_for_each(|layer| tree.apply(layer::read(&tar(layer)[..], &["m", "r"], limits)?, limits));
    applied.and_then(|()| tree.files("m", |_| true, limits)).map_or_else(|fault| fault.to_string(), |it| listing(&it))
}

#[test]
fn later_layers_replace_and_white_out_earlier_ones() {
    let lower: &[&str] = &["./m/a=1", "/m/b=1", "m/sub/c=1", "m2/d=1", "bin -> /usr/bin", "etc/x -> ../../y"];
    for (upper, expected) in [
        (&["m/b=2"][..], "a=1 b=2"),
        (&["m/.wh.a=", "m/.wh.su="], "b=1"),
        (&["m/c=2", "m/.wh..wh..opq="], "c=2"),
        (&["m/c=2", "./.wh.m="], "c=2"),
        (&[".wh..wh..opq="], ""),
        (&["m=a file"], ""),
        (&["r/.wh..wh..opq=", "other/.wh..wh..opq="], "a=1 b=1"),
    ] {
        assert_eq!(unpack(&[lower, upper], Limits::default()), expected, "{upper:?}");
    }
}

#[test]
fn a_link_within_the_folder_reads_as_its_target() {
    let lower: &[&str] = &["m/sub/a=1", "m/hard => ./m/sub/a", "m/soft -> sub/a"];
    assert_eq!(unpack(&[lower, &["m/sub/a=2"]], Limits::default()), "hard=1 soft=2");
    assert!(unpack(&[&["m/a -> b", "m/b -> a"]], Limits::default()).contains("leads to no file"));
}

#[test]
fn paths_and_links_that_leave_the_folder_are_refused() {
    for entry in [
        "../a=1",
        "m/../../a=1",
        "m/a -> /etc/passwd",
        "m/a -> ../r/a",
        "m/sub/a -> ../../x",
        "m/a => etc/passwd",
        "m -> /etc",
        "m -> m/sub",
    ] {
        assert!(unpack(&[&[entry]], Limits::default()).contains("leaves its folder"), "{entry}");
    }
}

#[test]
fn each_limit_holds() {
    let (layers, wide): (&[&[&str]], _) = (&[&["m/a=123456", "x=1"], &["m/b -> a", "m/c -> a"]], Limits::default());
    for (limits, expected) in [
        (Limits { unpacked_bytes: 6, ..wide }, "once unpacked"),
        (Limits { unpacked_bytes: 1500, ..wide }, "once unpacked"),
        (Limits { entries: 1, ..wide }, "more than 1 entries"),
        (Limits { header_bytes: 100, ..wide }, "header"),
        (Limits { files: 2, ..wide }, "more than 2 files"),
        (Limits { file_bytes: 5, ..wide }, r#"a file, "m/a""#),
        (Limits { kept_bytes: 17, ..wide }, "manifests of more than"),
    ] {
        assert!(unpack(layers, limits).contains(expected), "{limits:?}");
    }
}
