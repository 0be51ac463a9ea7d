//! Which requests for a node's IPsec certificate are signed.

use jiff::SignedDuration;
use k8s_openapi::api::certificates::v1::{CertificateSigningRequest, CertificateSigningRequestSpec as Spec};
use x509_parser::prelude::*;

/// The signer's name in a request.
pub const SIGNER: &str = "network.openshift.io/signer";
/// The one usage that it signs for.
pub const USAGE: &str = "ipsec tunnel";
/// Where [`AUTHORITY`] is.
pub const NAMESPACE: &str = "garboard-system";
/// The Secret with the signer's key, and the ConfigMap with its [`BUNDLE`].
pub const AUTHORITY: &str = "ipsec-signer-ca";
/// The certificates that nodes trust, the one in use first.
pub const BUNDLE: &str = "ca-bundle.crt";

const NODE_PREFIX: &str = "system:node:";

/// Why a request has failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The requester is somebody else.
    #[error("{0} is not a node; only system:node:<name> in the group system:nodes may ask")]
    NotANode(String),
    /// The requester's Node is gone.
    #[error("there is no Node {0}; ask again once it has registered")]
    NoSuchNode(String),
    /// It has a name that is not the requester's.
    #[error("node {0} may ask only for CN={0} and the DNS name {0}")]
    ForeignName(String),
    /// It cannot be read.
    #[error("it is not a PKCS #10 request in PEM, signed by its own RSA, P-256, P-384 or Ed25519 key")]
    Unreadable,
    /// It is for something else.
    #[error("it may ask only for the usage `{USAGE}`, and for no extension but its name")]
    Usage,
}

impl Refusal {
    /// The reason of the `Failed` condition.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::NotANode(_) | Self::NoSuchNode(_) | Self::ForeignName(_) => "CSRInvalidUser",
            Self::Unreadable => "CSRDecodeFailure",
            Self::Usage => "CSRInvalidUsage",
        }
    }
}

/// All of a request that goes into its certificate.
#[derive(Debug, PartialEq, Eq)]
pub struct Grant {
    /// The one name.
    pub node: String,
    /// The subject's public key info, in DER.
    pub public_key: Vec<u8>,
    /// How long it is to last, if the request says.
    pub life: Option<SignedDuration>,
}

/// Whether `request` has a condition of that type.
pub fn has_condition(request: &CertificateSigningRequest, type_: &str) -> bool {
    request.status.iter().flat_map(|status| status.conditions.iter().flatten()).any(|it| it.type_ == type_)
}

/// Whether `request` is for this signer, and has yet to be answered.
pub fn is_open(request: &CertificateSigningRequest) -> bool {
    request.spec.signer_name == SIGNER
        && request.status.as_ref().is_none_or(|status| status.certificate.is_none())
        && !["Denied", "Failed"].iter().any(|type_| has_condition(request, type_))
}

/// The node that is asking, if a node is.
pub fn requester(spec: &Spec) -> Option<&str> {
    let is_node = spec.groups.iter().flatten().any(|group| group == "system:nodes");
    let is_name = |name: &&str| {
        name.starts_with(|first: char| first.is_ascii_alphanumeric())
            && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.'))
    };
    spec.username.as_deref()?.strip_prefix(NODE_PREFIX).filter(is_name).filter(|_| is_node)
}

/// The verdict, which somebody's approval does not change. `node_exists` is about the [`requester`].
pub fn judge(spec: &Spec, node_exists: bool) -> Result<Grant, Refusal> {
    let node = requester(spec).ok_or_else(|| Refusal::NotANode(spec.username.clone().unwrap_or_default()))?;
    if !node_exists {
        return Err(Refusal::NoSuchNode(node.into()));
    }
    let (_, pem) = parse_x509_pem(&spec.request.0).map_err(|_| Refusal::Unreadable)?;
    let Ok(([], request)) = X509CertificationRequest::from_der(&pem.contents) else { return Err(Refusal::Unreadable) };
    request.verify_signature().map_err(|_| Refusal::Unreadable)?;
    if spec.usages.as_deref().unwrap_or_default() != [USAGE] {
        return Err(Refusal::Usage);
    }
    let info = &request.certification_request_info;
    let mut names = Vec::from_iter(info.subject.iter_common_name().map(|name| name.as_str().ok()));
    for extension in request.requested_extensions().into_iter().flatten() {
        let ParsedExtension::SubjectAlternativeName(alternatives) = extension else { return Err(Refusal::Usage) };
        names.extend(alternatives.general_names.iter().map(|name| match name {
            GeneralName::DNSName(name) => Some(*name),
            _ => None,
        }));
    }
    if names.is_empty() || names.iter().any(|name| *name != Some(node)) {
        return Err(Refusal::ForeignName(node.into()));
    }
    let life = spec.expiration_seconds.map(|seconds| SignedDuration::from_secs(seconds.into()));
    Ok(Grant { node: node.into(), public_key: info.subject_pki.raw.to_vec(), life })
}
