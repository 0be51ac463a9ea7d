//! Whether an installation may go ahead, and what its owner should know first.

use std::collections::BTreeSet;

use garboard_policy::namespace::{EXEMPT_NAMES, Namespace, SUPPLEMENTAL_GROUPS, UID_RANGE};
use garboard_release::{NAMESPACE, ObjectId, digest_of};
use serde::Serialize;
use serde_json::Value;

use crate::removal::is_set_by_base;
use crate::{Feature, Installation};

/// The minor versions of Kubernetes that Garboard is tested on.
const TESTED: std::ops::RangeInclusive<u64> = 33..=34;
const MOST_NAMED: usize = 5;

/// What has been read of the cluster.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    /// The API server's `gitVersion`.
    pub kubernetes: String,
    /// Every APIService.
    pub api_services: Vec<Value>,
    /// Whether it has Garboard's ClusterOperator, and no installation.
    pub is_garboards_own: bool,
    /// Objects of the installation that exist, and that no installation made.
    pub foreign: Vec<ObjectId>,
    /// Whether the API server has a front proxy for aggregated APIs.
    pub has_front_proxy: bool,
    /// Whether Nodes say which addresses their pods have.
    pub has_pod_ranges: bool,
    /// The workloads whose pods SCCs would refuse.
    pub refused: Vec<Refused>,
    /// Whether something could not be listed, so that there may be more of those.
    pub is_partial: bool,
    /// Namespaces whose exemption or ranges their own metadata sets.
    pub self_governed: BTreeSet<String>,
    /// Namespaces without whose pods `base` itself might not start.
    pub vital: BTreeSet<String>,
}

/// A running workload whose next pod no SCC would admit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Refused {
    /// Its kind.
    pub kind: String,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// What would let it pass.
    pub fix: String,
}

/// The outcome. It serialises to the JSON of `install`.
#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Preflight {
    /// Why the installation may not go ahead.
    pub obstacles: Vec<String>,
    /// What to know.
    pub warnings: Vec<String>,
    /// In namespaces that are not exempt.
    pub refused: Vec<Refused>,
    /// Those of their namespaces that the cluster itself seems to depend on.
    pub need_exemption: BTreeSet<String>,
}

