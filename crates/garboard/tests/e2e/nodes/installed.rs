//! `install` on Kubernetes alone, with two real nodes. It is one story, since each step needs those before it.

mod features;
mod stream;

use std::collections::BTreeSet;
use std::path::Path;

use self::stream::Stream;
use super::*;
use crate::harness::{BINARY, Registry, condition, corpus, until};

const ENFORCE: &str = "pod-security.kubernetes.io/enforce";
const OWN: &str = "-n garboard-system";
const VERSION: &str = env!("CARGO_PKG_VERSION");
/// It must be as long as [`VERSION`].
const OLDER: &str = "0.0.9";

struct Stock {
    cluster: Cluster,
    /// Those of an older Garboard, and of this one.
    images: [String; 2],
    /// The Garboard that `install` is run with.
    binary: Mutex<PathBuf>,
    _registry: Registry,
}

impl std::ops::Deref for Stock {
    type Target = Cluster;

    fn deref(&self) -> &Cluster {
        &self.cluster
    }
}

fn root_pod(path: &str) -> Value {
    let (namespace, name) = path.split_once('/').unwrap();
    let container =
        json!({"name": "c", "image": BUSYBOX, "command": ["sleep", "9999"], "securityContext": {"runAsUser": 0}});
    let spec = json!({"containers": [container], "terminationGracePeriodSeconds": 0});
    object("v1", "Pod", &format!("{namespace}/{name}"), json!({"spec": spec}))
}

/// This binary with another version written over its own, which spares a second build.
fn older_binary(cluster: &Cluster) -> PathBuf {
    let path = cluster.scratch.join("garboard");
    let replace = format!("s/{}/{OLDER}/g", VERSION.replace('.', r"\."));
    cluster.sh(&format!("LC_ALL=C sed '{replace}' '{BINARY}' > garboard; chmod +x garboard")).ok();
    assert_eq!(cluster.client(&path).arg("--version").run().ok(), format!("garboard {OLDER}\n"));
    path
}

impl Stock {
    fn new() -> Self {
        let cluster = Cluster::place_on_own_host();
        cluster.garboard(&["up", "--stock", "--nodes", "2"]).run().ok();
        let (first, second) = (cluster.pids()["node-1"], cluster.node_address(1));
        cluster.sh(&format!("nsenter -t {first} -n curl -skm 20 --noproxy '*' https://{second}:10250")).ok();
        let registry = Registry::start(&cluster);
        let older = older_binary(&cluster);
        let push = |(binary, tag): (&Path, &str)| {
            let name = format!("{}/garboard:{tag}", registry.address);
            cluster.client(binary).args(["image", "build", "--push", &name]).run().ok().trim().to_owned()
        };
        let images = [(&*older, OLDER), (BINARY.as_ref(), VERSION)].map(push);
        Self { cluster, images, binary: older.into(), _registry: registry }
    }

    fn install(&self, flags: &[&str]) -> Ran {
        self.client(&*self.binary.lock().unwrap()).args(["install", "--timeout=4m"]).args(flags).run()
    }

    fn metrics(&self) -> String {
        let scrape = |pod: &Value| {
            let name = pod["metadata"]["name"].as_str().unwrap();
            self.oc(&format!("get --raw /api/v1/namespaces/garboard-system/pods/{name}:9744/proxy/metrics")).ok()
        };
        self.base_pods().iter().map(scrape).collect()
    }

    /// A namespace that `developer` administers.
    fn namespace(&self, name: &str) {
        self.oc(&format!("create namespace {name}")).ok();
        self.oc(&format!("create rolebinding admin --clusterrole=admin --user=developer -n {name}")).ok();
        self.await_object(&format!("serviceaccount default -n {name}"), Value::is_object);
    }

    fn create_as_developer(&self, object: &Value, flags: &[&str]) -> Ran {
        self.client("oc").args(["create", "--as=developer", "-ojson", "-f-"]).args(flags).run_with(&object.to_string())
    }

    fn try_root_pod(&self, namespace: &str) -> Ran {
        self.create_as_developer(&root_pod(&format!("{namespace}/try")), &["--dry-run=server"])
    }

    fn level(&self, namespace: &str) -> Value {
        self.get(&format!("namespace {namespace}"))["metadata"]["labels"][ENFORCE].clone()
    }

    fn leader(&self) -> String {
        self.get(&format!("lease garboard-base {OWN}"))["spec"]["holderIdentity"].as_str().unwrap_or_default().into()
    }

    fn base_pods(&self) -> Vec<Value> {
        self.get(&format!("pods {OWN} -l install.garboard.internal/process=base"))["items"].as_array().unwrap().clone()
    }

