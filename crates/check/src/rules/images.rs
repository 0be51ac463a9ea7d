//! Images come from the release: the platform's pods run nothing else.

use std::collections::BTreeSet;

use garboard_release::digest_of;
use serde_json::Value;

use crate::examination::Examination;
use crate::field::{self, items, text};
use crate::inventory::Object;
use crate::template::{self, Maker};
use crate::{Origin, Rule, Severity, kinds, words};

const CLOUD: &str = "openshift-cloud-controller-manager";

/// The platform's namespaces, or with a final `-` their starts. Operators from OLM have others that start with `openshift-`.
const PLATFORM: [&str; 27] = [
    garboard_release::NAMESPACE,
    "openshift-apiserver",
    "openshift-authentication",
    "openshift-cloud-",
    "openshift-cluster-csi-drivers",
    "openshift-cluster-machine-approver",
    "openshift-cluster-node-tuning-operator",
    "openshift-cluster-samples-operator",
    "openshift-cluster-storage-operator",
    "openshift-cluster-version",
    "openshift-config-operator",
    "openshift-console",
    "openshift-controller-manager",
    "openshift-dns",
    "openshift-etcd",
    "openshift-image-registry",
    "openshift-ingress",
    "openshift-insights",
    "openshift-kube-",
    "openshift-machine-",
    "openshift-monitoring",
    "openshift-multus",
    "openshift-network-",
    "openshift-oauth-apiserver",
    "openshift-ovn-kubernetes",
    "openshift-route-controller-manager",
    "openshift-service-ca",
];

/// The digests that a release lists, and what to call that list.
struct Table(BTreeSet<String>, String);

pub struct Images {
    /// That of the cluster's release, or why there is none.
    release: Result<Table, &'static str>,
    /// The part of it that OpenShift keeps for its cloud controllers.
    cloud: Option<Table>,
    has_judged: bool,
}

impl Images {
    pub fn new(examination: &Examination) -> Self {
        let inventory = examination.inventory;
        let version = inventory.version().map(|(_, body)| body).unwrap_or_default();
        let desired = version["status"]["desired"]["version"].as_str();
        let given = inventory.releases.iter().find(|release| desired.is_none_or(|desired| desired == release.version));
        let release = match given {
            _ if inventory.is_updating() => Err("an update is under way, so the images of two releases are in use"),
            None => Err("its images are pinned, and the cluster's release was not given to compare them with"),
            Some(release) => {
                let history =
                    items(&version["status"]["history"]).first().into_iter().chain([&version["status"]["desired"]]);
                let own = history.filter_map(|entry| digest_of(text(&entry["image"]))).map(String::from);
                Ok(Table(release.digests.iter().cloned().chain(own).collect(), format!("release {}", release.version)))
            }
        };
        let (namespace, name) = kinds::CLOUD_IMAGES;
        let map = inventory
            .named(kinds::CONFIG_MAP, namespace, name)
            .iter()
            .find(|map| map.is_stored && !inventory.is_updating());
        let listed = map.and_then(|map| serde_json::from_str::<Value>(text(&map.body()["data"]["images.json"])).ok());
        let digests = |listed: Value| {
            field::text_map(&listed).values().filter_map(|it| digest_of(it)).map(String::from).collect()
        };
        let cloud = listed.map(|listed| Table(digests(listed), format!("the release's ConfigMap {name}")));
        Self { release, cloud, has_judged: false }
    }

    pub fn check(&mut self, examination: &mut Examination, maker: &Maker) {
        let (inventory, object) = (examination.inventory, maker.object);
        let own = inventory.releases.iter().find(|release| release.sources.binary_search(&object.place.source).is_ok());
        let own = own.map(|release| Table(release.digests.clone(), format!("release {}", release.version)));
        let runs_nothing = object.is_stored && maker.body["spec"]["replicas"] == 0;
        if runs_nothing || own.is_none() && !is_of_platform(object, &maker.body) {
            return;
        }
        self.has_judged = true;
        let cloud = self.cloud.as_ref().filter(|_| *object.namespace == *CLOUD);
        let table = own.as_ref().map_or(self.release.as_ref(), Ok).or_else(|lack| cloud.ok_or(lack));
        for (place, template) in maker.templates() {
            for (path, container) in template::containers(template) {
                let image = text(&container["image"]);
                let fault = match (digest_of(image), &table) {
                    (None, _) => "names a tag, where a release pins every image by digest".into(),
                    (Some(digest), Ok(Table(digests, title))) if !digests.contains(digest) => {
                        format!("is not in {title}")
                    }
                    (Some(_), Ok(_)) => continue,
                    (Some(_), Err(lack)) => {
                        examination.skip_object(Rule::ImageNotFromRelease, object, **lack);
                        continue;
                    }
                };
                let message =
                    format!("the image {} of its container {} {fault}", words::quoted(image), text(&container["name"]));
                let fix = match object.origin {
                    Origin::Release => {
                        "list the image in image-references, and make the release again with `garboard release new`"
                    }
                    _ => {
                        "take the image from `oc adm release info --image-for`; if an operator puts this one back, update to a release that corrects it"
                    }
                };
                let finding = examination.report(Rule::ImageNotFromRelease, object, message, fix);
                // People put workloads of their own into the platform's namespaces.
                let may_be_a_users = !object.is_stored && inventory.releases.is_empty() && *object.namespace != *CLOUD;
                finding
                    .lower_to(Severity::Warning, may_be_a_users)
                    .mark(place.join(&path).key("image"), "not the release's");
            }
        }
    }

    pub fn finish(self, examination: &mut Examination) {
        if !self.has_judged && !examination.inventory.is_complete(kinds::POD) {
            examination.skip(Rule::ImageNotFromRelease, "the input has no workloads of the platform");
        }
    }
}

fn is_of_platform(object: &Object, body: &Value) -> bool {
    let is_from_olm = *object.kind == *kinds::BUNDLE || body["metadata"]["labels"].get("olm.owner").is_some();
    let is_descheduler = object.namespace.starts_with("openshift-kube-descheduler");
    let is_in = |known: &&str| {
        let rest = object.namespace.strip_prefix(known);
        rest.is_some_and(|rest| known.ends_with('-') || ["", "-canary", "-operator"].contains(&rest))
    };
    !is_from_olm && !is_descheduler && PLATFORM.iter().any(is_in)
}
