//! Lists the files that have a program's name, and learns their versions.

use std::collections::HashSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use futures::future::try_join_all;
use semver::Version;

use super::cache::Cache;
use super::choose::{Candidate, Origin};
use super::memo::{Memo, Stamp};
use super::settings::Settings;
use super::tool::Tool;
use super::{Error, blocking, probe};

struct Sighting {
    program: Tool,
    path: PathBuf,
    /// Taken before the program runs, so that a file replaced meanwhile is asked again next time.
    stamp: Option<Stamp>,
    remembered: Option<Version>,
}

/// The candidates for `programs` from one origin, in search order.
pub(super) async fn candidates(
    settings: &Settings,
    cache: &Cache,
    origin: Origin,
    programs: Vec<Tool>,
    patience: Duration,
) -> Result<Vec<Candidate>, Error> {
    let sightings = {
        let (settings, cache) = (settings.clone(), cache.clone());
        blocking(move || look(&settings, &cache, origin, &programs)).await?
    };
    let versions = try_join_all(sightings.iter().map(|sighting| version(sighting, cache, patience))).await?;

    let (mut candidates, mut learnt) = (Vec::new(), Vec::new());
    for (Sighting { program, path, stamp, remembered }, version) in sightings.into_iter().zip(versions) {
        if let (Some(stamp), None, Ok(version)) = (stamp, remembered, &version) {
            learnt.push((path.clone(), (stamp, version.clone())));
        }
        candidates.push(Candidate { program, origin, path, version });
    }
    if !learnt.is_empty() {
        let cache = cache.clone();
        blocking(move || Memo::record(&cache, learnt)).await?;
    }
    Ok(candidates)
}

async fn version(sighting: &Sighting, cache: &Cache, patience: Duration) -> Result<Result<Version, String>, Error> {
    if let Some(version) = &sighting.remembered {
        return Ok(Ok(version.clone()));
    }
    // A damaged program may well still print its version.
    let (cache, path) = (cache.clone(), sighting.path.clone());
    if blocking(move || cache.is_damaged(&path)).await? {
        return Ok(Err("has changed since it was installed".to_owned()));
    }
    Ok(probe::version(sighting.program.question(), &sighting.path, patience).await)
}

fn look(settings: &Settings, cache: &Cache, origin: Origin, programs: &[Tool]) -> Vec<Sighting> {
    let folders = match origin {
        Origin::Named => distinct(&settings.named),
        Origin::Path => distinct(&settings.path),
        Origin::Cache => Vec::new(),
    };
    let memo = Memo::load(cache);
    let mut sightings = Vec::new();
    for &program in programs {
        let paths = match origin {
            Origin::Named | Origin::Path => folders.iter().map(|folder| folder.join(program.name())).collect(),
            Origin::Cache => cache.copies(program),
        };
        // A dangling link counts, so that the user hears of it.
        for path in paths.into_iter().filter(|path| path.symlink_metadata().is_ok() && !path.is_dir()) {
            let stamp = Stamp::of(&path).ok();
            let remembered = stamp.as_ref().and_then(|stamp| memo.recall(&path, stamp));
            sightings.push(Sighting { program, path, stamp, remembered });
        }
    }
    sightings
}

/// The executable files called `name` in `folders`, in order.
pub(super) fn executables(folders: &[PathBuf], name: &'static str) -> impl Iterator<Item = PathBuf> + use<> {
    distinct(folders).into_iter().map(move |folder| folder.join(name)).filter(|path| is_executable(path))
}

pub(super) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The folders that exist, made absolute, once each: `/bin` is often `/usr/bin`.
pub(super) fn distinct(folders: &[PathBuf]) -> Vec<PathBuf> {
    let mut seen = HashSet::new();
    folders
        .iter()
        .filter(|folder| folder.canonicalize().is_ok_and(|real| seen.insert(real)))
        .filter_map(|folder| std::path::absolute(folder).ok())
        .collect()
}
