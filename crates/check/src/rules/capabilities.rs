//! Capabilities hold everywhere: nothing of one that is off is in a cluster, or is needed by a manifest.

use std::collections::BTreeSet;

use garboard_release::{Release, Selection};
use serde_json::Value;

use crate::examination::Examination;
use crate::field::{self, Path, text};
use crate::inventory::{Inventory, Object};
use crate::{Origin, Rule, kinds, words};

const ANNOTATION: &str = "capability.openshift.io/name";

/// What comes with a capability: its API groups or single kinds, its namespaces, and its ClusterOperators.
struct Parts(&'static str, &'static [&'static str], &'static [&'static str], &'static [&'static str]);

const PARTS: &[Parts] = &[
    Parts("Build", &["build.openshift.io", "Build.config.openshift.io"], &[], &[]),
    Parts("CSISnapshot", &["snapshot.storage.k8s.io"], &[], &["csi-snapshot-controller"]),
    Parts(
        "CloudControllerManager",
        &[],
        &["openshift-cloud-controller-manager", "openshift-cloud-controller-manager-operator"],
        &["cloud-controller-manager"],
    ),
    Parts("CloudCredential", &["cloudcredential.openshift.io"], &[], &["cloud-credential"]),
    Parts("Console", &["console.openshift.io"], &["openshift-console", "openshift-console-operator"], &["console"]),
    Parts("DeploymentConfig", &["apps.openshift.io"], &[], &[]),
    Parts("ImageRegistry", &[], &["openshift-image-registry"], &["image-registry"]),
    Parts("Insights", &["insights.openshift.io"], &["openshift-insights"], &["insights"]),
    Parts(
        "MachineAPI",
        &["machine.openshift.io", "autoscaling.openshift.io"],
        &[],
        &["cluster-autoscaler", "control-plane-machine-set", "machine-api"],
    ),
    Parts("NodeTuning", &["performance.openshift.io", "tuned.openshift.io"], &[], &["node-tuning"]),
    Parts(
        "OperatorLifecycleManager",
        &["operators.coreos.com", "packages.operators.coreos.com"],
        &[],
        &[
            "operator-lifecycle-manager",
            "operator-lifecycle-manager-catalog",
            "operator-lifecycle-manager-packageserver",
        ],
    ),
    Parts("OperatorLifecycleManagerV1", &["olm.operatorframework.io"], &[], &["olm"]),
    Parts("Storage", &[], &[], &["storage"]),
    Parts("baremetal", &["metal3.io"], &[], &["baremetal"]),
    Parts("marketplace", &[], &["openshift-marketplace"], &["marketplace"]),
    Parts("openshift-samples", &["samples.operator.openshift.io"], &[], &["openshift-samples"]),
];

/// The capabilities that are off, and who says so.
pub struct Disabled {
    pub names: BTreeSet<String>,
    by: &'static str,
}

/// Whether an object of a cluster could turn out to belong to a capability.
pub fn may_concern(kind: &str, object: &Value) -> bool {
    field::annotation(object, ANNOTATION).is_some() || serving(kind).is_some()
}

fn serving(kind: &str) -> Option<&'static str> {
    PARTS.iter().find(|parts| parts.1.contains(&kind) || parts.1.contains(&kinds::split(kind).1)).map(|parts| parts.0)
}

fn owning_namespace(name: &str) -> Option<&'static str> {
    PARTS.iter().find(|parts| parts.2.contains(&name)).map(|parts| parts.0)
}

fn defined_kind(crd: &Object) -> String {
    let spec = crd.body()["spec"].take();
    let group = spec["group"].as_str().unwrap_or(kinds::split(&crd.name).1);
    format!("{}.{group}", text(&spec["names"]["kind"]))
}

pub fn check(examination: &mut Examination) -> Option<Disabled> {
    let inventory = examination.inventory;
    let Some(disabled) = disabled(inventory) else {
        for rule in [Rule::CapabilityLeak, Rule::CapabilityNeeded] {
            examination.skip(rule, "neither an install-config nor a ClusterVersion says which capabilities are on");
        }
        return None;
    };
    if disabled.names.is_empty() {
        return Some(disabled);
    }
    examination.has(Rule::CapabilityLeak, &[kinds::CRD]);
    let defined = BTreeSet::from_iter(inventory.of_cluster(kinds::CRD).map(defined_kind));
    let has_cluster = inventory.has_cluster();
    for object in inventory.everything() {
        if object.is_stored && has_cluster {
            leak(examination, object, &disabled);
        } else if object.origin != Origin::Release {
            need(examination, object, &disabled, &defined);
        }
    }
    Some(disabled)
}

/// A cluster's status outranks its install-config, since a capability can be switched on later.
fn disabled(inventory: &Inventory) -> Option<Disabled> {
    let version = inventory.version().map(|(_, body)| body);
    let listed = |key: &str| {
        let names = version.iter().flat_map(|version| field::texts(&version["status"]["capabilities"][key]));
        BTreeSet::from_iter(names.map(String::from))
    };
    let (known, enabled) = (listed("knownCapabilities"), listed("enabledCapabilities"));
    if !known.is_empty() {
        return Some(Disabled { names: &known - &enabled, by: "the ClusterVersion" });
    }
    let by = inventory
        .install_config
        .as_ref()
        .map(|_| "the install-config")
        .or(version.as_ref().map(|_| "the ClusterVersion"))?;
    let selection = Selection::new(inventory.request(), &Release::empty(semver::Version::new(4, 21, 0))).ok()?;
    let capabilities = selection.capabilities();
    Some(Disabled { names: &(&capabilities.known - &capabilities.enabled) - &enabled, by })
}

fn leak(examination: &mut Examination, object: &Object, disabled: &Disabled) {
    let body = if object.may_hold(ANNOTATION) { object.body() } else { Value::Null };
    let annotated = field::annotation(&body, ANNOTATION).unwrap_or_default().split('+');
    // Other projects' APIs can be installed without the capability.
    let of_openshift = |kind: &str| serving(kind).filter(|_| kind.ends_with(".openshift.io"));
    let by_name = match &*object.kind {
        kinds::CRD => of_openshift(&defined_kind(object)),
        kinds::NAMESPACE => owning_namespace(&object.name),
        kinds::OPERATOR => PARTS.iter().find(|parts| parts.3.contains(&&*object.name)).map(|parts| parts.0),
        kind => of_openshift(kind),
    };
    let Some(capability) = annotated.chain(by_name).find(|name| disabled.names.contains(*name)) else { return };
    let mut message = format!("it belongs to the capability {capability}, which {} has off", disabled.by);
    if *object.kind == *kinds::CRD {
        message += "; controllers that see its API group will expect the rest of the capability";
    }
    let subject = object.subject();
    let namespace =
        if subject.namespace.is_empty() { String::new() } else { format!(" -n {}", words::word(&subject.namespace)) };
    let delete =
        format!("oc delete {} {}{namespace}", words::word(&object.kind.to_lowercase()), words::word(&subject.name));
    let fix = format!("if nothing uses it, run `{delete}`; or else enable {capability} in the ClusterVersion");
    examination.report(Rule::CapabilityLeak, object, message, fix);
}

fn need(examination: &mut Examination, object: &Object, disabled: &Disabled, defined: &BTreeSet<String>) {
    let is_off = |capability: &&str| disabled.names.contains(*capability);
    let is_created = || !examination.inventory.named(kinds::NAMESPACE, "", &object.namespace).is_empty();
    let (capability, what, field) =
        match serving(&object.kind).filter(is_off).filter(|_| !defined.contains(&*object.kind)) {
            Some(capability) => (capability, format!("the API {}", kinds::split(&object.kind).1), "apiVersion"),
            None => match owning_namespace(&object.namespace).filter(is_off).filter(|_| !is_created()) {
                Some(capability) => (capability, format!("the namespace {}", object.namespace), "metadata.namespace"),
                None => return,
            },
        };
    let message = format!("{what} comes with the capability {capability}, which {} has off", disabled.by);
    let fix = format!("add {capability} to capabilities.additionalEnabledCapabilities, or leave this object out");
    examination
        .report(Rule::CapabilityNeeded, object, message, fix)
        .mark(Path::of(field), format!("needs {capability}"));
}
