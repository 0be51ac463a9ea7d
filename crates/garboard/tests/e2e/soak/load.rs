//! What users do meanwhile. Any request may fail; those that succeed are remembered.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fastrand::Rng;
use serde_json::{Value, json};

use super::api::Api;
use super::scene::{CLOUD_CONTROLLER, GUESTS_SCHEDULER, MEMBERS, RELEASED, Scene, TEAM};
use crate::harness::manifests::{annotated, namespace};
use crate::harness::{condition, eventually, until};
use crate::quota::plain_pod;

pub const PACE: Duration = Duration::from_millis(120);
const NOTES: &str = "/api/v1/namespaces/default/configmaps";
const NETWORK: &str = "/apis/operator.openshift.io/v1/networks/cluster";
pub const TEAMS_PODS: &str = "/api/v1/pods?labelSelector=team%3Dsoak";

#[derive(Clone, Debug, Default)]
pub struct Done {
    acknowledged_writes: usize,
    admitted_pods: usize,
    pods_over_quota: usize,
    ipsec_switches: usize,
}

#[derive(Default)]
struct Books {
    done: Mutex<Done>,
    /// Acknowledged, and not yet looked for.
    notes: Mutex<BTreeSet<String>>,
    is_over: AtomicBool,
}

pub struct Load {
    api: Api,
    books: Arc<Books>,
    users: Vec<JoinHandle<()>>,
}

impl Load {
    pub fn start(scene: &Scene, seed: u64) -> Self {
        let books = Arc::<Books>::default();
        let user = |(step, pace): (fn(&Api, &Books, &mut Rng), Duration)| {
            let (api, books, mut dice) = (Api::of(&scene.cluster), books.clone(), Rng::with_seed(seed));
            thread::spawn(move || {
                while !books.is_over.load(Relaxed) {
                    step(&api, &books, &mut dice);
                    thread::sleep(pace);
                }
            })
        };
        let users = Vec::from([
            user((write_a_note, PACE * 2)),
            user((create_pods, PACE * 3)),
            user((delete_a_pod, PACE * 3)),
            user((switch_ipsec, PACE * 20)),
        ]);
        Self { api: Api::of(&scene.cluster), books, users }
    }

    pub fn assert_no_write_is_lost(&mut self) {
        let acknowledged = std::mem::take(&mut *self.books.notes.lock().unwrap());
        for name in acknowledged {
            let found = eventually(
                || self.api.get(&format!("{NOTES}/{name}")),
                |it| it.as_ref().err().is_none_or(|it| it.is_not_found()),
            );
            assert!(found.is_ok(), "the acknowledged ConfigMap {name} is lost");
            drop(self.api.delete(&format!("{NOTES}/{name}")));
        }
    }

    /// Goes on until the quota has had to refuse, and IPsec has gone on and off.
    pub fn finish(mut self) -> Done {
        let done = || self.books.done.lock().unwrap().clone();
        let switches = done().ipsec_switches;
        eventually(done, |done| {
            done.pods_over_quota > 0 && done.admitted_pods > 0 && done.ipsec_switches > switches.max(1)
        });
        self.books.is_over.store(true, Relaxed);
        std::mem::take(&mut self.users).into_iter().for_each(|user| user.join().unwrap());
        self.assert_no_write_is_lost();
        self.books.done.lock().unwrap().clone()
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.books.is_over.store(true, Relaxed);
    }
}

fn write_a_note(api: &Api, books: &Books, _: &mut Rng) {
    if let Ok(note) = api.create(NOTES, &json!({"metadata": {"generateName": "note-"}})) {
        books.notes.lock().unwrap().insert(note["metadata"]["name"].as_str().unwrap().into());
        books.done.lock().unwrap().acknowledged_writes += 1;
    }
}

/// Faster than they are deleted, so that the quota is always pressed.
fn create_pods(api: &Api, books: &Books, dice: &mut Rng) {
    for _ in 0..2 {
        let home = dice.choice(MEMBERS).unwrap();
        let pod = plain_pod(&format!("{home}/p{}", dice.u64(..)));
        let mut pod = annotated(pod, "openshift.io/required-scc", "restricted-v2");
        pod["metadata"]["labels"] = json!({"team": TEAM});
        match api.create(&format!("/api/v1/namespaces/{home}/pods"), &pod) {
            Ok(_) => books.done.lock().unwrap().admitted_pods += 1,
            Err(error) if error.to_string().contains("exceeded quota") => {
                books.done.lock().unwrap().pods_over_quota += 1
            }
            Err(_) => {}
        }
    }
}

fn delete_a_pod(api: &Api, _: &Books, dice: &mut Rng) {
    let pods = format!("/api/v1/namespaces/{}/pods", dice.choice(MEMBERS).unwrap());
    if let Some(pod) = api.list(&format!("{pods}?limit=1")).unwrap_or_default().first() {
        drop(api.delete(&format!("{pods}/{}", pod["metadata"]["name"].as_str().unwrap())));
    }
}

/// Asks for the other mode whenever one has come into effect.
fn switch_ipsec(api: &Api, books: &Books, _: &mut Rng) {
    let Ok(operator) = api.get("/apis/config.openshift.io/v1/clusteroperators/network") else { return };
    let modes = ["Disabled", "Full"];
    let switches = books.done.lock().unwrap().ipsec_switches;
    let is_in_effect =
        condition(&operator, "Available").to_string().contains(&format!("mode {} is in effect", modes[switches % 2]));
    let config = json!({"ovnKubernetesConfig": {"ipsecConfig": {"mode": modes[(switches + 1) % 2]}}});
    if is_in_effect && condition(&operator, "Progressing")["status"] == "False" {
        until(|| {
            books.is_over.load(Relaxed) || api.patch(NETWORK, &json!({"spec": {"defaultNetwork": config}})).is_ok()
        });
        books.done.lock().unwrap().ipsec_switches += 1;
    }
}

/// Work for the controllers that comes in as a fault strikes. Gives the paths of the namespaces that were made.
pub fn give_errands(scene: &Scene, round: usize) -> Vec<String> {
    let api = Api::of(&scene.cluster);
    let tamper = |path: &str, change: &dyn Fn(&mut Value)| {
        let Ok(mut object) = api.get(path) else { return };
        change(&mut object["spec"]["template"]["spec"]);
        // With no replica, so that what the witness sees of pods is the controllers' doing.
        drop(api.patch(path, &json!({"spec": {"replicas": 0, "template": object["spec"]["template"]}})));
    };
    let name = |round: usize, index: usize| format!("new-{round}-{index}");
    let made = (0..2).filter(|index| api.create("/api/v1/namespaces", &namespace(&name(round, *index))).is_ok());
    let made = made.map(|index| format!("/api/v1/namespaces/{}", name(round, index))).collect();
    drop(api.patch(RELEASED, &json!({"data": {"key": "edited"}})));
    match round % 8 {
        1 => tamper(CLOUD_CONTROLLER, &|pod| pod["containers"][0]["image"] = "example.invalid/public:latest".into()),
        3 => tamper(GUESTS_SCHEDULER, &|pod| pod["automountServiceAccountToken"] = true.into()),
        // Its range is then handed out again.
        5 => drop(api.delete(&format!("/api/v1/namespaces/{}", name(round - 1, 0)))),
        _ => {}
    }
    made
}
