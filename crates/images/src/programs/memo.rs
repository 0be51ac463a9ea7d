//! Remembers programs' versions, since asking all six takes about a second.
//!
//! The memo is only a shortcut: whatever cannot be read is asked again, and a failed write is ignored.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use semver::Version;

use super::cache::Cache;

const HEADER: &str = "garboard program versions 1\n";

/// A file's size, modification time and mode. A version is believed while these stay the same.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Stamp(String);

impl Stamp {
    pub fn of(path: &Path) -> io::Result<Self> {
        let file = fs::metadata(path)?;
        Ok(Self(format!("{}:{}.{:09}:{:o}", file.size(), file.mtime(), file.mtime_nsec(), file.mode())))
    }
}

#[derive(Debug, Default)]
pub(super) struct Memo {
    entries: BTreeMap<PathBuf, (Stamp, Version)>,
}

impl Memo {
    pub fn load(cache: &Cache) -> Self {
        let text = fs::read_to_string(cache.memo()).unwrap_or_default();
        Self { entries: text.strip_prefix(HEADER).unwrap_or_default().lines().filter_map(parse_line).collect() }
    }

    pub fn recall(&self, path: &Path, stamp: &Stamp) -> Option<Version> {
        self.entries.get(path).filter(|(known, _)| known == stamp).map(|(_, version)| version.clone())
    }

    /// Adds to the memo on disk, and drops files that have changed or gone.
    pub fn record(cache: &Cache, learnt: impl IntoIterator<Item = (PathBuf, (Stamp, Version))>) {
        let mut memo = Self::load(cache);
        memo.entries.extend(learnt);
        memo.entries.retain(|path, (stamp, _)| Stamp::of(path).is_ok_and(|now| now == *stamp));
        let _ = memo.save(cache);
    }

    fn save(&self, cache: &Cache) -> io::Result<()> {
        let mut text = HEADER.to_owned();
        for (path, (Stamp(stamp), version)) in &self.entries {
            if let Some(path) = path.to_str().filter(|path| !path.contains('\n')) {
                text.push_str(&format!("{version} {stamp} {path}\n"));
            }
        }
        let mut file = cache.partial_file()?;
        file.write_all(text.as_bytes())?;
        file.persist(cache.memo())?;
        Ok(())
    }
}

fn parse_line(line: &str) -> Option<(PathBuf, (Stamp, Version))> {
    let (version, rest) = line.split_once(' ')?;
    let (stamp, path) = rest.split_once(' ')?;
    Some((path.into(), (Stamp(stamp.to_owned()), version.parse().ok()?)))
}
