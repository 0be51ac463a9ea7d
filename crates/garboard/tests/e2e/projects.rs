//! The Projects API, through the real `oc`.

mod serving;
mod watching;

use std::process::Command;

use serde_json::{Value, json};

use crate::harness::{Cluster, Held, Ran, Run, Shared, eventually, until};

const API: &str = "/apis/project.openshift.io/v1";

static CLUSTER: Shared<Cluster> = Shared::new(|| Cluster::up(&[]));

fn shared() -> Held<Cluster> {
    CLUSTER.beside_others()
}

/// For a test that would disturb the others.
fn exclusive() -> Held<Cluster> {
    CLUSTER.alone()
}

/// Somebody who runs `oc`, with a kubeconfig of their own, since `oc` writes the current project to it.
struct Person<'a> {
    cluster: &'a Cluster,
    kubeconfig: String,
    /// Flags, since `oc new-project` drops impersonation from the kubeconfig that it writes.
    impersonation: Vec<String>,
}

impl<'a> Person<'a> {
    fn developer(cluster: &'a Cluster, test: &str) -> Self {
        Self::with_copy_of(cluster, "auth/kubeconfig-developer", test)
    }

    /// Impersonated, in the same group as `developer`.
    fn named(cluster: &'a Cluster, name: &str) -> Self {
        let impersonation = vec![format!("--as={name}"), "--as-group=system:authenticated:oauth".into()];
        Self { impersonation, ..Self::with_copy_of(cluster, "auth/kubeconfig", name) }
    }

    fn with_copy_of(cluster: &'a Cluster, original: &str, name: &str) -> Self {
        let kubeconfig = format!("{name}.kubeconfig");
        cluster.write(&kubeconfig, std::fs::read(cluster.dir.join(original)).unwrap());
        Self { cluster, kubeconfig, impersonation: Vec::new() }
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = self.cluster.client("oc");
        command.env("KUBECONFIG", &self.kubeconfig).args(arguments.split(' ')).args(&self.impersonation);
        command
    }

    fn oc(&self, arguments: &str) -> Ran {
        self.command(arguments).run()
    }

    fn send(&self, arguments: &str, object: &Value) -> Ran {
        self.command(&format!("{arguments} -f -")).run_with(&object.to_string())
    }

    /// The names of the projects that a list with these flags gives.
    fn listed(&self, flags: &str) -> String {
        self.oc(format!("get projects -o jsonpath={{.items[*].metadata.name}} {flags}").trim()).ok()
    }
}

fn object(kind: &str, metadata: Value) -> Value {
    json!({"apiVersion": "project.openshift.io/v1", "kind": kind, "metadata": metadata})
}

#[test]
fn a_developer_makes_uses_and_deletes_a_project() {
    let cluster = shared();
    let developer = Person::developer(&cluster, "story");
    developer.oc("new-project story --display-name=Story --description=Once").ok();
    developer.oc("create configmap at-once").ok();
    developer.oc("new-project sequel").ok();
    assert!(developer.oc("projects").ok().contains("story - Story"));
    developer.oc("project story").ok();
    assert_eq!(developer.oc("project -q").ok(), "story\n");
    assert_eq!(
        developer.oc("get projects --field-selector=metadata.name=story").ok(),
        "NAME    DISPLAY NAME   STATUS\nstory   Story          Active\n"
    );
    let yaml = developer.oc("get project story -o yaml").ok();
    assert!(yaml.contains("openshift.io/description: Once") && yaml.contains("requester: developer"), "{yaml}");

    developer.oc("delete project story --dry-run=server").ok();
    assert_eq!(cluster.get("namespace story")["status"]["phase"], "Active");
    developer.oc("delete project story --timeout=80s").ok();
    assert!(!developer.listed("").contains("story"));
    cluster.await_object("namespace story", Value::is_null);
}

