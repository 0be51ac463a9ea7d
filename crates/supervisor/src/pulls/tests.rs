//! Everything but the watches, with the objects given by hand.

mod files;
mod mock;
mod serving;

use garboard_api::config::ImageMirrors;
use garboard_cluster::cache::Key;
use garboard_pki::{Authority, Key as PrivateKey};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::settings::{NAMESPACE, Observed, Settings};

fn key(name: &str) -> Key {
    (NAMESPACE.into(), name.into())
}

fn allow(source: &str, mirrors: &[&str]) -> ImageMirrors {
    let mirrors = mirrors.iter().map(|mirror| mirror.to_string()).collect();
    ImageMirrors { source: source.into(), mirrors, ..ImageMirrors::default() }
}

fn never(source: &str, mirrors: &[&str]) -> ImageMirrors {
    ImageMirrors { mirror_source_policy: Some("NeverContactSource".into()), ..allow(source, mirrors) }
}

fn authority(name: &str) -> Authority {
    Authority::new(name, PrivateKey::read_or_generate("").unwrap(), "", Timestamp::now()).unwrap()
}

impl Observed {
    fn by_digest(mut self, entry: ImageMirrors) -> Self {
        self.digest_sets.insert(key(&format!("set-{}", self.digest_sets.len())), Ok(vec![entry]));
        self
    }

    fn by_tag(mut self, entry: ImageMirrors) -> Self {
        self.tag_sets.insert(key(&format!("set-{}", self.tag_sets.len())), Ok(vec![entry]));
        self
    }

    fn with_auths(mut self, auths: Value) -> Self {
        self.pull_secret.insert(key("pull-secret"), json!({ "auths": auths }).to_string().into_bytes());
        self
    }

    fn with_bundle(mut self, name: &str, pem: &str) -> Self {
        self.bundles.insert(key(name), pem.into());
        self
    }

    fn settings(&self) -> Settings {
        Settings::read(self).0
    }
}
