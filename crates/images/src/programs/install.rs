//! Carries out the catalog's plan: download, verify, unpack, try, commit.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;

use super::cache::{Cache, Lock};
use super::catalog::{Job, Package};
use super::choose::fits;
use super::download::{self, rejected};
use super::error::Failure;
use super::found::Located;
use super::limits::Limits;
use super::memo::{Memo, Stamp};
use super::tool::Tool;
use super::unpack::unpack;
use super::{Error, KubernetesVersion, Progress, blocking, probe};

const LOCK_POLL: Duration = Duration::from_millis(50);

/// Waits for the right to install. It polls because a thread blocked on the lock could not be cancelled.
pub(super) async fn lock(cache: &Cache, progress: &dyn Progress) -> Result<Lock, Error> {
    let mut announced = false;
    loop {
        let cache = cache.clone();
        if let Some(lock) = blocking(move || cache.try_lock()).await?? {
            return Ok(lock);
        }
        if !std::mem::replace(&mut announced, true) {
            progress.note("waiting for another process to finish installing programs");
        }
        tokio::time::sleep(LOCK_POLL).await;
    }
}

pub(super) struct Installer<'a> {
    pub cache: &'a Cache,
    /// Proof that no other process is installing.
    pub _lock: &'a Lock,
    pub kubernetes: KubernetesVersion,
    pub limits: Limits,
    pub progress: &'a dyn Progress,
}

#[derive(Default)]
pub(super) struct Outcome {
    pub installed: BTreeMap<Tool, Located>,
    /// Why the rest was not.
    pub unavailable: Vec<String>,
}

impl Installer<'_> {
    /// Runs the jobs at once. An unavailable package does not stop the others, so that all can be reported together.
    pub async fn run(&self, jobs: &[Job]) -> Result<Outcome, Error> {
        let outcome = Outcome::merge(try_join_all(jobs.iter().map(|job| self.job(job))).await?);
        let (cache, installed) = (self.cache.clone(), outcome.installed.clone());
        blocking(move || {
            let stamped = |Located { path, version }| Some((path.clone(), (Stamp::of(&path).ok()?, version)));
            Memo::record(&cache, installed.into_values().filter_map(stamped));
        })
        .await?;
        Ok(outcome)
    }

    async fn job(&self, job: &Job) -> Result<Outcome, Error> {
        let first = self.attempt(&job.package).await?;
        let Some(reason) = first.unavailable.first().filter(|_| !job.fallback.is_empty()) else { return Ok(first) };
        self.progress.note(&format!("trying the maker's download in place of {} ({reason})", job.package.label));
        let second = Outcome::merge(try_join_all(job.fallback.iter().map(|package| self.attempt(package))).await?);
        Ok(if second.unavailable.is_empty() { second } else { Outcome::merge([first, second]) })
    }

    async fn attempt(&self, package: &Package) -> Result<Outcome, Error> {
        match self.install(package).await {
            Ok(installed) => Ok(Outcome { installed, unavailable: Vec::new() }),
            Err(Failure::Unavailable(reason)) => Ok(Outcome { installed: BTreeMap::new(), unavailable: vec![reason] }),
            Err(Failure::Fatal(error)) => Err(error),
        }
    }

    async fn install(&self, package: &Package) -> Result<BTreeMap<Tool, Located>, Failure> {
        // Shared, so that after a cancellation the folder is removed only once nothing writes to it.
        let cache = self.cache.clone();
        let staging = Arc::new(blocking(move || cache.staging()).await??);
        download::fetch(package, &staging.download(), self.limits, self.progress).await?;
        {
            let (package, staging, limit) = (package.clone(), Arc::clone(&staging), self.limits.unpacked_bytes);
            blocking(move || unpack(&package, &staging, limit)).await??;
        }

        // What cannot run here, say for want of a newer C library, must not enter the cache.
        let mut versions = Vec::new();
        for &(program, _) in &package.members {
            let version = probe::version(program.question(), &staging.program(program), self.limits.probe).await;
            let version = version.map_err(|problem| rejected(package, format!("its {program} {problem}")))?;
            if !fits(program.family(), &version, self.kubernetes) {
                return Err(rejected(package, format!("its {program} has the wrong version, {version}")).into());
            }
            versions.push((program, version));
        }

        let cache = self.cache.clone();
        let commit = move |(program, version)| -> Result<_, Error> {
            Ok((program, Located { path: cache.commit(&staging, program, &version)?, version }))
        };
        Ok(blocking(move || versions.into_iter().map(commit).collect::<Result<_, _>>()).await??)
    }
}

impl Outcome {
    fn merge(parts: impl IntoIterator<Item = Self>) -> Self {
        let mut whole = Self::default();
        for part in parts {
            whole.installed.extend(part.installed);
            whole.unavailable.extend(part.unavailable);
        }
        whole.unavailable.sort();
        whole.unavailable.dedup();
        whole
    }
}
