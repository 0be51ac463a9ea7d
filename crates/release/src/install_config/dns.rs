//! The cluster's name and domain.

use serde::Deserialize;
use uuid::Uuid;

use super::field::{Fault, Field};

const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 253;

/// Every name under `.localhost` is this machine.
const LOCAL_BASE_DOMAIN: &str = "garboard.localhost";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Written {
    metadata: Metadata,
    base_domain: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
}

#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Domain {
    pub name: String,
    pub base: String,
}

impl Written {
    pub(super) fn check(self) -> Result<Domain, Fault> {
        let base = self.base_domain.strip_suffix('.').unwrap_or(&self.base_domain).to_owned();
        let domain = Domain { name: self.metadata.name, base };
        for (field, text, example) in
            [("metadata.name", &domain.name, "my-cluster"), ("baseDomain", &domain.base, "example.com")]
        {
            if text.is_empty() {
                return Err(Field::of(field).fault(format!("missing; set it to a name such as {example}")));
            }
            if !text.split('.').all(is_label) || text.contains(char::is_uppercase) {
                let rule =
                    format!("use lower-case letters, digits and inner hyphens, at most {MAX_LABEL} between dots");
                return Err(Field::of(field).fault(format!("not a DNS name; {rule}")));
            }
        }
        if domain.internal_api().len() > MAX_NAME {
            return Err(Field::of("baseDomain").fault("too long for DNS once the cluster's name is added; shorten it"));
        }
        Ok(domain)
    }
}

impl Domain {
    /// A valid domain for a cluster with any name.
    pub(super) fn local(name: &str) -> Self {
        Self { name: to_label(name, MAX_LABEL), base: LOCAL_BASE_DOMAIN.to_owned() }
    }

    pub(super) fn cluster(&self) -> String {
        format!("{}.{}", self.name, self.base)
    }

    pub(super) fn internal_api(&self) -> String {
        format!("api-int.{}", self.cluster())
    }

    /// Shaped like the installer's: at most 27 characters, ending in five that cannot spell a word.
    pub(super) fn infrastructure_name(&self, cluster_id: Uuid) -> String {
        const ALPHABET: &[u8] = b"bcdfghjklmnpqrstvwxz2456789";
        let letter = |byte: &u8| char::from(ALPHABET[usize::from(*byte) % ALPHABET.len()]);
        let suffix: String = cluster_id.as_bytes().iter().rev().take(5).map(letter).collect();
        format!("{}-{suffix}", to_label(&self.name, 21))
    }
}

/// Whether `text` can stand between two dots of a host name.
pub(super) fn is_label(text: &str) -> bool {
    (1..=MAX_LABEL).contains(&text.len())
        && text.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-')
        && text.trim_matches('-') == text
}

fn to_label(text: &str, longest: usize) -> String {
    let words = text.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut label = words.collect::<Vec<_>>().join("-").to_ascii_lowercase();
    label.truncate(longest);
    if label.is_empty() { "cluster".to_owned() } else { label.trim_end_matches('-').to_owned() }
}
