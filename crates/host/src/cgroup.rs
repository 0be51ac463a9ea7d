//! Control groups, version 2.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::files::{Doing, FileError};

/// Where the hierarchy is mounted.
pub const ROOT: &str = "/sys/fs/cgroup";

/// The kubelet enforces no limit without these.
const NEEDED: [&str; 3] = ["cpu", "memory", "pids"];

/// Makes the group `name` under the root, ready to hold groups with limits. Otherwise says why it cannot be had.
///
/// Nothing outside that group is changed, so the root has to hand the controllers down already, as systemd's does.
pub fn create_top(name: &str) -> Result<PathBuf, String> {
    let offered = fs::read_to_string(Path::new(ROOT).join("cgroup.subtree_control"));
    let offered = offered.map_err(|_| format!("{ROOT} is not cgroup v2"))?;
    if let Some(missing) = NEEDED.iter().find(|needed| !offered.split_whitespace().any(|name| name == **needed)) {
        return Err(format!("{ROOT}/cgroup.subtree_control does not have {missing}"));
    }
    let group = Path::new(ROOT).join(name);
    let made = fs::create_dir(&group).doing("create", &group).and_then(|()| hand_down(&group));
    made.map(|()| group).map_err(|_| format!("{ROOT} is not writable"))
}

/// Lets the groups in `group` use every controller that it has. It must hold no process itself.
pub fn hand_down(group: &Path) -> Result<(), FileError> {
    let controllers = fs::read_to_string(group.join("cgroup.controllers")).doing("read", group)?;
    let all: Vec<String> = controllers.split_whitespace().map(|name| format!("+{name}")).collect();
    fs::write(group.join("cgroup.subtree_control"), all.join(" ")).doing("configure", group)
}

/// Makes `group`, and moves this process into it.
pub fn join_new(group: &Path) -> Result<(), FileError> {
    fs::create_dir(group).and_then(|()| fs::write(group.join("cgroup.procs"), "0")).doing("join", group)
}

/// Removes `group` and those in it, if it is there. They must hold no process.
pub fn remove(group: &Path) -> Result<(), FileError> {
    let entries = match fs::read_dir(group) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries.and_then(Iterator::collect::<io::Result<Vec<_>>>).doing("read", group)?,
    };
    entries.iter().map(fs::DirEntry::path).filter(|path| path.is_dir()).try_for_each(|inner| remove(&inner))?;
    fs::remove_dir(group).doing("remove", group)
}
