//! Whether a cluster may move to another release, and to which ones it is advised to.
//!
//! ```text
//! spec.channel ─▶ Query ─▶ (update service) ─▶ Advice ─┐
//!                                                      ▼
//! spec.desiredUpdate ─▶ Target ─▶ (Trust, registry) ─▶ Candidate ─▶ preconditions ─▶ Acceptance or Refusal
//!                                                                        ▲
//!                                   operators, gates, overrides ─▶ Upgradeable
//! ```
//!
//! What is in brackets is the caller's I/O.

mod advice;
mod changes;
mod graph;
mod preconditions;
mod target;
#[cfg(test)]
mod tests;
mod trust;
mod upgradeable;

use garboard_api::conditions::{self, Editor};
use garboard_api::config::{ClusterVersionSpec, ClusterVersionStatus, ConditionStatus, UpdateState};
use jiff::Timestamp;

pub use self::advice::{Query, advise};
pub use self::changes::Changes;
pub use self::graph::{Advice, Unadvised};
pub use self::target::Target;
pub(crate) use self::target::fault;
pub use self::trust::{Claim, SIGNATURE_LABEL, SIGNATURE_NAMESPACE, Store, Trust, signature_map, signatures_in};
pub(crate) use self::trust::{MARK, STORE, verification_map};
pub use self::upgradeable::{ADMIN_ACKS, ADMIN_GATES, Readiness};
use crate::Release;

pub(crate) const ACCEPTED: &str = "ReleaseAccepted";

/// The step at which an update was refused. Its name is the reason of ReleaseAccepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Checking the signatures, and reading the image.
    RetrievePayload,
    /// Reading the files in it.
    LoadPayload,
    /// Comparing its version with the one asked for.
    VerifyPayloadVersion,
    /// Judging the move.
    PreconditionChecks,
}

/// Why an update does not begin.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    /// How far it got.
    pub step: Step,
    /// The cause and the next step.
    pub cause: String,
}

impl Step {
    /// A refusal at this step.
    pub fn refuses(self, cause: impl ToString) -> Refusal {
        Refusal { step: self, cause: cause.to_string() }
    }
}

/// How the origin of a retrieved release is known.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Provenance {
    /// Every trusted keyring has signed it.
    Signed,
    /// The cluster was created from it.
    Installed,
    /// It is not, for this cause.
    Unknown(String),
}

/// What the history records of an update that begins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Acceptance {
    /// Whether its signatures were good.
    pub verified: bool,
    /// A line for each check that failed and was waived, or that only warns.
    pub risks: Vec<String>,
}

/// Whether it is worth retrieving any release yet.
pub fn may_retrieve(status: &ClusterVersionStatus) -> Result<(), Refusal> {
    if status.history.iter().all(|entry| entry.state != UpdateState::Completed) {
        let cause = format!("the update waits until the installation of {} has completed", status.desired.version);
        return Err(Step::PreconditionChecks.refuses(cause));
    }
    Ok(())
}

/// Whether a release of this `provenance` may be read. It is asked before anything is downloaded.
pub fn may_load(target: &Target, provenance: &Provenance) -> Result<(), Refusal> {
    match provenance {
        Provenance::Unknown(cause) if !target.force => {
            Err(Step::RetrievePayload.refuses(format!("the update cannot be verified: {cause}")))
        }
        _ => Ok(()),
    }
}

/// Whether a cluster with this `spec` and `status` moves to `release`, which was retrieved for `target`.
pub fn judge(
    target: &Target,
    (release, provenance): (&Release, &Provenance),
    spec: &ClusterVersionSpec,
    status: &ClusterVersionStatus,
) -> Result<Acceptance, Refusal> {
    may_load(target, provenance)?;
    let version = release.version();
    if let Some(asked) = target.version.as_ref().filter(|asked| **asked != version.to_string()) {
        let cause = format!("it is version {version}, but desiredUpdate asks for {asked}; correct one of the two");
        return Err(Step::VerifyPayloadVersion.refuses(cause));
    }

    let (blocks, warnings): (Vec<_>, Vec<_>) =
        preconditions::failures(version, spec, status).into_iter().partition(|failure| failure.blocks);
    let blocks: Vec<String> = blocks.iter().map(ToString::to_string).collect();
    if !blocks.is_empty() && !target.force {
        return Err(Step::PreconditionChecks.refuses(blocks.join("\n")));
    }
    let unverified = match provenance {
        Provenance::Unknown(cause) => Some(format!("The release cannot be verified: {cause}")),
        _ => None,
    };
    let forced = unverified.into_iter().chain(blocks).map(|risk| format!("Forced: {risk}"));
    let risks = forced.chain(warnings.iter().map(ToString::to_string)).collect();
    Ok(Acceptance { verified: *provenance == Provenance::Signed, risks })
}

/// Says in ReleaseAccepted that `image` is refused or, without a `refusal`, that it is being retrieved.
pub fn hold(status: &mut ClusterVersionStatus, image: &str, refusal: Option<&Refusal>, now: Timestamp) {
    let subject = format!("image={image:?}");
    let said = conditions::find(&status.conditions, ACCEPTED).filter(|said| said.status == ConditionStatus::False);
    let is_answered = said.and_then(|said| said.message.as_ref()).is_some_and(|message| message.contains(&subject));
    let mut conditions = Editor::new(&mut status.conditions, now);
    match refusal {
        Some(Refusal { step, cause }) => {
            conditions.set(ACCEPTED, false, &format!("{step:?}"), &format!("Cannot accept {subject}: {cause}"));
        }
        // The last answer stands while a restarted engine tries again.
        None if is_answered => {}
        None => {
            let message = format!("Retrieving and verifying {subject}");
            conditions.set(ACCEPTED, ConditionStatus::Unknown, "RetrievePayload", &message);
        }
    }
}

pub(crate) fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}
