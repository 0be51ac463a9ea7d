//! `garboard machine render`.

use super::*;
use crate::harness::{Ran, corpus, garboard};

fn render(files: &[(&str, String)], pool: &str) -> Ran {
    let folder = tempfile::tempdir().unwrap();
    std::fs::create_dir(folder.path().join("below")).unwrap();
    files.iter().for_each(|(name, content)| std::fs::write(folder.path().join(name), content).unwrap());
    garboard(&["machine", "render", ".", "--pool", pool]).current_dir(folder.path()).run()
}

#[test]
fn a_pool_selects_by_its_object_or_else_by_its_name() {
    let list = json!({"kind": "List", "items": [config("of-master", "master"), config("of-infra", "infra")]});
    let mut files = vec![("a.json", list.to_string()), ("below/b.yaml", config("of-worker", "worker").to_string())];
    let roles = |files: &[_], pool| {
        let rendered = render(files, pool).ok();
        assert!(rendered.contains(&format!("\n  name: rendered-{pool}-")), "{rendered}");
        Vec::from_iter(
            ["master", "worker", "infra"].into_iter().filter(|role| rendered.contains(&format!("/etc/of-{role}"))),
        )
    };
    assert_eq!(
        ["master", "worker", "infra"].map(|pool| roles(&files, pool).join(" ")),
        ["master", "worker", "worker infra"]
    );
    assert!(render(&files, "infar").err.contains("no pool and no role named infar"));
    let selector = json!({"matchLabels": {"machineconfiguration.openshift.io/role": "infra"}});
    files.push((
        "c.yml",
        object(API, "MachineConfigPool", "infra", json!({"spec": {"machineConfigSelector": selector}})).to_string(),
    ));
    assert_eq!(roles(&files, "infra"), ["infra"]);
}

#[test]
fn faults_have_a_file_and_a_line() {
    let head = "kind: List\nitems:\n- kind: MachineConfig\n  metadata:\n    name: a\n    labels: {machineconfiguration.openshift.io/role: worker}\n  spec:\n";
    let files = "    config:\n      ignition: {version: 3.2.0}\n      storage:\n        files:\n        - path: /a\n";
    let with = |rest: &str| render(&[("a.yaml", format!("{head}{rest}\n"))], "worker");
    with(&format!("{files}        - path: /b\n          mode: 04755"))
        .fails(2, "a.yaml:13: pool worker cannot be rendered");
    with(&format!("{files}          mode: rw")).fails(2, "a.yaml:13: ");
    with("    fips: false\n    kernelArguments: quiet").fails(2, "a.yaml:9: MachineConfig a: spec.kernelArguments");
    with("    fips: [").fails(2, "a.yaml:");
    with("    kernelArgs: [quiet]").fails(0, "warning: ./a.yaml:8: MachineConfig a: spec.kernelArgs means nothing");
    render(&[("a.json", config("a", "Worker").to_string())], "worker").fails(2, "a.json:1: the role \"Worker\" is no");
    render(&[], "worker").fails(2, "no MachineConfig matches");
}

#[test]
fn nodes_that_no_pool_owns_or_two_claim_are_reported() {
    let node = |name: &str, roles: &[&str]| {
        let labels = Value::from_iter(roles.iter().map(|role| (format!("node-role.kubernetes.io/{role}"), "")));
        json!({"metadata": {"name": name, "labels": labels}})
    };
    let nodes = [node("fine", &["master"]), node("stray", &[]), node("torn", &["infra", "gpu"])];
    let files = [
        ("a.json", json!({"kind": "NodeList", "items": nodes}).to_string()),
        ("b.json", json!(garboard_machines::pools::conventional("gpu")).to_string()),
        ("c.json", config("a", "infra").to_string()),
    ];
    let ran = render(&files, "infra").fails(0, "Node stray is selected by no pool");
    assert!(
        ran.err.contains("Node torn is claimed by the pools gpu and infra") && ran.err.lines().count() == 2,
        "{ran:?}"
    );
}

#[test]
fn upstreams_samples_render() {
    let Some(corpus) = corpus() else { return };
    for (pool, argument) in [("master", "iommu=pt"), ("worker-cnf", "kubelet.service")] {
        let rendered =
            garboard(&["machine", "render", "--pool", pool]).arg(corpus.join("samples/machineconfigs")).run().ok();
        assert!(rendered.contains(argument), "{pool}");
    }
}
