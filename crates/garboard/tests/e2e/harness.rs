//! What the end-to-end tests share.

mod cluster;
mod controller;
pub mod manifests;
mod registry;
mod replica;
mod shared;
mod team;

use std::fmt::Debug;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use cluster::{Background, Cluster};
pub use controller::Controller;
pub use garboard_host::process::is_alive;
pub use registry::Registry;
pub use replica::Replica;
use serde_json::Value;
pub use shared::{Held, Shared};
pub use team::Team;

/// Well under the engine's three-minute resync, so that only a watch can meet it.
const PATIENCE: Duration = Duration::from_secs(90);

pub const BINARY: &str = env!("CARGO_BIN_EXE_garboard");

/// The binary, forbidden to download. `up` gets `--nodes 0`, since real nodes would use this machine's network.
pub fn garboard(arguments: &[&str]) -> Command {
    let mut command = Command::new(BINARY);
    command.args(arguments).env("GARBOARD_PROGRAMS_FROM", "none");
    if arguments.first() == Some(&"up") {
        match arguments.windows(2).find(|pair| pair[0] == "--nodes") {
            Some(pair) => assert_eq!(pair[1], "0", "real nodes need Cluster::place_on_own_host"),
            None => drop(command.args(["--nodes", "0"])),
        }
    }
    command
}

/// Where `garboard programs` finds etcd, Kubernetes and the clients.
pub fn programs() -> Vec<PathBuf> {
    let report = garboard(&["programs", "-o", "json"]).run().json().to_string();
    report.split('"').filter(|text| text.starts_with('/')).map(PathBuf::from).collect()
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { code: output.status.code(), out: text(output.stdout), err: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, Some(0), "{}\n{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }

    /// Asserts the exit status and a part of the message.
    #[track_caller]
    pub fn fails(self, code: i32, message: &str) -> Self {
        assert!(self.code == Some(code) && self.err.contains(message), "wanted {code} and {message:?}: {self:#?}");
        self
    }
}

pub trait Run {
    fn run(&mut self) -> Ran;
    fn run_with(&mut self, input: &str) -> Ran;
}

impl Run for Command {
    fn run(&mut self) -> Ran {
        self.output().unwrap().into()
    }

    fn run_with(&mut self, input: &str) -> Ran {
        let mut child = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap().into()
    }
}

/// Looks until what it sees is as wanted, and returns that.
#[track_caller]
pub fn eventually<T: Debug>(look: impl FnMut() -> T, is_wanted: impl Fn(&T) -> bool) -> T {
    poll(Duration::from_millis(2), look, is_wanted)
}

#[track_caller]
fn poll<T: Debug>(shortest_pause: Duration, mut look: impl FnMut() -> T, is_wanted: impl Fn(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let (before, seen) = (Instant::now(), look());
        if is_wanted(&seen) {
            return seen;
        }
        assert!(began.elapsed() < PATIENCE, "still {seen:#?}");
        // A look that starts `oc` would otherwise take a whole core from what it is waiting for.
        let is_costly = before.elapsed() > Duration::from_millis(100);
        std::thread::sleep((began.elapsed() / 50).max(if is_costly {
            Duration::from_millis(300)
        } else {
            shortest_pause
        }));
    }
}

#[track_caller]
pub fn until(holds: impl FnMut() -> bool) {
    eventually(holds, |holds| *holds);
}

/// Says that a test is skipped, where the test runner does not swallow it.
fn skip(reason: &str) {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    writeln!(std::io::stderr(), "skipped {test}: {reason}").unwrap();
}

/// The folder of upstream's samples and cases. Without it the test is skipped.
pub fn corpus() -> Option<PathBuf> {
    let corpus = std::env::var_os("GARBOARD_CORPUS").map(PathBuf::from);
    if corpus.is_none() {
        skip("GARBOARD_CORPUS is not set");
    }
    corpus
}

/// Whether this machine can run `command`. If not, the test is skipped, or fails in CI.
pub fn can_run(command: &[&str]) -> bool {
    let works = Command::new(command[0]).args(&command[1..]).output().is_ok_and(|output| output.status.success());
    if !works {
        assert!(std::env::var_os("CI").is_none(), "CI must be able to run {command:?}");
        skip(&format!("cannot run {command:?}"));
    }
    works
}

pub fn kill(pid: u32) {
    garboard_host::process::signal(pid, garboard_host::process::Signal::KILL).unwrap();
}

/// The condition of that type on an object, or null.
pub fn condition(object: &Value, type_: &str) -> Value {
    let conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.into_iter().find(|condition| condition["type"] == type_).cloned().unwrap_or_default()
}
