//! Mounts. These are for a process that has a mount namespace of its own.

use std::ffi::CString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

pub use rustix::mount::MountFlags;
use rustix::mount::{self, MountPropagationFlags as Propagation, UnmountFlags};

use crate::files::{Doing, FileError};

/// Mounts a file system of that kind at `target`, which is made if need be.
pub fn mount(kind: &str, target: &Path, flags: MountFlags, options: &str) -> Result<(), FileError> {
    fs::create_dir_all(target).doing("create", target)?;
    let options = CString::new(options).doing("mount", target)?;
    mount::mount(kind, target, kind, flags, options.as_c_str()).doing("mount", target)
}

/// Undoes a mount.
pub fn unmount(target: &Path) -> Result<(), FileError> {
    mount::unmount(target, UnmountFlags::DETACH).doing("unmount", target)
}

/// Shows the file or folder `source` at `target`, which is made if need be.
pub fn bind(source: &Path, target: &Path) -> Result<(), FileError> {
    let is_folder = fs::metadata(source).doing("read", source)?.is_dir();
    let make = || match target.parent() {
        _ if target.exists() => Ok(()),
        Some(folder) if !is_folder => fs::create_dir_all(folder).and_then(|()| File::create(target).map(drop)),
        _ => fs::create_dir_all(target),
    };
    make().doing("create", target)?;
    mount::mount_bind_recursive(source, target).doing("mount", source)
}

/// As [`bind`], but nothing under `target` can be written.
pub fn bind_read_only(source: &Path, target: &Path) -> Result<(), FileError> {
    bind(source, target)?;
    let target = target.canonicalize().doing("find", target)?;
    let table = fs::read("/proc/self/mounts").doing("read", Path::new("/proc/self/mounts"))?;
    mount_points(&table).filter(|point| point.starts_with(&target)).try_for_each(|point| {
        let remount = || {
            // In a user namespace these cannot be dropped.
            let kept = MountFlags::from_bits_retain(rustix::fs::statvfs(&point)?.f_flag.bits() as u32)
                & (MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC);
            mount::mount_remount(&point, kept | MountFlags::BIND | MountFlags::RDONLY, "")
        };
        remount().doing("protect", &point)
    })
}

/// The table writes a space, a tab, a newline and a backslash as three octal digits after a backslash.
fn mount_points(table: &[u8]) -> impl Iterator<Item = PathBuf> {
    let fields = table.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b' ').nth(1));
    fields.map(|field| {
        let mut parts = field.split(|byte| *byte == b'\\');
        let mut bytes = parts.next().unwrap_or_default().to_vec();
        for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
            bytes.push(digits.iter().fold(0, |byte, digit| (byte << 3) | (digit & 7)));
            bytes.extend(rest);
        }
        <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(bytes).into()
    })
}

/// Keeps every later mount from showing outside this namespace.
pub fn make_private() -> Result<(), FileError> {
    mount::mount_change("/", Propagation::PRIVATE | Propagation::REC).doing("isolate", Path::new("/"))
}

/// Makes `root`, which is a mount point, the root, and lets go of everything outside it.
pub fn pivot(root: &Path) -> Result<(), FileError> {
    let attempt = || -> io::Result<()> {
        std::env::set_current_dir(root)?;
        rustix::process::pivot_root(".", ".")?;
        mount::unmount(".", UnmountFlags::DETACH)?;
        std::env::set_current_dir("/")?;
        // Volumes reach running containers only through shared mounts.
        Ok(mount::mount_change("/", Propagation::SHARED | Propagation::REC)?)
    };
    attempt().doing("enter", root)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mount_points_are_read_with_their_escapes() {
        let table = b"a /it's\\040a\\134b ext4 rw 0 0\nproc /proc proc rw 0 0\n";
        assert_eq!(mount_points(table).collect::<Vec<_>>(), [Path::new("/it's a\\b"), Path::new("/proc")]);
    }
}
