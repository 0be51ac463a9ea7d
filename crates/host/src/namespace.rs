//! Linux namespaces that have no name, and so end with the last process that uses them.

use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, RawFd};

use nix::sched::{CloneFlags, setns, unshare};

/// A network namespace, kept alive by this handle.
#[derive(Debug)]
pub struct Network(File);

impl Network {
    /// The one that this thread is in.
    pub fn current() -> io::Result<Self> {
        File::open("/proc/thread-self/ns/net").map(Self)
    }

    /// A new one. This thread stays where it is.
    pub fn create() -> io::Result<Self> {
        // The thread ends in there, so nothing has to find its way back.
        let thread =
            std::thread::Builder::new().spawn(|| unshare(CloneFlags::CLONE_NEWNET).map(|()| Self::current())?);
        thread?.join().map_err(|_| io::Error::other("the thread failed"))?
    }

    /// Moves this thread into a new one, for good.
    pub fn move_to_new() -> io::Result<Self> {
        unshare(CloneFlags::CLONE_NEWNET)?;
        Self::current()
    }

    /// Runs `work` in here. The sockets that it opens and the processes that it starts stay in here.
    pub fn enter<T>(&self, work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
        let home = Self::current()?;
        setns(&self.0, CloneFlags::CLONE_NEWNET)?;
        let outcome = work();
        go_back(&home.0, CloneFlags::CLONE_NEWNET);
        outcome
    }

    pub(crate) fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }
}

/// Runs `spawn`, whose one child becomes process 1 of a new PID namespace. When that ends, so does all that it started.
pub fn with_own_processes<T>(spawn: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let home = File::open("/proc/thread-self/ns/pid")?;
    unshare(CloneFlags::CLONE_NEWPID)?;
    let outcome = spawn();
    go_back(&home, CloneFlags::CLONE_NEWPID);
    outcome
}

/// Gives this process its own mounts, host name and IPC objects. It must have one thread.
pub fn isolate(host_name: &str) -> io::Result<()> {
    unshare(CloneFlags::CLONE_NEWNS | CloneFlags::CLONE_NEWUTS | CloneFlags::CLONE_NEWIPC)?;
    Ok(rustix::system::sethostname(host_name.as_bytes())?)
}

/// Makes this process see its cgroup as the root.
pub fn isolate_cgroup() -> io::Result<()> {
    Ok(unshare(CloneFlags::CLONE_NEWCGROUP)?)
}

/// A thread that stayed would go on to open sockets and start processes in the wrong place.
fn go_back(home: &File, kind: CloneFlags) {
    if let Err(error) = setns(home, kind) {
        tracing::error!("cannot return from a namespace: {error}");
        std::process::exit(1);
    }
}
