//! The archive that users download: a static binary, completions, man pages and the manual, and its checksum.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{cargo, metadata, output, run, target};

const COMPLETIONS: [(&str, &str); 3] = [("bash", "garboard.bash"), ("zsh", "_garboard"), ("fish", "garboard.fish")];

pub fn make() -> Result<()> {
    // Only the last step differs from a plain release build, so the two share all the libraries.
    let build = [
        "rustc",
        "--locked",
        "--release",
        "-p",
        "garboard",
        "--bin",
        "garboard",
        "--",
        "-C",
        "target-feature=+crt-static",
    ];
    run(cargo().args(build))?;
    let (dist, built) = (target()?.join("dist"), target()?.join("release/garboard"));
    let name = format!("garboard-{}-linux-{}", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let (folder, archive) = (dist.join(&name), format!("{name}.tar.gz"));
    if dist.exists() {
        fs::remove_dir_all(&dist)?;
    }
    fs::create_dir_all(folder.join("completions"))?;
    let binary = folder.join("garboard");
    fs::copy(built, &binary)?;
    let headers = output(Command::new("readelf").arg("--program-headers").arg(&binary))?;
    ensure!(!headers.contains("INTERP"), "{} is not static", binary.display());

    for (shell, file) in COMPLETIONS {
        fs::write(folder.join("completions").join(file), output(Command::new(&binary).args(["completions", shell]))?)?;
    }
    run(Command::new(&binary).arg("man-pages").arg(folder.join("man/man1")))?;
    let root = metadata()?["workspace_root"].as_str().map(String::from).context("cargo names no workspace")?;
    run(Command::new("cp").args(["-r", "README.md", "LICENSE", "docs"]).arg(&folder).current_dir(Path::new(&root)))?;

    // The same files give the same archive.
    let plain = ["--sort=name", "--mtime=@0", "--owner=0", "--group=0", "--numeric-owner", "--mode=u=rwX,go=rX"];
    run(Command::new("tar").args(plain).args(["-czf", &archive, &name]).current_dir(&dist))?;
    fs::write(dist.join("SHA256SUMS"), output(Command::new("sha256sum").arg(&archive).current_dir(&dist))?)?;
    println!("{}", dist.join(archive).display());
    Ok(())
}
