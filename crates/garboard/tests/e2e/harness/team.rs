//! A team that builds, signs and publishes releases. Its keys are GnuPG's.

use serde_json::{Value, json};

use super::manifests::release;
use super::{BINARY, Cluster, Ran, Registry, can_run, condition};

pub struct Team<'a> {
    pub cluster: &'a Cluster,
    pub registry: Registry,
    /// More flags for `release new`.
    pub flags: String,
}

impl<'a> Team<'a> {
    /// With a registry, and the key `team`.
    pub fn new(cluster: &'a Cluster) -> Option<Self> {
        if !can_run(&["gpg", "--version"]) || !can_run(&["docker-registry", "--version"]) {
            return None;
        }
        let team = Self { cluster, registry: Registry::start(cluster), flags: String::new() };
        team.make_key("team", "ed25519 sign never");
        Some(team)
    }

    /// Runs a script in which `gpg` has a home of its own and asks nothing, and `garboard` is the binary.
    pub fn sh(&self, script: &str) -> Ran {
        // GnuPG's agent ends when the scratch folder is removed.
        self.cluster.sh(&format!(
            "export GNUPGHOME=$PWD/gnupg XDG_CACHE_HOME=$PWD/cache; mkdir -p -m 700 gnupg
             gpg() {{ command gpg --batch --yes --pinentry-mode loopback --passphrase '' \"$@\"; }}
             garboard() {{ '{BINARY}' \"$@\"; }}\n{script}"
        ))
    }

    /// Writes `NAME.pub` and `NAME.key`. `kind` is an algorithm, a usage and an expiry.
    pub fn make_key(&self, name: &str, kind: &str) {
        self.sh(&format!("gpg --quick-generate-key {name} {kind}")).ok();
        self.export(name);
    }

    pub fn export(&self, name: &str) {
        self.sh(&format!("gpg -a --export ={name} > {name}.pub; gpg -a --export-secret-keys ={name} > {name}.key"))
            .ok();
    }

    /// Pushes a release that trusts the key `team`, and gives its pull spec.
    pub fn publish(&self, version: &str, objects: &[(&str, Value)], images: &[(&str, &str)]) -> String {
        release(version, objects)
            .iter()
            .for_each(|(name, content)| self.cluster.write(format!("{version}/{name}"), content));
        let tags =
            images.iter().map(|(name, image)| json!({"name": name, "from": {"kind": "DockerImage", "name": image}}));
        let table =
            json!({"kind": "ImageStream", "metadata": {"name": version}, "spec": {"tags": Value::from_iter(tags)}});
        self.cluster.write(format!("{version}/release/release-manifests/image-references"), table.to_string());
        self.push(&format!("{version}/release"), version)
    }

    /// The same, for a release that is in a folder.
    pub fn push(&self, folder: &str, version: &str) -> String {
        let (image, flags) = (format!("{}/release:{version}", self.registry.address), &self.flags);
        let new = format!("garboard release new --from-release '{folder}' --name {version} --verify-with team.pub");
        self.sh(&format!("{new} --to-image {image} {flags}")).ok();
        self.sh(&format!("garboard release sign {image} --key team.key -o json")).json()["image"]
            .as_str()
            .unwrap()
            .into()
    }

    /// Gives the cluster a signature.
    pub fn sign(&self, image: &str, key: &str) {
        self.sh(&format!("garboard release sign {image} --key {key}.key | oc apply -f -")).ok();
    }
}

impl Cluster {
    /// Asks for an update, as an administrator would.
    #[track_caller]
    pub fn upgrade_to(&self, image: &str, flags: &str) {
        self.oc(&format!("adm upgrade --allow-explicit-upgrade --to-image {image}{flags}")).ok();
    }

    /// ClusterVersion, once that condition of it holds `part` in any field.
    #[track_caller]
    pub fn await_condition(&self, type_: &str, part: &str) -> Value {
        self.await_object("clusterversion version", |version| condition(version, type_).to_string().contains(part))
    }

    #[track_caller]
    pub fn await_version(&self, version: &str) -> Value {
        self.await_condition("Progressing", &format!("\"Cluster version is {version}\""))
    }
}
