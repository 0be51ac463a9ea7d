//! Has HAProxy installed. Only Routes need it, so nothing fails without it.

use std::path::PathBuf;

use super::distribution::Distribution;
use super::search::executables;
use super::settings::Settings;
use super::{Progress, blocking};

const NAME: &str = "haproxy";

/// HAProxy, if this machine has it now.
pub fn haproxy() -> Option<PathBuf> {
    let listed = ["GARBOARD_PROGRAMS", "PATH"].into_iter().filter_map(std::env::var_os);
    let folders =
        listed.flat_map(|list| Vec::from_iter(std::env::split_paths(&list))).filter(|folder| folder.is_absolute());
    executables(&Vec::from_iter(folders.chain(["/usr/local/sbin", "/usr/sbin", "/sbin"].map(PathBuf::from))), NAME)
        .next()
}

pub(super) async fn offer(settings: &Settings, progress: &dyn Progress) {
    let settings = settings.clone();
    let look = move || {
        let is_there = executables(&[&settings.sbin[..], &settings.path].concat(), NAME).next().is_some();
        Some((Distribution::detect(&settings).filter(|_| !is_there)?, executables(&settings.path, "systemctl").next()))
    };
    let Ok(Some((distribution, systemctl))) = blocking(look).await else { return };
    if let Err(error) =
        distribution.install_idle((&[NAME].into(), "haproxy.service"), systemctl.as_deref(), progress).await
    {
        progress.note(&format!("carrying on without HAProxy, which only Routes need: {error}"));
    }
}
