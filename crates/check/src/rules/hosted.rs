//! Each component talks to its own cluster: a guest's components cannot fall back on the management cluster.

use garboard_hosted::claim::PLANE_LABEL;
use garboard_hosted::{ACCESS_LABEL, COMPONENT_LABEL, KUBECONFIG_FLAGS};
use serde_json::Value;

use crate::examination::Examination;
use crate::field::{Path, items, text, texts};
use crate::template::Maker;
use crate::{Rule, Severity, kinds, words};

const CLOUD_CONTROLLER: &str = "cloud-controller-manager";

/// The components that have three clients, apart from the cloud controllers.
const CONTROLLERS: [&str; 2] = ["kube-controller-manager", "kube-scheduler"];

/// The others that need nothing of the management cluster.
const GUEST_ONLY: [&str; 10] = [
    "base",
    "cluster-policy-controller",
    "cluster-version-operator",
    "konnectivity-agent",
    "kube-apiserver",
    "oauth-openshift",
    "openshift-apiserver",
    "openshift-controller-manager",
    "openshift-oauth-apiserver",
    "openshift-route-controller-manager",
];

/// Whether the flags and volumes of a pod may be needed here. A plane is not always told by the pod alone.
pub fn may_be_a_component(pod: &Value) -> bool {
    let mut names = items(&pod["spec"]["containers"]).iter().map(|container| text(&container["name"]));
    pod["metadata"]["labels"].get(COMPONENT_LABEL).is_some() || names.any(has_three_clients)
}

fn has_three_clients(name: &str) -> bool {
    name.contains(CLOUD_CONTROLLER) || CONTROLLERS.contains(&name)
}

#[derive(Default)]
pub struct Planes {
    has_judged: bool,
}

impl Planes {
    pub fn check(&mut self, examination: &mut Examination, maker: &Maker) {
        let (inventory, object) = (examination.inventory, maker.object);
        for (place, template) in maker.templates() {
            let is_in_a_plane = || {
                let namespaces = inventory.named(kinds::NAMESPACE, "", &object.namespace);
                namespaces.iter().any(|it| it.may_hold(PLANE_LABEL))
                    || !inventory.within(kinds::CONTROL_PLANE, &object.namespace).is_empty()
            };
            let labelled = template["metadata"]["labels"][COMPONENT_LABEL].as_str();
            let Some(name) = labelled.or_else(|| is_in_a_plane().then_some(&*object.name)) else { continue };
            self.has_judged = true;
            let token = token(examination, examination.namespace_of(object), template);
            let component = Component { maker, place, template, name, token };
            component.check_token(examination);
            component.check_flags(examination);
        }
    }

    pub fn finish(self, examination: &mut Examination) {
        if !self.has_judged && !examination.inventory.is_complete(kinds::POD) {
            for rule in [Rule::HostedToken, Rule::HostedFlag] {
                examination.skip(rule, "the input has no pods of a hosted control plane");
            }
        }
    }
}

/// The field through which the pod gets a token that the management cluster accepts.
fn token(examination: &Examination, namespace: &str, template: &Value) -> Option<Path> {
    let is_for_the_api = |source: &Value| {
        source["serviceAccountToken"].is_object() && source["serviceAccountToken"]["audience"].is_null()
    };
    let projected = items(&template["spec"]["volumes"])
        .iter()
        .position(|it| items(&it["projected"]["sources"]).iter().any(is_for_the_api));
    let automatic =
        examination.mounts_token(namespace, template).then(|| Path::of("spec.automountServiceAccountToken"));
    automatic.or(projected.map(|index| Path::of("spec.volumes").index(index)))
}

struct Component<'a> {
    maker: &'a Maker<'a>,
    place: &'a Path,
    template: &'a Value,
    name: &'a str,
    token: Option<Path>,
}

impl Component<'_> {
    fn check_token(&self, examination: &mut Examination) {
        // KubeVirt's machines are objects of the management cluster.
        let is_guest_only =
            GUEST_ONLY.contains(&self.name) || has_three_clients(self.name) && !self.name.contains("kubevirt");
        let has_label = self.template["metadata"]["labels"].get(ACCESS_LABEL).is_some();
        let held = match (&self.token, has_label) {
            _ if !is_guest_only => return,
            (None, false) => return,
            (Some(_), true) => {
                format!("a token of the management cluster, and the label {ACCESS_LABEL} lets them reach its API")
            }
            (Some(_), false) => "a token of the management cluster".into(),
            (None, true) => format!("the label {ACCESS_LABEL}, which lets them reach the management cluster's API"),
        };
        let message = format!("the component {} serves only its guest, yet its pods hold {held}", self.name);
        let fix = format!(
            "set automountServiceAccountToken to false, project no such token, and leave out the label {ACCESS_LABEL}"
        );
        let finding = examination.report(Rule::HostedToken, self.maker.object, message, fix);
        finding.lower_to(Severity::Warning, self.token.is_none());
        if has_label {
            finding.mark(self.place.clone().keys("metadata.labels").key(ACCESS_LABEL), "opens the network");
        }
        if let Some(token) = &self.token {
            finding.mark(self.place.join(token), "mounts the token");
        }
    }

    fn check_flags(&self, examination: &mut Examination) {
        let containers = items(&self.template["spec"]["containers"]);
        let named = containers.iter().position(|container| has_three_clients(text(&container["name"])));
        let index = named.or(has_three_clients(self.name).then_some(0));
        let Some((index, container)) = index.and_then(|index| Some((index, containers.get(index)?))) else { return };
        let flags = Vec::from_iter(texts(&container["command"]).chain(texts(&container["args"])));
        // The scheduler's own kubeconfig is named in its configuration file.
        let is_given = |flag: &&str| {
            flags.contains(flag) || *flag == "kubeconfig" && self.name == "kube-scheduler" && flags.contains(&"config")
        };
        let missing =
            Vec::from_iter(KUBECONFIG_FLAGS.into_iter().filter(|flag| !is_given(flag)).map(|flag| format!("--{flag}")));
        if missing.is_empty() {
            return;
        }
        let effect = match self.token {
            Some(_) => "so those of its clients talk to the management cluster",
            None => "so only the lack of a token keeps those of its clients from the management cluster",
        };
        let message =
            format!("the container {} lacks {}, {effect}", text(&container["name"]), words::whole_list(&missing));
        let fix = format!("add {}, naming the guest's kubeconfig", words::whole_list(&missing));
        let finding = examination.report(Rule::HostedFlag, self.maker.object, message, fix);
        let path = self.place.clone().keys("spec.containers").index(index).key("name");
        finding.lower_to(Severity::Warning, self.token.is_none()).mark(path, "lacks a flag");
    }
}
