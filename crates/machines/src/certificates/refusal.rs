//! Why a request stays Pending, and what to do about it.

use std::fmt;

use jiff::Timestamp;

use super::content::Flaw;
use super::hosts::{Host, Name};
use super::machine::MachineApi;
use super::policy::POLICY_CONFIG_MAP;
use crate::local::CONFIG_MAP;

/// Why a request stays Pending. Its text changes only when its cause does, so it can stand for the verdict.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub(super) cause: Cause,
    /// Why the kubelet's present certificate is no help either.
    pub(super) renewal: Option<NoRenewal>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Cause {
    #[error("No kubelet makes such a request: {0}. Find out who made it")]
    Flawed(Flaw),
    #[error("Only {user} in the groups {groups} may ask for this. Check the kubelet's credentials")]
    WrongRequester { user: String, groups: String },
    #[error(
        "Client certificates are switched off. See nodeClientCert.disabled and bootstrapper in {POLICY_CONFIG_MAP}"
    )]
    ClientsDisabled,
    #[error("The entry for {0} in {CONFIG_MAP} cannot be read: {1}. Run `garboard down` and `garboard up`")]
    BadRecord(Name, String),
    #[error("The local node {0} is not waiting for a client certificate. Find out who asked for one")]
    NotJoining(Name),
    #[error("{0} has joined already. If its certificate has expired, use `oc adm certificate approve`")]
    AlreadyJoined(String),
    #[error(
        "It was not made within two hours after {0} began to join, at {1:.0}. If it is genuine, use `oc adm \
         certificate approve`"
    )]
    OutOfTime(String, Timestamp),
    #[error("The request {0} has been approved for this join. If the kubelet has lost that certificate, delete {0}")]
    Replay(String),
    #[error("{0} is not this node's, according to {1}. If it should be, add it there")]
    ForeignHost(Host, String),
    #[error("{0} belongs to {1}. If that is gone, delete it")]
    Taken(Host, String),
    #[error("{0} does not have this node as its nodeRef yet. If that lasts, check the Machine's controller")]
    Unlinked(String),
    #[error(
        "No Machine is known for {node}{}, it is not a local node, and {}. Give it a Machine or a policy, or use `oc \
         adm certificate approve`",
        unsynced.map_or_else(String::new, |api| format!(" (those of {} could not be listed yet)", api.group())),
        policy_fault.as_ref().map_or_else(|| "no policy covers it".into(), |it| format!("{POLICY_CONFIG_MAP} is void: {it}"))
    )]
    NoEvidence { node: Name, unsynced: Option<MachineApi>, policy_fault: Option<String> },
    #[error("The approval could not be written, and is being tried again: {0}")]
    Unwritten(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum NoRenewal {
    #[error("the kubelet does not answer")]
    Unreachable,
    #[error("the kubelet's certificate has expired, or is not from the cluster's signer for its address")]
    Untrusted,
    #[error("the kubelet's certificate has other names or addresses")]
    Differs,
}

impl Refusal {
    /// One word that stays the same from version to version.
    pub fn reason(&self) -> &'static str {
        match self.cause {
            Cause::Flawed(_) => "InvalidRequest",
            Cause::WrongRequester { .. } => "WrongRequester",
            Cause::ClientsDisabled => "ClientCertificatesDisabled",
            Cause::BadRecord(..) => "InvalidRecord",
            Cause::NotJoining(_) | Cause::AlreadyJoined(_) => "AlreadyJoined",
            Cause::OutOfTime(..) => "OutsideJoinWindow",
            Cause::Replay(_) => "Replay",
            Cause::ForeignHost(..) | Cause::Taken(..) => "ForeignAddress",
            Cause::Unlinked(_) | Cause::NoEvidence { .. } => "NoEvidence",
            Cause::Unwritten(_) => "ApprovalFailed",
        }
    }

    /// Whether a list that is under way may overturn it.
    pub fn is_provisional(&self) -> bool {
        matches!(self.cause, Cause::NoEvidence { unsynced: Some(_), .. })
    }
}

impl From<Cause> for Refusal {
    fn from(cause: Cause) -> Self {
        Self { cause, renewal: None }
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.", self.cause)?;
        self.renewal.map_or(Ok(()), |why| write!(f, " It cannot pass as a renewal: {why}."))
    }
}
