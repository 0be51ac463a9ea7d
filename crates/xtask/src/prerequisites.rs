//! Installs the programs that the tests run.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{output, run};

const KUBERNETES_VERSIONS: [&str; 2] = ["1.34", "1.33"];

/// What the tests with nodes run and Garboard does not, each with its Debian package.
const TEST_PROGRAMS: [(&str, &str); 7] = [
    ("gpg", "gpg"),
    ("gpg-agent", "gpg-agent"),
    ("docker-registry", "docker-registry"),
    ("ip", "iproute2"),
    ("curl", "curl"),
    ("ping", "iputils-ping"),
    ("tcpdump", "tcpdump"),
];

pub fn install(garboard: &Path) -> Result<()> {
    let is_root = is_root()?;
    let for_nodes: &[&str] = if is_root { &["--nodes", "--with-deps"] } else { &[] };
    for version in KUBERNETES_VERSIONS {
        run(Command::new(garboard).args(["programs", "--helm", "--kubernetes", version]).args(for_nodes))?;
    }
    if is_root {
        return install_missing(&TEST_PROGRAMS);
    }
    eprintln!("The tests with nodes need root, so they are skipped. To run them:");
    eprintln!(r#"  sudo -E env "PATH=$PATH" "CARGO_TARGET_DIR=$PWD/target/root" cargo xtask test"#);
    Ok(())
}

pub fn is_root() -> Result<bool> {
    Ok(output(Command::new("id").arg("-u"))?.trim() == "0")
}

/// Installs the Debian package of each program that is not on `PATH`.
pub fn install_missing(wanted: &[(&str, &str)]) -> Result<()> {
    let missing = wanted.iter().copied().filter(|(program, _)| !is_on_path(program));
    let (programs, packages): (Vec<_>, Vec<_>) = missing.unzip();
    if packages.is_empty() {
        return Ok(());
    }
    ensure!(is_on_path("apt-get"), "these have to be on PATH: {}", programs.join(", "));
    // One unreachable repository fails the refresh, though the packages may well come from another.
    if let Err(error) = run(Command::new("apt-get").arg("update")) {
        eprintln!("Carrying on, although {error}.");
    }
    let install = ["install", "-y", "--no-install-recommends", "--no-remove"];
    run(Command::new("apt-get").env("DEBIAN_FRONTEND", "noninteractive").args(install).args(packages))
}

fn is_on_path(program: &str) -> bool {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).any(|folder| folder.join(program).is_file())
}
