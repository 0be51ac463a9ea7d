//! How two configs differ, and whether a node can go from one to the other.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::registries;
use crate::config::{Config, KNOWN_EXTENSIONS};

/// The one extension that a node can have. It installs nothing.
pub const IPSEC_EXTENSION: &str = "ipsec";

/// What has changed that the running system may have to be told of. The agent stores this until it has been.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Changes {
    /// By path.
    pub files: BTreeSet<String>,
    /// By name.
    pub units: BTreeSet<String>,
    /// Whether the SSH keys are among them.
    pub has_ssh_keys: bool,
    /// Whether `registries.conf` may now send an image's name elsewhere.
    pub redirects_images: bool,
    /// Whether they are the node's first configuration.
    pub is_first: bool,
    /// Whether the force file asked for them.
    pub is_forced: bool,
}

impl Changes {
    /// From `old`, which a new node lacks, to `new`.
    pub fn between(old: Option<&Config>, new: &Config) -> Self {
        let (blank, is_first) = (Config::default(), old.is_none());
        let old = old.unwrap_or(&blank);
        let files = differing(&old.files, &new.files);
        Self {
            redirects_images: files.contains(registries::PATH) && !registries::only_adds_safely(old, new),
            files,
            units: differing(&old.units, &new.units),
            has_ssh_keys: old.ssh_keys != new.ssh_keys,
            is_first,
            is_forced: false,
        }
    }

    /// These, on top of `earlier` ones that have yet to take effect.
    pub fn after(mut self, earlier: &Self) -> Self {
        self.is_first |= earlier.is_first && self.is_empty();
        self.files.extend(earlier.files.iter().cloned());
        self.units.extend(earlier.units.iter().cloned());
        self.has_ssh_keys |= earlier.has_ssh_keys;
        self.redirects_images |= earlier.redirects_images;
        self.is_forced |= earlier.is_forced;
        self
    }

    /// Whether nothing can follow from them, under any policy.
    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.units.is_empty() && !self.has_ssh_keys && !self.is_forced
    }
}

fn differing<T: PartialEq>(old: &BTreeMap<String, T>, new: &BTreeMap<String, T>) -> BTreeSet<String> {
    old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).cloned().collect()
}

/// Why no node can go from `old` to `new`, if none can: the cause and the next step.
pub fn refusal(old: Option<&Config>, new: &Config) -> Option<String> {
    let system = &new.system;
    let unable = |what: String, field: &str| Some(format!("this node cannot {what}; take {field} out of the config"));
    if let Some(forbidden) = new.forbidden_change(old.unwrap_or(&Config::default())) {
        return Some(forbidden);
    }
    if !system.kernel_arguments.is_empty() {
        return unable(format!("boot with the kernel arguments {:?}", system.kernel_arguments), "kernelArguments");
    }
    if let Some(kind) = &system.kernel_type {
        return unable(format!("switch to the {kind} kernel"), "kernelType");
    }
    if let Some(image) = &system.os_image_url {
        return unable(format!("switch to the OS image {image:?}"), "osImageURL");
    }
    match system.extensions.iter().find(|name| *name != IPSEC_EXTENSION) {
        Some(name) if KNOWN_EXTENSIONS.contains(&name.as_str()) => {
            unable(format!("install the extension {name:?}"), "it")
        }
        Some(name) => unable(format!("install the unknown extension {name:?}"), "it"),
        None => new.files.iter().find_map(|(path, file)| {
            let url = file.contents.as_ref().err()?;
            Some(format!("this node cannot fetch the file {path:?} from {url}; give its contents as a data: URL"))
        }),
    }
}
