use garboard_machines::protocol;
use serde_json::{Value, json};

use super::*;
use crate::simulated::node::{self, tests::created, tests::wanted};

/// A node, with a controller that answers at once. The config `empty` is, and any other has one file.
struct Stage {
    updates: Updates,
    annotations: Value,
    is_down: bool,
    boots: u32,
    now: Instant,
}

impl Stage {
    fn new() -> Self {
        let updates = Updates { policy: Some(NodeDisruptionPolicy::default()), ..Updates::default() };
        Self { updates, annotations: json!({}), is_down: false, boots: 0, now: Instant::now() }
    }

    fn seen(&self) -> node::Seen {
        created(&wanted("10.128.0.0/24"), |node| {
            node["metadata"]["annotations"] = self.annotations.clone();
            node["status"]["nodeInfo"]["bootID"] = self.boots.to_string().into();
            node["status"]["conditions"][3]["status"] = if self.is_down { "False" } else { "True" }.into();
        })
    }

    /// Gives the writes that follow within a minute.
    fn annotate(&mut self, patch: Value) -> String {
        json_patch::merge(&mut self.annotations, &patch);
        let (mut story, end) = (Vec::new(), self.now + Duration::from_secs(60));
        while let Some(step) = self.updates.step("a", &self.seen(), self.now).filter(|_| self.now < end) {
            match step {
                Step::Fetch(name) => {
                    let files = json!([{"path": format!("/{name}")}]);
                    let spec = json!({"config": {"ignition": {"version": "3.5.0"}, "storage": {"files": files}}});
                    let config = match name.as_str() {
                        "empty" => Ok(Config::default()),
                        "missing" => Err("it is missing".into()),
                        _ => Ok(Config::of(&serde_json::from_value(spec).unwrap()).unwrap()),
                    };
                    self.updates.learn(name, config.map(Arc::new), self.now);
                }
                Step::Say(say) => {
                    json_patch::merge(&mut self.annotations, &json!(agent::annotations(&say)));
                    self.annotations[protocol::LAST_APPLIED_DRAIN] = say.desired_drain.into();
                    story.push(say.state.unwrap().name());
                }
                Step::GoDown | Step::ComeUp => {
                    self.is_down = step == Step::GoDown;
                    self.boots += u32::from(!self.is_down);
                    story.push(if self.is_down { "down" } else { "up" });
                }
                Step::Wait(pause) => self.now += pause,
            }
        }
        story.join(" ")
    }
}

#[test]
fn a_first_config_takes_one_write_an_update_reboots_and_a_settled_node_is_forgotten() {
    let mut stage = Stage::new();
    assert_eq!(stage.annotate(json!({protocol::DESIRED_CONFIG: "a"})), "Done");
    assert_eq!(stage.annotate(json!({protocol::DESIRED_CONFIG: "b"})), "Working Working down up Working Done");
    assert_eq!((stage.annotate(json!({})), stage.updates.unsettled_nodes()), (String::new(), vec![]));
    assert_eq!((&*stage.seen().exchange.current_config, stage.boots), ("b", 1));
    assert_eq!(stage.annotate(json!({protocol::DESIRED_CONFIG: "missing"})), "Unreconcilable");
}

#[test]
fn updates_are_held_delayed_and_failed_until_the_annotation_goes() {
    let mut stage = Stage::new();
    assert_eq!(stage.annotate(json!({protocol::DESIRED_CONFIG: "empty", UPDATE_DELAY: "hold"})), "Working");
    assert_eq!(stage.annotate(json!({UPDATE_DELAY: "150"})), "");
    assert_eq!(stage.annotate(json!({})), "Done");

    let failing = json!({protocol::DESIRED_CONFIG: "a", UPDATE_DELAY: null, UPDATE_FAILURE: "the disk is full"});
    assert_eq!(stage.annotate(failing), "Working Degraded");
    assert_eq!(stage.seen().exchange.reason, "the disk is full");
    assert!(stage.annotate(json!({UPDATE_FAILURE: null})).ends_with("down up Working Done"));
}
