//! Changes to one place. Each is on the disk itself by the time that it returns.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, fchown};

use rustix::fs::{AtFlags, Mode, OFlags, mkdirat, openat, renameat, symlinkat, unlinkat};
use rustix::io::Errno;

use super::{Access, Item, Root, split};

/// What a file or a link is called until it is whole. Programs that read all of a folder pass over such a name.
pub(super) const DRAFT: &str = ".garboard-draft";

impl Root {
    /// Makes `place` hold `item`. A file or a link is replaced in one step. A folder goes only if it is empty.
    pub(in crate::agent::disk) fn put(&self, place: &str, item: &Item, bytes: &[u8]) -> Result<(), String> {
        self.try_put(place, item, bytes).map_err(|error| failed(place, &error))
    }

    fn try_put(&self, place: &str, item: &Item, bytes: &[u8]) -> io::Result<()> {
        let (above, name) = split(place);
        let Some(folder) = self.at(above, OFlags::DIRECTORY)? else {
            return if *item == Item::Absent { Ok(()) } else { Err(Errno::NOENT.into()) };
        };
        match item {
            Item::Absent => self.remove(&folder, place)?,
            Item::Folder(access) => {
                self.step("create folder", place)?;
                mkdirat(&folder, name, Mode::RWXU).or_else(|error| except(Errno::EXIST, error))?;
                self.finish(&self.at(place, OFlags::DIRECTORY)?.ok_or(Errno::NOTDIR)?, *access, place)?;
            }
            Item::Link(target) => self.replace(&folder, place, |_| Ok(symlinkat(target.as_str(), &folder, DRAFT)?))?,
            Item::File(regular) => self.replace(&folder, place, |draft| {
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
                let mut file = File::from(openat(&folder, DRAFT, flags, Mode::RUSR | Mode::WUSR)?);
                self.step("write", draft)?;
                file.write_all(bytes)?;
                self.finish(&file, regular.access, draft)
            })?,
        }
        self.step("flush folder", above)?;
        folder.sync_all()
    }

    fn replace(&self, folder: &File, place: &str, make: impl FnOnce(&str) -> io::Result<()>) -> io::Result<()> {
        let draft = draft_beside(place);
        self.remove(folder, &draft)?;
        self.step("create", &draft)?;
        make(&draft)?;
        self.step("rename", place)?;
        Ok(renameat(folder, DRAFT, folder, split(place).1)?)
    }

    /// The owner comes first, since a new owner clears the set-user-ID bit.
    fn finish(&self, file: &File, access: Access, place: &str) -> io::Result<()> {
        self.step("set owner", place)?;
        fchown(file, Some(access.user), Some(access.group))?;
        self.step("set mode", place)?;
        file.set_permissions(Permissions::from_mode(access.mode))?;
        self.step("flush", place)?;
        file.sync_all()
    }

    fn remove(&self, folder: &File, place: &str) -> io::Result<()> {
        self.step("remove", place)?;
        let name = split(place).1;
        match unlinkat(folder, name, AtFlags::empty()) {
            Err(Errno::ISDIR) => unlinkat(folder, name, AtFlags::REMOVEDIR).or_else(|it| except(Errno::NOTEMPTY, it)),
            removed => removed.or_else(|error| except(Errno::NOENT, error)),
        }
    }

    /// Clears up after a [put](Self::put) that may have been cut short, and has what it did reach the disk.
    pub(in crate::agent::disk) fn tidy(&self, place: &str) -> Result<(), String> {
        let attempt = || -> io::Result<()> {
            let (above, draft) = (split(place).0, draft_beside(place));
            let Some(folder) = self.at(above, OFlags::DIRECTORY)? else { return Ok(()) };
            // In a folder that cannot be written, even removing nothing fails.
            if self.at(&draft, OFlags::PATH)?.is_some() {
                self.remove(&folder, &draft)?;
            }
            self.step("flush folder", above)?;
            folder.sync_all().or_else(|error| if is_read_only(&folder) { Ok(()) } else { Err(error) })
        };
        attempt().map_err(|error| failed(place, &error))
    }

    /// For a file of the agent's own, which may be on another mount.
    pub(in crate::agent::disk) fn remove_anywhere(&self, path: &str) -> Result<(), String> {
        let removed = match self.find(split(path).0, OFlags::DIRECTORY) {
            Ok(folder) => self.remove(&folder, path),
            Err(error) => except(Errno::NOENT, error),
        };
        removed.map_err(|error| failed(path, &error))
    }

    #[cfg(test)]
    fn step(&self, kind: &str, place: &str) -> io::Result<()> {
        self.observer.as_ref().map_or(Ok(()), |observer| observer(kind, place))
    }

    #[cfg(not(test))]
    fn step(&self, _kind: &str, _place: &str) -> io::Result<()> {
        Ok(())
    }
}

fn draft_beside(place: &str) -> String {
    format!("{}/{DRAFT}", split(place).0.trim_end_matches('/'))
}

fn is_read_only(folder: &File) -> bool {
    rustix::fs::fstatvfs(folder).is_ok_and(|about| about.f_flag.contains(rustix::fs::StatVfsMountFlags::RDONLY))
}

fn except(harmless: Errno, error: Errno) -> io::Result<()> {
    if error == harmless { Ok(()) } else { Err(error.into()) }
}

fn failed(place: &str, error: &io::Error) -> String {
    let advice = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some space on the node",
        _ => "mend that on the node, or change the config",
    };
    format!("cannot write {place:?}: {error}; {advice}")
}
