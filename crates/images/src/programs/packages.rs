//! Decides which of the distribution's packages to install, and with which commands.

use std::collections::{BTreeMap, BTreeSet};

use super::needs::Need;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Manager {
    Apt,
    Dnf,
    Pacman,
    Zypper,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub(super) struct Order {
    pub packages: BTreeSet<&'static str>,
    /// Installed packages, each with what it should supply but is missing or too old.
    pub obstacles: BTreeMap<&'static str, Vec<Need>>,
}

impl Manager {
    pub const ALL: [Self; 4] = [Self::Apt, Self::Dnf, Self::Pacman, Self::Zypper];

    pub fn program(self) -> &'static str {
        match self {
            Self::Apt => "apt-get",
            Self::Dnf => "dnf",
            Self::Pacman => "pacman",
            Self::Zypper => "zypper",
        }
    }

    /// A program and arguments that list the packages, for [`Self::installed`].
    pub fn query(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Apt => ("dpkg-query", &["--show", "--showformat", "${Package} ${db:Status-Status}\\n"]),
            Self::Dnf | Self::Zypper => ("rpm", &["--query", "--all", "--queryformat", "%{NAME}\\n"]),
            Self::Pacman => ("pacman", &["--query", "--quiet"]),
        }
    }

    /// dpkg also lists packages that have been removed.
    pub fn installed(listing: &str) -> BTreeSet<&str> {
        let rows = listing.lines().map(|line| line.split_once(' ').unwrap_or((line, "installed")));
        rows.filter(|(_, status)| !matches!(*status, "not-installed" | "config-files")).map(|(name, _)| name).collect()
    }

    /// dnf and zypper refresh by themselves, and Arch does not support refreshing without upgrading everything.
    pub fn refresh_arguments(self) -> Option<&'static [&'static str]> {
        (self == Self::Apt).then_some(&["update"])
    }

    /// On a conflict each of these fails, and removes nothing.
    pub fn install_arguments(self, packages: &BTreeSet<&'static str>) -> Vec<&'static str> {
        let options: &[&str] = match self {
            Self::Apt => &["install", "-y", "--no-install-recommends", "--no-remove"],
            Self::Dnf => &["install", "-y", "--setopt=install_weak_deps=False", "--setopt=obsoletes=False"],
            Self::Pacman => &["-S", "--needed", "--noconfirm"],
            Self::Zypper => &["--non-interactive", "install", "--no-recommends", "--no-force-resolution"],
        };
        options.iter().chain(packages).copied().collect()
    }

    /// A new machine is often still busy with its automatic updates.
    pub fn waiting_arguments(self) -> &'static [&'static str] {
        if self == Self::Apt { &["-o", "DPkg::Lock::Timeout=120"] } else { &[] }
    }

    /// What a person would type to install `packages`.
    pub fn command_line(self, packages: &BTreeSet<&'static str>) -> String {
        let steps = self.refresh_arguments().map(Vec::from).into_iter().chain([self.install_arguments(packages)]);
        steps.map(|step| format!("sudo {} {}", self.program(), step.join(" "))).collect::<Vec<_>>().join(" && ")
    }

    /// The packages that supply `missing`, save those that would replace an installed one.
    pub fn order(self, missing: &[Need], installed: &BTreeSet<&str>) -> Order {
        let mut order = Order::default();
        for &need in missing {
            let package = self.package(need);
            match [package].iter().chain(rivals(need)).find(|package| installed.contains(**package)) {
                Some(package) => order.obstacles.entry(package).or_default().push(need),
                None => order.packages.extend([package]),
            }
        }
        order
    }

    /// The packages with strongSwan's daemon, its OpenSSL plugin and, where there is one, its own ESP.
    pub fn strongswan(self) -> &'static [&'static str] {
        match self {
            Self::Apt => &["charon-systemd", "libcharon-extra-plugins", "libstrongswan-standard-plugins"],
            Self::Dnf | Self::Pacman | Self::Zypper => &["strongswan"],
        }
    }

    fn package(self, need: Need) -> &'static str {
        match (need, self) {
            (Need::Ctr, Self::Zypper) => "containerd-ctr",
            (Need::Containerd | Need::Ctr | Need::Shim, _) => "containerd",
            (Need::Runc, _) => "runc",
            (Need::Busybox, Self::Apt) => "busybox-static",
            (Need::Busybox, _) => "busybox",
            (Need::Nft, _) => "nftables",
            (Need::Iptables, Self::Dnf) => "iptables-nft",
            (Need::Iptables, _) => "iptables",
            (Need::CniPlugins, Self::Apt | Self::Dnf) => "containernetworking-plugins",
            (Need::CniPlugins, Self::Pacman | Self::Zypper) => "cni-plugins",
        }
    }
}

/// Packages that hold the same files as the distribution's, and so conflict with it.
fn rivals(need: Need) -> &'static [&'static str] {
    match need {
        Need::Containerd | Need::Ctr | Need::Shim => &["containerd.io", "moby-containerd"],
        Need::Runc => &["containerd.io", "moby-runc"],
        Need::Busybox => &["busybox"],
        Need::Iptables => &["iptables-nft"],
        Need::Nft | Need::CniPlugins => &[],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_machine_gets_each_package_once() {
        for (manager, expected) in [
            (Manager::Apt, "busybox-static containerd containernetworking-plugins iptables nftables runc"),
            (Manager::Dnf, "busybox containerd containernetworking-plugins iptables-nft nftables runc"),
            (Manager::Pacman, "busybox cni-plugins containerd iptables nftables runc"),
            (Manager::Zypper, "busybox cni-plugins containerd containerd-ctr iptables nftables runc"),
        ] {
            let order = manager.order(&Need::ALL, &BTreeSet::new());
            assert_eq!((Vec::from_iter(order.packages).join(" ").as_str(), order.obstacles), (expected, [].into()));
        }
    }

    #[test]
    fn nothing_installed_is_replaced() {
        for (need, package) in [
            (Need::Containerd, "containerd.io"),
            (Need::Runc, "containerd.io"),
            (Need::Busybox, "busybox"),
            (Need::Nft, "nftables"),
        ] {
            let order = Manager::Apt.order(&[need, Need::Iptables], &[package].into());
            assert_eq!(order, Order { packages: ["iptables"].into(), obstacles: [(package, vec![need])].into() });
        }
    }

    #[test]
    fn a_removed_package_is_not_installed() {
        let listing = "containerd.io config-files\nrunc installed\nnftables not-installed\nbusybox\n";
        assert_eq!(Manager::installed(listing), ["busybox", "runc"].into());
    }
}
