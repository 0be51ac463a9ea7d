//! The MachineConfigs, pools and Nodes in some files.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use garboard_api::machine_config::{MachineConfig, MachineConfigPool};
use garboard_api::yaml::{self, MAX_BYTES};
use garboard_host::files::{self, Limits};
use garboard_release::File;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::place::Place;
use crate::{BadInput, output};

const LIMITS: Limits = Limits { depth: 16, entries: 100_000, file_bytes: MAX_BYTES, total_bytes: 8 * MAX_BYTES };
const GROUP: &str = "machineconfiguration.openshift.io/";

type ByName<T> = BTreeMap<String, (T, Place)>;

#[derive(Deserialize, PartialEq)]
pub struct Node {
    pub metadata: Labelled,
}

#[derive(Deserialize, PartialEq)]
pub struct Labelled {
    #[serde(default)]
    pub labels: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Input {
    pub configs: ByName<MachineConfig>,
    pub pools: ByName<MachineConfigPool>,
    pub nodes: ByName<Node>,
}

impl Input {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let mut input = Self::default();
        for path in paths {
            for (file, bytes) in contents(path).map_err(BadInput::because)? {
                let at = |line: Option<usize>| line.map_or(file.clone(), |line| format!("{file}:{line}"));
                let documents = yaml::read(&bytes).map_err(|error| BadInput(format!("{}: {error}", at(error.line))))?;
                for document in documents {
                    input.add(&Place::new(&file, document), "")?;
                }
            }
        }
        Ok(input)
    }

    /// The items of a list such as NodeList may leave their kind out.
    fn add(&mut self, place: &Place, implied_kind: &str) -> Result<()> {
        let object = place.value();
        let kind = object["kind"].as_str().unwrap_or(implied_kind);
        let is_of_group = object["apiVersion"].as_str().is_some_and(|version| version.starts_with(GROUP));
        match (kind, kind.strip_suffix("List").zip(object["items"].as_array())) {
            (_, Some((kind, items))) => (0..items.len()).try_for_each(|index| self.add(&place.item(index), kind))?,
            ("MachineConfig", _) => {
                let config = keep(&mut self.configs, kind, place)?;
                if config.metadata.labels.is_none() && !garboard_machines::config::is_rendered(config) {
                    output::warn(format_args!("{place}: this MachineConfig has no labels; give it a pool's role"));
                }
            }
            ("MachineConfigPool", _) => drop(keep(&mut self.pools, kind, place)?),
            ("Node", _) if object["apiVersion"].as_str().is_none_or(|version| version == "v1") => {
                keep(&mut self.nodes, kind, place)?;
            }
            ("", _) => output::warn(format_args!("{place}: this has no kind, and is passed over")),
            ("MachineConfigNode" | "ControllerConfig", _) => {}
            _ if is_of_group => {
                output::warn(format_args!("{place}: Garboard does not render a {kind}; it is passed over"))
            }
            _ => {}
        }
        Ok(())
    }
}

/// Each file's name and bytes.
fn contents(path: &Path) -> Result<Vec<(String, Vec<u8>)>> {
    if path == Path::new("-") {
        let mut bytes = Vec::new();
        std::io::stdin().take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        Ok(vec![("standard input".into(), bytes)])
    } else if path.is_dir() {
        let found = files::read_tree(path, LIMITS, File::is_manifest)?.into_iter();
        Ok(found.map(|(name, bytes)| (path.join(name).display().to_string(), bytes)).collect())
    } else {
        Ok(vec![(path.display().to_string(), files::read(path, MAX_BYTES)?)])
    }
}

/// Of two with one name the later counts, as if they were applied in turn.
fn keep<'a, T: DeserializeOwned + PartialEq>(all: &'a mut ByName<T>, kind: &str, place: &Place) -> Result<&'a T> {
    let name = place.value()["metadata"]["name"].as_str().filter(|name| !name.is_empty());
    let name =
        name.ok_or_else(|| BadInput(format!("{place}: this {kind} has no metadata.name; give it one, as text")))?;
    let object = typed(place).map_err(|(path, cause)| {
        BadInput(format!("{}: {kind} {name}: {path}: {cause}; correct it", place.of_path(&path)))
    })?;
    if let Some((_, earlier)) = all.remove(name).filter(|(earlier, _)| *earlier != object) {
        output::warn(format_args!("{place}: {kind} {name} replaces the one at {earlier}"));
    }
    Ok(&all.entry(name.into()).or_insert((object, place.clone())).0)
}

/// The error is a path and a cause.
fn typed<T: DeserializeOwned>(place: &Place) -> Result<T, (String, String)> {
    serde_path_to_error::deserialize::<&Value, T>(place.value()).map_err(|error| {
        // The rest of serde's message may quote a secret.
        let cause = error.inner().to_string();
        let cause = cause.rsplit_once(", expected ").map_or(cause.clone(), |(_, kind)| format!("it must be {kind}"));
        (error.path().to_string(), cause)
    })
}
