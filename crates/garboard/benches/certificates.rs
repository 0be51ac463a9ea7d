//! How fast serving certificates are approved, beside what the API server allows.

use anyhow::Result;
use serde_json::json;

use crate::load::{Cluster, Driver};

const MACHINES: &str = "machines.machine.openshift.io";

pub fn run() -> Result<()> {
    let Some(driver) = Driver::find("platform", |cluster, _| serve_machines(cluster)) else { return Ok(()) };
    let figures = ["per_s", "approved_p50_ms", "approved_p99_ms", "own_writes", "own_lists", "peak_rss_mib", "cpu_s"];
    driver.compare(["csr", "500"], &figures)
}

fn serve_machines(cluster: &Cluster) -> Result<()> {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version =
        json!({"name": "v1beta1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let crd = json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": MACHINES},
        "spec": {
            "group": "machine.openshift.io", "scope": "Namespaced", "versions": [version],
            "names": {"kind": "Machine", "plural": "machines"},
        },
    });
    let file = tempfile::NamedTempFile::new()?;
    std::fs::write(&file, crd.to_string())?;
    cluster.oc(&["create", "-f", &file.path().to_string_lossy()])?;
    cluster.oc(&["wait", "--for=condition=Established", "crd", MACHINES])
}
