//! Plans, played against a management cluster that stores what it is given.

mod isolation;
mod machines;
mod reports;
mod updates;

use garboard_api::hypershift::{HostedCluster, HostedClusterStatus, NodePool};
use garboard_cloud::apply::{Step, next_for};
use garboard_cloud::object::digest;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::credentials::{Holder, Life, Mint, Pair};
use crate::object::{Id, Kind, Live, Place};
use crate::pools::PoolRelease;
use crate::release::Pinned;
use crate::site::{Local, Site};
use crate::status::Findings;
use crate::{Fault, Plan, Plane, Settings, claim};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);
const UID: &str = "11111111-2222-3333-4444-555555555555";
const PLACE: Place<'static> = Place { namespace: "clusters-one", owner: UID };

/// Its certificates spell out what they are for.
struct Plain;

impl Mint for Plain {
    fn authority(&self, name: &str, _: Pair) -> Result<Pair, String> {
        Ok(Pair { certificate: format!("<{name}>"), key: format!("key of {name}") })
    }

    fn leaf(&self, holder: &Holder, issuer: &Pair, life: Life, _: Pair) -> Result<Pair, String> {
        Ok(Pair { certificate: format!("{holder:?} by {} for {life:?}", issuer.certificate), key: "key".into() })
    }

    fn keys(&self, _: &str) -> Result<Pair, String> {
        Ok(Pair { certificate: "public".into(), key: "private".into() })
    }
}

fn release(version: &str, more: &[&str]) -> Pinned {
    let pinned = |name: &str| format!("example.com/{name}@sha256:{}", digest(&json!([name, version])));
    let names = ["etcd", "hyperkube", "garboard", "coredns"].iter().chain(more);
    let images = names.map(|name| (name.to_string(), pinned(name))).collect();
    Pinned {
        requested: format!("example.com/release:{version}"),
        image: pinned("release"),
        version: version.parse().unwrap(),
        images,
        parts: 1,
    }
}

struct World {
    cluster: HostedCluster,
    release: Pinned,
    pools: Vec<(NodePool, PoolRelease)>,
    site: Site,
    live: Live,
}

