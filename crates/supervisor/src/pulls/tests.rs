//! Everything but the watches, with the objects given by hand.

mod files;
mod mock;
mod serving;

use garboard_api::config::ImageMirrors;
use garboard_cluster::cache::Key;
use garboard_images::registry::Access;
use garboard_pki::{Authority, Key as PrivateKey};
use garboard_platform::pulls::{NAMESPACE, Observed};
use jiff::Timestamp;
use serde_json::{Value, json};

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

trait Given {
    fn by_digest(self, entry: ImageMirrors) -> Self;
    fn by_tag(self, entry: ImageMirrors) -> Self;
    fn with_auths(self, auths: Value) -> Self;
    fn with_bundle(self, name: &str, pem: &str) -> Self;
    fn settings(&self) -> Access;
}

impl Given for Observed {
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

    fn settings(&self) -> Access {
        self.access().0
    }
}
