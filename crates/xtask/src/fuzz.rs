//! Builds the targets of `crates/fuzz` with libFuzzer, and runs them.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};

use crate::{cargo, metadata, run, target};

/// SanitizerCoverage needs no sanitizer, and so no nightly compiler.
const WRAPPER: &str = r#"#!/bin/sh
exec "$@" -Copt-level=1 -Cdebug-assertions=on -Coverflow-checks=on -Cpasses=sancov-module \
  -Cllvm-args=-sanitizer-coverage-level=3 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
  -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares
"#;

const LIMITS: [&str; 3] = ["-max_len=4096", "-timeout=10", "-rss_limit_mb=1024"];
const DEFAULT_SECONDS: u32 = 60;

pub fn fuzz(arguments: &[String]) -> Result<()> {
    let root = metadata()?["workspace_root"].as_str().map(PathBuf::from).context("cargo names no workspace")?;
    let (source, work) = (root.join("crates/fuzz"), target()?.join("fuzz"));
    let mut names = Vec::new();
    for folder in fs::read_dir(source.join("seeds"))? {
        names.push(folder?.file_name().to_string_lossy().into_owned());
    }
    names.sort();
    let (chosen, seconds) = choose(arguments, &names)?;
    build(&work)?;

    let mut failed = Vec::new();
    for name in chosen {
        let (corpus, findings) = (work.join("corpus").join(name), work.join("findings"));
        fs::create_dir_all(&corpus)?;
        fs::create_dir_all(&findings)?;
        eprintln!("Fuzzing {name} for {seconds} s");
        let mut fuzzer = Command::new(target()?.join("debug/examples/fuzz"));
        fuzzer.env("GARBOARD_FUZZ_TARGET", name).args(LIMITS).args(["-print_final_stats=1", "-print_funcs=0"]);
        // By default inputs grow so slowly that a short run hardly gets past the longest seed.
        fuzzer.arg(format!("-max_total_time={seconds}")).arg("-len_control=20");
        fuzzer.arg(format!("-dict={}/dictionaries/{name}.dict", source.display()));
        fuzzer.arg(format!("-artifact_prefix={}/{name}-", findings.display()));
        // libFuzzer adds to the first folder, and only reads the second.
        if let Err(error) = run(fuzzer.arg(corpus).arg(source.join("seeds").join(name))) {
            eprintln!("{error:#}");
            failed.push(name.as_str());
        }
    }
    ensure!(failed.is_empty(), "{} failed; the inputs are in {}/findings", failed.join(", "), work.display());
    Ok(())
}

/// The targets, and the seconds for each.
fn choose<'a>(arguments: &'a [String], names: &'a [String]) -> Result<(&'a [String], u32)> {
    let is_named = arguments.first().is_some_and(|first| names.contains(first));
    let (chosen, rest) = if is_named { arguments.split_at(1) } else { (names, arguments) };
    match Vec::from_iter(rest.iter().map(|seconds| seconds.parse::<u32>()))[..] {
        [] => Ok((chosen, DEFAULT_SECONDS)),
        // To libFuzzer, zero means for ever.
        [Ok(seconds @ 1..)] => Ok((chosen, seconds)),
        _ => bail!("usage: cargo xtask fuzz [{}] [SECONDS]", names.join(" | ")),
    }
}

/// A wrapper instruments only the workspace's own crates, so the dependencies that tests have built serve here too.
fn build(work: &Path) -> Result<()> {
    // Cargo tells wrappers apart by their paths alone.
    let wrapper = work.join(format!("rustc-{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(WRAPPER)));
    if !wrapper.exists() {
        fs::create_dir_all(work)?;
        fs::write(&wrapper, WRAPPER)?;
    }
    fs::set_permissions(&wrapper, fs::Permissions::from_mode(0o755))?;
    let build = ["build", "--locked", "--workspace", "--example", "fuzz", "--features", "garboard-fuzz/libfuzzer"];
    run(cargo().args(build).env("RUSTC_WORKSPACE_WRAPPER", wrapper))
}
