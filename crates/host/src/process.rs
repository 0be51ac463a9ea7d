//! Processes that cannot outlive the one that started them.
//!
//! Only a process itself can ask to be signalled at its parent's death, and doing so between fork and exec takes
//! `unsafe`. So a child starts as this binary, which calls [`become_child`] and then turns into the real program.

use std::ffi::OsString;
use std::fs::{File, TryLockError};
use std::io;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use rustix::io::{FdFlags, fcntl_setfd};
pub use rustix::process::Signal;
use rustix::process::{Pid, getppid, kill_process, set_parent_process_death_signal};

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
    if getppid() == pid(parent) { Ok(()) } else { Err(io::Error::other("the parent process has ended")) }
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
    files::private().read(true).write(true).open(roll).doing("open", roll)
}

/// Whether the process runs. A zombie does not.
pub fn is_alive(process: u32) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
    stat.rsplit_once(") ").is_some_and(|(_, fields)| !fields.starts_with(['Z', 'X']))
}

/// Sends a signal. A process that has already ended is no error.
pub fn signal(process: u32, signal: Signal) -> io::Result<()> {
    match pid(process).map(|process| kill_process(process, signal)) {
        Some(Err(error)) if error != rustix::io::Errno::SRCH => Err(error.into()),
        _ => Ok(()),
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
