//! The guest's root disk and kernel.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::{SCRIPTS, debian};
use crate::run;

pub const DISK: &str = "image/root.img";
pub const KERNEL: &str = "image/vmlinuz";
pub const INITRD: &str = "image/initrd.img";

const PACKAGES: [&str; 4] = [
    "linux-image-amd64 systemd-sysv udev dbus",
    "containerd runc busybox-static nftables iptables containernetworking-plugins",
    // With strongSwan's own ESP, so that the agent has a choice.
    "charon-systemd libcharon-extra-plugins libstrongswan-standard-plugins",
    "strongswan-swanctl iproute2 iputils-ping tcpdump curl jq procps",
];

pub fn make(folder: &Path) -> Result<()> {
    let (packages, setup, own) = (PACKAGES.join(" "), format!("{SCRIPTS}/image.sh"), folder.join("image"));
    debian::cached(&own, &(fs::read_to_string(&setup)? + &packages), || {
        let hook = |stage: &str| format!(r#"--{stage}-hook=sh '{}' {stage} "$1""#, setup.replace('\'', r"'\''"));
        let tree = own.join("root");
        debian::bootstrap(&tree, &packages, &["--variant=apt", &hook("essential"), &hook("customize")])?;
        fs::copy(tree.join("vmlinuz"), folder.join(KERNEL)).context("the image has no kernel")?;
        fs::copy(tree.join("initrd.img"), folder.join(INITRD)).context("the image has no initrd")?;
        pack(&tree, &folder.join(DISK), "8G")
    })
}

/// Turns the folder `tree` into a sparse ext4 disk.
pub fn pack(tree: &Path, disk: &Path, size: &str) -> Result<()> {
    fs::write(disk, "")?;
    // Otherwise the guest would spend its first minutes zeroing inode tables.
    let options = ["-q", "-t", "ext4", "-E", "lazy_itable_init=0", "-d"];
    run(Command::new("mke2fs").args(options).args([tree, disk]).arg(size))?;
    Ok(fs::remove_dir_all(tree)?)
}
