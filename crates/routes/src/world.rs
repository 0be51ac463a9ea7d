//! All that the router has read, and what it makes of that.

use std::collections::BTreeMap;

use garboard_api::route::{Route, RouteIngress};

use crate::endpoints::{Services, Slice};
use crate::haproxy::{self, Files, Settings};
use crate::{Entry, Key, Rejection, claims, host_of};

/// What is read of a Route.
#[derive(PartialEq)]
pub struct Seen {
    /// Its resource version.
    pub version: String,
    /// The host that its status names.
    pub host: String,
    /// What it means, or why it cannot be served.
    pub entry: Result<Entry, Rejection>,
    /// What routers have said of it.
    pub ingress: Vec<RouteIngress>,
}

impl Seen {
    /// For a router whose own hosts are under `domain`. Nothing for a Route that was never stored.
    pub fn read(route: Route, domain: &str) -> Option<Self> {
        let version = route.metadata.resource_version.clone()?;
        let (host, entry) = (host_of(&route, domain), Entry::read(&route, domain));
        Some(Self { version, host, entry, ingress: route.status.unwrap_or_default().ingress })
    }
}

/// All that the router reads of a cluster.
#[derive(Default)]
pub struct World {
    /// Every Route.
    pub routes: BTreeMap<Key, Seen>,
    /// Every EndpointSlice.
    pub slices: BTreeMap<Key, Slice>,
    /// The service CA's bundle, under the name of its one ConfigMap.
    pub service_authority: BTreeMap<Key, String>,
}

/// The version of each Route that HAProxy has been configured for, and why it was left out if it was.
pub type Verdicts = BTreeMap<Key, (String, Option<Rejection>)>;

/// HAProxy's files, and each Route's verdict. `vetted` has HAProxy's own verdicts, by [`Entry::doubt`].
///
/// A Route that has come since the vetting waits for the next pass. Verdicts that no Route needs are forgotten.
pub fn plan(world: &World, settings: &Settings, vetted: &mut BTreeMap<String, Option<Rejection>>) -> (Files, Verdicts) {
    let (mut verdicts, mut sound, before) = (Verdicts::new(), Vec::new(), std::mem::take(vetted));
    for (key, Seen { version, entry, .. }) in &world.routes {
        let rejection = match entry.as_ref().map(|entry| entry.doubt.as_ref().map(|doubt| before.get_key_value(doubt)))
        {
            Err(rejection) => Some(rejection.clone()),
            Ok(None) => None,
            Ok(Some(None)) => continue,
            Ok(Some(Some((doubt, verdict)))) => vetted.entry(doubt.clone()).or_insert_with(|| verdict.clone()).clone(),
        };
        sound.extend(entry.iter().filter(|_| rejection.is_none()));
        verdicts.insert(key.clone(), (version.clone(), rejection));
    }
    let ((served, rejected), services) = (claims::settle(sound), Services::new(&world.slices));
    for (key, rejection) in rejected {
        verdicts.entry(key.clone()).and_modify(|(_, verdict)| *verdict = Some(rejection));
    }
    (haproxy::files(settings, &served, |entry| services.servers(entry)), verdicts)
}
