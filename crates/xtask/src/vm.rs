//! Runs what needs writable cgroups, systemd or the kernel's ESP in a QEMU guest. See `docs/vm.md`.

mod cluster;
mod debian;
mod image;
mod jobs;
mod programs;
mod qemu;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};

use self::cluster::Cluster;
use self::jobs::Jobs;
use crate::{cargo, prerequisites, run, target};

/// In the order in which they run: `cgroups` stops the cluster that `esp` has started.
const STORIES: [&str; 3] = ["esp", "cgroups", "systemd"];
const USAGE: &str = "usage: cargo xtask vm [--binary FILE] [--keep] [esp|cgroups|systemd]… | vm --exec COMMAND";
const TOOLS: [(&str, &str); 3] = [("mmdebstrap", "mmdebstrap"), ("mke2fs", "e2fsprogs"), ("setpriv", "util-linux")];
/// What runs in the guest, which mounts this folder.
const SCRIPTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/vm/guest");

#[derive(Debug, Default, PartialEq)]
struct Options {
    binary: Option<PathBuf>,
    keeps_guest: bool,
    stories: Vec<&'static str>,
}

impl Options {
    fn read(arguments: &[String]) -> Result<Self> {
        let (mut options, mut named, mut arguments) = (Self::default(), Vec::new(), arguments.iter());
        while let Some(argument) = arguments.next() {
            match argument.as_str() {
                "--binary" => options.binary = Some(arguments.next().context(USAGE)?.into()),
                "--keep" => options.keeps_guest = true,
                story if STORIES.contains(&story) => named.push(story),
                _ => bail!(USAGE),
            }
        }
        let runs_all = named.is_empty() && !options.keeps_guest;
        options.stories = STORIES.into_iter().filter(|story| runs_all || named.contains(story)).collect();
        Ok(options)
    }
}

pub fn main(arguments: &[String]) -> Result<()> {
    let folder = target()?.join("vm");
    match arguments {
        [flag, command] if flag == "--exec" => execute(&folder, command),
        _ => boot_and_run(&folder, Options::read(arguments)?),
    }
}

/// It is locked for as long as there is a guest.
fn lock_file(folder: &Path) -> Result<File> {
    fs::create_dir_all(folder)?;
    Ok(File::create(folder.join("lock"))?)
}

fn execute(folder: &Path, command: &str) -> Result<()> {
    let is_running = || Ok(lock_file(folder)?.try_lock_shared().is_err());
    ensure!(is_running()?, "no guest is running; start one with `cargo xtask vm --keep`");
    let status = Jobs::of(folder).run(&format!("exec-{}", std::process::id()), command, is_running)?;
    ensure!(status == 0, "the command ended with status {status}");
    Ok(())
}

fn boot_and_run(folder: &Path, options: Options) -> Result<()> {
    ensure!(std::env::consts::ARCH == "x86_64", "the guest is amd64, and runs this machine's programs");
    ensure!(prerequisites::is_root()?, "making the guest's image needs root");
    let lock = lock_file(folder)?;
    ensure!(lock.try_lock().is_ok(), "a guest is running already; end it, or use `cargo xtask vm --exec COMMAND`");
    let jobs = Jobs::of(folder);
    jobs.clear()?;
    let binary = std::path::absolute(options.binary.map_or_else(build, Ok)?)?;
    ensure!(binary.is_file(), "there is no binary at {}", binary.display());
    prerequisites::install_missing(&TOOLS)?;
    image::make(folder)?;
    programs::pack(folder, &binary)?;

    let needs_cluster = options.keeps_guest || options.stories.contains(&"systemd");
    let cluster = needs_cluster.then(|| Cluster::start(folder, &binary)).transpose()?;
    let mut guest = qemu::Guest::boot(folder, cluster.as_ref().map(Cluster::api_port).transpose()?)?;
    let mut passes = |name: &str, command: &str| {
        let began = Instant::now();
        let has_passed = jobs.run(name, command, || guest.is_running())? == 0;
        println!("{name}: {} in {} s", if has_passed { "passed" } else { "FAILED" }, began.elapsed().as_secs());
        anyhow::Ok(has_passed)
    };
    ensure!(passes("boot", "uname -srv; systemctl --version | sed 1q")?, "the guest has not booted properly");
    let mut failed = Vec::new();
    for story in options.stories {
        if !passes(story, &format!("story {story}"))? {
            failed.push(story);
        }
    }
    if options.keeps_guest {
        println!("The guest runs until Ctrl-C. Reach it with `cargo xtask vm --exec COMMAND`.");
        guest.wait()?;
    }
    ensure!(
        failed.is_empty(),
        "failed: {}; the logs are in {}",
        failed.join(", "),
        folder.join(jobs::FOLDER).display()
    );
    Ok(())
}

fn build() -> Result<PathBuf> {
    run(cargo().args(["build", "--locked", "--release", "--bin", "garboard"]))?;
    Ok(target()?.join("release/garboard"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stories_run_in_their_own_order_and_a_kept_guest_runs_only_those_named() {
        let read = |line: &str| Options::read(&Vec::from_iter(line.split_whitespace().map(String::from)));
        assert_eq!(read("").unwrap().stories, STORIES);
        assert_eq!(read("systemd --binary b esp").unwrap().stories, ["esp", "systemd"]);
        assert_eq!(read("--keep").unwrap(), Options { keeps_guest: true, ..Options::default() });
        assert!(["other", "--binary", "--exec"].into_iter().all(|line| read(line).is_err()));
    }
}
