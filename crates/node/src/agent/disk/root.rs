//! The agent's only way to the disk. The kernel resolves every path inside the root, whatever links it meets.

mod put;

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use garboard_machines::config::MOST_BYTES;
use jiff::Timestamp;
use rustix::fs::{Dir, Mode, OFlags, ResolveFlags, openat2, readlinkat};
use rustix::io::Errno;

use super::item::{self, Access, Filled, Item, NOTHING, Stamp, is_within, split};

const MOST_LINKS: usize = 40;
/// The kernel asks for another try when any folder on the machine is renamed while it follows `..`.
const TRIES: usize = 32;

/// Is told the kind and the place of each step that is about to change the disk, and may fail it.
#[cfg(test)]
pub(super) type Observer = Box<dyn Fn(&str, &str) -> io::Result<()>>;

pub(in crate::agent) struct Root {
    path: PathBuf,
    folder: File,
    /// How a place is opened.
    strict: ResolveFlags,
    /// Places that no config may write, each with the reason.
    closed: Vec<(String, &'static str)>,
    /// A mount, and the folder of the root's own that it shows.
    alias: Option<(&'static str, &'static str)>,
    #[cfg(test)]
    pub(super) observer: Option<Observer>,
}

impl Root {
    pub fn open(path: &Path) -> Result<Self, String> {
        let folder = rustix::fs::open(path, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
        let unusable = |error| format!("cannot use {} as the node's root: {error}; name a folder", path.display());
        let mut root = Self {
            path: path.into(),
            folder: folder.map_err(unusable)?.into(),
            strict: ResolveFlags::NO_SYMLINKS,
            closed: Vec::new(),
            alias: None,
            #[cfg(test)]
            observer: None,
        };
        root.close(["/dev", "/proc", "/run", "/sys"], "nothing there outlasts a boot");
        Ok(root)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Keeps configs from these places, and from all under them.
    pub fn close<'a>(&mut self, places: impl IntoIterator<Item = &'a str>, reason: &'static str) {
        self.closed.extend(places.into_iter().map(|place| (place.into(), reason)));
    }

    /// Has the kernel refuse any place on another mount than the root's, except in `shown` if that is `own` mounted.
    pub fn keep_to_one_mount(&mut self, shown: &'static str, own: &'static str) {
        let identity = |path| self.find(path, OFlags::PATH).ok()?.metadata().ok().map(|it| (it.dev(), it.ino()));
        self.alias = identity(shown).filter(|it| Some(*it) == identity(own)).map(|_| (shown, own));
        self.strict |= ResolveFlags::NO_XDEV;
    }

    fn open_with(&self, path: &str, flags: OFlags, resolve: ResolveFlags) -> Result<File, Errno> {
        let resolve = resolve | ResolveFlags::IN_ROOT | ResolveFlags::NO_MAGICLINKS;
        let attempts = (0..TRIES).map(|_| openat2(&self.folder, path, flags | OFlags::CLOEXEC, Mode::empty(), resolve));
        let mut answers = attempts.filter(|answer| !matches!(answer, Err(Errno::AGAIN)));
        answers.next().unwrap_or(Err(Errno::AGAIN)).map(File::from)
    }

    /// Follows links and crosses mounts, so it is not for what a config writes.
    fn find(&self, path: &str, flags: OFlags) -> Result<File, Errno> {
        self.open_with(path, flags, ResolveFlags::empty())
    }

    /// Nothing, if there is nothing at that place.
    pub(super) fn at(&self, place: &str, flags: OFlags) -> io::Result<Option<File>> {
        match self.open_with(place, flags | OFlags::NOFOLLOW, self.strict) {
            Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
            opened => Ok(Some(opened?)),
        }
    }

    /// The place of a path. Its last part is not followed, and its folders need not exist.
    pub(super) fn locate(&self, path: &str) -> Result<String, String> {
        let (folder, name) = split(path);
        let (mut ahead, mut place, mut links) =
            (Vec::from_iter(folder.rsplit('/').map(String::from)), String::new(), 0);
        while let Some(part) = ahead.pop() {
            if part == ".." {
                place.truncate(place.rfind('/').unwrap_or(0));
            } else if !["", "."].contains(&part.as_str()) {
                let next = format!("{place}/{part}");
                let found = self.open_with(&next, OFlags::PATH | OFlags::NOFOLLOW, ResolveFlags::NO_SYMLINKS);
                let Ok(target) = found.and_then(|found| readlinkat(&found, "", Vec::new())) else {
                    place = next;
                    continue;
                };
                links += 1;
                let target = target.into_string().ok().filter(|_| links <= MOST_LINKS);
                let target = target.ok_or_else(|| format!("cannot follow the link {next:?} to {path:?}; mend it"))?;
                if target.starts_with('/') {
                    place.clear();
                }
                ahead.extend(target.rsplit('/').map(String::from));
            }
        }
        Ok(match self.alias.filter(|(shown, _)| is_within(&place, shown)) {
            Some((shown, own)) => format!("{}/{name}", place.replacen(shown, own, 1)),
            None => format!("{place}/{name}"),
        })
    }

    /// The same, unless a config may not write there.
    pub(super) fn locate_for_config(&self, path: &str) -> Result<String, String> {
        let place = self.locate(path)?;
        let is_foreign = || self.at(&place, OFlags::PATH).is_err_and(|error| error.kind() == ErrorKind::CrossesDevices);
        let reason = match self.closed.iter().find(|(closed, _)| is_within(&place, closed)) {
            Some((_, reason)) => reason,
            None if place.split('/').any(|part| part == put::DRAFT) => "the agent uses that name",
            None if is_foreign() => "it is lent by the host, or does not outlast a boot",
            None => return Ok(place),
        };
        Err(format!("this node cannot write {path:?}: {reason}; choose another path"))
    }

    pub(super) fn look(&self, place: &str) -> Result<Filled, String> {
        let attempt = || -> io::Result<Filled> {
            let Some(found) = self.at(place, OFlags::PATH)? else { return Ok(NOTHING) };
            let about = found.metadata()?;
            let access = Access { mode: about.mode() & 0o7777, user: about.uid(), group: about.gid() };
            if about.is_dir() {
                Ok((Item::Folder(access), Vec::new()))
            } else if about.is_symlink() {
                Ok(item::link(readlinkat(&found, "", Vec::new())?.to_str().map_err(io::Error::other)?))
            } else if about.is_file() {
                let opened = self.at(place, OFlags::NONBLOCK)?.ok_or(Errno::NOENT)?;
                Ok(item::file(read(opened)?, access))
            } else {
                Err(io::Error::other("it is a device, a socket or a pipe"))
            }
        };
        attempt().map_err(|error| format!("cannot read {place:?}: {error}; look at it on the node"))
    }

    /// Nothing for a file that has changed so lately that another change could get the same time.
    pub(super) fn stamp(&self, place: &str) -> Option<Stamp> {
        let about = self.at(place, OFlags::PATH).ok()??.metadata().ok()?;
        (about.ctime().abs_diff(Timestamp::now().as_second()) > 2)
            .then(|| (about.ino(), about.ctime(), about.ctime_nsec()))
    }

    pub(super) fn exists(&self, path: &str) -> bool {
        self.find(path, OFlags::PATH).is_ok()
    }

    /// That of the regular file to which `path` leads, if it leads to one.
    pub fn text(&self, path: &str) -> Result<Option<String>, String> {
        let attempt = || -> io::Result<Option<String>> {
            match self.find(path, OFlags::PATH) {
                Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
                Ok(found) if !found.metadata()?.is_file() => Ok(None),
                _ => Ok(Some(String::from_utf8_lossy(&read(self.find(path, OFlags::NONBLOCK)?)?).into_owned())),
            }
        };
        attempt().map_err(|error| format!("cannot read {path:?}: {error}; look at it on the node"))
    }

    /// Those in the folder to which `path` leads, if it leads to one.
    pub(super) fn names(&self, path: &str) -> Vec<String> {
        let entries = self.find(path, OFlags::DIRECTORY).and_then(Dir::new).into_iter().flatten().map_while(Result::ok);
        let names = entries.map(|entry| entry.file_name().to_string_lossy().into_owned());
        names.filter(|name| name != "." && name != "..").collect()
    }
}

fn read(file: File) -> io::Result<Vec<u8>> {
    if file.metadata()?.len() > MOST_BYTES as u64 {
        return Err(io::Error::other(format!("it has over {} MiB, too much to keep a copy of", MOST_BYTES >> 20)));
    }
    let mut bytes = Vec::new();
    (&file).read_to_end(&mut bytes).map(|_| bytes)
}
