//! Runs Garboard's tests and benchmarks, and makes its archive.

mod dist;
mod fuzz;
#[cfg(test)]
mod layers;
mod prerequisites;
mod vm;

use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.split_first() {
        Some((task, rest)) if task == "test" => test(rest, &[]),
        Some((task, rest)) if task == "bench" => bench(rest),
        Some((task, rest)) if task == "soak" && rest.len() <= 2 => soak(rest),
        Some((task, rest)) if task == "fuzz" => fuzz::fuzz(rest),
        Some((task, [])) if task == "dist" => dist::make(),
        Some((task, rest)) if task == "vm" => vm::main(rest),
        _ => bail!(
            "usage: cargo xtask test [FILTER] | bench [NAME] | soak [FAULTS] [SEED] | fuzz [TARGET] [SECONDS] | vm [STORY…] | dist"
        ),
    }
}

/// Installs the programs first, so that the tests themselves reach nothing but loopback.
fn test(arguments: &[String], settings: &[(&str, &str)]) -> Result<()> {
    let cargo_test = ["test", "--locked", "--workspace"];
    run(cargo().args(cargo_test).arg("--no-run"))?;
    prerequisites::install(&target()?.join("debug/garboard"))?;
    if std::env::var_os("GARBOARD_CORPUS").is_none() {
        eprintln!("GARBOARD_CORPUS is not set, so the tests on upstream's samples and cases are skipped.");
    }
    // Tests spend part of their time waiting, and Go programs a third of their start collecting garbage.
    let threads = std::thread::available_parallelism().map_or(2, |cores| (cores.get() + 1).min(8)).to_string();
    let defaults = [("RUST_TEST_THREADS", &*threads), ("GOGC", "300")];
    let settings = defaults.iter().filter(|(name, _)| std::env::var_os(name).is_none()).chain(settings).copied();
    run(cargo().args(cargo_test).args(["--no-fail-fast", "--"]).args(arguments).envs(settings))
}

fn soak(arguments: &[String]) -> Result<()> {
    let given = |index: usize, default| arguments.get(index).map_or(default, String::as_str);
    let settings = [("GARBOARD_SOAK_FAULTS", given(0, "1000")), ("GARBOARD_SOAK_SEED", given(1, "1"))];
    test(&["soak::".into(), "--nocapture".into()], &settings)
}

fn bench(arguments: &[String]) -> Result<()> {
    run(cargo().args(["build", "--locked", "--release", "--bin", "garboard", "--example", "bench"]))?;
    run(Command::new(target()?.join("release/examples/bench")).args(arguments))
}

fn target() -> Result<PathBuf> {
    metadata()?["target_directory"].as_str().map(PathBuf::from).context("cargo names no target folder")
}

fn cargo() -> Command {
    let mut command = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    // `cargo run` describes this package in the environment, and build scripts that see that change run again.
    let is_about_xtask = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
    for (name, _) in std::env::vars_os().filter(|(name, _)| is_about_xtask(&name.to_string_lossy())) {
        command.env_remove(name);
    }
    command
}

fn run(command: &mut Command) -> Result<()> {
    let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(status.success(), "{:?} ended with {status}", command.get_program());
    Ok(())
}

fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} ended with {}", output.status);
    Ok(String::from_utf8(output.stdout)?)
}

fn metadata() -> Result<Value> {
    Ok(serde_json::from_str(&output(cargo().args(["metadata", "--no-deps", "--format-version", "1"]))?)?)
}
