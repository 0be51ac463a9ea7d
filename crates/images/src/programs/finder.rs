//! The way in: search, then install what is missing.

use std::path::PathBuf;

use super::cache::Cache;
use super::catalog::{Catalog, Job};
use super::choose::{Candidate, Choice, Origin, choose};
use super::install::{self, Installer};
use super::limits::Limits;
use super::settings::Settings;
use super::{Error, KubernetesVersion, Programs, Progress, blocking, search};

/// Knows where to look for programs and where to get them.
#[derive(Clone)]
pub struct Finder {
    pub(super) settings: Settings,
    pub(super) cache: Cache,
    pub(super) catalog: Catalog,
    pub(super) limits: Limits,
}

impl Finder {
    /// Follows `GARBOARD_PROGRAMS`, `PATH` and the download variables. Installs into `cache/programs`.
    pub fn from_env(cache: PathBuf) -> Result<Self, Error> {
        Ok(Self { settings: Settings::read(|name| std::env::var_os(name))?, ..Self::new(cache, Vec::new())? })
    }

    /// Looks only in `folders`, as if `GARBOARD_PROGRAMS` named them, and in the cache. Never downloads.
    pub fn new(cache: PathBuf, folders: Vec<PathBuf>) -> Result<Self, Error> {
        Ok(Self {
            settings: Settings { named: folders, ..Settings::default() },
            cache: Cache::new(&cache)?,
            catalog: Catalog::for_this_machine(),
            limits: Limits::default(),
        })
    }

    /// Finds every program, installing those that are missing.
    ///
    /// With no version given, this takes the first complete set of Kubernetes servers, or else installs the newest.
    /// Dropping the future abandons the downloads and leaves nothing half installed.
    pub async fn ensure(
        &self,
        kubernetes: Option<KubernetesVersion>,
        progress: &dyn Progress,
    ) -> Result<Programs, Error> {
        self.prepare(progress).await?;
        let mut candidates = Vec::new();
        for origin in Origin::SEARCH_ORDER {
            self.search(origin, kubernetes, &mut candidates).await?;
        }
        let choice = choose(&candidates, kubernetes)?;
        choice.notes.iter().for_each(|note| progress.note(note));
        if self.plan(&choice)?.is_empty() {
            return complete(choice, Vec::new());
        }

        // Whoever held the lock may have installed what is missing.
        let lock = install::lock(&self.cache, progress).await?;
        candidates.retain(|candidate| candidate.origin != Origin::Cache);
        self.search(Origin::Cache, kubernetes, &mut candidates).await?;
        let mut choice = choose(&candidates, kubernetes)?;

        let installer = Installer {
            cache: &self.cache,
            _lock: &lock,
            kubernetes: choice.kubernetes,
            limits: self.limits,
            progress,
        };
        let outcome = installer.run(&self.plan(&choice)?).await?;
        choice.chosen.extend(outcome.installed);
        complete(choice, outcome.unavailable)
    }

    /// Clears away interrupted installs, and points out a likely typing mistake.
    async fn prepare(&self, progress: &dyn Progress) -> Result<(), Error> {
        let (cache, mut absent) = (self.cache.clone(), self.settings.named.clone());
        let absent = blocking(move || {
            cache.sweep();
            absent.retain(|folder| !folder.is_dir());
            absent
        });
        for folder in absent.await? {
            progress.note(&format!("passing over {} in GARBOARD_PROGRAMS: it is not a folder", folder.display()));
        }
        Ok(())
    }

    /// Adds candidates from `origin`, but runs no program that could not be chosen.
    async fn search(
        &self,
        origin: Origin,
        kubernetes: Option<KubernetesVersion>,
        candidates: &mut Vec<Candidate>,
    ) -> Result<(), Error> {
        let wanted = choose(candidates, kubernetes)?.unsettled();
        if !wanted.is_empty() {
            candidates
                .extend(search::candidates(&self.settings, &self.cache, origin, wanted, self.limits.probe).await?);
        }
        Ok(())
    }

    fn plan(&self, choice: &Choice) -> Result<Vec<Job>, Error> {
        let (programs, kubernetes) = (choice.missing(), choice.kubernetes);
        if programs.is_empty() {
            return Ok(Vec::new());
        }
        let plan = self.catalog.plan(&programs, kubernetes, &self.settings.sources);
        plan.map_err(|reason| Error::Missing { programs, kubernetes, reasons: vec![reason] })
    }
}

fn complete(choice: Choice, reasons: Vec<String>) -> Result<Programs, Error> {
    let (programs, kubernetes) = (choice.missing(), choice.kubernetes);
    Programs::try_from(choice.chosen).map_err(|_| Error::Missing { programs, kubernetes, reasons })
}
