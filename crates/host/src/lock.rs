//! File locks that tell who holds them. The kernel lets go when the holder dies, so none is ever stale.

use std::fs::File;
use std::io::ErrorKind;
use std::path::Path;

use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;
use rustix::process::{FlockType, fcntl_getlk};

use crate::files::{self, Doing, FileError};

/// A held lock. These are POSIX record locks: the holder must not open the file again, as closing that would let go.
#[derive(Debug)]
pub struct Lock(#[expect(dead_code, reason = "closing the file lets go")] File);

/// The process that holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Holder {
    /// Its id, unless it lives in another PID namespace.
    pub pid: Option<u32>,
}

impl Lock {
    /// Takes the lock at `path`, creating the file if need be, unless another process holds it.
    pub fn try_take(path: &Path) -> Result<Result<Self, Holder>, FileError> {
        let file = files::open_private(path, File::options().write(true)).doing("open", path)?;
        loop {
            match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
                Ok(()) => return Ok(Ok(Self(file))),
                Err(Errno::AGAIN | Errno::ACCESS) => match holder_of(&file, path)? {
                    Some(holder) => return Ok(Err(holder)),
                    None => continue,
                },
                Err(error) => return Err(error).doing("lock", path),
            }
        }
    }
}

/// The other process that holds the lock at `path`, if one does. Asking disturbs nobody.
pub fn holder(path: &Path) -> Result<Option<Holder>, FileError> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        file => holder_of(&file.doing("open", path)?, path),
    }
}

fn holder_of(file: &File, path: &Path) -> Result<Option<Holder>, FileError> {
    let lock = fcntl_getlk(file, &FlockType::WriteLock.into()).doing("inspect", path)?;
    Ok(lock.map(|lock| Holder { pid: lock.pid.map(|pid| pid.as_raw_pid().unsigned_abs()) }))
}
