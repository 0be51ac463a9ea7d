//! Replaces placeholders in a manifest's text, so that its comments and its line numbers survive.

use std::collections::{BTreeMap, BTreeSet};

use garboard_api::yaml;
use semver::{BuildMetadata, Version};

use crate::{File, LoadError, Records, Table};

const SNAPSHOT: &str = "0.0.1-snapshot";
/// An annotation of an entry: `NAME=VERSION,…`.
const VERSIONS: &str = "io.openshift.build.versions";

pub(super) struct Rewriter<'a> {
    records: &'a Records,
    /// The pinned image for each other way in which an entry has been written.
    spellings: BTreeMap<&'a str, &'a str>,
    versions: &'a BTreeMap<String, Version>,
}

impl<'a> Rewriter<'a> {
    /// `spellings` are entries' names, each with a pull spec that stands for that entry.
    pub fn new(
        records: &'a Records,
        spellings: impl Iterator<Item = (&'a String, &'a String)>,
        versions: &'a BTreeMap<String, Version>,
    ) -> Self {
        // Entries may share an image. While one of them keeps it, there is no telling which a manifest meant.
        let is_listed = |image: &str| records.images.values().any(|entry| entry.image == image);
        let spellings = spellings.filter(|(_, written)| !is_listed(written));
        let spellings = spellings.filter_map(|(name, written)| Some((&**written, &*records.images.get(name)?.image)));
        Self { records, spellings: spellings.collect(), versions }
    }

    /// A file of the base release, with the images that have moved.
    pub fn inherited(&self, file: &File) -> Result<Vec<u8>, LoadError> {
        Ok(replace_references(&text(file)?, |word| self.spellings.get(word).copied()).into())
    }

    /// A component's file. `placeholders` are its own names for the release's images.
    pub fn fresh(&self, file: &File, placeholders: &Table) -> Result<Vec<u8>, LoadError> {
        let pinned =
            placeholders.iter().filter_map(|(name, own)| Some((&*own.image, &*self.records.images.get(name)?.image)));
        let pinned: BTreeMap<&str, &str> = pinned.collect();
        let replace = |word: &str| {
            // A placeholder stands for its repository with any tag or digest.
            let bare = word.split('@').next().unwrap_or(word);
            let repository = bare.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(bare, |(name, _)| name);
            let found = pinned.get(word).or_else(|| self.spellings.get(word));
            found.or_else(|| pinned.get(bare)).or_else(|| pinned.get(repository)).copied()
        };
        let text = replace_references(&text(file)?, replace);
        let versions = replace_versions(&text, |suffix| self.version(suffix, placeholders));
        versions.map(Vec::from).map_err(|(line, message)| LoadError::new(&file.name, Some(line), message))
    }

    /// Those of `placeholders` that stand for no image of the release.
    pub fn unmet(&self, placeholders: &Table) -> Vec<String> {
        let unmet = placeholders.iter().filter(|(name, _)| !self.records.images.contains_key(*name));
        unmet.map(|(_, own)| own.image.clone()).collect()
    }

    /// What the snapshot version with this suffix becomes, if it is a placeholder at all.
    fn version(&self, suffix: &str, placeholders: &Table) -> Result<Option<String>, String> {
        if suffix.is_empty() {
            return Ok(Some(Version { build: BuildMetadata::EMPTY, ..self.records.version.clone() }.to_string()));
        }
        let Some(name) = suffix.strip_prefix('-') else { return Ok(None) };
        let labels = placeholders.keys().filter_map(|entry| self.records.images.get(entry)?.annotations.get(VERSIONS));
        let pairs = labels.flat_map(|label| label.split(',')).filter_map(|pair| pair.trim().split_once('='));
        // A label is a stranger's text, and anything but a version could break out of the manifest's syntax.
        let found: BTreeSet<_> =
            pairs.filter(|(key, _)| *key == name).filter_map(|(_, it)| Version::parse(it).ok()).collect();
        match (found.len(), found.first().or(self.versions.get(name))) {
            (2.., _) => Err(format!("its images disagree on the version of {name:?}; rebuild them with one")),
            (_, Some(version)) => Ok(Some(version.to_string())),
            (_, None) => Err(format!("the version of {name:?} is unknown; add --component-versions {name}=VERSION")),
        }
    }
}

/// In UTF-8 with plain line ends, which is all that `oc` reads.
fn text(file: &File) -> Result<String, LoadError> {
    let text = yaml::text(&file.bytes);
    if text.as_ref().is_none_or(|text| text.contains(char::REPLACEMENT_CHARACTER)) {
        // The reader names the line, unless the stray bytes are only in comments.
        file.documents()?;
    }
    Ok(text.unwrap_or_default())
}

pub(super) fn is_in_reference(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || "._-/:@".contains(letter)
}

/// Whether it could as well be an ordinary word, like `postgres`.
pub(super) fn is_bare(reference: &str) -> bool {
    !reference.contains(['/', ':'])
}

/// Replaces whole references, and never the start or the end of a longer one.
fn replace_references<'a>(text: &str, replace: impl Fn(&str) -> Option<&'a str>) -> String {
    let mut output = String::with_capacity(text.len());
    for piece in text.split_inclusive(|letter| !is_in_reference(letter)) {
        let word = piece.trim_end_matches(|letter| !is_in_reference(letter));
        let (scheme, reference) = word.split_at(word.find("://").map_or(0, |at| at + 3));
        let key = output.trim_end_matches([' ', '"', '\'', ':']);
        let may_be_image = !is_bare(reference) || (key.ends_with("image") && output[key.len()..].contains(':'));
        // What ends in a colon is a key.
        let replacement =
            Some(reference).filter(|it| may_be_image && !it.is_empty() && !it.ends_with(':')).and_then(&replace);
        output.extend([scheme, replacement.unwrap_or(reference), &piece[word.len()..]]);
    }
    output
}

/// The error has a line.
fn replace_versions(
    text: &str,
    version: impl Fn(&str) -> Result<Option<String>, String>,
) -> Result<String, (usize, String)> {
    let (mut output, mut done) = (String::with_capacity(text.len()), 0);
    for (at, _) in text.match_indices(SNAPSHOT) {
        if at < done || text[..at].ends_with(|letter: char| letter.is_ascii_alphanumeric() || letter == '_') {
            continue;
        }
        let rest = &text[at + SNAPSHOT.len()..];
        let suffix = rest.split(|letter| !matches!(letter, 'a'..='z' | '0'..='9' | '-')).next().unwrap_or_default();
        if let Some(version) = version(suffix).map_err(|cause| (text[..at].matches('\n').count() + 1, cause))? {
            output.extend([&text[done..at], &version]);
            done = at + SNAPSHOT.len() + suffix.len();
        }
    }
    Ok(output + &text[done..])
}
