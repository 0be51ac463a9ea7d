//! What the docket asks for.

use serde_json::Value;

use crate::certificates::hosts::Name;
use crate::certificates::{Dial, Refusal};

/// One thing to do.
#[derive(Debug)]
pub enum Step {
    /// Write this, and tell the docket how that ended.
    Approve(Approval),
    /// Dial a kubelet, and tell the docket the answer.
    Call(Call),
    /// Say why a request stays Pending.
    Explain {
        /// The request's name.
        name: String,
        /// Its UID.
        uid: String,
        /// Why.
        refusal: Refusal,
    },
    /// Nothing more is to be said about a request.
    Close {
        /// Its UID.
        uid: String,
    },
    /// Nothing, though more may be due.
    Pass,
}

/// The approval of one version of a request.
#[derive(Debug)]
pub struct Approval {
    /// The request's name.
    pub name: String,
    /// The evidence, in words.
    pub ground: String,
    /// A merge patch for the `approval` subresource. It conflicts if the request has changed.
    pub patch: Value,
    /// How often it has failed before.
    pub failures: u32,
    pub(super) node: Name,
    pub(super) version: String,
}

/// How the write of an approval ended.
#[derive(Debug)]
pub enum Outcome {
    /// The request is approved.
    Written,
    /// The request has changed or gone, of which its watch will tell.
    Overtaken,
    /// It may or may not have been written.
    Failed(String),
}

/// One dial of a node's kubelet.
#[derive(Clone, Debug)]
pub struct Call {
    /// Where, and whom to trust.
    pub dial: Dial,
    /// How many answers have expired since the node's latest request.
    pub repeats: u32,
    pub(super) node: Name,
    pub(super) sequence: u64,
}
