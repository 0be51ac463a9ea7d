//! A real registry on the loopback interface of a cluster's host.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Background, Cluster, eventually};

pub struct Registry {
    /// `127.0.0.1:PORT`.
    pub address: String,
    storage: PathBuf,
    _server: Background,
}

impl Registry {
    /// The user `me`, with the password `swordfish`.
    pub const HTPASSWD: &str = "me:$2b$04$abcdefghijklmnopqrstuugIEnm3ZbWF6xb2GcoE3L1CoGJFMKtu.\n";

    pub fn start(cluster: &Cluster) -> Self {
        Self::start_with(cluster, json!({}))
    }

    /// `settings` are laid over the registry's configuration. Paths in them are from the scratch folder.
    pub fn start_with(cluster: &Cluster, settings: Value) -> Self {
        let storage = tempfile::Builder::new().prefix("registry-").tempdir_in(&cluster.scratch).unwrap().keep();
        let mut config = json!({"version": "0.1", "storage": {"filesystem": {"rootdirectory": storage}}, "http": {"addr": "127.0.0.1:0"}});
        json_patch::merge(&mut config, &settings);
        std::fs::write(storage.join("config.json"), config.to_string()).unwrap();
        let folder = storage.display();
        let _server = cluster.background(&format!("docker-registry serve {folder}/config.json > {folder}/log 2>&1"));
        let port = || {
            let log = std::fs::read_to_string(storage.join("log")).ok()?;
            Some(log.split_once("listening on 127.0.0.1:")?.1.split_once(['"', ','])?.0.to_owned())
        };
        Self { address: format!("127.0.0.1:{}", eventually(port, Option::is_some).unwrap()), storage, _server }
    }

    pub fn storage(&self) -> &Path {
        &self.storage
    }

    /// Changes one byte of the last layer of `REPOSITORY:TAG`.
    pub fn corrupt_layer_of(&self, image: &str) {
        let (root, (repository, tag)) = (self.storage.join("docker/registry/v2"), image.split_once(':').unwrap());
        let blob = |digest: &str| root.join(format!("blobs/sha256/{}/{}/data", &digest[7..9], &digest[7..]));
        let link = root.join(format!("repositories/{repository}/_manifests/tags/{tag}/current/link"));
        let manifest = std::fs::read(blob(&std::fs::read_to_string(link).unwrap())).unwrap();
        let manifest: Value = serde_json::from_slice(&manifest).unwrap();
        let layer = blob(manifest["layers"].as_array().unwrap().last().unwrap()["digest"].as_str().unwrap());
        let mut bytes = std::fs::read(&layer).unwrap();
        let middle = bytes.len() / 2;
        bytes[middle] ^= 1;
        std::fs::write(layer, bytes).unwrap();
    }
}
