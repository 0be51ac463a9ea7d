//! Every state that the Nodes went through, from the API server's own record, so that no moment is missed.

use std::collections::BTreeMap;

use super::*;

pub struct History(Value);

impl History {
    pub fn from_now(cluster: &Cluster) -> Self {
        Self(cluster.oc("get --raw /api/v1/nodes").json())
    }

    /// The nodes in the order in which they were given a new config, and the most that were unavailable at once.
    pub fn replay(self, cluster: &Cluster) -> (Vec<String>, usize) {
        let name = |node: &Value| text(&node["metadata"]["name"]).to_owned();
        let mut nodes =
            BTreeMap::from_iter(self.0["items"].as_array().unwrap().iter().map(|it| (name(it), it.clone())));
        let since = text(&self.0["metadata"]["resourceVersion"]);
        let events =
            cluster.oc(&format!("get --raw /api/v1/nodes?watch=1&timeoutSeconds=1&resourceVersion={since}")).ok();
        let is_unavailable = |node: &&Value| {
            node["spec"]["unschedulable"] == true
                || said(node, "state") != "Done"
                || said(node, "currentConfig") != said(node, "desiredConfig")
        };
        let (mut order, mut most) = (Vec::new(), 0);
        for line in events.lines() {
            let node = serde_json::from_str::<Value>(line).unwrap()["object"].take();
            let before = nodes.insert(name(&node), node.clone()).expect(line);
            order.extend((said(&before, "desiredConfig") != said(&node, "desiredConfig")).then(|| name(&node)));
            most = most.max(nodes.values().filter(is_unavailable).count());
        }
        (order, most)
    }
}
