//! Where clusters and programs are kept.

use std::path::{Path, PathBuf};
use std::sync::Once;

use anyhow::Result;
use clap::Args;
use garboard_host::files;
use garboard_host::user::{self, Caller};
use garboard_images::programs::Finder;
use garboard_supervisor::{Error, Folder};

use crate::BadInput;
use crate::output::{self, shell_word};

const DEFAULT_NAME: &str = "default";

/// Which local cluster a command is about.
#[derive(Args)]
pub struct Which {
    /// The cluster's name, under the XDG state directory [default: default].
    #[arg(long, value_parser = name, conflicts_with = "dir")]
    name: Option<String>,
    /// The cluster's folder.
    #[arg(long)]
    dir: Option<PathBuf>,
}

impl Which {
    pub fn folder(&self) -> Result<Folder> {
        match &self.dir {
            Some(dir) => Ok(Folder::at(dir)?),
            None => Ok(Folder::at(&clusters()?.join(self.name.as_deref().unwrap_or(DEFAULT_NAME)))?),
        }
    }

    /// The flag that names this cluster in a further command, with a space before it.
    pub fn flag(&self) -> String {
        match (&self.dir, &self.name) {
            (Some(dir), _) => format!(" --dir {}", shell_word(&dir.to_string_lossy())),
            (None, Some(name)) => format!(" --name {name}"),
            (None, None) => String::new(),
        }
    }
}

fn name(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() <= 63
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
    if is_valid {
        Ok(text.into())
    } else {
        Err("use up to 63 letters, digits, '.', '_' and '-', or name a folder with --dir")
    }
}

/// Which cluster a command is about, local or not.
#[derive(Args)]
pub struct AnyCluster {
    #[command(flatten)]
    local: Which,
    /// The cluster's kubeconfig [default: $KUBECONFIG, the local cluster `default`, or ~/.kube/config].
    #[arg(long, value_name = "FILE", conflicts_with_all = ["name", "dir"])]
    kubeconfig: Option<PathBuf>,
    /// The context in it.
    #[arg(long, value_name = "NAME")]
    pub context: Option<String>,
}

impl AnyCluster {
    /// Whether any of its flags was given.
    pub fn is_named(&self) -> bool {
        self.local.name.is_some() || self.local.dir.is_some() || self.kubeconfig.is_some() || self.context.is_some()
    }

    /// The files to merge.
    pub fn kubeconfigs(&self) -> Result<Vec<PathBuf>> {
        if let Some(path) = &self.kubeconfig {
            return Ok(vec![path.clone()]);
        }
        let (is_named, folder) = (!self.local.flag().is_empty(), self.local.folder()?);
        let listed = Vec::from_iter(std::env::split_paths(&std::env::var_os("KUBECONFIG").unwrap_or_default()));
        if !is_named && listed.iter().any(|path| !path.as_os_str().is_empty()) {
            let present = Vec::from_iter(listed.iter().filter(|path| path.exists()).cloned());
            return Ok(if present.is_empty() { listed } else { present });
        }
        let usual = home().map(|home| home.join(".kube/config")).filter(|path| !is_named && path.exists());
        let local = folder.record().map(|_| folder.kubeconfig());
        if !is_named && usual.is_none() && matches!(local, Err(Error::NoCluster(_))) {
            let advice = "name yours with --kubeconfig or KUBECONFIG, or a local one with --name";
            return Err(BadInput(format!("there is no cluster to use; {advice}")).into());
        }
        if local.is_ok() && usual.is_some() {
            // kubectl would take the other one.
            static SAID: Once = Once::new();
            let advice = "for the one that kubectl uses, add --kubeconfig ~/.kube/config";
            SAID.call_once(|| output::note(format_args!("note: using the local cluster `{DEFAULT_NAME}`; {advice}")));
        }
        Ok(vec![local.or_else(|error| usual.ok_or(error))?])
    }

    /// The flags that name this cluster in a further command, each with a space before it.
    pub fn flags(&self) -> String {
        let file =
            self.kubeconfig.as_ref().map(|path| format!(" --kubeconfig {}", shell_word(&path.to_string_lossy())));
        let context = self.context.as_ref().map(|name| format!(" --context {}", shell_word(name)));
        [Some(self.local.flag()), file, context].into_iter().flatten().collect()
    }
}

/// The folder of the named clusters.
pub fn clusters() -> Result<PathBuf> {
    Ok(xdg("XDG_STATE_HOME", ".local/state")?.join("clusters"))
}

/// Does `work` with the cache of programs.
pub async fn with_finder<T>(work: impl AsyncFnOnce(&Finder) -> Result<T>) -> Result<T> {
    with_cache(async |cache| work(&Finder::from_env(cache.into())?).await).await
}

/// Does `work` in Garboard's cache folder, and leaves that usable without `sudo`.
pub async fn with_cache<T>(work: impl AsyncFnOnce(&Path) -> Result<T>) -> Result<T> {
    let cache = xdg("XDG_CACHE_HOME", ".cache")?;
    if Caller::find().is_some() {
        files::create_folder(&cache)?;
    }
    let outcome = work(&cache).await;
    user::inherit_owners(&cache);
    outcome
}

/// Under `sudo`, the caller's.
pub fn home() -> Option<PathBuf> {
    Caller::find().and_then(Caller::home).or_else(std::env::home_dir)
}

/// Under `sudo` these are the caller's folders, so that later commands find the same cluster without it.
fn xdg(variable: &str, under_home: &str) -> Result<PathBuf> {
    let set = std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let base = set.or_else(|| Some(home()?.join(under_home)));
    Ok(base.ok_or_else(|| BadInput(format!("there is no home folder; set HOME or {variable}")))?.join("garboard"))
}
