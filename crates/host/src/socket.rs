//! Unix sockets, at paths of any length.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{UnixListener, UnixStream};
use tokio::time::timeout;

use crate::files::{self, Doing, FileError};

const PATIENCE: Duration = Duration::from_secs(5);

/// A socket's path may have 107 bytes at most, so the socket is named through a descriptor of its folder.
fn short(path: &Path) -> io::Result<(File, PathBuf)> {
    let folder = File::open(path.parent().unwrap_or(path))?;
    let short =
        Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(path.file_name().unwrap_or_default());
    Ok((folder, short))
}

/// A bound socket.
pub struct Listener(UnixListener);

impl Listener {
    /// Binds `path`, in place of any socket that a dead process left.
    pub fn bind(path: &Path) -> Result<Self, FileError> {
        files::remove(path)?;
        let listener = short(path).and_then(|(_folder, short)| UnixListener::bind(short)).doing("listen on", path)?;
        crate::user::inherit_owner(path);
        Ok(Self(listener))
    }

    /// The next caller.
    pub async fn accept(&self) -> UnixStream {
        loop {
            match self.0.accept().await {
                Ok((caller, _)) => return caller,
                Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
    }

    /// Answers every caller with one message, for ever.
    pub async fn answer(&self, message: impl Fn() -> Vec<u8>) {
        loop {
            let (mut caller, message) = (self.accept().await, message());
            tokio::spawn(async move { timeout(PATIENCE, caller.write_all(&message)).await });
        }
    }
}

/// The message of the process that listens at `path`.
pub async fn ask(path: &Path) -> io::Result<Vec<u8>> {
    let (_folder, short) = short(path)?;
    let mut message = Vec::new();
    timeout(PATIENCE, async { UnixStream::connect(short).await?.read_to_end(&mut message).await }).await??;
    Ok(message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_socket_works_in_a_folder_with_a_long_path() {
        let folder = tempfile::tempdir().unwrap();
        let deep = folder.path().join("x".repeat(200));
        files::create_folder(&deep).unwrap();
        let path = deep.join("s.sock");
        drop(Listener::bind(&path).unwrap());
        let listener = Listener::bind(&path).unwrap();
        tokio::select! {
            () = listener.answer(|| b"hello".to_vec()) => unreachable!(),
            message = ask(&path) => assert_eq!(message.unwrap(), b"hello"),
        }
    }
}
