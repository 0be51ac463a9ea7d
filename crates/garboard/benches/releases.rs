//! `release plan` on the corpus's payload and on ten times as much, beside `oc adm release extract --included`.

use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::common::{binary, garboard, median};

const ROUNDS: usize = 7;

/// Copies the payload, with each manifest `times` times under as many names.
fn multiply(payload: &Path, copy: &Path, times: usize) -> Result<()> {
    std::fs::create_dir(copy)?;
    for entry in payload.read_dir()? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        match name.rsplit_once('.') {
            Some((stem, ending)) => (0..times).try_for_each(|at| {
                std::fs::copy(payload.join(&name), copy.join(format!("{stem}-{at}.{ending}"))).map(drop)
            })?,
            None => drop(std::fs::copy(payload.join(&name), copy.join(&name))?),
        }
    }
    Ok(())
}

/// Seconds, and peak MiB. Only GNU time knows the peak of a process that has ended.
fn measure(folder: &Path, command: &[&str], is_cold: bool) -> Result<[f64; 2]> {
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let gone: &[&str] = if is_cold { &["cache", "out"] } else { &["out"] };
        gone.iter().for_each(|name| drop(std::fs::remove_dir_all(folder.join(name))));
        let mut timed = Command::new("time");
        timed.args(["--format=%M", "--output=peak"]).args(command).current_dir(folder);
        let began = Instant::now();
        let output = timed.env("XDG_CACHE_HOME", folder.join("cache")).output().context("install GNU time")?;
        let seconds = began.elapsed().as_secs_f64();
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        rounds.push([seconds, std::fs::read_to_string(folder.join("peak"))?.trim().parse::<f64>()? / 1024.0]);
    }
    Ok([0, 1].map(|column| median(rounds.iter().map(|round| round[column]))))
}

fn compare(payload: &Path, folder: &Path, registry: &str) -> Result<()> {
    let programs = serde_json::from_slice::<Value>(&garboard(&["programs", "-ojson"])?)?.to_string();
    let oc = programs.split('"').find(|text| text.ends_with("/oc")).context("no oc")?;
    // oc refuses the platform `none`.
    let config = json!({"apiVersion": "v1", "baseDomain": "example.com", "metadata": {"name": "b"}, "platform": {"aws": {"region": "r"}}});
    std::fs::write(folder.join("config"), config.to_string())?;

    println!("{ROUNDS} rounds: size  command                       seconds  peak MiB");
    for times in [1, 10] {
        let (copy, image) = (folder.join(times.to_string()), &format!("{registry}/release:{times}"));
        multiply(payload, &copy, times)?;
        let copy = &copy.display().to_string();
        garboard(&["release", "new", "--from-release", copy, "--allow-missing-images", "--to-image", image])?;
        let plan = |release| vec![binary(), "release", "plan", "--install-config=config", release];
        let extract = vec![
            oc,
            "adm",
            "release",
            "extract",
            "--insecure",
            "--included",
            "--install-config=config",
            "--to=out",
            image,
        ];
        for (name, command, is_cold) in [
            ("plan, folder", plan(copy), true),
            ("plan, image", plan(image), true),
            ("plan, cached image", plan(image), false),
            ("oc extract --included, image", extract, true),
        ] {
            let [seconds, peak] = measure(folder, &command, is_cold)?;
            println!("{times:13}x  {name:28} {seconds:8.2} {peak:9.0}");
        }
    }
    Ok(())
}

pub fn run() -> Result<()> {
    let Some(corpus) = std::env::var_os("GARBOARD_CORPUS") else {
        println!("skipped: GARBOARD_CORPUS is not set");
        return Ok(());
    };
    let (folder, address) = (tempfile::tempdir()?, TcpListener::bind("127.0.0.1:0")?.local_addr()?);
    let config =
        json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": "storage"}}, "http": {"addr": address}});
    std::fs::write(folder.path().join("registry.json"), config.to_string())?;
    let mut registry = Command::new("docker-registry");
    registry.args(["serve", "registry.json"]).current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null());
    let mut registry = registry.spawn().context("install docker-registry")?;
    while TcpStream::connect(address).is_err() && registry.try_wait()?.is_none() {
        std::thread::sleep(Duration::from_millis(20));
    }
    let outcome =
        compare(&Path::new(&corpus).join("samples/payload/release-manifests"), folder.path(), &address.to_string());
    registry.kill().and_then(|()| registry.wait())?;
    outcome
}
