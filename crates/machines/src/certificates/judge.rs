//! The rules.

use jiff::{SignedDuration, Timestamp};

use super::content::{Content, NODE_PREFIX, NODES, Purpose};
use super::evidence::{Evidence, Local};
use super::grants::Grants;
use super::hosts::{Host, Hosts, Name};
use super::machine::Machine;
use super::node::{Answer, Dial};
use super::policy::{POLICY_CONFIG_MAP, Policy};
use super::refusal::{Cause, NoRenewal, Refusal};
use super::request::{Account, Open, Request};
use crate::local::{BOOTSTRAPPERS, LocalNode, bootstrap_user};

const CLOCK_SKEW: SignedDuration = SignedDuration::from_secs(10);
const JOIN_WINDOW: SignedDuration = SignedDuration::from_hours(2);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    /// On this evidence.
    Approve(String),
    Pending(Refusal),
    /// Only the kubelet can settle it.
    Ask(Dial),
}

/// All that a verdict depends on.
pub(super) struct Judge<'a> {
    pub evidence: &'a Evidence,
    pub grants: &'a Grants,
    pub answer: Option<(&'a Dial, &'a Answer)>,
}

impl Judge<'_> {
    pub fn judge(&self, open: &Open) -> Verdict {
        let request = match &open.request {
            Ok(request) => request,
            Err(flaw) => return Verdict::Pending(Cause::Flawed(*flaw).into()),
        };
        let local = self.evidence.local.get(&request.node);
        let ground = match (request.purpose, local) {
            (Purpose::Client, _) if self.evidence.settings.are_clients_disabled => Err(Cause::ClientsDisabled),
            (Purpose::Client, Some(local)) => self.local_client(request, open.created, local),
            (Purpose::Client, None) => self.client(request, open.created),
            (Purpose::Serving, _) if !request.is_from_its_node() => {
                Err(wrong_requester(&Account::new(format!("{NODE_PREFIX}{}", request.content.node), &[NODES])))
            }
            (Purpose::Serving, Some(local)) => {
                readable(request, local).and_then(|_| within(request, &local.hosts, local_title(request)))
            }
            (Purpose::Serving, None) => match self.serving(request) {
                Err(cause) => return self.renewal(request, cause),
                ground => ground,
            },
        };
        ground.map_or_else(|cause| Verdict::Pending(cause.into()), Verdict::Approve)
    }

    fn local_client(&self, request: &Request, created: Timestamp, local: &Local) -> Result<String, Cause> {
        require(request, &Account::new(bootstrap_user(&request.content.node), &[BOOTSTRAPPERS]))?;
        let since = readable(request, local)?.joining_since.ok_or_else(|| Cause::NotJoining(request.node.clone()))?;
        self.join([&request.node], created, since, local_title(request))
    }

    fn client(&self, request: &Request, created: Timestamp) -> Result<String, Cause> {
        // Its node is not in the record, or not yet.
        if request.user == bootstrap_user(&request.content.node) {
            return Err(self.no_evidence(request));
        }
        require(request, self.evidence.settings.bootstrapper.as_ref().ok_or(Cause::ClientsDisabled)?)?;
        if self.evidence.nodes.get(&request.node).is_some() {
            return Err(Cause::AlreadyJoined(format!("The node {}", request.node)));
        }
        let by_machine = self.by_machine(request, |title, machine| match machine.node {
            Some(_) => Err(Cause::AlreadyJoined(title)),
            None => self.join(&machine.internal_names, created, machine.created, title),
        });
        by_machine.unwrap_or_else(|| {
            self.policy(request)?;
            self.unclaimed(request, &request.node.host())?;
            self.unspent([&request.node], created, Timestamp::MIN).map(|()| policy_title())
        })
    }

    fn serving(&self, request: &Request) -> Result<String, Cause> {
        let by_machine = self.by_machine(request, |title, machine| {
            if machine.node.as_ref() == Some(&request.node) {
                within(request, &machine.hosts, title)
            } else {
                Err(Cause::Unlinked(title))
            }
        });
        by_machine.unwrap_or_else(|| {
            let (policy, hosts) = (self.policy(request)?, &request.content.hosts);
            if let Some(host) = hosts.iter().find(|host| !policy.allows(&request.node, host)) {
                return Err(Cause::ForeignHost(host.clone(), policy_title()));
            }
            hosts.iter().try_for_each(|host| self.unclaimed(request, host)).map(|()| policy_title())
        })
    }

    fn renewal(&self, request: &Request, cause: Cause) -> Verdict {
        // A certificate that is valid for an address which is not asked for cannot be the same.
        let may_match = |dial: &Dial| request.content.hosts.contains(&Host::ip(dial.address.ip()));
        let Some(dial) = self.evidence.dial(&request.node).filter(may_match) else {
            return Verdict::Pending(cause.into());
        };
        let why_not = match self.answer.filter(|(asked, _)| **asked == dial).map(|(_, answer)| answer) {
            None => return Verdict::Ask(dial),
            Some(Answer::Trusted(der)) if Content::of_certificate(der).as_ref() == Some(&request.content) => {
                return Verdict::Approve("the kubelet's present certificate".into());
            }
            Some(Answer::Trusted(_)) => NoRenewal::Differs,
            Some(Answer::Untrusted) => NoRenewal::Untrusted,
            Some(Answer::Unreachable) => NoRenewal::Unreachable,
        };
        Verdict::Pending(Refusal { cause, renewal: Some(why_not) })
    }

    /// Nothing if the node has no Machine. One that is being replaced may have two, and either will do.
    fn by_machine(
        &self,
        request: &Request,
        rule: impl Fn(String, &Machine) -> Result<String, Cause>,
    ) -> Option<Result<String, Cause>> {
        let machines = self.evidence.machines_for(&request.node).into_iter();
        machines.map(|(title, machine)| rule(title, machine)).min_by_key(Result::is_err)
    }

    fn policy(&self, request: &Request) -> Result<&Policy, Cause> {
        // It is for nodes without a Machine, and an unlisted Machine might refuse what it allows.
        let policy = self.evidence.settings.policy.as_ref().ok().filter(|_| self.evidence.unsynced().next().is_none());
        policy.filter(|policy| policy.covers(&request.node, request.purpose)).ok_or_else(|| self.no_evidence(request))
    }

    fn unclaimed(&self, request: &Request, host: &Host) -> Result<(), Cause> {
        self.evidence.other_owner(&request.node, host).map_or(Ok(()), |owner| Err(Cause::Taken(host.clone(), owner)))
    }

    /// A Machine may join under any one of several `names`.
    fn join<'n>(
        &self,
        names: impl IntoIterator<Item = &'n Name>,
        created: Timestamp,
        since: Timestamp,
        title: String,
    ) -> Result<String, Cause> {
        let delay = created.duration_since(since);
        if delay <= -CLOCK_SKEW || delay >= JOIN_WINDOW {
            return Err(Cause::OutOfTime(title, since));
        }
        self.unspent(names, created, since).map(|()| title)
    }

    fn unspent<'n>(
        &self,
        names: impl IntoIterator<Item = &'n Name>,
        created: Timestamp,
        since: Timestamp,
    ) -> Result<(), Cause> {
        let standing = names.into_iter().find_map(|node| self.grants.standing(node, created, since));
        standing.map_or(Ok(()), |request| Err(Cause::Replay(request.into())))
    }

    fn no_evidence(&self, request: &Request) -> Cause {
        let (unsynced, policy_fault) = (self.evidence.unsynced().next(), self.evidence.settings.fault());
        Cause::NoEvidence { node: request.node.clone(), unsynced, policy_fault: policy_fault.map(String::from) }
    }
}

fn require(request: &Request, account: &Account) -> Result<(), Cause> {
    if request.is_from(account) { Ok(()) } else { Err(wrong_requester(account)) }
}

fn wrong_requester(account: &Account) -> Cause {
    Cause::WrongRequester { user: account.user.clone(), groups: Vec::from_iter(account.groups.clone()).join(", ") }
}

fn readable<'a>(request: &Request, local: &'a Local) -> Result<&'a LocalNode, Cause> {
    local.node.as_ref().map_err(|error| Cause::BadRecord(request.node.clone(), error.clone()))
}

fn within(request: &Request, allowed: &Hosts, title: String) -> Result<String, Cause> {
    match request.content.hosts.difference(allowed).next() {
        Some(host) => Err(Cause::ForeignHost(host.clone(), title)),
        None => Ok(title),
    }
}

fn local_title(request: &Request) -> String {
    format!("the local node {}", request.node)
}

fn policy_title() -> String {
    format!("the ConfigMap {POLICY_CONFIG_MAP}")
}
