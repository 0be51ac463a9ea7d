use serde_json::json;

use super::draft::VERIFICATION_FILE;
use super::*;
use crate::testing::{PROFILE, corpus, file};
use crate::{Profile, Release};

fn pinned(name: &str, digit: char) -> String {
    format!("r.example/{name}@sha256:{}", digit.to_string().repeat(64))
}

/// A ConfigMap whose data, from line 5 on, is `data`.
fn map(data: &str) -> String {
    format!(
        "apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: a, annotations: {{{PROFILE}: 'true'}}}}\ndata:\n{data}\n"
    )
}

fn placeholders(entries: &[(&str, &str)]) -> File {
    let tags = entries.iter().map(|(name, image)| json!({"name": name, "from": {"name": image}}));
    file("image-references", &json!({"spec": {"tags": Value::from_iter(tags)}}).to_string())
}

fn operator(pinned: String, files: Vec<File>) -> Finding {
    let labels = [(OPERATOR_LABEL, "true"), ("io.openshift.build.versions", "kubernetes=1.34.1"), ("other", "")];
    Finding { pinned, files, labels: labels.map(|(key, value)| (key.into(), value.into())).into() }
}

/// Version 1.0.0, with the operator `web` and these files in it.
fn order(files: Vec<File>) -> (Order, Findings) {
    let images = [("web".into(), "r.example/web:1".into())].into();
    let order = Order { version: Some(Version::new(1, 0, 0)), images, ..Order::default() };
    (order, [("r.example/web:1".into(), operator(pinned("web", 'a'), files))].into())
}

fn content(payload: &Payload, name: &str) -> String {
    String::from_utf8(payload.files.iter().find(|file| file.name == name).unwrap().bytes.clone()).unwrap()
}

fn names(payload: &Payload) -> Vec<&str> {
    payload.files[2..].iter().map(|file| &*file.name).collect()
}

fn faults(text: &str) -> Vec<(Option<usize>, String)> {
    let (order, findings) = order(vec![file("m.yaml", text), placeholders(&[("absent", "q.example/absent")])]);
    let faults = order.assemble(&findings).err().map(|faults| faults.0).unwrap_or_default();
    assert!(faults.iter().all(|fault| fault.file == format!("{}/manifests/m.yaml", pinned("web", 'a'))));
    faults.into_iter().map(|fault| (fault.line, fault.message)).collect()
}