#[test]
fn a_bad_request_for_a_project_leaves_nothing() {
    let cluster = shared();
    let ann = Person::named(&cluster, "ann");
    ann.oc("new-project openshift-mine").fails(1, r#"cannot request a project starting with "openshift-""#);
    ann.oc("new-project a").fails(1, "must be at least 2 characters long");
    ann.oc("new-project Not_a_label").fails(1, "RFC 1123");
    ann.oc("new-project default").fails(1, "(AlreadyExists)");
    ann.send("create --dry-run=server", &object("ProjectRequest", json!({"name": "dry"}))).ok();
    assert_eq!(cluster.get("namespace dry"), Value::Null);
    let raw = format!("create --raw {API}/projectrequests");
    ann.send(&raw, &json!([])).fails(1, "(BadRequest)");
    ann.send(&raw, &json!({"description": "x".repeat(1 << 20)})).fails(1, "(RequestEntityTooLarge)");
    assert_eq!(ann.listed(""), "");
}

#[test]
fn a_project_whose_admin_cannot_be_bound_is_removed() {
    let cluster = shared();
    let version = "admissionregistration.k8s.io/v1";
    let admission = |kind: &str, spec: Value| json!({"apiVersion": version, "kind": kind, "metadata": {"name": "no-bob"}, "spec": spec});
    let rule =
        json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["rolebindings"]});
    let validations = [json!({"expression": "object.subjects.all(s, s.name != 'bob')", "message": "not bob"})];
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": validations});
    cluster.create(&admission("ValidatingAdmissionPolicy", policy));
    let binding = json!({"policyName": "no-bob", "validationActions": ["Deny"]});
    cluster.create(&admission("ValidatingAdmissionPolicyBinding", binding));
    until(|| cluster.oc("create rolebinding b --clusterrole=view --user=bob --dry-run=server").err.contains("not bob"));

    Person::named(&cluster, "bob").oc("new-project half-made").fails(1, "not bob");
    cluster.await_object("namespace half-made", Value::is_null);
}

#[test]
fn a_project_is_closed_to_strangers_and_open_to_members_by_role() {
    let cluster = shared();
    let [owner, other] = ["cleo", "dan"].map(|name| Person::named(&cluster, name));
    owner.oc("new-project private").ok();
    other.oc("new-project dans").ok();
    let rename = "annotate project private --overwrite openshift.io/display-name=Mine";
    let patch = r#"patch project private -p {"metadata":{"annotations":{"openshift.io/description":"x"}}}"#;
    let replace =
        || other.send(&format!("replace --raw {API}/projects/private"), &object("Project", json!({"name": "private"})));
    assert_eq!(other.listed(""), "dans");
    other.oc("project private").fails(1, "You are not a member");
    for name in ["private", "absent"] {
        other.oc(&format!("get project {name}")).fails(1, "(Forbidden)");
        other.oc(&format!("delete project {name}")).fails(1, "cannot delete");
    }
    replace().fails(1, "cannot update");

    for role in ["view", "edit"] {
        owner.oc(&format!("adm policy add-role-to-user {role} dan")).ok();
        assert_eq!(other.listed(""), "dans private", "a grant shows in the very next list");
        other.oc("get project private").ok();
        other.oc(patch).fails(1, "cannot patch");
        replace().fails(1, "cannot update");
        other.oc("delete project private").fails(1, "cannot delete");
        owner.oc(&format!("adm policy remove-role-from-user {role} dan")).ok();
        assert_eq!(other.listed(""), "dans");
    }
    owner.oc("adm policy add-role-to-user admin dan").ok();
    other.oc(rename).ok();
    other.oc("delete project private --wait=false").ok();
}

