//! `programs`.

use crate::harness::{Run, garboard};

#[test]
fn missing_system_programs_are_reported_before_anything_is_sought_for_download() {
    let empty = tempfile::tempdir().unwrap();
    let programs = |arguments: &[&str]| {
        let variables = ["PATH", "GARBOARD_PROGRAMS", "XDG_CACHE_HOME"].map(|name| (name, empty.path()));
        garboard(&["programs"]).args(arguments).envs(variables).run()
    };
    programs(&["--nodes"]).fails(1, "nodes need programs that this machine lacks");
    programs(&[]).fails(1, "cannot find or download etcd");
    programs(&["--with-deps"]).fails(2, "--nodes");
}
