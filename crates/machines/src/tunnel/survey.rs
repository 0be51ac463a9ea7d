//! Compares the tunnels that the daemon has with those that the node should have.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::peers;
use crate::ipsec::wanted::{Member, Mesh, Tunnels};

/// What stands, and what to do about the rest.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Survey {
    /// The peers with which a tunnel stands.
    pub standing: Tunnels,
    /// The peers to call.
    pub to_begin: Vec<String>,
    /// The daemon's ids of associations with anybody who is not a peer.
    pub to_end: Vec<String>,
}

/// `associations` are the daemon's `list-sa` events.
///
/// Of two nodes the later calls the earlier: a second tunnel, once the first is in use, would lose packets while it was
/// set up. But a node also calls its `former` peers, which may not have noticed that its daemon has been restarted.
pub fn survey(mesh: &Mesh, former: &[Member], associations: &[Value]) -> Survey {
    let addresses = BTreeMap::from_iter(peers(mesh).map(|peer| (&peer.name, peer.address.to_string())));
    let (mut survey, mut under_way) = (Survey::default(), BTreeSet::new());
    // A caller that has yet to say who it is may be listed under any name.
    let is_known = |association: &Value| association["state"] != "CONNECTING" || association["initiator"] == "yes";
    for (name, association) in associations.iter().filter_map(Value::as_object).flatten().filter(|it| is_known(it.1)) {
        let is_installed = |child: &Value| child["state"] == "INSTALLED" || child["state"] == "REKEYING";
        let has_tasks = ["tasks-queued", "tasks-active"].iter().any(|tasks| association.get(tasks).is_some());
        if addresses.get(name).is_none_or(|address| association["remote-host"] != **address) {
            survey.to_end.extend(association["uniqueid"].as_str().map(String::from));
        } else if association["child-sas"].as_object().is_some_and(|children| children.values().any(is_installed)) {
            survey.standing.insert(name.clone());
        } else if has_tasks || association["state"] == "CONNECTING" {
            under_way.insert(name);
        }
    }
    let former = BTreeSet::from_iter(former.iter().map(|peer| &peer.name));
    let called = mesh.earlier.iter().chain(mesh.later.iter().filter(|peer| former.contains(&peer.name)));
    let is_missing = |name: &&String| !survey.standing.contains(*name) && !under_way.contains(name);
    survey.to_begin = called.map(|peer| &peer.name).filter(is_missing).cloned().collect();
    survey
}