impl World {
    /// With `fields` in place of those of a small cluster's spec.
    fn new(fields: Value) -> Self {
        let strategy = json!({"type": "NodePort", "nodePort": {"address": "192.0.2.7", "port": 30001}});
        let mut spec = json!({
            "release": {"image": "example.com/release:4.21.0"}, "pullSecret": {"name": "pull"}, "platform": {"type": "None"},
            "services": [{"service": "APIServer", "servicePublishingStrategy": strategy}],
            "clusterID": UID, "infraID": "one-11111", "controllerAvailabilityPolicy": "SingleReplica",
            "etcd": {"managementType": "Managed", "managed": {"storage": {"type": "PersistentVolume"}}},
            "networking": {"clusterNetwork": [{"cidr": "10.132.0.0/14"}], "serviceNetwork": [{"cidr": "172.31.0.0/16"}]},
        });
        spec.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        let cluster = json!({"metadata": {"namespace": "clusters", "name": "one", "uid": UID}, "spec": spec});
        let (networks, own) =
            (["10.128.0.0/14", "172.30.0.0/16", "10.9.0.2/32"].map(|it| it.parse().unwrap()), release("4.21.9", &[]));
        let local = Local { version: own.version, images: own.images, hub: "10.9.0.2".parse().unwrap() };
        let site = Site {
            networks: networks[..2].into(),
            api_servers: networks[2..].into(),
            local: Some(local),
            ..Site::default()
        };
        let (cluster, release) = (serde_json::from_value(cluster).unwrap(), release("4.21.0", &[]));
        let mut world = Self { cluster, release, pools: Vec::new(), site, live: Live::default() };
        world.put_secret("pull", &[(".dockerconfigjson", r#"{"auths":{}}"#)]);
        world
    }

    fn put_secret(&mut self, name: &str, files: &[(&str, &str)]) {
        let secret = Place { namespace: "clusters", owner: "a user" }.secret(name, files.iter().copied());
        self.live.0.insert(secret.id, secret.body);
    }

    fn annotate(&mut self, name: &str, value: &str) {
        self.cluster
            .metadata
            .annotations
            .get_or_insert_default()
            .insert(format!("hypershift.openshift.io/{name}"), value.into());
    }

    fn settings(&self) -> Result<Settings<'_>, Fault> {
        Settings::check(&self.cluster, &self.live)
    }

    fn plan(&self) -> Result<Plan, Fault> {
        let Self { release, pools, site, live, .. } = self;
        crate::plan(&Plane { settings: &self.settings()?, place: PLACE, release, pools, site, live, now: NOW }, &Plain)
    }

    /// Writes until there is nothing more, and gives what was written. A changed workload has yet to roll out.
    fn write(&mut self) -> Vec<Id> {
        let mut written = Vec::new();
        loop {
            let (plan, before) = (self.plan().unwrap(), written.len());
            for object in plan.write {
                let mut stored = match next_for(object.body(), self.live.0.get(&object.id)) {
                    Step::Rest => continue,
                    Step::Update(updated) => updated,
                    _ => object.body,
                };
                let status = &self.live.get(&object.id)["status"];
                stored["status"] = json!({"availableReplicas": status["availableReplicas"], "guest": status["guest"]});
                self.live.0.insert(object.id.clone(), stored);
                written.push(object.id);
            }
            if written.len() == before {
                plan.stale.iter().for_each(|id| drop(self.live.0.remove(id)));
                return written;
            }
        }
    }

    /// Writes and rolls out in turn, and gives the workloads of each wave.
    fn settle(&mut self) -> Vec<String> {
        let mut waves = Vec::new();
        loop {
            let wave = Vec::from_iter(self.write().into_iter().filter(|id| id.kind.is_workload()));
            for id in &wave {
                let workload = self.live.0.get_mut(id).unwrap();
                let count = workload["spec"]["replicas"].clone();
                workload["status"] = json!({"replicas": count, "updatedReplicas": count, "availableReplicas": count});
            }
            if wave.is_empty() {
                return waves;
            }
            waves.push(Vec::from_iter(wave.into_iter().map(|id| id.name)).join(" "));
        }
    }

    fn settled(fields: Value) -> Self {
        let mut world = Self::new(fields);
        world.settle();
        world.live.0.get_mut(&PLACE.id(Kind::CONTROL_PLANE, "one")).unwrap()["status"]["guest"] =
            json!({"releaseImage": ""});
        world
    }

    fn get(&self, kind: Kind, name: &str) -> &Value {
        self.live.get(&PLACE.id(kind, name))
    }

    fn workloads(&self) -> Vec<(&str, &Value)> {
        self.live
            .of(PLACE)
            .filter(|(id, _)| id.kind.is_workload())
            .map(|(id, it)| (id.name.as_str(), &it["spec"]["template"]))
            .collect()
    }

    fn status(&self) -> HostedClusterStatus {
        let (plan, Self { cluster, live, release, .. }) = (self.plan(), self);
        let (plan, fault, release) = (plan.as_ref().ok(), plan.as_ref().err(), Some(release));
        Findings {
            cluster,
            place: PLACE,
            live,
            release,
            is_reading_release: false,
            plan,
            fault,
            failure: None,
            unreachable: None,
            now: NOW,
        }
        .status()
    }
}

#[test]
fn names_that_flatten_alike_have_a_namespace_each_to_fall_back_on() {
    let names = |namespace: &str, name: &str, uid: &str| {
        let mut cluster = World::new(json!({})).cluster;
        cluster.metadata = serde_json::from_value(json!({"namespace": namespace, "name": name, "uid": uid})).unwrap();
        claim::namespaces(&cluster)
    };
    assert_eq!(names("a-b", "c", "aaaaaaaa-1"), ["a-b-c", "a-b-c-aaaaaaaa"]);
    assert_eq!(names("a", "b.c", "bbbbbbbb-1"), ["a-b-c", "a-b-c-bbbbbbbb"]);
    assert_eq!(names("kube", "system", "cccccccc-1"), ["hosted-kube-system-cccccccc"]);
    assert_eq!(names("a", &"x".repeat(70), "dddddddd-1"), [format!("a-{}-dddddddd", "x".repeat(52))]);
}

#[test]
fn a_kept_namespace_goes_only_to_a_cluster_that_can_use_its_volumes() {
    let kept = claim::namespace(&World::new(json!({})).cluster, "clusters-one");
    let restoring = json!({"managementType": "Managed", "managed": {"storage": {"type": "PersistentVolume", "restoreSnapshotURL": ["x"]}}});
    let specs = [json!({}), json!({"controllerAvailabilityPolicy": "HighlyAvailable"}), json!({"etcd": restoring})];
    assert_eq!(specs.map(|fields| claim::may_adopt(&World::new(fields).cluster, kept.body())), [true, false, false]);
}

#[test]
fn what_cannot_be_hosted_is_refused_under_its_condition() {
    let route = json!([{"service": "APIServer", "servicePublishingStrategy": {"type": "Route"}}]);
    let overlapping = json!({"clusterNetwork": [{"cidr": "10.0.0.0/8"}], "serviceNetwork": [{"cidr": "10.1.0.0/16"}]});
    let shared =
        json!({"managementType": "Managed", "managed": {"shared": true, "storage": {"type": "PersistentVolume"}}});
    for (fields, condition, cause) in [
        (json!({"networking": overlapping}), "ValidConfiguration", "10.1.0.0/16 overlaps 10.0.0.0/8"),
        (json!({"services": route}), "ValidConfiguration", "NodePort or LoadBalancer"),
        (
            json!({"etcd": shared, "controllerAvailabilityPolicy": "HighlyAvailable"}),
            "ValidConfiguration",
            "one member",
        ),
        (json!({"additionalTrustBundle": {"name": "later"}}), "ValidConfiguration", "ConfigMap clusters/later"),
        (json!({"pullSecret": {"name": "none"}}), "ValidReleaseImage", "Secret clusters/none"),
        (json!({"platform": {"type": "KubeVirt"}}), "SupportedHostedCluster", "KubeVirt"),
        (json!({"platform": {"type": "AWS"}}), "PlatformCredentialsFound", "one-cloud-config"),
    ] {
        let fault = World::new(fields).plan().err().unwrap();
        assert!(fault.condition == condition && fault.message.contains(cause), "{fault:?}");
    }
}

#[test]
fn a_secret_that_is_somebody_elses_is_not_overwritten() {
    let mut world = World::settled(json!({}));
    world.put_secret("one-admin-kubeconfig", &[("kubeconfig", "theirs")]);
    assert!(world.plan().err().unwrap().message.contains("Secret clusters/one-admin-kubeconfig is in the way"));
}
