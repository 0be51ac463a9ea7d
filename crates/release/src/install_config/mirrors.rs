//! Registry mirrors. Published configs often hold placeholders here, so a bad name costs only its entry.

use std::collections::BTreeSet;

use garboard_api::names::is_path_component;
use serde::Deserialize;

use super::dns::is_label;
use super::field::{Fault, Field};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Written {
    image_digest_sources: Vec<Mirror>,
    image_content_sources: Vec<Mirror>,
}

#[derive(Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Mirror {
    pub source: String,
    pub mirrors: Vec<String>,
    pub source_policy: Option<String>,
}

impl Written {
    pub(super) fn check(self, warnings: &mut Vec<Fault>) -> Vec<Mirror> {
        let lists =
            [("imageDigestSources", self.image_digest_sources), ("imageContentSources", self.image_content_sources)];
        let mut usable = Vec::new();
        for (key, entries) in lists {
            for (index, entry) in entries.into_iter().enumerate() {
                usable.extend(entry.check(&Field::of(key).index(index), warnings));
            }
        }
        usable
    }
}

impl Mirror {
    fn check(mut self, field: &Field, warnings: &mut Vec<Fault>) -> Option<Self> {
        let left_out = |field: Field| {
            field.fault("not a repository, so it is left out; write one such as registry.example.com:8443/team/app")
        };
        let is_wildcard = self.source.strip_prefix("*.").is_some_and(|domain| domain.split('.').all(is_label));
        if !is_wildcard && !is_repository(&self.source) {
            warnings.push(left_out(field.key("source")));
            return None;
        }
        let mut seen = BTreeSet::new();
        for (index, mirror) in std::mem::take(&mut self.mirrors).into_iter().enumerate() {
            if !is_repository(&mirror) {
                warnings.push(left_out(field.key("mirrors").index(index)));
            } else if seen.insert(mirror.clone()) {
                self.mirrors.push(mirror);
            }
        }
        (!self.mirrors.is_empty()).then_some(self)
    }
}

/// `host[:port][/path]`, as ImageDigestMirrorSet requires: no scheme, tag or digest.
fn is_repository(text: &str) -> bool {
    let mut parts = text.split('/');
    let registry = parts.next().unwrap_or_default();
    let (host, port) = registry.split_once(':').unwrap_or((registry, "443"));
    let is_port = !port.is_empty() && port.bytes().all(|digit| digit.is_ascii_digit());
    host.split('.').all(is_label) && is_port && parts.all(is_path_component)
}
