//! From a checked cluster to the objects that it should have.

use garboard_api::hypershift::{HostedCluster, NodePool};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::component::{PULL_SECRET, Surroundings};
use crate::credentials::{self, ADMIN, CUSTOM_ADMIN, DEVELOPER, Mint};
use crate::handoff::{self, CLOUD_KEY};
use crate::object::{Id, Kind, Live, Object, Place};
use crate::pools::PoolRelease;
use crate::release::Pinned;
use crate::rollout::{Rollout, Standing};
use crate::settings::{PULL_SECRET_KEY, SSH_KEY};
use crate::site::Site;
use crate::{Fault, Settings, claim, components, isolation, publishing, shared, status};

/// What a plan is made from.
#[derive(Clone, Copy)]
pub struct Plane<'a> {
    /// The cluster.
    pub settings: &'a Settings<'a>,
    /// Its control plane's namespace.
    pub place: Place<'a>,
    /// The release that it is to run.
    pub release: &'a Pinned,
    /// Its NodePools, each with what is known of its release.
    pub pools: &'a [(NodePool, PoolRelease)],
    /// The management cluster.
    pub site: &'a Site,
    /// All of `place`, the objects [outside](Self::outside) it, and for a tenant all of the [shared](shared::PLACE) one.
    pub live: &'a Live,
    /// The time.
    pub now: Timestamp,
}

impl Plane<'_> {
    /// The objects outside its namespace that a plan reads or writes.
    pub fn outside(cluster: &HostedCluster) -> Vec<Id> {
        let ((namespace, name), uid) = (claim::key(cluster), claim::uid(cluster));
        let mut ids = Settings::references(cluster);
        ids.extend(
            [ADMIN, DEVELOPER, CUSTOM_ADMIN]
                .map(|ending| Id::new(Kind::SECRET, namespace, &format!("{name}-{ending}"))),
        );
        ids.push(handoff::id(uid));
        ids.extend(shared::is_tenant(cluster).then(|| shared::tenancy_id(uid)));
        ids
    }
}

/// What to do about a plane now.
#[derive(Default)]
pub struct Plan {
    /// In the order in which to write them.
    pub write: Vec<Object>,
    /// Its objects that it no longer needs.
    pub stale: Vec<Id>,
    /// Empty until the plane is published.
    pub(crate) standings: Vec<Standing>,
}

/// Plans as far as what exists allows. Writing that may allow more.
pub fn plan(plane: &Plane<'_>, mint: &dyn Mint) -> Result<Plan, Fault> {
    let Plane { settings, place, release, site, live, .. } = *plane;
    let unminted = |cause| Fault::new("ValidHostedControlPlaneConfiguration", "CertificatesNotIssued", cause);
    let images = release.images(settings, site)?;
    // No pod may start before the policies are there.
    let mut write = vec![release.record(place), control_plane(plane)];
    write.extend(isolation::policies(place, settings, site));
    write.extend(components::services(place, settings));
    let is_installing = status::report(settings.cluster, place, live).release_image.is_none();
    let mut rollout = Rollout { is_installing, ..Rollout::default() };
    if settings.storage.is_none() {
        let (objects, standing) = shared::plan(place.owner, site, live, mint)?;
        write.extend(objects);
        rollout.standings.push(standing);
    }
    let Some(endpoint) = publishing::endpoint(settings.cluster, place, live) else {
        return Ok(Plan { write, ..Plan::default() });
    };

    let ring = credentials::issue(plane, mint, (&endpoint.host, endpoint.port)).map_err(unminted)?;
    let beside = Place { namespace: claim::key(settings.cluster).0, ..place };
    let is_anothers =
        |id: &&Id| id.namespace == beside.namespace && live.0.contains_key(id) && !live.is_of(id, place.owner);
    if let Some(id) = ring.secrets.iter().map(|secret| &secret.id).find(is_anothers) {
        return Err(Fault::invalid(format!(
            "{id} is in the way, and is not this cluster's; delete it, or use another name"
        )));
    }
    let cloud_files = cloud_files(plane);
    let mut secrets = ring.secrets.clone();
    secrets.extend(copies(settings, place));
    secrets.extend(
        cloud_files
            .as_ref()
            .map(|data| place.object(Kind::SECRET, "cloud-config", json!({ "type": "Opaque", "data": data }))),
    );
    let around = Surroundings { place, cluster: Some(settings.cluster), secrets: &secrets, live };
    for component in components::all(plane, &images, &ring, &endpoint) {
        rollout.add(&component, around, component.name == "cloud-controller-manager" && cloud_files.is_none());
    }
    let Rollout { write: workloads, mut held, standings, .. } = rollout;
    write.extend(secrets.iter().cloned().chain(workloads));
    write.extend(site.local.as_ref().map(|_| handoff::secret(plane, &ring, &endpoint)));

    held.extend(release.part_ids(place));
    let is_settled = standings.iter().all(|it| it.is_rolled_out);
    let is_stale = |(id, _): &(&Id, &Value)| {
        let may_be_mounted = !is_settled && id.kind == Kind::SECRET;
        !may_be_mounted && !held.contains(id) && write.iter().all(|wanted| wanted.id != **id)
    };
    let stale = live.of(place).chain(live.of(beside)).filter(is_stale).map(|(id, _)| id.clone()).collect();
    Ok(Plan { write, stale, standings })
}

fn control_plane(Plane { settings, place, release, .. }: &Plane<'_>) -> Object {
    let mut spec = json!(settings.cluster.spec);
    (spec["release"], spec["releaseImage"]) = (Value::Null, release.image.as_str().into());
    spec["pullSecret"] = json!({ "name": PULL_SECRET });
    place.object(Kind::CONTROL_PLANE, claim::key(settings.cluster).1, json!({ "spec": spec }))
}

/// Of the Secrets that the spec names.
fn copies(settings: &Settings<'_>, place: Place<'_>) -> Vec<Object> {
    let mut pull_secret = place.secret(PULL_SECRET, [(PULL_SECRET_KEY, &settings.pull_secret)]);
    pull_secret.body["type"] = "kubernetes.io/dockerconfigjson".into();
    let named = settings.named.iter().enumerate();
    let named = named.flat_map(|(index, it)| {
        [(format!("{index}.crt"), &it.pair.certificate), (format!("{index}.key"), &it.pair.key)]
    });
    let named = (!settings.named.is_empty()).then(|| place.secret("kas-named-certs", named));
    let ssh_key = settings.ssh_key.as_ref().map(|key| place.secret("ssh-key", [(SSH_KEY, key)]));
    [Some(pull_secret), named, ssh_key].into_iter().flatten().collect()
}

/// The data of the cloud controller's Secret. That of the local cloud comes from the supervisor.
fn cloud_files(Plane { settings, place, live, .. }: &Plane<'_>) -> Option<Value> {
    match settings.has_local_cloud() {
        true => Some(json!({ CLOUD_KEY: live.get(&handoff::id(place.owner))["data"].get(CLOUD_KEY)? })),
        false => settings.provider.map(|_| settings.cloud_files.clone()),
    }
}
