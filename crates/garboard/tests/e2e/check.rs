//! `garboard check`, from its arguments to its exit status.

mod limits;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Cluster, Ran, Run, corpus, eventually, garboard};

const REFUSED: &str = "\
apiVersion: v1
kind: Pod
metadata:
  name: web
spec:
  containers: [{name: a, image: i}]
  hostPID: true # for ps
";

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    folder
}

fn check(folder: &TempDir, arguments: &str) -> Command {
    let mut command = garboard(&["check"]);
    command.args(arguments.split(' ')).current_dir(folder);
    command
}

fn sh(folder: &TempDir, script: &str) -> String {
    Command::new("sh").args(["-ec", script]).current_dir(folder).run().ok()
}

/// The exit status, and each finding as `rule file:line`.
fn outcome(ran: Ran) -> (i32, Vec<String>) {
    let report: Value = serde_json::from_str(&ran.out).unwrap_or_else(|_| panic!("{ran:?}"));
    let finding = |it: &Value| format!("{} {}:{}", it["rule"], it["file"], it["line"]).replace('"', "");
    (ran.code.unwrap(), report["findings"].as_array().unwrap().iter().map(finding).collect())
}

#[track_caller]
fn assert_outcome(folder: &TempDir, arguments: &str, code: i32, findings: &[&str]) {
    let (found_code, found) = outcome(check(folder, arguments).arg("-ojson").run());
    assert_eq!((found_code, Vec::from_iter(found.iter().map(String::as_str))), (code, findings.to_vec()));
}

#[test]
fn files_folders_and_standard_input_give_the_exit_status() {
    let admitted = REFUSED.replace("true", "false");
    let files = [
        ("a/web.yaml", REFUSED),
        ("a/b/ok.yml", &admitted),
        ("a/tsconfig.json", "{/**/"),
        ("a/.git/x.yaml", "["),
        ("no-ending", REFUSED),
        ("c/broken.yaml", "a: 1\nb: ["),
    ];
    let folder = folder(&files);
    assert_outcome(&folder, "a a/web.yaml no-ending", 1, &["scc-refused a/web.yaml:7", "scc-refused no-ending:7"]);
    assert_outcome(&folder, "a --exclude web.yaml", 0, &[]);
    assert_outcome(
        &folder,
        "a c gone",
        2,
        &["unreadable c/broken.yaml:2", "unreadable gone:null", "scc-refused a/web.yaml:7"],
    );
    assert_outcome(&folder, "a -n default", 1, &["scc-refused a/web.yaml:7"]);
    assert_outcome(&folder, "a -n default --fail-on error", 0, &["scc-refused a/web.yaml:7"]);
    assert_eq!(outcome(check(&folder, "- -ojson").run_with(REFUSED)), (1, vec!["scc-refused standard input:7".into()]));
    assert!(check(&folder, "a/b").run().ok().contains("restricted-v2  default          Pod web"));

    check(&folder, "-").run_with("# nothing\n").fails(2, "no Kubernetes objects");
    check(&folder, "a --values v.yaml").run().fails(2, "no Helm chart");
    check(&folder, "a --context c").run().fails(2, "only with --live");
    check(&folder, "--explain scc").run().fails(2, "scc-refused");
    assert!(check(&folder, "--explain pool-paused").run().ok().contains("left behind"));
}

