//! Finds the programs that come from the distribution, and has the missing ones installed.

use std::path::{Path, PathBuf};

use semver::Version;

use super::distribution::Distribution;
use super::memo::{Memo, Stamp};
use super::needs::{CNI_PLUGINS, Need};
use super::node_programs::Listing;
use super::probe::{self, Question};
use super::search::{distinct, executables, is_executable};
use super::settings::Settings;
use super::{Error, Finder, Progress, blocking};

const BY_HAND: &str = "Install the programs yourself, on PATH or in a folder named in GARBOARD_PROGRAMS.";

#[derive(Default)]
struct Survey {
    found: Listing,
    missing: Vec<Need>,
}

/// Every [`Need`], or an error that says how to get the rest.
pub(super) async fn ensure(finder: &Finder, with_deps: bool, progress: &dyn Progress) -> Result<Listing, Error> {
    let before = survey(finder, progress).await?;
    if before.missing.is_empty() {
        return Ok(before.found);
    }
    let settings = finder.settings.clone();
    let Some(distribution) = blocking(move || Distribution::detect(&settings)).await? else {
        let advice =
            format!("None of apt-get, dnf, pacman and zypper is on PATH, so --with-deps cannot help. {BY_HAND}");
        return Err(before.failure(vec![advice]));
    };

    let order = distribution.order(&before.missing).await;
    if !with_deps || !order.obstacles.is_empty() {
        let mut advice: Vec<_> =
            order.obstacles.iter().map(|(package, needs)| explain_obstacle(package, needs)).collect();
        if !order.packages.is_empty() {
            let command = distribution.manager.command_line(&order.packages);
            let lead = if advice.is_empty() { "Run" } else { "For the rest, run" };
            advice.push(format!("{lead} this command as root with --with-deps, or install them with:\n  {command}"));
        }
        return Err(before.failure(advice));
    }

    distribution.install(&order.packages, progress).await?;
    let after = survey(finder, progress).await?;
    if !after.missing.is_empty() {
        let advice = format!("The distribution's packages did not supply them. {BY_HAND}");
        return Err(after.failure(vec![advice]));
    }
    Ok(after.found)
}

fn explain_obstacle(package: &str, needs: &[Need]) -> String {
    let needs = Vec::from_iter(needs.iter().map(Need::to_string)).join(", ");
    format!(
        "The installed package {package} should supply {needs}, and Garboard replaces no package. \
         Check PATH, upgrade or reinstall the package, or name another copy's folder in GARBOARD_PROGRAMS."
    )
}

impl Survey {
    fn failure(&self, advice: Vec<String>) -> Error {
        Error::SystemPrograms { missing: self.missing.iter().map(Need::to_string).collect(), advice }
    }
}

async fn survey(finder: &Finder, progress: &dyn Progress) -> Result<Survey, Error> {
    let (settings, cache) = (finder.settings.clone(), finder.cache.clone());
    let (sightings, memo) =
        blocking(move || (Need::ALL.map(|need| (need, look(&settings, need))), Memo::load(&cache))).await?;
    let mut survey = Survey::default();
    for (need, paths) in sightings {
        match (first_suitable(finder, &memo, need, paths, progress).await?, need.program()) {
            (Some(path), Some(program)) => survey.found.programs.extend([(program, path)]),
            (Some(folder), None) => survey.found.cni_plugins = Some(folder),
            (None, _) => survey.missing.push(need),
        }
    }
    Ok(survey)
}

/// The files, or for the plugins the folders, that might meet `need`, in search order.
fn look(settings: &Settings, need: Need) -> Vec<PathBuf> {
    let then = |usual: &[PathBuf]| [&settings.named, &settings.path, usual].concat();
    let has_plugins = |folder: &PathBuf| CNI_PLUGINS.iter().all(|plugin| is_executable(&folder.join(plugin)));
    match need.program() {
        Some(program) => executables(&then(&settings.sbin), program.name()).collect(),
        None => distinct(&then(&settings.cni)).into_iter().filter(has_plugins).collect(),
    }
}

async fn first_suitable(
    finder: &Finder,
    memo: &Memo,
    need: Need,
    paths: Vec<PathBuf>,
    progress: &dyn Progress,
) -> Result<Option<PathBuf>, Error> {
    let Some((minimum, question)) = need.minimum() else { return Ok(paths.into_iter().next()) };
    for path in paths {
        let problem = match version(finder, memo, question, &path).await? {
            Ok(version) if version >= minimum => return Ok(Some(path)),
            Ok(version) => format!("is version {version}, and nodes need {need}"),
            Err(problem) => problem,
        };
        progress.note(&format!("passing over {}: it {problem}", path.display()));
    }
    Ok(None)
}

async fn version(
    finder: &Finder,
    memo: &Memo,
    question: Question,
    path: &Path,
) -> Result<Result<Version, String>, Error> {
    let stamp = Stamp::of(path).ok();
    if let Some(version) = stamp.as_ref().and_then(|stamp| memo.recall(path, stamp)) {
        return Ok(Ok(version));
    }
    let version = probe::version(question, path, finder.limits.probe).await;
    if let (Some(stamp), Ok(version)) = (stamp, &version) {
        let (cache, learnt) = (finder.cache.clone(), (path.to_owned(), (stamp, version.clone())));
        blocking(move || Memo::record(&cache, [learnt])).await?;
    }
    Ok(version)
}
