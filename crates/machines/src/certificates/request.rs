//! A CertificateSigningRequest, narrowed to what is judged.

use std::collections::BTreeSet;

use jiff::Timestamp;
use k8s_openapi::api::certificates::v1::{
    CertificateSigningRequest, CertificateSigningRequestCondition as Condition, CertificateSigningRequestSpec as Spec,
};

use super::content::{Content, Flaw, NODE_PREFIX, NODES, Purpose};
use super::grants::Grant;
use super::hosts::Name;

/// A CertificateSigningRequest that concerns the approver.
#[derive(Clone, Debug, PartialEq)]
pub struct Csr(pub(super) State);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum State {
    Open(Open),
    /// A node's first client certificate. It is remembered so that no second one is approved.
    Granted(Name, Grant),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Open {
    pub uid: String,
    pub version: String,
    pub created: Timestamp,
    pub conditions: Vec<Condition>,
    pub request: Result<Request, Flaw>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Request {
    pub purpose: Purpose,
    pub user: String,
    pub groups: BTreeSet<String>,
    pub node: Name,
    pub content: Content,
}

impl Csr {
    /// Nothing if it is for another signer, is done with, or is a client renewal, which is the controller manager's.
    pub fn read(csr: CertificateSigningRequest) -> Option<Self> {
        let purpose = match &*csr.spec.signer_name {
            "kubernetes.io/kube-apiserver-client-kubelet" => Purpose::Client,
            "kubernetes.io/kubelet-serving" => Purpose::Serving,
            _ => return None,
        };
        let conditions = csr.status.and_then(|status| status.conditions).unwrap_or_default();
        let find = |type_: &str| conditions.iter().find(|condition| condition.type_ == type_);
        let approval = find("Approved");
        if find("Denied").or(find("Failed")).is_some() || (approval.is_some() && purpose == Purpose::Serving) {
            return None;
        }
        let (request, created) = (Request::read(csr.spec, purpose), csr.metadata.creation_timestamp?.0);
        if request.as_ref().is_ok_and(|request| purpose == Purpose::Client && request.is_from_its_node()) {
            return None;
        }
        if let Some(approval) = approval {
            let approved = Some(approval.last_update_time.as_ref().map_or(created, |time| time.0));
            return Some(Self(State::Granted(request.ok()?.node, Grant { created, approved })));
        }
        let (uid, version) = (csr.metadata.uid?, csr.metadata.resource_version?);
        Some(Self(State::Open(Open { uid, version, created, conditions, request })))
    }

    /// Requests that are too flawed to name a node share the empty name.
    pub(super) fn node(&self) -> Name {
        match &self.0 {
            State::Open(open) => open.request.as_ref().map(|request| request.node.clone()).unwrap_or_default(),
            State::Granted(node, _) => node.clone(),
        }
    }
}

impl Request {
    fn read(spec: Spec, purpose: Purpose) -> Result<Self, Flaw> {
        let content = Content::of_request(&spec.request.0, purpose)?;
        let usages = spec.usages.iter().flatten().map(String::as_str).filter(|usage| *usage != "key encipherment");
        if usages.collect::<BTreeSet<_>>() != ["digital signature", purpose.usage()].into() {
            return Err(Flaw::Usages(purpose.usage()));
        }
        match (purpose, content.hosts.is_empty()) {
            (Purpose::Client, false) => return Err(Flaw::ClientWithNames),
            (Purpose::Serving, true) => return Err(Flaw::ServingWithoutNames),
            _ => {}
        }
        let (user, groups) = (spec.username.unwrap_or_default(), spec.groups.into_iter().flatten().collect());
        Ok(Self { purpose, user, groups, node: Name::new(&content.node), content })
    }

    pub fn is_from_its_node(&self) -> bool {
        self.user.strip_prefix(NODE_PREFIX) == Some(&self.content.node)
            && [NODES, AUTHENTICATED].iter().all(|group| self.groups.contains(*group))
    }

    pub fn is_from(&self, account: &Account) -> bool {
        self.user == account.user && self.groups == account.groups
    }
}

const AUTHENTICATED: &str = "system:authenticated";

/// Who may ask for a first client certificate, with all of their groups.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Account {
    pub user: String,
    pub groups: BTreeSet<String>,
}

impl Account {
    pub fn new(user: String, groups: &[&str]) -> Self {
        Self { user, groups: groups.iter().chain(&[AUTHENTICATED]).map(|group| (*group).into()).collect() }
    }

    pub fn of_service(namespace: &str, name: &str) -> Self {
        let groups = ["system:serviceaccounts", &format!("system:serviceaccounts:{namespace}")];
        Self::new(format!("system:serviceaccount:{namespace}:{name}"), &groups)
    }
}
