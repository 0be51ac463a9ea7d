//! The controller's one decision.

use std::collections::BTreeSet;

use super::waits::{Census, goal};
use super::wanted::Phase;
use super::{Directive, Head, Mode, Node, Report, Request, Seat, Snapshot, members};

/// What to write, in the order of the fields. A write that fails ends the pass.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The ClusterOperator's status. It comes first, so it never says more than the directive that follows it.
    pub report: Report,
    /// What to put back into a Network that was deleted and made anew.
    pub restored_request: Option<Request>,
    /// Whether [`HOST_PART`](super::HOST_PART) is to exist.
    pub has_host_part: bool,
    /// The Nodes whose [`TAINT`](super::TAINT) is wrong: name, UID, and whether it is to be there.
    pub taints: Vec<(String, String, bool)>,
    /// The directive, if it changes.
    pub directive: Option<Directive>,
    /// Whether a node that the snapshot lacks could make this plan wrong. If so, it may be carried out only if the
    /// nodes and pools were listed, uncached, after the directive was read.
    pub needs_fresh_list: bool,
}

/// Decides one pass. The phase moves by at most one step.
pub fn plan(snapshot: &Snapshot) -> Plan {
    let (mut head, former_seats, is_rebuilt) = match snapshot.directive.filter(|found| !is_old_copy(found, snapshot)) {
        Some(directive) => (directive.head.clone(), &directive.seats[..], false),
        None => (rebuilt(snapshot), &[][..], true),
    };
    let restored_request = take_up(&mut head, snapshot.request);

    let census = Census::new(snapshot);
    let mut waits = census.waits(&head);
    // A rebuilt head is a guess until it has been written, so no step is taken from it.
    if waits.is_empty() && head.phase != goal(&head) && (!is_rebuilt || head.epoch == 0) {
        head = Head { epoch: head.epoch.saturating_add(1), phase: next(&head), previous: head.phase, ..head };
        waits = census.waits(&head);
    }

    let (seats, is_member) = match head.phase {
        Phase::Off => (Vec::new(), vec![false; snapshot.nodes.len()]),
        _ => members::seated(snapshot, former_seats),
    };
    let taints = taints(snapshot.nodes, &is_member, former_seats, &head, &census);
    let is_off = head.phase == Phase::Off
        && (head.epoch == 0 || snapshot.nodes.iter().all(|node| node.evidence_at(head.epoch).is_some()));
    let has_host_part = head.request.mode != Mode::Disabled || !is_off;
    let is_settled = waits.is_empty() && taints.is_empty() && head.phase == goal(&head);
    let report = Report::new(&head, in_effect(snapshot, &head, is_off), is_settled, &waits);

    let directive = Directive { head, seats };
    // A cluster that has never asked for IPsec gets no directive.
    let directive = (directive != *snapshot.directive.unwrap_or(&Directive::default())).then_some(directive);
    let comes_to_rest = report.record.is_at_rest() && snapshot.record != Some(&report.record);
    let needs_fresh_list = directive.is_some() || comes_to_rest;
    Plan { report, restored_request, has_host_part, taints, directive, needs_fresh_list }
}

/// Whether somebody has put back an earlier directive. No node's word alone proves that.
fn is_old_copy(directive: &Directive, snapshot: &Snapshot) -> bool {
    let is_later = |epoch| epoch > directive.head.epoch;
    snapshot.record.is_some_and(|record| is_later(record.head.epoch))
        && snapshot.nodes.iter().filter_map(|node| node.evidence.as_ref()).any(|evidence| is_later(evidence.epoch))
}

/// The head of a directive that is lost. The record has it, or the step that was about to follow it.
fn rebuilt(snapshot: &Snapshot) -> Head {
    let head = snapshot.record.map(|record| record.head.clone()).unwrap_or_else(|| {
        // Nodes are in at most two neighbouring phases, so either is safe, and the higher takes nothing back.
        let evidence = snapshot.nodes.iter().filter_map(|node| node.evidence.as_ref());
        let epoch = evidence.clone().map(|evidence| evidence.epoch).max().unwrap_or(0);
        let phase = evidence.map(|it| it.phase.unwrap_or(Phase::SendEncrypted)).max().unwrap_or_default();
        let mode = if phase == Phase::Off { Mode::Disabled } else { Mode::Full };
        Head { epoch, phase, previous: phase, request: Request { mode, ..Request::default() } }
    });
    // The members come in a new order, so every node has to answer again, at an epoch that none has seen.
    let epoch = if head.epoch == 0 { 0 } else { head.epoch.saturating_add(2) };
    Head { epoch, previous: head.phase, ..head }
}

/// A Network that is deleted comes back with its first settings, and those must not switch anything off.
fn take_up(head: &mut Head, request: Option<&Request>) -> Option<Request> {
    let request = request.filter(|request| request.mode != Mode::Disabled || *head != Head::default())?;
    if request.source != head.request.source && request.mode < head.request.mode {
        return Some(head.request.clone());
    }
    // Tunnels that are on their way out stay as they are.
    let encapsulates = match request.mode {
        Mode::Full => request.encapsulates,
        _ => head.request.encapsulates && head.phase != Phase::Off,
    };
    head.request = Request { encapsulates, ..request.clone() };
    None
}

fn next(head: &Head) -> Phase {
    match (head.phase, goal(head) > head.phase) {
        (Phase::Off | Phase::AcceptBoth, false) => Phase::Off,
        (Phase::Off, true) | (Phase::SendEncrypted, false) => Phase::AcceptBoth,
        (Phase::AcceptBoth, true) | (Phase::RefuseClear, false) => Phase::SendEncrypted,
        (Phase::SendEncrypted | Phase::RefuseClear, true) => Phase::RefuseClear,
    }
}

/// A node is tainted from when it is found outside until it has caught up, and not again when it reboots.
fn taints(
    nodes: &[&Node],
    is_member: &[bool],
    former_seats: &[Seat],
    head: &Head,
    census: &Census,
) -> Vec<(String, String, bool)> {
    let former = BTreeSet::from_iter(former_seats.iter().map(|seat| seat.uid.as_str()));
    let is_founding = former.is_empty() && head.phase == Phase::AcceptBoth;
    let change = |(node, is_member): (&&Node, &bool)| {
        let has_taken_part = node.evidence.as_ref().is_some_and(|evidence| evidence.phase > Some(Phase::Off));
        let belongs = *is_member && (is_founding || has_taken_part || former.contains(&*node.uid));
        let is_joining = head.phase != Phase::Off && !belongs;
        let is_due = is_joining || (node.is_tainted && !census.has_caught_up(node, head));
        (is_due != node.is_tainted).then(|| (node.name.clone(), node.uid.clone(), is_due))
    };
    nodes.iter().zip(is_member).filter_map(change).collect()
}

fn in_effect(snapshot: &Snapshot, head: &Head, is_off: bool) -> Option<Mode> {
    let mut nodes = snapshot.nodes.iter();
    if is_off {
        let is_external = head.request.mode != Mode::Disabled && nodes.all(|node| snapshot.has_host_part(node));
        return Some(if is_external { Mode::External } else { Mode::Disabled });
    }
    let refuses_clear = |node: &&Node| {
        // One that is failing may not have set its firewall since it booted.
        let evidence = node.evidence_at(head.epoch).filter(|evidence| evidence.problem.is_none());
        evidence.is_some_and(|evidence| matches!(evidence.phase, None | Some(Phase::RefuseClear)))
    };
    (head.phase == Phase::RefuseClear && nodes.all(refuses_clear)).then_some(Mode::Full)
}