#[test]
fn only_display_name_and_description_of_a_project_are_its_admins_to_set() {
    let cluster = shared();
    let eve = Person::named(&cluster, "eve");
    let range = "openshift.io/sa.scc.uid-range";
    let loaded = |name| json!({"name": name, "labels": {"team": "e"}, "annotations": {range: "1/10"}});
    eve.send("create", &object("ProjectRequest", loaded("plain"))).ok();
    let stored = cluster.get("namespace plain")["metadata"].take();
    assert!(stored["labels"]["team"].is_null() && stored["annotations"][range] != "1/10", "{stored}");

    eve.oc("annotate project plain --overwrite openshift.io/display-name=One").ok();
    eve.command("edit project plain").env("KUBE_EDITOR", "sed -i s/One/Two/").run().ok();
    eve.oc("annotate project plain --overwrite --dry-run=server openshift.io/display-name=Dry").ok();
    assert_eq!(cluster.get("namespace plain")["metadata"]["annotations"]["openshift.io/display-name"], "Two");
    eve.oc("label project plain openshift.io/run-level=0").fails(1, "field is immutable");
    eve.oc(&format!("annotate project plain --overwrite {range}=1/10")).fails(1, "field is immutable");

    eve.send("create", &object("Project", json!({"name": "direct"}))).fails(1, "cannot create");
    cluster.oc("create clusterrole project-maker --verb=create,patch --resource=projects").ok();
    cluster.oc("adm policy add-cluster-role-to-user project-maker eve").ok();
    eventually(
        || eve.send("create", &object("Project", loaded("direct"))),
        |ran| ran.err.contains("only a cluster admin"),
    );
    eve.send("create", &object("Project", json!({"name": "direct"}))).ok();
}

#[test]
fn a_cluster_admin_applies_and_selects_projects() {
    let cluster = shared();
    let runs = [("oc", "apply"), ("kubectl", "apply"), ("oc", "apply --server-side")];
    for (index, (program, verb)) in runs.into_iter().enumerate() {
        for shown in ["Old", "New"] {
            let (name, annotations) = (format!("applied-{index}"), json!({"openshift.io/display-name": shown}));
            let project =
                object("Project", json!({"name": name, "labels": {"way": program}, "annotations": annotations}));
            cluster.client(program).args(verb.split(' ')).args(["-f", "-"]).run_with(&project.to_string()).ok();
        }
    }
    let selected =
        cluster.oc("get projects --no-headers -l way,way!=kubectl --field-selector=status.phase=Active").ok();
    assert_eq!(selected, "applied-0   New   Active\napplied-2   New   Active\n");
    cluster.oc("get projects --field-selector=spec.colour=red").fails(1, "(BadRequest)");
    cluster.oc("get project absent").fails(1, "(NotFound)");
    until(|| cluster.oc("explain projectrequest.displayName").code == Some(0));
}

#[test]
fn what_a_project_owns_is_collected_and_its_namespace_can_be_finalized() {
    let cluster = shared();
    cluster.create(&object("Project", json!({"name": "owner"})));
    let uid = cluster.get("project owner")["metadata"]["uid"].take();
    let owner = json!({"apiVersion": "project.openshift.io/v1", "kind": "Project", "name": "owner", "uid": uid});
    let metadata = json!({"name": "owned", "namespace": "default", "ownerReferences": [owner]});
    cluster.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}));
    cluster.oc("delete project owner --cascade=foreground --timeout=80s").ok();
    assert_eq!(cluster.get("namespace owner"), Value::Null);
    cluster.await_object("configmap owned -n default", Value::is_null);
}

#[test]
fn project_requests_stay_switched_off() {
    let cluster = exclusive();
    let developer = Person::developer(&cluster, "refused");
    let subjects = cluster.patch("clusterrolebinding self-provisioners", json!({}))["subjects"].take();
    cluster.patch("clusterrolebinding self-provisioners", json!({"subjects": null}));
    cluster.restart("platform");
    let refused = developer.oc("new-project refused");
    let posted = developer.send("create", &object("ProjectRequest", json!({"name": "refused"})));
    cluster.patch("clusterrolebinding self-provisioners", json!({"subjects": subjects}));
    refused.fails(1, "You may not request a new project via this API.");
    posted.fails(1, "(Forbidden)");
}

#[test]
fn somebody_in_many_groups_is_served() {
    let cluster = shared();
    let mut joiner = Person::named(&cluster, "joiner");
    joiner.impersonation.extend((0..200).map(|index| format!("--as-group=team-{index}")));
    joiner.oc("get projects").ok();
}
