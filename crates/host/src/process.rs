//! Processes that cannot outlive the one that started them.
//!
//! Only a process itself can ask to be signalled at its parent's death, and doing so between fork and exec takes
//! `unsafe`. So a child starts as this binary, which calls [`become_child`] and then turns into the real program.

use std::ffi::OsString;
use std::fmt::Display;
use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::io::{FdFlags, fcntl_setfd};
pub use rustix::process::Signal;
use rustix::process::{
    Pid, Resource, Rlimit, getppid, getrlimit, kill_process, set_parent_process_death_signal, setrlimit,
};
use tokio::io::AsyncWriteExt;

use crate::files::{self, Doing, FileError};

/// This binary, even if it has been replaced on disk since it started.
pub fn own_binary() -> PathBuf {
    std::env::current_exe().ok().filter(|path| path.exists()).unwrap_or_else(|| "/proc/self/exe".into())
}

/// Leaves the terminal's session, so that closing the shell or pressing Ctrl-C does not reach this process.
pub fn detach() {
    // It fails only for the leader of a process group, which somebody has then started that way on purpose.
    let _ = rustix::process::setsid();
}

/// Has the kernel send `signal` when the thread of `parent` that started this process ends. Fails if it already has.
pub fn die_with(parent: u32, signal: Signal) -> io::Result<()> {
    set_parent_process_death_signal(Some(signal))?;
    // The first process of a PID namespace has no parent in there, but still sees the /proc of the outside.
    let from_outside = || stat_field("self", PARENT).and_then(|field| pid(field.parse().ok()?));
    if getppid().or_else(from_outside) == pid(parent) {
        Ok(())
    } else {
        Err(io::Error::other("the parent process has ended"))
    }
}

/// Ties this process to `parent`, joins the processes that `roll` keeps count of, and turns into `program`.
/// It returns only if that fails.
pub fn become_child(parent: u32, roll: &Path, program: &Path, arguments: &[OsString]) -> FileError {
    let attempt = || -> Result<std::convert::Infallible, FileError> {
        let file = open_roll(roll)?;
        // A shared lock on a descriptor that survives exec is held for exactly as long as the program lives.
        file.lock_shared().and_then(|()| Ok(fcntl_setfd(&file, FdFlags::empty())?)).doing("lock", roll)?;
        die_with(parent, Signal::KILL).doing("run", program)?;
        Err(Command::new(program).args(arguments).exec()).doing("run", program)
    };
    let Err(error) = attempt();
    error
}

/// Whether any process that joined `roll` is still alive.
pub fn any_alive(roll: &Path) -> Result<bool, FileError> {
    if !roll.exists() {
        return Ok(false);
    }
    match open_roll(roll)?.try_lock() {
        Err(TryLockError::WouldBlock) => Ok(true),
        other => other.map(|()| false).doing("inspect", roll),
    }
}

fn open_roll(roll: &Path) -> Result<File, FileError> {
    files::open_private(roll, File::options().read(true).write(true)).doing("open", roll)
}

/// Fields of `/proc/PID/stat`, counted from the one after the name.
const STATE: usize = 0;
const PARENT: usize = 1;
const START_TIME: usize = 19;

fn stat_field(process: impl Display, index: usize) -> Option<String> {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).ok()?;
    stat.rsplit_once(") ")?.1.split(' ').nth(index).map(String::from)
}

/// Whether the process runs. A zombie does not.
pub fn is_alive(process: u32) -> bool {
    stat_field(process, STATE).is_some_and(|state| !state.starts_with(['Z', 'X']))
}

/// A text that tells a running process from any later one with the same id.
pub fn identity(process: u32) -> Option<String> {
    Some(format!("{process} {}", stat_field(process, START_TIME).filter(|_| is_alive(process))?))
}

/// Whether the process of that [identity] still runs.
pub fn is_still_alive(known: &str) -> bool {
    known.split(' ').next().and_then(|process| identity(process.parse().ok()?)).is_some_and(|now| now == known)
}

/// The processes that the main thread of `process` has started, or has adopted.
pub fn children(process: u32) -> Vec<u32> {
    let list = std::fs::read_to_string(format!("/proc/{process}/task/{process}/children")).unwrap_or_default();
    list.split_whitespace().filter_map(|child| child.parse().ok()).collect()
}

fn last_word_of_status(process: u32, label: &str) -> Option<String> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find(|line| line.starts_with(label))?.split_whitespace().next_back().map(String::from)
}

/// The id that `process` has in its own PID namespace.
pub fn inner_id(process: u32) -> Option<u32> {
    last_word_of_status(process, "NSpid:")?.parse().ok()
}

/// Whether `process` has a handler for `signal`.
pub fn handles(process: u32, signal: Signal) -> bool {
    let caught = last_word_of_status(process, "SigCgt:").and_then(|mask| u64::from_str_radix(&mask, 16).ok());
    caught.is_some_and(|mask| mask >> (signal.as_raw() - 1) & 1 == 1)
}

/// Sends a signal. A process that has already ended is no error.
pub fn signal(process: u32, signal: Signal) -> io::Result<()> {
    match pid(process).map(|process| kill_process(process, signal)) {
        Some(Err(error)) if error != rustix::io::Errno::SRCH => Err(error.into()),
        _ => Ok(()),
    }
}

/// Lets this process and its children open as many files as they may, up to what CRI-O gives a container.
pub fn raise_open_files() -> io::Result<()> {
    let most = Some(getrlimit(Resource::Nofile).maximum.unwrap_or(u64::MAX).min(1 << 20));
    Ok(setrlimit(Resource::Nofile, Rlimit { current: most, maximum: most })?)
}

/// Runs a program to its end, and gives its output.
pub async fn run(program: &Path, arguments: &[&str], input: &str) -> io::Result<String> {
    let failed = |cause: &dyn Display| io::Error::other(format!("{}: {cause}", program.display()));
    let mut command = tokio::process::Command::new(program);
    command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().map_err(|error| failed(&error))?;
    if let Some(mut stdin) = child.stdin.take() {
        // If it has ended already, its own words say more.
        drop(stdin.write_all(input.as_bytes()).await);
    }
    let output = child.wait_with_output().await?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into_owned()),
        false => Err(failed(&String::from_utf8_lossy(&output.stderr).trim())),
    }
}

/// Returns when this process is asked to end. The handlers are in place once this function has returned.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}

fn pid(raw: u32) -> Option<Pid> {
    Pid::from_raw(raw.try_into().ok()?)
}
