//! The guest's second disk: Garboard, and the programs that it would download.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use serde_json::Value;

use super::image;
use crate::output;

pub const DISK: &str = "programs.img";

const DOWNLOADED: [&str; 9] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
    "kubectl",
    "oc",
    "kubelet",
    "kube-proxy",
    "coredns",
];

pub fn pack(folder: &Path, garboard: &Path) -> Result<()> {
    let listing = output(Command::new(garboard).args(["programs", "--nodes", "--with-deps", "-o", "json"]))?;
    let (found, tree) = (serde_json::from_str::<Value>(&listing)?, folder.join("programs"));
    fs::create_dir_all(&tree)?;
    fs::copy(garboard, tree.join("garboard"))?;
    for name in DOWNLOADED {
        let path = found[name]["path"].as_str().with_context(|| format!("`garboard programs` names no {name}"))?;
        fs::copy(path, tree.join(name)).with_context(|| format!("cannot copy {path}"))?;
    }
    image::pack(&tree, &folder.join(DISK), "2G")
}
