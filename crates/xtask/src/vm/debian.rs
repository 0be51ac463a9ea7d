//! Folders of Debian's packages: this machine's release, from this machine's mirrors.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use crate::{output, run};

/// Runs `make`, unless `folder` has what it made from the same recipe and release.
pub fn cached(folder: &Path, recipe: &str, make: impl FnOnce() -> Result<()>) -> Result<()> {
    let (stamp, recipe) = (folder.join("recipe"), fs::read_to_string("/etc/os-release")? + recipe);
    if fs::read_to_string(&stamp).is_ok_and(|made| made == recipe) {
        return Ok(());
    }
    if folder.exists() {
        fs::remove_dir_all(folder)?;
    }
    fs::create_dir_all(folder)?;
    make()?;
    Ok(fs::write(stamp, recipe)?)
}

/// Makes `tree` with mmdebstrap, which is also given `options`.
pub fn bootstrap(tree: &Path, packages: &str, options: &[&str]) -> Result<()> {
    let (suite, sources) = sources()?;
    // mmdebstrap reads none of apt's settings, such as its proxy.
    let settings = output(Command::new("apt-config").args(["dump", "--no-empty", "Acquire"]))?;
    let is_about_mirrors = |line: &&str| line.starts_with("Acquire::http") || line.starts_with("Acquire::Check-");
    let settings = settings.lines().filter(is_about_mirrors).flat_map(|line| ["--aptopt", line]);
    // In this mode its mounts are in a namespace of their own.
    let mut command = Command::new("mmdebstrap");
    command.args(["--mode=unshare", "--include", packages]).args(settings).args(options);
    run(command.arg(suite).arg(tree).args(sources))
}

/// The suite, and apt's lines for it and its updates.
fn sources() -> Result<(String, BTreeSet<String>)> {
    let list = || {
        let format = ["indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main"];
        output(Command::new("apt-get").args(format).args(["Origin: Debian", "Component: main", "Created-By: Packages"]))
    };
    let mut lines = list().context("the guest can be made only on Debian")?;
    if lines.is_empty() {
        run(Command::new("apt-get").arg("update"))?;
        lines = list()?;
    }
    let suite = lines.lines().filter_map(|line| line.split(' ').nth(2)).find(|suite| !suite.contains('-'));
    let suite = suite.context("apt has no mirror of Debian; the guest can be made only on Debian")?;
    Ok((suite.into(), lines.lines().map(String::from).collect()))
}
