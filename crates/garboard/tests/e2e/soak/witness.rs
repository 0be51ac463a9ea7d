//! Follows every change, and notes any state that must never be.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::StreamExt;
use futures::stream::select_all;
use garboard_cluster::cache::{Key, changes};
use garboard_cluster::watch::Config;
use garboard_policy::namespace::{MCS, SUPPLEMENTAL_GROUPS, UID_RANGE};
use kube::core::{ApiResource, DynamicObject, GroupVersionKind};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::api::Api;
use super::scene::{MOST_PODS, PLANE, Scene, TEAM, UNSELECTED, released_image};
use crate::ipsec::stage::{EVIDENCE, evidence};

const PHASES: [&str; 4] = ["Off", "AcceptBoth", "SendEncrypted", "RefuseClear"];

/// What is kept of an object, and what is wrong with all those of its kind.
type Rule = (&'static str, Config, fn(Value) -> Option<Value>, fn(&BTreeMap<Key, Value>) -> Option<String>);

fn rules() -> [Rule; 8] {
    let (all, labelled, at) = (Config::default, |it| Config::default().labels(it), |it| Config::default().fields(it));
    let any = |what: &BTreeMap<Key, Value>| what.iter().next().map(|(key, fault)| format!("{key:?}: {fault}"));
    let named = format!("metadata.name={UNSELECTED}");
    let team = format!("team={TEAM}");
    [
        ("ConfigMap", at(&named), |_| Some("its capability is off".into()), any),
        ("Namespace", all(), |it| it["metadata"]["annotations"].get(UID_RANGE).cloned(), shared_range),
        ("Pod", labelled(&team), counted_pod, |pods| (pods.len() > MOST_PODS).then(|| format!("over quota: {pods:?}"))),
        ("Pod", all(), unchecked_pod, any),
        ("Pod", all(), stray_operand, any),
        ("Node", all(), |node| Some(evidence(&node)["phase"].clone()), phases_apart),
        ("Namespace", all(), |it| it["metadata"]["annotations"].get(SUPPLEMENTAL_GROUPS).cloned(), shared_range),
        ("Namespace", all(), |it| it["metadata"]["annotations"].get(MCS).cloned(), shared_range),
    ]
}

fn shared_range(namespaces: &BTreeMap<Key, Value>) -> Option<String> {
    let mut owners = BTreeMap::new();
    let mut all = namespaces.iter();
    all.find_map(|((_, name), range)| {
        Some(format!("{} and {name} share {range}", owners.insert(range.as_str(), name)?))
    })
}

/// The API server deletes in two writes, and a request may end between them. After the first, which marks the pod as
/// past its grace, no quota counts it.
pub fn counted_pod(pod: Value) -> Option<Value> {
    (pod["metadata"]["deletionGracePeriodSeconds"] != 0).then(|| pod["metadata"]["creationTimestamp"].clone())
}

fn unchecked_pod(pod: Value) -> Option<Value> {
    let is_checked = pod["metadata"]["annotations"]["openshift.io/scc"] == "restricted-v2"
        && pod["spec"]["containers"][0]["securityContext"]["runAsUser"].as_u64() >= Some(1_000_000_000);
    (pod["metadata"]["labels"]["team"] == TEAM && !is_checked).then(|| "no SCC has admitted it".into())
}

/// The pods that Garboard starts have the release's images, and of a plane's only `platform` has a token.
fn stray_operand(pod: Value) -> Option<Value> {
    let (namespace, spec) = (&pod["metadata"]["namespace"], &pod["spec"]);
    if namespace != PLANE && namespace != "openshift-cloud-controller-manager" {
        return None;
    }
    let image = spec["containers"][0]["image"].as_str().unwrap();
    let entry = image.trim_start_matches("example.invalid/").split('@').next().unwrap();
    let is_guest_only = namespace == PLANE && pod["metadata"]["labels"]["app"] != "platform";
    let has_token = spec["automountServiceAccountToken"] != false;
    (image != released_image(entry) || is_guest_only && has_token).then(|| json!({"image": image, "token": has_token}))
}

/// No packet is lost as long as any two nodes, of whatever pools, are in neighbouring phases.
fn phases_apart(nodes: &BTreeMap<Key, Value>) -> Option<String> {
    let steps = || nodes.values().map(|phase| PHASES.iter().position(|it| phase == it).unwrap_or(0));
    (steps().max()? > steps().min()? + 1).then(|| format!("the nodes' phases are apart: {nodes:?}"))
}

pub struct Witness {
    faults: Arc<Mutex<Vec<String>>>,
    thread: std::thread::JoinHandle<()>,
    _alive: oneshot::Sender<()>,
}

impl Witness {
    pub fn start(scene: &Scene) -> Self {
        let (api, faults, (_alive, dropped)) =
            (Api::of(&scene.cluster), Arc::<Mutex<Vec<_>>>::default(), oneshot::channel());
        let noted = faults.clone();
        let thread = std::thread::spawn(move || {
            let follow = |(kind, config, slim, judge): Rule| {
                let resource = ApiResource::from_gvk(&GroupVersionKind::gvk("", "v1", kind));
                let (objects, mut held) = (kube::Api::all_with(api.client.clone(), &resource), BTreeMap::new());
                let changes = changes(objects, config, move |object: DynamicObject| slim(json!(object)));
                changes.map(move |change| change.apply(&mut held).then(|| judge(&held)).flatten())
            };
            let verdicts = select_all(rules().map(follow)).take_until(dropped);
            api.runtime.block_on(verdicts.for_each(async |fault| noted.lock().unwrap().extend(fault)));
        });
        Self { faults, thread, _alive }
    }

    #[track_caller]
    pub fn assert_content(&self) {
        assert!(!self.thread.is_finished());
        assert_eq!(*self.faults.lock().unwrap(), Vec::<String>::new());
    }
}

#[test]
fn each_rule_notices_its_fault_and_no_other_state() {
    let ranged =
        |start: &str| json!({"metadata": {"annotations": {UID_RANGE: start, SUPPLEMENTAL_GROUPS: start, MCS: start}}});
    let teams = |user: u64| {
        let metadata = json!({"labels": {"team": TEAM}, "annotations": {"openshift.io/scc": "restricted-v2"}});
        json!({"metadata": metadata, "spec": {"containers": [{"securityContext": {"runAsUser": user}}]}})
    };
    let operand = |image: &str, has_token: bool| {
        let spec = json!({"containers": [{"image": image}], "automountServiceAccountToken": has_token});
        json!({"metadata": {"namespace": PLANE}, "spec": spec})
    };
    let node = |phase: &str| json!({"metadata": {"annotations": {EVIDENCE: json!({"phase": phase}).to_string()}}});
    let half_deleted = json!({"metadata": {"deletionGracePeriodSeconds": 0}});
    let etcd = released_image("etcd");
    let cases = [
        (0, vec![], vec![json!({})]),
        (2, [vec![teams(0); MOST_PODS], vec![half_deleted]].concat(), vec![teams(0); MOST_PODS + 1]),
        (3, vec![teams(1_000_000_000)], vec![teams(0)]),
        (4, vec![operand(&etcd, false)], vec![operand(&etcd, true)]),
        (4, vec![], vec![operand("example.invalid/etcd:latest", false)]),
        (5, vec![node("AcceptBoth"), node("SendEncrypted")], vec![node("Off"), node("SendEncrypted")]),
    ];
    let ranges = [1, 6, 7].map(|rule| (rule, ["a", "b"].map(ranged).into(), ["a", "b", "a"].map(ranged).into()));
    for (rule, sound, faulty) in cases.into_iter().chain(ranges) {
        let (_, _, slim, judge) = &rules()[rule];
        let verdict = |objects: Vec<Value>| {
            let kept = objects.into_iter().filter_map(slim).enumerate();
            judge(&kept.map(|(index, object)| ((String::new(), index.to_string()), object)).collect())
        };
        assert!(verdict(sound).is_none() && verdict(faulty).is_some(), "rule {rule}");
    }
}
