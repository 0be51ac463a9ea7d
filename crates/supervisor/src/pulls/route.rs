//! Decides where a request goes.

use std::collections::HashMap;

use garboard_images::registry::{Access, PullKind, Registry, Repository};

use super::request::Request;

const MOST_REMEMBERED: usize = 4096;

/// What to do when no mirror delivers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fallback {
    /// Say so. containerd goes on to the source, with the pod's credentials.
    Decline,
    /// containerd is kept from this registry for another repository's sake, so send it there.
    Redirect,
    /// The source is on the host's loopback, which no node can reach, so read it here.
    Relay,
    /// The source must never be contacted.
    Refuse,
}

#[derive(Debug)]
pub(super) struct Route {
    pub mirrors: Vec<Repository>,
    pub fallback: Fallback,
}

/// For each source, the mirrors at which its pulls have begun, the latest first.
///
/// A request for a layer does not tell which pull it belongs to. With this, it goes where the manifest came from, and
/// does not wait for a mirror that is down or meant for the other kind of pull.
#[derive(Default)]
pub(super) struct History(HashMap<Repository, Vec<Repository>>);

impl History {
    /// Notes that a pull of `source` began at `mirror`, or at none.
    pub fn note(&mut self, source: &Repository, mirror: Option<&Repository>) {
        if self.0.len() >= MOST_REMEMBERED && !self.0.contains_key(source) {
            self.0.clear();
        }
        let mirrors = self.0.entry(source.clone()).or_default();
        mirrors.retain(|earlier| Some(earlier) != mirror);
        mirrors.splice(..0, mirror.cloned());
    }
}

pub(super) fn route(settings: &Access, history: &History, request: &Request) -> Route {
    let source = &request.repository;
    let mirrors = match request.begins {
        Some(kind) => settings.mirrors.of(source, kind),
        None => {
            let mut all = settings.mirrors.of(source, PullKind::ByDigest);
            let by_tag = settings.mirrors.of(source, PullKind::ByTag);
            all.retain(|mirror| !by_tag.contains(mirror));
            all.extend(by_tag);
            match history.0.get(source) {
                Some(used) => used.iter().filter(|mirror| all.contains(mirror)).cloned().collect(),
                None => all,
            }
        }
    };
    let fallback = if settings.mirrors.forbids(source) {
        Fallback::Refuse
    } else if source.registry().is_loopback() {
        Fallback::Relay
    } else if guards(settings, Some(source.registry())) {
        Fallback::Redirect
    } else {
        Fallback::Decline
    };
    Route { mirrors, fallback }
}

/// Whether containerd must ask only the endpoint for `registry`; `None` stands for any that no object names.
///
/// containerd knows neither paths nor wildcards, so a forbidden path guards its registry, and a wildcard all.
pub(super) fn guards(Access { mirrors, .. }: &Access, registry: Option<&Registry>) -> bool {
    mirrors.forbids_a_wildcard() || registry.is_some_and(|registry| mirrors.forbids_part_of(registry))
}