#[test]
fn fix_edits_in_place_and_diff_does_not() {
    let folder = folder(&[("real/web.yaml", REFUSED)]);
    sh(&folder, "chmod 640 real/web.yaml; ln -s real/web.yaml link.yaml");
    let shown = check(&folder, "link.yaml --diff").run();
    assert!(shown.code == Some(1) && shown.out.ends_with("-  hostPID: true # for ps\n+  # for ps\n"), "{shown:?}");
    assert_eq!(sh(&folder, "cat link.yaml"), REFUSED);
    check(&folder, "- --fix").run_with(REFUSED).fails(1, "use --diff");

    assert_outcome(&folder, "link.yaml --fix", 0, &[]);
    assert_eq!(
        sh(&folder, "test -L link.yaml; ls -A real; cat link.yaml"),
        format!("web.yaml\n{}", REFUSED.replace("hostPID: true ", ""))
    );
    assert_eq!(fs::metadata(folder.path().join("link.yaml")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn helm_renders_a_chart_as_for_openshift() {
    let template = REFUSED
        .replace("true", r#"{{ or .Values.debug (not (.Capabilities.APIVersions.Has "security.openshift.io/v1")) }}"#);
    let files = [
        ("c/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}"),
        ("c/templates/pod.yaml", &template),
        ("on, now.yaml", "debug: true"),
    ];
    let folder = folder(&files);
    assert_outcome(&folder, "c", 0, &[]);
    let refused = (1, vec!["scc-refused c/templates/pod.yaml:null".to_owned()]);
    assert_eq!(outcome(check(&folder, "c -ojson --values").arg("on, now.yaml").run()), refused);
    sh(&folder, "tar czf packed.tgz c");
    assert_outcome(&folder, "packed.tgz --set debug=true", 1, &["scc-refused packed.tgz/templates/pod.yaml:null"]);
    check(&folder, "c --set debug=true --fix").run().fails(1, "are not edited");
    assert!(check(&folder, "c/templates/pod.yaml").run().out.contains("unrendered template"));
    sh(&folder, "echo '{{ required \"a name is needed\" .Values.name }}' > c/templates/more.yaml");
    assert!(check(&folder, "c").run().out.contains("a name is needed"));
}

#[test]
fn only_the_outermost_kustomization_is_judged() {
    let overlay =
        "resources: [../base]\npatches:\n- target: {kind: Pod}\n  patch: '- {op: remove, path: /spec/hostPID}'\n";
    let leaky = "secretGenerator: [{name: a, literals: [a=hunter2, hunter2]}]";
    let files = [
        ("k/base/kustomization.yaml", "resources: [web.yaml]"),
        ("k/base/web.yaml", REFUSED),
        ("k/prod/kustomization.yaml", overlay),
        ("bad/kustomization.yaml", leaky),
    ];
    let folder = folder(&files);
    assert_outcome(&folder, "k/base", 1, &["scc-refused k/base/kustomization.yaml:null"]);
    assert_outcome(&folder, "k", 0, &[]);
    let failed = check(&folder, "bad").run();
    assert!(failed.out.contains("Kustomize cannot build it") && !failed.out.contains("hunter2"), "{failed:?}");
}

#[test]
fn an_archive_is_known_by_its_content() {
    let folder = folder(&[("m/namespaces/a/web.yaml", REFUSED), ("m/current.log", "["), ("m/._web.yaml", "\0")]);
    sh(
        &folder,
        "tar cf plain m; gzip < plain > gzipped; gzip < m/namespaces/a/web.yaml > one.gz; head -c 100 gzipped > cut",
    );
    let tar = fs::read(folder.path().join("plain")).unwrap();
    fs::write(folder.path().join("zstd"), zstd::encode_all(&tar[..], 1).unwrap()).unwrap();
    let mut zip = zip::ZipWriter::new(fs::File::create(folder.path().join("zip")).unwrap());
    zip.start_file("m/namespaces/a/web.yaml", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(REFUSED.as_bytes()).unwrap();
    zip.finish().unwrap();
    for name in ["plain", "gzipped", "zstd", "zip"] {
        assert_outcome(&folder, name, 1, &[&format!("scc-refused {name}/m/namespaces/a/web.yaml:7")]);
    }
    assert_outcome(&folder, "one.gz", 1, &["scc-refused one.gz:7"]);
    assert_outcome(&folder, "cut", 2, &["unreadable cut:null"]);
}

#[test]
fn a_release_is_held_to_its_table_and_a_cluster_to_the_release() {
    let pinned = |digit: &str| format!("example.com/release@sha256:{}", digit.repeat(64));
    let pod = |path: &str, image: &str, capability: &str| {
        let (namespace, name) = path.split_once('/').unwrap();
        let annotations =
            format!("{{include.release.openshift.io/self-managed-high-availability: 'true'{capability}}}");
        format!(
            "apiVersion: v1\nkind: Pod\nmetadata: {{namespace: {namespace}, name: {name}, annotations: {annotations}}}\nspec:\n  containers:\n  - image: {image}\n"
        )
    };
    let table = format!(
        r#"{{"kind": "ImageStream", "apiVersion": "image.openshift.io/v1", "metadata": {{"name": "1.0.0"}},
            "spec": {{"tags": [{{"name": "a", "from": {{"kind": "DockerImage", "name": "{}"}}}}]}}}}"#,
        pinned("a")
    );
    let config = "{apiVersion: v1, baseDomain: a.com, metadata: {name: a}, platform: {none: {}}, capabilities: {baselineCapabilitySet: None}}";
    let folder = folder(&[
        ("r/release-metadata", r#"{"kind": "cincinnati-metadata-v0", "version": "1.0.0"}"#),
        ("r/image-references", &table),
        ("r/0000_50_a_1.yaml", &pod("team/listed", &pinned("a"), "")),
        ("r/0000_50_a_2.yaml", &pod("team/unlisted", &pinned("b"), ", capability.openshift.io/name: Console")),
        ("dump.yaml", &pod("openshift-dns/running", &pinned("c"), "")),
        ("config.yaml", config),
    ]);
    assert_outcome(&folder, "r", 1, &["image-not-from-release r/0000_50_a_2.yaml:6"]);
    assert_outcome(&folder, "r dump.yaml config.yaml", 1, &["image-not-from-release dump.yaml:6"]);
    assert_outcome(&folder, "dump.yaml", 0, &[]);
}

#[test]
fn real_dumps_and_install_configs_are_read_whole() {
    let Some(corpus) = corpus() else { return };
    for (name, objects) in
        [("clusters/must-gather", 7), ("clusters/inspect", 6), ("install-configs/sno-capitalised-keys.yaml", 1)]
    {
        let report =
            garboard(&["check", "-ojson", "--fail-on=error"]).arg(corpus.join("samples").join(name)).run().json();
        assert_eq!(report["objects"], objects, "{name}");
    }
}

#[test]
fn a_fresh_cluster_is_clean_and_is_only_read() {
    let cluster = Cluster::place();
    let config = "{apiVersion: v1, baseDomain: a.com, metadata: {name: a}, platform: {none: {}}, capabilities: {baselineCapabilitySet: None}}";
    cluster.write("config.yaml", config);
    cluster.garboard(&["up", "--install-config=config.yaml", "--simulated-nodes=2"]).run().ok();
    let writes_by_people = || {
        cluster
            .audit()
            .iter()
            .filter(|event| {
                event["user"]["username"] == "system:admin" && event["verb"] != "get" && event["verb"] != "list"
            })
            .count()
    };
    let before = writes_by_people();
    let report = cluster.garboard(&["check", "--live", "-ojson", "--fail-on=note"]).run().json();
    let needs_manifests = |it: &serde_json::Value| it["reason"].as_str().unwrap().contains("has no manifests of");
    assert!(report["skipped"].as_array().unwrap().iter().all(needs_manifests), "{report}");
    assert_eq!(writes_by_people(), before);

    // What `oc adm policy scc-review` would answer.
    cluster.write("web.yaml", REFUSED);
    cluster.oc("new-project shop").ok();
    eventually(|| cluster.findings(&["web.yaml", "-nshop"]), |found| found == &["scc-refused web"]);
    cluster.oc("adm policy add-scc-to-user hostaccess -z default -n shop").ok();
    cluster.oc("create quota own --hard=secrets=5,configmaps=5 -n shop").ok();
    cluster.oc("create secret generic a --from-literal=a=b -n shop").ok();
    eventually(|| cluster.findings(&["web.yaml", "-nshop"]), Vec::is_empty);

    cluster.patch("mcp worker", serde_json::json!({"spec": {"paused": true}}));
    assert_eq!(cluster.findings(&[]), ["pool-paused worker"]);
    let as_developer =
        garboard(&["check", "--live", "-v", "--kubeconfig"]).arg(cluster.dir.join("auth/kubeconfig-developer")).run();
    assert!(format!("{as_developer:?}").contains("forbidden"), "{as_developer:?}");
}
