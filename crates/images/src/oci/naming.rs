//! Decides the names of images, in the full form in which the kubelet asks for them.

use std::collections::BTreeSet;

use oci_spec::distribution::Reference;

use super::Error;
use super::digest::Digest;

/// What an archive calls an image.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Label {
    Name(String),
    /// A tag with no repository, as `skopeo copy … oci-archive:FILE:TAG` leaves.
    BareTag(String),
}

/// What is known of one image.
#[derive(Debug, Default)]
pub(super) struct Subject {
    pub labels: Vec<Label>,
    pub known_as: Vec<Digest>,
}

pub(super) fn parse(name: &str) -> Result<Reference, Error> {
    // The library's pattern takes any Unicode letter in a tag, and an upper-case host with no dot for a repository.
    let reference: Reference = name.parse().map_err(|cause| refusal(name, cause))?;
    if !name.is_ascii() || reference.repository().contains(|c: char| c.is_ascii_uppercase()) {
        return Err(refusal(name, "invalid reference format"));
    }
    Ok(reference)
}

/// A name for an image that is yet to be made.
pub(super) fn tagged(name: &str) -> Result<Reference, Error> {
    let reference = parse(name)?;
    if reference.digest().is_some() {
        return Err(refusal(name, "the digest is not known until the image is made"));
    }
    Ok(reference)
}

/// The names of each subject. `given` replaces the names of an only image, or else goes to those that have none.
pub(super) fn assign(subjects: &[Subject], given: Option<&Reference>) -> Result<Vec<Vec<Reference>>, Error> {
    let unnamed = subjects.iter().filter(|subject| subject.names().next().is_none()).count();
    if given.is_some() && subjects.len() > 1 && unnamed == 0 {
        return Err(Error::Ambiguous { problem: format!("one name was given for {} named images", subjects.len()) });
    }
    let (mut assigned, mut taken) = (Vec::new(), BTreeSet::new());
    for subject in subjects {
        let is_named = subject.names().next().is_some();
        let chosen: Result<Vec<_>, _> = match (given, subject.tags().next()) {
            (Some(given), _) if subjects.len() == 1 => Ok(vec![given.clone()]),
            _ if is_named => subject.names().map(parse).collect(),
            (Some(given), Some(_)) if unnamed > 1 => {
                subject.tags().map(|tag| parse(&format!("{}/{}:{tag}", given.registry(), given.repository()))).collect()
            }
            (Some(given), _) => Ok(vec![given.clone()]),
            (None, Some(tag)) => Err(Error::Unnamed { has: format!("only the tag {tag:?}") }),
            (None, None) => Err(Error::Unnamed { has: "no name".to_owned() }),
        };
        let names = subject.spell_out(&chosen?)?;
        if let Some(name) = names.iter().find(|name| !taken.insert(name.whole())) {
            return Err(Error::Ambiguous { problem: format!("several images would be called {name}") });
        }
        assigned.push(names);
    }
    Ok(assigned)
}

impl Subject {
    fn names(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().filter_map(|label| if let Label::Name(name) = label { Some(name.as_str()) } else { None })
    }

    fn tags(&self) -> impl Iterator<Item = &str> {
        self.labels.iter().filter_map(|label| if let Label::BareTag(tag) = label { Some(tag.as_str()) } else { None })
    }

    /// Each tag, then each repository with each digest: runtimes look up one or the other, never both at once.
    fn spell_out(&self, chosen: &[Reference]) -> Result<Vec<Reference>, Error> {
        let is_proven = |digest: &str| self.known_as.iter().any(|known| known.to_string() == digest);
        let (mut tags, mut digests) = (Vec::new(), Vec::new());
        for name in chosen {
            // Docker's format keeps no manifest, so a digest beside a tag can be neither proven nor refuted.
            let needs_proof = name.tag().is_none() || !self.known_as.is_empty();
            if needs_proof && name.digest().is_some_and(|digest| !is_proven(digest)) {
                return Err(refusal(&name.whole(), "the archive holds no manifest with that digest"));
            }
            tags.extend(
                name.tag().map(|tag| Reference::with_tag(name.registry().into(), name.repository().into(), tag.into())),
            );
            digests.extend(self.known_as.iter().map(|digest| name.clone_with_digest(digest.to_string())));
        }
        let mut seen = BTreeSet::new();
        Ok(tags.into_iter().chain(digests).filter(|name| seen.insert(name.whole())).collect())
    }
}

fn refusal(name: &str, problem: impl ToString) -> Error {
    Error::Name { name: name.to_owned(), problem: problem.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A label that begins with a colon is a bare tag.
    fn names(images: &[&[&str]], given: Option<&str>) -> Result<String, String> {
        let label =
            |text: &&str| text.strip_prefix(':').map_or(Label::Name((*text).into()), |tag| Label::BareTag(tag.into()));
        let subject = |labels: &&[&str]| Subject { labels: labels.iter().map(label).collect(), known_as: Vec::new() };
        let given = given.map(|name| parse(name).unwrap());
        let assigned =
            assign(&Vec::from_iter(images.iter().map(subject)), given.as_ref()).map_err(|error| error.to_string())?;
        let line = |names: &Vec<Reference>| Vec::from_iter(names.iter().map(Reference::whole)).join(" ");
        Ok(Vec::from_iter(assigned.iter().map(line)).join("; "))
    }

    #[test]
    fn names_are_completed_as_the_kubelet_does() {
        for (name, whole) in [
            ("web", "docker.io/library/web:latest"),
            ("team/web:V1", "docker.io/team/web:V1"),
            ("index.docker.io/web:1", "docker.io/library/web:1"),
            ("localhost/web:1", "localhost/web:1"),
            ("registry:5000/web", "registry:5000/web:latest"),
        ] {
            assert_eq!(tagged(name).unwrap().whole(), whole);
        }
        for name in ["", "Web", "Team/web", "web:é", "web:1\n", "http://a.b/web", &format!("web@{}", Digest::of(b""))]
        {
            assert!(tagged(name).is_err(), "{name}");
        }
    }

    #[test]
    fn a_given_name_goes_to_the_only_image_or_to_the_unnamed() {
        let given = Some("a.b/new:9");
        assert_eq!(names(&[&["a.b/old:1", "a.b/old:2"]], given).unwrap(), "a.b/new:9");
        assert_eq!(names(&[&["a.b/old:1"], &[":2"]], given).unwrap(), "a.b/old:1; a.b/new:9");
        assert_eq!(names(&[&[":1", ":one"], &[":2"]], given).unwrap(), "a.b/new:1 a.b/new:one; a.b/new:2");
    }

    #[test]
    fn nothing_is_guessed() {
        let pinned = format!("web@{}", Digest::of(b""));
        for (outcome, expected) in [
            (names(&[&[]], None), "no name; give it a name"),
            (names(&[&[":1.0"]], None), "only the tag \"1.0\""),
            (names(&[&[], &[]], Some("web")), "several images would be called docker.io/library/web:latest"),
            (names(&[&["a"], &["b"]], Some("web")), "one name was given for 2 named images"),
            (names(&[&[]], Some(&pinned)), "no manifest with that digest"),
        ] {
            assert!(outcome.as_ref().is_err_and(|message| message.contains(expected)), "{outcome:?}");
        }
    }
}
