//! The etcd that guests may share. Each has a user and a prefix, both named by its HostedCluster's UID.
//!
//! A *tenancy* is a ConfigMap that asks for those. The steward, beside etcd, answers in an annotation, and holds a
//! finalizer until it has purged them.

use garboard_api::hypershift::HostedCluster;
use garboard_cloud::object::{Volume, digest};
use garboard_release::Release;
use serde_json::{Value, json};

use crate::component::{CONFIG, Component, SECRETS, Surroundings, container};
use crate::components::etcd;
use crate::credentials::{ETCD, Holder, Keyring, Life, Mint, Pair, client, server};
use crate::isolation::{self, Access};
use crate::object::{Id, Kind, Live, Object, Place};
use crate::release::{self, Pinned};
use crate::rollout::Standing;
use crate::site::Site;
use crate::{Fault, NAMESPACE};

/// Where it runs.
pub const PLACE: Place<'static> = Place { namespace: NAMESPACE, owner: "shared" };
/// Where it answers clients.
pub const PORT: u16 = 2379;
/// What the name of a tenancy starts with. The UID follows.
pub const TENANCY: &str = "tenant-";
/// On a tenancy whose user and prefix exist.
pub const GRANTED: &str = "hosted.garboard.internal/granted";
/// On a tenancy whose cluster is being deleted. Without it, deleting a tenancy purges nothing.
pub const PURGE: &str = "hosted.garboard.internal/purge";
/// On a tenancy whose data may exist.
pub const FINALIZER: &str = "hosted.garboard.internal/etcd";

/// Whether a cluster's data is there.
pub fn is_tenant(cluster: &HostedCluster) -> bool {
    let managed = cluster.spec.etcd.as_ref().and_then(|etcd| etcd.managed.as_ref());
    managed.is_some_and(|managed| managed.extra.get("shared") == Some(&Value::Bool(true)))
}

/// What all keys of the cluster with this UID start with.
pub fn prefix(uid: &str) -> String {
    format!("/{uid}/")
}

pub(crate) fn host() -> String {
    format!("etcd-client.{NAMESPACE}.svc")
}

pub(crate) fn tenancy_id(uid: &str) -> Id {
    PLACE.id(Kind::CONFIG_MAP, &format!("{TENANCY}{uid}"))
}

/// Empty until it is stored.
pub(crate) fn authority(live: &Live) -> Pair {
    let file = |key| live.text(&PLACE.id(Kind::SECRET, ETCD), key).unwrap_or_default();
    Pair { certificate: file("ca.crt"), key: file("ca.key") }
}

/// How etcd is doing for one tenant.
pub(crate) fn standing(uid: &str, live: &Live) -> Standing {
    let id = PLACE.id(Kind::STATEFUL_SET, "etcd");
    let is_granted = live.get(&tenancy_id(uid))["metadata"]["annotations"][GRANTED] == "true";
    let whole = Standing::of(&id, live.get(&id));
    Standing {
        is_available: whole.is_available && is_granted,
        is_rolled_out: whole.is_rolled_out && is_granted,
        lets_others_go: whole.is_rolled_out && is_granted,
        ..whole
    }
}

/// Its objects, and the tenancy of `uid`. They are the same for every tenant, so its images are the platform release's.
pub(crate) fn plan(uid: &str, site: &Site, live: &Live, mint: &dyn Mint) -> Result<(Vec<Object>, Standing), Fault> {
    let unusable = |cause: String| Fault::new("ValidHostedControlPlaneConfiguration", "SharedEtcdUnavailable", cause);
    let Pinned { version, images, .. } = Pinned::of_site(site)?;
    let table = Release::of_images(version, images);
    let [etcd_image, garboard] =
        [release::ETCD, release::GARBOARD].map(|name| table.image_for(name).map_err(|it| unusable(it.to_string())));
    let ring = credentials(live, mint).map_err(unusable)?;

    let (management, kubeconfig) = isolation::management_kubeconfig();
    let steward = container("steward", &garboard?, &["etcd-steward-tls", "etcd-password"])
        .command(["/usr/bin/garboard", "run", "etcd-steward"])
        .command([
            format!("--management-kubeconfig={CONFIG}/{management}"),
            format!("--authority={CONFIG}/ca.crt"),
            format!("--identity={SECRETS}/etcd-steward-tls"),
            format!("--password={SECRETS}/etcd-password/password"),
        ])
        .mount(&Volume::config_map("config", "etcd-config", &[]), CONFIG)
        .requests("1m", "16Mi");
    let mut etcd =
        etcd::cluster(&etcd_image?, NAMESPACE, 1, ring.bundle(&[ETCD]), "etcd-root-tls", etcd::claim(None, "8Gi"));
    etcd.containers.push(steward);
    etcd.files.iter_mut().for_each(|(_, files)| files.push((management, kubeconfig.clone())));
    let etcd = Component { access: Access::Management(&[("", "configmaps", &["list", "watch", "patch"])]), ..etcd };

    let mut objects = vec![isolation::shared_policy(PLACE)];
    objects.extend(etcd::services(PLACE));
    objects.extend(ring.secrets.clone());
    objects.extend(etcd.objects(Surroundings { place: PLACE, cluster: None, secrets: &ring.secrets, live }));
    objects.push(Place { owner: uid, ..PLACE }.object(Kind::CONFIG_MAP, &tenancy_id(uid).name, json!({})).aside());
    Ok((objects, standing(uid, live)))
}

fn credentials<'a>(live: &'a Live, mint: &'a dyn Mint) -> Result<Keyring<'a>, String> {
    let mut ring = Keyring::new(mint, PLACE, live, Life::default());
    ring.add_authority(ETCD)?;
    ring.add_leaf("etcd-server-tls", &Holder { is_client: true, ..server("etcd", [&host(), "127.0.0.1"]) }, ETCD)?;
    ring.add_leaf("etcd-root-tls", &client("root", None), ETCD)?;
    // etcd's JSON gateway refuses a certificate that names a user, and takes a password instead.
    ring.add_leaf("etcd-steward-tls", &client("", Some("steward")), ETCD)?;
    let stored = live.text(&PLACE.id(Kind::SECRET, "etcd-password"), "password");
    let password = stored.unwrap_or_else(|| digest(&ring.authority(ETCD).key.into()));
    ring.secrets.push(PLACE.secret("etcd-password", [("password", password)]));
    Ok(ring)
}