/// The 34 of `v1.34.3-eks-1`.
pub fn minor(version: &str) -> Option<u64> {
    version.strip_prefix("v1.")?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn some(names: impl IntoIterator<Item = impl ToString>) -> String {
    let mut names = Vec::from_iter(names.into_iter().map(|name| name.to_string()));
    let more = names.split_off(names.len().min(MOST_NAMED)).len();
    names.join(", ") + &if more > 0 { format!(" and {more} more") } else { String::new() }
}

impl Survey {
    /// Takes in a namespace.
    pub fn note_namespace(&mut self, object: &Value) {
        let (metadata, name) = (&object["metadata"], object["metadata"]["name"].as_str().unwrap_or_default());
        let labels = serde_json::from_value(metadata["labels"].clone()).unwrap_or_default();
        let is_builtin = ["default", "kube-public", "kube-system", NAMESPACE].contains(&name);
        let is_exempt = Namespace { name: name.into(), labels, ..Namespace::default() }.is_exempt_from_sccs();
        let is_preset =
            |key: &&str| metadata["annotations"][key].is_string() && !is_set_by_base(object, "annotations", key);
        if !is_builtin && (is_exempt || [UID_RANGE, SUPPLEMENTAL_GROUPS].iter().any(is_preset)) {
            self.self_governed.insert(name.into());
        }
    }

    /// Takes in a pod.
    pub fn note_pod(&mut self, pod: &Value) {
        let is_of_each_node = pod["metadata"]["ownerReferences"][0]["kind"] == "DaemonSet";
        let is_critical = pod["spec"]["priorityClassName"].as_str().is_some_and(|class| class.starts_with("system-"));
        if is_critical || is_of_each_node && pod["spec"]["hostNetwork"] == true {
            self.vital.extend(pod["metadata"]["namespace"].as_str().map(String::from));
        }
    }

    /// Takes in a webhook configuration. One that fails closed on pods may be asked about `base`'s.
    pub fn note_webhooks(&mut self, configuration: &Value) {
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let is_about_pods = |rule: &Value| items(&rule["resources"]).iter().any(|it| it == "pods" || it == "*");
        let hooks = items(&configuration["webhooks"]);
        let closed = hooks
            .iter()
            .filter(|hook| hook["failurePolicy"] == "Fail" && items(&hook["rules"]).iter().any(is_about_pods));
        self.vital
            .extend(closed.filter_map(|hook| hook["clientConfig"]["service"]["namespace"].as_str().map(String::from)));
    }
}

/// Judges the step from the `stored` installation to `wanted`. With `force`, what is only a risk is no obstacle.
pub fn judge(wanted: &Installation, stored: Option<&Installation>, survey: &Survey, force: bool) -> Preflight {
    let mut preflight = Preflight { obstacles: obstacles(wanted, survey), ..Preflight::default() };
    let (mut risks, before) = (Vec::new(), stored.map(|stored| stored.scope.clone()).unwrap_or_default());
    for feature in stored.iter().flat_map(|stored| stored.features.beyond(&wanted.features)) {
        let list =
            if feature == Feature::Policy && before.enforces_any() { &mut risks } else { &mut preflight.warnings };
        list.push(format!("--features leaves out {}, which removes it; name it there to keep it", feature.name()));
    }
    match minor(&survey.kubernetes) {
        Some(minor) if TESTED.contains(&minor) => {}
        Some(minor) if minor > *TESTED.end() => {
            preflight.warnings.push(format!("Garboard has not been tested on Kubernetes {}", survey.kubernetes));
        }
        _ => risks.push(format!("Kubernetes {} is older than 1.{}; update it", survey.kubernetes, TESTED.start())),
    }
    let others = Vec::from_iter(survey.foreign.iter().filter(|id| !id.is_crd() && !id.is_namespace()));
    if preflight.obstacles.is_empty() && !others.is_empty() {
        risks.push(format!("somebody else made {}, which would be replaced; rename or delete those", some(others)));
    }
    if wanted.features.has(Feature::Policy) {
        let refused = survey.refused.iter().filter(|it| !wanted.scope.exempt.contains(&it.namespace));
        preflight.refused = refused.cloned().collect();
        preflight.need_exemption =
            preflight.refused.iter().filter(|it| it.is_system()).map(|it| it.namespace.clone()).collect();
        let is_open = |name: &&String| !wanted.scope.exempt.contains(*name) && !EXEMPT_NAMES.contains(&name.as_str());
        let vital = BTreeSet::from_iter(survey.vital.iter().filter(is_open).cloned());
        preflight.need_exemption.extend(vital.iter().cloned());
        let refused = BTreeSet::from_iter(preflight.refused.iter().map(|it| it.namespace.clone()));
        for (namespaces, start, end) in [
            (&refused, "workloads in", "could start no new pod; mend them, or leave those out with --exempt"),
            (
                &vital,
                "base may need the pods of",
                "in order to start, and they would need base; leave those out with --exempt",
            ),
            (
                &survey.self_governed,
                "the names or metadata of",
                "set their own ranges or exempt them; see that an admin meant that",
            ),
        ] {
            let newly =
                Vec::from_iter(namespaces.iter().filter(|it| wanted.scope.enforces(it) && !before.enforces(it)));
            risks.extend((!newly.is_empty()).then(|| format!("{start} {} {end}", some(newly))));
        }
        if survey.is_partial && wanted.scope.on_the_way_to(&before) != before {
            risks.push("some objects could not be listed, so workloads may have been missed; try again".into());
        }
    }
    preflight.warnings.extend(warnings(wanted, survey));
    match force {
        true => preflight.warnings.extend(risks),
        false => preflight.obstacles.extend(risks.into_iter().map(|risk| risk + ", or go ahead with --force")),
    }
    preflight
}

impl Refused {
    /// Networks, storage and the like run on every node, or go by such names.
    fn is_system(&self) -> bool {
        let name = &self.namespace;
        let words = ["calico", "cilium", "csi", "kube", "storage", "system", "tigera"];
        self.kind == "DaemonSet" || name.split('-').any(|word| words.contains(&word))
    }
}

fn obstacles(wanted: &Installation, survey: &Survey) -> Vec<String> {
    let backend = |service: &Value| service["spec"]["service"]["namespace"].as_str().map(String::from);
    let is_openshifts = |service: &&Value| {
        service["spec"]["group"].as_str().is_some_and(|group| group.ends_with(".openshift.io"))
            && backend(service).is_some_and(|namespace| namespace.starts_with("openshift-") || namespace == "default")
    };
    if survey.api_services.iter().any(|service| is_openshifts(&service)) {
        return vec![
            "this cluster is OpenShift, which has all of this already; `garboard check --live` works on it".into(),
        ];
    }
    if survey.is_garboards_own {
        return vec![
            "Garboard runs this cluster already; to try `install`, make one with `garboard up --stock`".into(),
        ];
    }
    let mut obstacles = Vec::new();
    let crds = Vec::from_iter(survey.foreign.iter().filter(|id| id.is_crd()).map(|id| &id.name));
    if !crds.is_empty() {
        obstacles.push(format!("somebody else owns the CRD of {}; remove that, or leave out its feature", some(crds)));
    }
    if wanted.features.has(Feature::Projects) {
        let is_anothers =
            |it: &Value| it["spec"]["group"] == "project.openshift.io" && backend(it).as_deref() != Some(NAMESPACE);
        if survey.api_services.iter().any(is_anothers) {
            obstacles.push("somebody else serves project.openshift.io; remove that, or leave out projects".into());
        }
        if !survey.has_front_proxy {
            obstacles.push(
                "the API server aggregates no APIs; give it the requestheader flags, or leave out projects".into(),
            );
        }
    }
    obstacles
}

/// Those that follow from the settings alone.
pub fn caveats(wanted: &Installation) -> Vec<String> {
    let groups = [
        (wanted.features.has(Feature::Policy), "security.openshift.io"),
        (wanted.features.has(Feature::Projects), "project.openshift.io"),
        (wanted.features.has_operators(), "config.openshift.io"),
    ];
    let groups = Vec::from_iter(groups.into_iter().filter_map(|(is_served, group)| is_served.then_some(group)));
    let caveats = [
        (!groups.is_empty()).then(|| {
            format!(
                "charts and operators take {} as a sign of OpenShift, and may then drop their user IDs or make Routes; \
                 see what yours do at their next upgrade",
                groups.join(" or ")
            )
        }),
        digest_of(&wanted.image)
            .is_none()
            .then(|| "the image has no digest, so nodes may come to run different ones".into()),
        (wanted.replicas == 1 && wanted.scope.enforces_any())
            .then(|| "with one replica, no pod can be created while that one is down".into()),
    ];
    caveats.into_iter().flatten().collect()
}

fn warnings(wanted: &Installation, survey: &Survey) -> Vec<String> {
    let mut warnings = caveats(wanted);
    if wanted.features.has(Feature::Hosted) && !survey.has_pod_ranges {
        warnings.push(
            "no Node has a podCIDR, so guests are kept from this cluster's pods only once you have put their ranges in \
             spec.clusterNetwork of network.config.openshift.io/cluster"
                .into(),
        );
    }
    warnings
}
