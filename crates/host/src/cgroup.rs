//! Control groups, version 2.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::files::{Doing, FileError};

/// Where the hierarchy is mounted.
pub const ROOT: &str = "/sys/fs/cgroup";

/// The kubelet enforces no limit without these.
const NEEDED: [&str; 3] = ["cpu", "memory", "pids"];
/// Without this it does, but cannot set up the group of all pods, and keeps warning of that.
const WANTED: &str = "cpuset";

/// Makes the group `name` under the root, ready to hold groups with limits. Otherwise says why it cannot be had.
///
/// systemd leaves `cpu` and `cpuset` off at the root until a unit asks, so they are switched on here. It cannot take
/// them back while the group hands them down. They are left on afterwards, since others may have come to rely on them.
pub fn create_top(name: &str) -> Result<PathBuf, String> {
    let (root, group) = (Path::new(ROOT), Path::new(ROOT).join(name));
    let offered =
        fs::read_to_string(root.join("cgroup.controllers")).map_err(|_| format!("{ROOT} is not cgroup v2"))?;
    if let Some(missing) = NEEDED.iter().find(|needed| !offered.split_whitespace().any(|name| name == **needed)) {
        return Err(format!("{ROOT} has no {missing} controller"));
    }
    fs::create_dir(&group).map_err(|_| format!("{ROOT} is not writable"))?;
    // All or none: in a container's root, which holds processes, `cpu` alone is accepted and spoils every group below.
    if let Err(error) = [root, &group].into_iter().try_for_each(|group| enable(group, NEEDED)) {
        drop(fs::remove_dir(&group));
        return Err(match error.kind() {
            ErrorKind::ResourceBusy => format!("{ROOT} holds processes, as in a container, so it cannot be divided"),
            _ => format!("{ROOT} cannot hand down {}: {error}", NEEDED.join(", ")),
        });
    }
    drop([root, &group].into_iter().try_for_each(|group| enable(group, [WANTED])));
    Ok(group)
}

fn enable<'a>(group: &Path, controllers: impl IntoIterator<Item = &'a str>) -> io::Result<()> {
    let changes: Vec<String> = controllers.into_iter().map(|name| format!("+{name}")).collect();
    fs::write(group.join("cgroup.subtree_control"), changes.join(" "))
}

/// Lets the groups in `group` use every controller that it has. It must hold no process itself.
pub fn hand_down(group: &Path) -> Result<(), FileError> {
    let controllers = fs::read_to_string(group.join("cgroup.controllers")).doing("read", group)?;
    enable(group, controllers.split_whitespace()).doing("configure", group)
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
