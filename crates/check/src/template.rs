//! Where objects keep the pods that they would make.

use garboard_policy::scc::RECORDED_SCC;
use serde_json::Value;

use crate::field::{self, Path, items, text};
use crate::inventory::{Inventory, Object};
use crate::kinds::*;

pub const CONTAINERS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];
const CONTROLLERS: [&str; 8] =
    [DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB, CRON_JOB, REPLICATION_CONTROLLER, DEPLOYMENT_CONFIG];

pub fn is_usual_kind(kind: &str) -> bool {
    kind == POD || CONTROLLERS.contains(&kind)
}

/// The usual kind that this one misses only by its case, spaces or punctuation.
pub fn meant_kind(kind: &str) -> Option<&'static str> {
    let letters = |kind: &str| kind.replace(|it: char| !it.is_alphanumeric(), "").to_lowercase();
    let written = (!is_usual_kind(kind)).then(|| letters(kind))?;
    CONTROLLERS.into_iter().chain([POD]).find(|usual| letters(usual) == written)?.split('.').next()
}

/// The path of each pod template. A custom resource counts if it has one where a Deployment does.
pub fn paths(kind: &str, object: &Value) -> Vec<Path> {
    let mut paths = match kind {
        POD => vec![Path::default()],
        POD_TEMPLATE => vec![Path::of("template")],
        CRON_JOB => vec![Path::of("spec.jobTemplate.spec.template")],
        // OLM copies an operator's into each namespace that it watches.
        BUNDLE if object["status"]["reason"] == "Copied" => Vec::new(),
        BUNDLE => {
            let count = items(&object["spec"]["install"]["spec"]["deployments"]).len();
            (0..count)
                .map(|index| Path::of("spec.install.spec.deployments").index(index).keys("spec.template"))
                .collect()
        }
        _ if is_usual_kind(kind) || object["spec"]["template"]["spec"]["containers"].is_array() => {
            vec![Path::of("spec.template")]
        }
        _ => Vec::new(),
    };
    paths.retain(|path| path.get(object).is_some_and(|template| template["spec"].is_object()));
    paths
}

/// Whether an object that a cluster has stored is no longer for an SCC to judge.
pub fn is_past_admission(kind: &str, object: &Value) -> bool {
    match kind {
        POD => field::annotation(object, RECORDED_SCC).is_some() || field::is_mirror(object),
        _ => is_spent(kind, object),
    }
}

/// An old revision, or a job that has ended.
fn is_spent(kind: &str, object: &Value) -> bool {
    match kind {
        POD => field::is_finished(object),
        REPLICA_SET | REPLICATION_CONTROLLER => object["spec"]["replicas"] == 0 && field::controller(object).is_some(),
        JOB => ["Complete", "Failed"].iter().any(|end| field::condition(object, end, true).is_some()),
        _ => false,
    }
}

/// An object that makes pods, or a pod that nothing else in the input stands for.
pub struct Maker<'a> {
    pub object: &'a Object,
    pub body: Value,
    paths: Vec<Path>,
}

impl Maker<'_> {
    pub fn templates(&self) -> impl Iterator<Item = (&Path, &Value)> {
        self.paths.iter().filter_map(|path| Some((path, path.get(&self.body)?)))
    }
}

impl Inventory {
    /// Each workload once, as the object that a person would edit.
    pub(crate) fn makers(&self) -> impl Iterator<Item = Maker<'_>> {
        self.everything().filter_map(|object| self.as_maker(object))
    }

    pub(crate) fn as_maker<'a>(&self, object: &'a Object) -> Option<Maker<'a>> {
        if !is_usual_kind(&object.kind) && !object.may_hold("\"containers\"") {
            return None;
        }
        let body = object.body();
        let is_here = |(kind, name): (&str, &str)| {
            let mut kinds = CONTROLLERS.iter().filter(|known| split(known).0 == kind);
            kinds.any(|kind| !self.named(kind, &object.namespace, name).is_empty())
        };
        let is_covered =
            object.is_stored && (is_spent(&object.kind, &body) || field::controller(&body).is_some_and(is_here));
        let paths = if is_covered { Vec::new() } else { paths(&object.kind, &body) };
        (!paths.is_empty()).then_some(Maker { object, body, paths })
    }
}

/// Each container of a template, with its path from there.
pub fn containers(template: &Value) -> impl Iterator<Item = (Path, &Value)> {
    CONTAINERS.into_iter().flat_map(move |list| {
        let numbered = items(&template["spec"][list]).iter().enumerate();
        numbered.map(move |(index, container)| (Path::of("spec").key(list).index(index), container))
    })
}

pub fn service_account(template: &Value) -> &str {
    let names = ["serviceAccountName", "serviceAccount"].map(|key| text(&template["spec"][key]));
    names.into_iter().find(|name| !name.is_empty()).unwrap_or("default")
}
