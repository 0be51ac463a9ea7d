//! Who takes part.

use std::collections::BTreeMap;

use super::wanted::{Member, Phase};
use super::{Node, Seat, Snapshot};

/// A ConfigMap holds 1 MiB, of which the head needs a little.
const MOST_BYTES: usize = (1 << 20) - 4096;

/// Whether the directive could list every node.
pub(super) fn have_room(nodes: &[&Node]) -> bool {
    nodes.iter().map(|node| node.name.len() + node.uid.len() + Seat::OVERHEAD).sum::<usize>() <= MOST_BYTES
}

/// The members after `seats`, and for each of the snapshot's nodes whether it is one.
///
/// Only the end of its Node takes a seat away, whatever has become of the node's config or pool.
pub(super) fn seated(snapshot: &Snapshot, seats: &[Seat]) -> (Vec<Seat>, Vec<bool>) {
    let nodes = snapshot.nodes;
    let places = BTreeMap::from_iter(nodes.iter().enumerate().map(|(place, node)| (node.name.as_str(), place)));
    let (mut kept, mut is_member) = (Vec::with_capacity(nodes.len()), vec![false; nodes.len()]);
    for seat in seats {
        let place = places.get(seat.member.name.as_str()).copied();
        if let Some(place) = place.filter(|place| nodes[*place].uid == seat.uid && !is_member[*place]) {
            // A node has no address for a moment when its network moves.
            kept.push(seat_of(nodes[place]).unwrap_or_else(|| seat.clone()));
            is_member[place] = true;
        }
    }
    if have_room(nodes) {
        for (node, is_member) in nodes.iter().zip(&mut is_member).filter(|(_, is_member)| !**is_member) {
            // It has had a seat if the directive was lost.
            let has_taken_part = node.evidence.as_ref().is_some_and(|evidence| evidence.phase > Some(Phase::Off));
            if let Some(seat) = seat_of(node).filter(|_| has_taken_part || snapshot.has_host_part(node)) {
                kept.push(seat);
                *is_member = true;
            }
        }
    }
    (kept, is_member)
}

fn seat_of(node: &Node) -> Option<Seat> {
    let member = Member { name: node.name.clone(), address: node.address?, pods: node.pods?.trunc() };
    Some(Seat { member, uid: node.uid.clone(), is_simulated: node.is_simulated() })
}
