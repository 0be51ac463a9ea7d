//! The platform release in parts, for clusters that get only some of it. All pass a default cluster's selection.

use semver::Version;
use serde_json::Value;

use crate::install_config::InstallConfig;
use crate::selection::Request;
use crate::{Bundle, LoadError, NAMESPACE, NodeWorkloads, Release, Selection, Source, Task, platform};

fn tasks(bundle: &Bundle) -> Result<Vec<Task>, LoadError> {
    let request = Request::of_install_config(&InstallConfig::minimal("default"));
    let selection = Selection::new(request, &Release::empty(Version::new(4, 0, 0)));
    let selection = selection.map_err(|error| LoadError::new("the platform release", None, error))?;
    let manifests = bundle.included(&selection, Source::Platform);
    Ok(manifests.map(|manifest| Task { source: Source::Platform, manifest: manifest.clone() }).collect())
}

/// All that every local cluster gets: first what is kept as written, then what its owner may edit.
pub fn whole() -> Result<[Vec<Task>; 2], LoadError> {
    Ok([tasks(&platform::bundle()?)?, tasks(&platform::defaults()?)?])
}

/// These objects, each under the name of a file that gives its place in the order.
pub fn of(objects: Vec<(String, Value)>) -> Result<Vec<Task>, LoadError> {
    tasks(&Bundle::generated(objects)?)
}

/// What the nodes of a cluster of Kubernetes alone need, in the namespaces that Kubernetes itself has.
pub fn for_stock_nodes(workloads: &NodeWorkloads) -> Result<Vec<Task>, LoadError> {
    let all = tasks(&workloads.stock_bundle()?)?;
    let manifests = all.iter().map(|task| &task.manifest);
    let needed = manifests.filter(|it| !it.id().is_namespace() && it.id().namespace != NAMESPACE);
    of(needed.map(|it| (it.file().into(), in_kube_system(it.body().clone()))).collect())
}

fn in_kube_system(value: Value) -> Value {
    match value {
        Value::String(text) if text == "openshift-dns" => "kube-system".into(),
        Value::Array(items) => items.into_iter().map(in_kube_system).collect(),
        Value::Object(fields) => fields.into_iter().map(|(key, value)| (key, in_kube_system(value))).collect(),
        other => other,
    }
}