#[test]
fn whole_placeholders_become_digests_and_versions_and_comments_stay() {
    let data = "  # why\n  a: q.example/web\n  b: '[q.example/web:2,docker://q.example/web@sha256:00]'\n  c: r.example/web:1\n  \
                d: q.example/web-ui my.q.example/web\n  e: 0.0.1-snapshot 10.0.1-snapshot 0.0.1-snapshot-kubernetes";
    let windows = map(data).replace('\n', "\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = vec![File { name: "m.yaml".into(), bytes: windows }, placeholders(&[("web", "q.example/web")])];
    let (order, findings) = order(files);
    let Assembled { payload, records, warnings } = order.assemble(&findings).unwrap();
    let web = pinned("web", 'a');
    let expected = format!(
        "  # why\n  a: {web}\n  b: '[{web},docker://{web}]'\n  c: {web}\n  d: q.example/web-ui my.q.example/web\n  \
         e: 1.0.0 10.0.1-snapshot 1.34.1"
    );
    assert_eq!((content(&payload, "0000_50_web_m.yaml"), warnings), (map(&expected), vec![]));
    assert_eq!(Vec::from_iter(records.images["web"].annotations.keys()), ["io.openshift.build.versions"]);
    assert_eq!(Release::load(&payload, Profile::default()).unwrap().image_for("web").unwrap().as_str(), web);
}

#[test]
fn an_unlisted_image_is_named_with_its_line_wherever_it_is() {
    let lines = |text: &str| Vec::from_iter(faults(text).into_iter().map(|(line, _)| line.unwrap()));
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  containers:\n  - image: r.example/web:1\n    \
               args: [--image=q.example/a:1]\n    env: [{name: A, value: 'q.example/absent:1'}]\n  initContainers:\n  - image: busybox";
    assert_eq!(lines(pod), [7, 8, 10]);
    // Bug 2025884.
    let file =
        map("  images.json: |\n    {\n      \"openstack\": \"docker.io/k8scloudprovider/openstack:latest\"\n    }");
    assert_eq!(lines(&file), [7]);
    assert!(faults(&file)[0].1.contains("does not list the image \"docker.io/k8scloudprovider/openstack:latest\""));

    assert_eq!(
        lines(&map("  a: q.example/absent\n  b: docker://q.example/b:1\n  image: prom/prometheus:v2")),
        [5, 6, 7]
    );

    let harmless =
        "  a: https://a.example/b:c a.example/key:NoSchedule a.example/key a.example:80/path ./a/b:c 10.0.0.0/8";
    assert_eq!(faults(&map(harmless)), []);
    assert_eq!(faults(&pod.replace("name: a}", "name: a, annotations: {release.openshift.io/delete: 'true'}}")), []);
}

#[test]
fn what_a_cluster_could_not_load_is_refused_with_its_line() {
    assert!(matches!(&faults(&map("  a: 0.0.1-snapshot-etcd"))[..], [(Some(5), why)] if why.contains("etcd=VERSION")));
    assert!(matches!(&faults("\nkind: Pod")[..], [(Some(2), why)] if why.contains("has no apiVersion")));
    let (order, _) = order(Vec::new());
    assert!(order.assemble(&Findings::new()).err().unwrap().to_string().contains("has no digest"));
}

#[test]
fn files_keep_their_level_or_get_the_middle_one_and_none_is_lost() {
    let files = ["0000_10_a.yaml", "b.yaml", "README.md"].map(|name| file(name, &map("  a: b"))).to_vec();
    let (mut order, findings) = order(files.clone());
    let bare = file("c.yaml", "{apiVersion: v1, kind: Namespace, metadata: {name: a}}");
    order.components.insert("db".into(), Component { origin: "db".into(), files: [files, vec![bare]].concat() });
    let Assembled { payload, warnings, .. } = order.assemble(&findings).unwrap();
    let expected =
        ["0000_10_a.yaml", "0000_10_a_2.yaml", "0000_50_db_b.yaml", "0000_50_db_c.yaml", "0000_50_web_b.yaml"];
    assert_eq!(names(&payload), expected);
    assert!(matches!(&warnings[..], [only] if only.starts_with("db/c.yaml: no cluster would apply it")));
}

#[test]
fn a_replaced_image_takes_its_files_along_and_moves_in_the_others() {
    let status = "apiVersion: config.openshift.io/v1\nkind: ClusterOperator\nmetadata: {name: a}\n\
                  status: {versions: [{name: operator, version: 0.0.1-snapshot}]}";
    let (mut first, mut findings) = order(vec![file("old.yaml", &map("  a: b"))]);
    let files = vec![file("m.yaml", &map("  a: r.example/web:1")), file("status.yaml", status)];
    first.components.insert("db".into(), Component { origin: "db".into(), files });
    (first.keyrings, first.stores) = (vec!["old key".into()], vec!["https://store.example".into()]);
    let base = first.assemble(&findings).unwrap().payload;

    let again = Order { base: Some(("base".into(), base.clone())), ..Order::default() };
    assert!(again.lookups().unwrap().is_empty() && again.assemble(&Findings::new()).unwrap().payload == base);

    let new = pinned("web", 'b');
    findings.insert(new.clone(), operator(new.clone(), vec![file("new.yaml", &map("  a: b"))]));
    let images = [("web".into(), new.clone())].into();
    let second = Order { version: Some(Version::new(1, 0, 1)), images, keyrings: vec!["new key".into()], ..again };
    assert_eq!(second.lookups().unwrap(), [("web".into(), new.clone())].into());
    let Assembled { payload, warnings, .. } = second.assemble(&findings).unwrap();
    assert_eq!(
        names(&payload),
        ["0000_50_db_m.yaml", "0000_50_db_status.yaml", "0000_50_web_new.yaml", VERIFICATION_FILE]
    );
    assert!(
        content(&payload, "0000_50_db_m.yaml").contains(&new) && !content(&payload, VERIFICATION_FILE).contains("old")
    );
    assert!(content(&payload, VERIFICATION_FILE).contains("https://store.example"));
    assert!(warnings[0].starts_with("base/0000_50_db_status.yaml:1: it waits for version 1.0.0"), "{warnings:?}");
}

#[test]
fn a_component_is_replaced_whole_and_takes_nothing_of_anothers() {
    let folder = |name: &str, value: &str| Component { origin: String::new(), files: vec![file(name, &map(value))] };
    let (mut first, mut findings) = order(vec![file("0000_10_a.yaml", &map("  of: image"))]);
    findings.insert(pinned("web", 'a'), findings["r.example/web:1"].clone());
    first.components =
        ["db", "web", "zoo"].map(|it| (it.into(), folder("0000_10_a.yaml", &format!("  of: {it}")))).into();
    let base = Some(("base".to_owned(), first.assemble(&findings).unwrap().payload));
    let owners = |order: Order| {
        let payload =
            Order { base: base.clone(), ..order }.assemble(&findings).map_err(|faults| faults.to_string())?.payload;
        let owner = |name: &&str| content(&payload, name).rsplit(' ').next().unwrap().trim().to_owned();
        Ok::<_, String>(Vec::from_iter(names(&payload).iter().map(owner)).join(" "))
    };
    assert_eq!(owners(Order { version: Some(Version::new(2, 0, 0)), ..Order::default() }).unwrap(), "db web zoo");
    assert_eq!(owners(Order { excluded: ["zoo".into()].into(), ..Order::default() }).unwrap(), "db web");
    assert!(
        owners(Order { excluded: ["zo".into()].into(), ..Order::default() }).unwrap_err().contains("nothing is named")
    );
    let components =
        [("db".into(), folder("b.yaml", "  of: db2")), ("new".into(), folder("0000_10_a_2.yaml", "  of: new"))];
    assert_eq!(owners(Order { components: components.into(), ..Order::default() }).unwrap(), "web new zoo db2");
}

#[test]
fn a_bare_placeholder_is_replaced_only_as_an_image_and_a_shared_image_is_not_guessed_at() {
    let (mut first, findings) = order(Vec::new());
    first.images.insert("twin".into(), pinned("web", 'a'));
    let files =
        vec![file("m.yaml", &map("  user: postgres\n  image: 'postgres'")), placeholders(&[("web", "postgres")])];
    first.components.insert("db".into(), Component { origin: String::new(), files });
    let base = first.assemble(&findings).unwrap().payload;
    assert_eq!(
        content(&base, "0000_50_db_m.yaml"),
        map(&format!("  user: postgres\n  image: '{}'", pinned("web", 'a')))
    );
    let images = [("web".into(), pinned("web", 'b'))].into();
    let warnings =
        Order { base: Some(("base".into(), base)), images, ..Order::default() }.assemble(&findings).unwrap().warnings;
    assert!(
        warnings[0].starts_with("base/0000_50_db_m.yaml:6: it keeps the image that \"web\" shared"),
        "{warnings:?}"
    );
}

#[test]
fn in_a_real_payload_only_the_one_public_tag_is_found() {
    let Some(corpus) = corpus() else { return };
    let entries = std::fs::read_dir(corpus.join("samples/payload/release-manifests")).unwrap().map(Result::unwrap);
    let files = entries
        .map(|it| File { name: it.file_name().into_string().unwrap(), bytes: std::fs::read(it.path()).unwrap() });
    let base = Payload { templates: Vec::new(), files: files.collect() };
    let order = Order { base: Some(("base".into(), base.clone())), ..Order::default() };
    let Faults(faults) = order.assemble(&Findings::new()).err().unwrap();
    assert!(
        matches!(&faults[..], [only] if only.line == Some(103) && only.message.contains("origin-control-plane:latest"))
    );
    let Assembled { payload, warnings, .. } =
        Order { allows_missing_images: true, ..order }.assemble(&Findings::new()).unwrap();
    assert_eq!((payload.files.len(), warnings.len()), (base.files.len(), 1));
}
