//! Commands for the guest, as files in a folder that it mounts. `guest/runner.sh` is the other end.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use super::qemu::CONSOLE;

pub const FOLDER: &str = "jobs";

/// Only for a guest that hangs. The stories have deadlines of their own, by the guest's clock.
const PATIENCE: Duration = Duration::from_secs(2 * 3600);
const GLANCE: Duration = Duration::from_millis(200);

pub struct Jobs(PathBuf);

impl Jobs {
    pub fn of(folder: &Path) -> Self {
        Self(folder.join(FOLDER))
    }

    pub fn clear(&self) -> Result<()> {
        if self.0.exists() {
            fs::remove_dir_all(&self.0)?;
        }
        Ok(fs::create_dir(&self.0)?)
    }

    /// Prints the command's output as it comes, and gives its exit status.
    pub fn run(&self, name: &str, command: &str, mut is_running: impl FnMut() -> Result<bool>) -> Result<u8> {
        let (file, began) = (|ending: &str| self.0.join(format!("{name}.{ending}")), Instant::now());
        fs::write(file("log"), "")?;
        fs::write(file("status"), "")?;
        fs::write(file("new"), command)?;
        fs::rename(file("new"), file("waiting"))?;
        let (mut log, console) = (File::open(file("log"))?, self.0.with_file_name(CONSOLE));
        loop {
            let status = fs::read_to_string(file("status"))?.trim().parse();
            io::copy(&mut log, &mut io::stdout())?;
            if let Ok(status) = status {
                return Ok(status);
            }
            ensure!(is_running()?, "the guest has ended; see {}", console.display());
            ensure!(began.elapsed() < PATIENCE, "{name} has not ended in two hours; see {}", console.display());
            std::thread::sleep(GLANCE);
        }
    }
}
