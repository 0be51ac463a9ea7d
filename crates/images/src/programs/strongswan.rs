//! Has strongSwan installed. Only IPsec needs it, so nothing fails without it.

use super::distribution::Distribution;
use super::search::executables;
use super::settings::Settings;
use super::{Progress, blocking};

const DAEMON: &str = "charon-systemd";
const SERVICE: &str = "strongswan.service";

/// Installs it unless it is there, and leaves its service neither running nor enabled: each node runs its own daemon.
pub(super) async fn offer(settings: &Settings, progress: &dyn Progress) {
    let settings = settings.clone();
    let look = move || {
        let is_there = executables(&[&settings.sbin[..], &settings.path].concat(), DAEMON).next().is_some();
        let distribution = Distribution::detect(&settings).filter(|_| !is_there)?;
        Some((distribution, executables(&settings.path, "systemctl").next()))
    };
    let Ok(Some((distribution, systemctl))) = blocking(look).await else { return };
    let packages = distribution.manager.strongswan().iter().copied().collect();
    let listing = distribution.listing().await;
    let is_ipsec =
        |package: &&str| ["strongswan", "strongswan-charon", "strongswan-starter", "libreswan"].contains(package);
    if let Some(package) = super::packages::Manager::installed(&listing).into_iter().find(is_ipsec) {
        let command = distribution.manager.command_line(&packages);
        return progress
            .note(&format!("leaving this machine's {package} alone; for IPsec between nodes, run: {command}"));
    }
    let outcome = distribution.install_idle((&packages, SERVICE), systemctl.as_deref(), progress).await;
    if let Err(error) = outcome {
        progress.note(&format!("carrying on without strongSwan, which only IPsec needs: {error}"));
    }
}