    /// Of the workloads that were there first.
    fn old_containers(&self) -> String {
        self.oc("get pods -A -l app=old -o jsonpath={.items[*].status.containerStatuses[*]['containerID','ready']}")
            .ok()
    }

    #[track_caller]
    fn await_enforcement(&self) {
        eventually(|| self.try_root_pod("shop").err, |error| error.contains("unable to validate against any"));
    }
}

#[test]
fn from_audit_to_uninstall_the_workloads_that_were_there_keep_running() {
    if !can_have_nodes() {
        return;
    }
    let _turn = crate::nodes::heavy_turn();
    let stock = Stock::new();
    assert!(!stock.oc("api-versions").ok().contains("openshift"));
    for namespace in ["shop", "logs-system"] {
        stock.namespace(namespace);
        let (labels, spec) = (json!({"app": "old"}), root_pod("a/a")["spec"].clone());
        let content = json!({"spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}}});
        stock.create(&object("apps/v1", "Deployment", &format!("{namespace}/old"), content));
    }
    let running = eventually(|| stock.old_containers(), |found| found.matches("true").count() == 2);

    audits_first(&stock);
    enforces_where_told(&stock);
    updates_and_fails_over_under_load(&stock);
    features::each_works_with_its_own_permissions(&stock);
    assert_eq!(stock.old_containers(), running);
    let running = recovers_unaided(&stock);
    gives_upstreams_verdicts(&stock);
    goes_although_its_pods_are_dead(&stock);
    assert_eq!(stock.old_containers(), running);
    stock.oc("delete namespace shop logs-system --timeout=80s").ok();
}

fn audits_first(stock: &Stock) {
    let report = stock.install(&["--image", &stock.images[0], "-ojson"]).json();
    assert_eq!((report["refused"].as_array().unwrap().len(), &report["needExemption"]), (2, &json!(["logs-system"])));
    assert!(!stock.oc("api-versions").ok().contains("config.openshift.io"));
    let nodes = BTreeSet::from_iter(stock.base_pods().iter().map(|pod| pod["spec"]["nodeName"].to_string()));
    assert_eq!(nodes.len(), 2);

    stock.await_object("namespace shop", |it| {
        it["metadata"]["annotations"]["openshift.io/sa.scc.uid-range"].is_string()
    });
    let mut pod = root_pod("shop/audited");
    pod["spec"]["nodeSelector"] = json!({"nowhere": "true"});
    let created = stock.create_as_developer(&pod, &[]);
    assert!(
        created.err.contains("Warning: Garboard will refuse this") && created.err.contains("anyuid"),
        "{created:?}"
    );
    let created = created.json();
    assert_eq!(
        (&created["metadata"]["annotations"]["openshift.io/scc"], &created["spec"]["securityContext"]),
        (&Value::Null, &json!({}))
    );
    until(|| stock.oc("get events -n shop --field-selector=reason=WouldBeRefused").ok().contains("pod/audited"));
    let metrics = stock.metrics();
    for line in
        [r#"garboard_audit_refusals_total{policy="scc",namespace="shop"} 1"#, "garboard_leader 1", "garboard_leader 0"]
    {
        assert!(metrics.contains(line), "{line} is not in {metrics}");
    }
    let log = stock.oc(&format!("logs {OWN} {}", stock.leader())).ok();
    assert!(log.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).any(|line| line["level"] == "INFO"));
    let forged =
        "create --raw /api/v1/namespaces/garboard-system/services/https:base:9743/proxy/guess/quota -f /dev/null";
    stock.oc(forged).fails(1, "logged in");
    assert_eq!(["shop", "default"].map(|name| stock.level(name)), [Value::Null, Value::Null]);

    let versions = || {
        let kinds = "deployment,service,configmap,crd,scc,clusterrole";
        stock.oc(&format!("get {kinds} {OWN} -o jsonpath={{.items[*].metadata.resourceVersion}}")).ok()
    };
    let before = versions();
    stock.install(&[]).ok();
    assert_eq!(versions(), before);
}

fn enforces_where_told(stock: &Stock) {
    let refused = stock.install(&["--enforce-all"]);
    assert!(
        refused.code == Some(1) && refused.out.contains("workloads in logs-system, shop could start no"),
        "{refused:?}"
    );
    stock.install(&["--enforce=shop", "--force"]).ok();
    stock.try_root_pod("shop").fails(1, "unable to validate against any");
    assert!(stock.try_root_pod("logs-system").err.contains("Garboard will refuse"));
    until(|| stock.level("shop") == "restricted");
    assert!(stock.level("logs-system").is_null());
    for change in ["label pods -l app=old tier=web", "label pod audited tier=web", "delete pod audited"] {
        stock.oc(&format!("{change} -n shop --as=developer")).ok();
    }
    stock.oc("annotate pods -l app=old openshift.io/scc=restricted-v2 -n shop --as=developer").fails(1, "denied");

    stock.install(&["--audit"]).ok();
    assert!(stock.level("shop").is_null() && stock.try_root_pod("shop").code == Some(0));
    stock.install(&["--enforce-all", "--exempt=logs-system", "--force"]).ok();
    let exempt = stock.try_root_pod("logs-system");
    assert_eq!((exempt.code, exempt.err.as_str()), (Some(0), ""));
}

fn updates_and_fails_over_under_load(stock: &Stock) {
    let stream = Stream::start(stock);
    let before = stock.base_pods();
    let replicas_of = |version: &str| stock.metrics().matches(&format!("version=\"{version}\"")).count();
    assert_eq!(replicas_of(OLDER), 2);
    let older = std::mem::replace(&mut *stock.binary.lock().unwrap(), BINARY.into());
    stock.install(&[]).fails(2, &format!("name the image of Garboard {VERSION}"));
    stock.install(&["--image", &stock.images[1]]).ok();
    let is_old = |pod: &Value| before.iter().any(|old| old["metadata"]["uid"] == pod["metadata"]["uid"]);
    until(|| !stock.base_pods().iter().any(is_old));
    assert_eq!((stream.failures(), replicas_of(VERSION)), (Vec::new(), 2));
    stock.client(older).arg("install").run().fails(2, "go back with --force");

    let leader = stock.leader();
    let is_leader = |pid: &u32| {
        let command = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        String::from_utf8_lossy(&command).contains(&format!("--holder={leader}"))
    };
    let pid = ["node-1", "node-2"].iter().flat_map(|node| stock.containers(node)).find(is_leader).unwrap();
    crate::harness::kill(pid);
    stock.oc(&format!("delete pod {leader} {OWN} --force")).ok();
    until(|| stock.leader() != leader);
    stream.goes_on();
    stream.finish(stock);
}

/// Returns the old workloads' containers, which the restart has renewed.
fn recovers_unaided(stock: &Stock) -> String {
    stock.oc(&format!("delete pods --all {OWN} --force")).ok();
    until(|| stock.base_pods().iter().filter(|pod| condition(pod, "Ready")["status"] == "True").count() == 2);
    stock.await_enforcement();

    let before = stock.old_containers();
    stock.garboard(&["node", "stop", "node-1", "node-2"]).run().ok();
    stock.try_root_pod("shop").fails(1, "failed calling webhook");
    stock.garboard(&["node", "start", "node-1", "node-2"]).run().ok();
    stock.await_enforcement();
    let is_renewed = |now: &String| {
        now.matches("true").count() == 2 && now.split(' ').all(|id| id == "true" || !before.contains(id))
    };
    eventually(|| stock.old_containers(), is_renewed)
}

fn gives_upstreams_verdicts(stock: &Stock) {
    let Some(corpus) = corpus().filter(|_| can_run(&["python3", "--version"])) else { return };
    stock.install(&[]).ok();
    let files = ["scc-cases", "scc-cases.jsonl", "scc-real.jsonl"].map(|name| corpus.join("conformance").join(name));
    let report = stock.client("python3").args(files).args(["--messages", "--verbose"]).run().ok();
    assert_eq!(report.trim(), "1295 passed, 0 failed");
}

fn goes_although_its_pods_are_dead(stock: &Stock) {
    stock.oc(&format!("scale deployment --all --replicas=0 {OWN}")).ok();
    until(|| stock.try_root_pod("shop").err.contains("failed calling webhook"));
    let report = stock.garboard(&["uninstall", "-ojson"]).run().json();
    assert_eq!(report["lingering"], json!([]));
    assert!(stock.get("clusterresourcequota stream").is_object() && stock.level("shop").is_null());
    stock.try_root_pod("shop").ok();
    let left = stock.oc("get mutatingwebhookconfiguration,validatingwebhookconfiguration,apiservice -o name").ok();
    assert!(!left.contains("garboard") && !left.contains("project"), "{left}");
    stock.garboard(&["uninstall", "--purge"]).run().ok();
    assert_eq!(stock.oc("get crd -o name").ok(), "");
    assert!(stock.get("namespace shop")["metadata"]["annotations"].is_null());
}
