//! Holds the crates to the layers of `docs/architecture.md`.

use std::collections::BTreeSet;

use crate::{cargo, metadata, output};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Layer {
    Types,
    Decisions,
    /// Decisions that build on others.
    Operators,
    /// Decisions about whole clusters.
    Hosting,
    /// Verdicts, from all the decisions.
    Checking,
    Keys,
    Effects,
    Processes,
    Supervisor,
    Entry,
}

fn layer(package: &str) -> Layer {
    match package.trim_start_matches("garboard-") {
        "api" => Layer::Types,
        "machines" | "policy" | "release" | "routes" => Layer::Decisions,
        "cloud" | "install" => Layer::Operators,
        "hosted" => Layer::Hosting,
        "check" => Layer::Checking,
        "pki" => Layer::Keys,
        "cluster" | "host" | "images" => Layer::Effects,
        "base" | "node" | "platform" => Layer::Processes,
        "supervisor" => Layer::Supervisor,
        "fuzz" | "garboard" | "xtask" => Layer::Entry,
        other => panic!("give the crate {other} a layer"),
    }
}

/// Each package of the workspace, with what it depends on outside its tests.
fn packages() -> Vec<(String, Vec<String>)> {
    let name = |entry: &serde_json::Value| entry["name"].as_str().unwrap().to_owned();
    let package = |package: &serde_json::Value| {
        let dependencies = package["dependencies"].as_array().unwrap().iter();
        (name(package), dependencies.filter(|dependency| dependency["kind"] != "dev").map(name).collect())
    };
    metadata().unwrap()["packages"].as_array().unwrap().iter().map(package).collect()
}

/// This is also what keeps `base` from ever needing `platform`.
#[test]
fn crates_depend_on_lower_layers_only() {
    for (package, dependencies) in packages() {
        for dependency in dependencies.iter().filter(|name| name.starts_with("garboard")) {
            assert!(layer(dependency) < layer(&package), "{package} must not depend on {dependency}");
        }
    }
}

#[test]
fn decisions_reach_no_network_randomness_or_async() {
    let effects = ["futures", "getrandom", "hyper", "kube-client", "mio", "rand", "reqwest", "rustix", "tokio"];
    for (package, _) in packages().iter().filter(|(package, _)| layer(package) <= Layer::Checking) {
        let arguments =
            ["tree", "--locked", "--edges", "normal,no-proc-macro", "--prefix", "none", "--package", package];
        // ring can also make keys, but checking a signature takes no randomness.
        let checks_signatures = ["garboard-machines", "garboard-hosted", "garboard-check"].contains(&&**package);
        let pruned = if checks_signatures { &["--prune", "ring"][..] } else { &[] };
        let tree = output(cargo().args(arguments).args(pruned)).unwrap();
        let reached: BTreeSet<&str> = tree.lines().filter_map(|line| line.split(' ').next()).collect();
        assert!(reached.contains("serde"), "{tree}");
        assert_eq!(effects.iter().find(|effect| reached.contains(**effect)), None, "{package} reaches it");
    }
}
