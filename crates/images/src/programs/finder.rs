//! The way in: search, then install what is missing.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::cache::Cache;
use super::catalog::{Catalog, Job};
use super::choose::{Candidate, Choice, Origin, choose};
use super::install::{self, Installer};
use super::limits::Limits;
use super::settings::Settings;
use super::tool::Tool;
use super::{
    Error, KubernetesVersion, NodeProgram, NodePrograms, Program, Programs, Progress, blocking, search, system,
};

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

    /// Finds every [`Program`], installing those that are missing.
    ///
    /// With no version given, this takes the first complete set of Kubernetes servers, or else installs the newest.
    /// Dropping the future abandons the downloads and leaves nothing half installed.
    pub async fn ensure(
        &self,
        kubernetes: Option<KubernetesVersion>,
        progress: &dyn Progress,
    ) -> Result<Programs, Error> {
        let mut choice = self.supply(&Tool::FOR_CLUSTERS, kubernetes, progress).await?;
        let chosen =
            Program::ALL.into_iter().filter_map(|program| Some((program, choice.chosen.remove(&program.into())?)));
        Programs::try_from(BTreeMap::from_iter(chosen)).map_err(incomplete)
    }

    /// Finds what real nodes need. The kubelet and kube-proxy may have any patch of the cluster's minor version.
    ///
    /// Nothing is downloaded until [`Self::ensure_system_programs`] has succeeded.
    pub async fn ensure_for_nodes(
        &self,
        kubernetes: KubernetesVersion,
        with_deps: bool,
        progress: &dyn Progress,
    ) -> Result<NodePrograms, Error> {
        let mut listing = system::ensure(self, with_deps, progress).await?;
        if with_deps {
            super::strongswan::offer(&self.settings, progress).await;
            super::haproxy::offer(&self.settings, progress).await;
        }
        let mut choice = self.supply(&Tool::FOR_NODES, Some(kubernetes.without_patch()), progress).await?;
        let chosen = |program: NodeProgram| Some((program, choice.chosen.remove(&program.downloadable()?)?.path));
        listing.programs.extend(NodeProgram::ALL.into_iter().filter_map(chosen));
        NodePrograms::try_from(listing).map_err(incomplete)
    }

    /// Checks for the node programs that come from the distribution; `with_deps` installs the missing ones' packages.
    ///
    /// Called before [`Self::ensure`], this spares the user a long download that ends in a refusal.
    pub async fn ensure_system_programs(&self, with_deps: bool, progress: &dyn Progress) -> Result<(), Error> {
        system::ensure(self, with_deps, progress).await.map(drop)
    }

    /// The absolute path of Helm, which is installed if it is missing.
    pub async fn ensure_helm(&self, progress: &dyn Progress) -> Result<PathBuf, Error> {
        self.ensure_one(&Tool::Helm, "Helm", progress).await
    }

    /// The absolute path of kubectl, which is installed if it is missing.
    pub async fn ensure_kubectl(&self, progress: &dyn Progress) -> Result<PathBuf, Error> {
        self.ensure_one(&Tool::Kubectl, "kubectl", progress).await
    }

    /// The absolute path of CoreDNS, which is installed if it is missing.
    pub async fn ensure_coredns(&self, progress: &dyn Progress) -> Result<PathBuf, Error> {
        self.ensure_one(&Tool::Coredns, "CoreDNS", progress).await
    }

    /// The absolute path of BusyBox, which comes from the distribution.
    pub fn busybox(&self) -> Result<PathBuf, Error> {
        let folders = [&self.settings.named[..], &self.settings.path].concat();
        let found = search::executables(&folders, NodeProgram::Busybox.name()).next();
        found.ok_or_else(|| incomplete("busybox is not on PATH; install your distribution's package of it"))
    }

    async fn ensure_one(&self, tool: &'static Tool, name: &str, progress: &dyn Progress) -> Result<PathBuf, Error> {
        let mut choice = self.supply(std::slice::from_ref(tool), None, progress).await?;
        choice.chosen.remove(tool).map(|it| it.path).ok_or_else(|| incomplete(format!("{name} is missing")))
    }

    /// A choice that holds all of `wanted`.
    async fn supply(
        &self,
        wanted: &'static [Tool],
        kubernetes: Option<KubernetesVersion>,
        progress: &dyn Progress,
    ) -> Result<Choice, Error> {
        self.prepare(progress).await?;
        let mut candidates = Vec::new();
        for origin in Origin::SEARCH_ORDER {
            self.search(wanted, origin, kubernetes, &mut candidates).await?;
        }
        let choice = choose(wanted, &candidates, kubernetes)?;
        choice.notes.iter().for_each(|note| progress.note(note));
        if self.plan(&choice)?.is_empty() {
            return Ok(choice);
        }

        // Whoever held the lock may have installed what is missing.
        let lock = install::lock(&self.cache, progress).await?;
        candidates.retain(|candidate| candidate.origin != Origin::Cache);
        self.search(wanted, Origin::Cache, kubernetes, &mut candidates).await?;
        let mut choice = choose(wanted, &candidates, kubernetes)?;

        let installer = Installer {
            cache: &self.cache,
            _lock: &lock,
            kubernetes: choice.kubernetes,
            limits: self.limits,
            progress,
        };
        let outcome = installer.run(&self.plan(&choice)?).await?;
        choice.chosen.extend(outcome.installed);
        match choice.missing().as_slice() {
            [] => Ok(choice),
            missing => Err(Error::missing(missing, choice.kubernetes, &outcome.unavailable)),
        }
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
        wanted: &'static [Tool],
        origin: Origin,
        kubernetes: Option<KubernetesVersion>,
        candidates: &mut Vec<Candidate>,
    ) -> Result<(), Error> {
        let unsettled = choose(wanted, candidates, kubernetes)?.unsettled();
        if !unsettled.is_empty() {
            candidates
                .extend(search::candidates(&self.settings, &self.cache, origin, unsettled, self.limits.probe).await?);
        }
        Ok(())
    }

    fn plan(&self, choice: &Choice) -> Result<Vec<Job>, Error> {
        let (programs, kubernetes) = (choice.missing(), choice.kubernetes);
        if programs.is_empty() {
            return Ok(Vec::new());
        }
        let plan = self.catalog.plan(&programs, kubernetes, &self.settings.sources);
        plan.map_err(|reason| Error::missing(&programs, kubernetes, &[reason]))
    }
}

fn incomplete(explanation: impl ToString) -> Error {
    Error::Missing { explanation: explanation.to_string() }
}
