//! What is inside a PKCS #10 request or a certificate. Anything that a kubelet would not ask for is a flaw.

use std::net::IpAddr;

use x509_parser::prelude::*;

use super::hosts::{Host, Hosts, Name};

pub(super) const NODES: &str = "system:nodes";
pub(super) const NODE_PREFIX: &str = "system:node:";

/// What is wrong with a request, whatever the evidence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Flaw {
    #[error("it is not one PKCS #10 request in PEM")]
    Unreadable,
    #[error("its signature is wrong, or its key is not RSA, P-256, P-384 or Ed25519")]
    Signature,
    #[error("its subject is not just O=system:nodes and CN=system:node:<name>")]
    Subject,
    #[error("it has an alternative name that is neither a DNS name nor an IP address")]
    OtherName,
    #[error("it asks for a certificate authority")]
    Authority,
    #[error("it has an attribute or extension that no kubelet needs")]
    Extension,
    #[error("its usages are not digital signature, {0} and perhaps key encipherment")]
    Usages(&'static str),
    #[error("a client certificate has no alternative names")]
    ClientWithNames,
    #[error("a serving certificate needs a name or an address")]
    ServingWithoutNames,
}

/// Which of a kubelet's two certificates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    Client,
    Serving,
}

impl Purpose {
    pub fn usage(self) -> &'static str {
        match self {
            Self::Client => "client auth",
            Self::Serving => "server auth",
        }
    }
}

/// Whom a request or a certificate is for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Content {
    /// The node's name, as it is spelt there.
    pub node: String,
    pub hosts: Hosts,
}

impl Content {
    pub fn of_request(pem: &[u8], purpose: Purpose) -> Result<Self, Flaw> {
        // Of two blocks, the signer's PEM reader might skip the one that was judged here.
        let begin = b"-----BEGIN";
        if pem.windows(begin.len()).filter(|window| window == begin).count() != 1 {
            return Err(Flaw::Unreadable);
        }
        let (_, pem) = parse_x509_pem(pem).map_err(|_| Flaw::Unreadable)?;
        let Ok(([], request)) = X509CertificationRequest::from_der(&pem.contents) else { return Err(Flaw::Unreadable) };
        request.verify_signature().map_err(|_| Flaw::Signature)?;
        let info = &request.certification_request_info;
        let extensions = match info.attributes().iter().map(|it| it.parsed_attribute()).collect::<Vec<_>>()[..] {
            [] => &[][..],
            [ParsedCriAttribute::ExtensionRequest(request)] => &request.extensions,
            _ => return Err(Flaw::Extension),
        };
        let mut hosts = Hosts::new();
        for extension in extensions {
            hosts.extend(requested_hosts(extension.parsed_extension(), purpose)?);
        }
        Ok(Self { node: node_of(&info.subject).ok_or(Flaw::Subject)?, hosts })
    }

    /// Nothing unless it is a node's.
    pub fn of_certificate(der: &[u8]) -> Option<Self> {
        let (_, certificate) = parse_x509_certificate(der).ok()?;
        let names = certificate.subject_alternative_name().ok()??;
        Some(Self { node: node_of(certificate.subject())?, hosts: hosts_of(names.value).ok()? })
    }
}

fn node_of(subject: &X509Name<'_>) -> Option<String> {
    let organization = subject.iter_organization().next()?.as_str().ok()?;
    let node = subject.iter_common_name().next()?.as_str().ok()?.strip_prefix(NODE_PREFIX)?;
    (subject.iter_attributes().count() == 2 && organization == NODES && Name::new(node).is_plain()).then(|| node.into())
}

fn requested_hosts(extension: &ParsedExtension<'_>, purpose: Purpose) -> Result<Hosts, Flaw> {
    /// The bits of digital signature and key encipherment.
    const KEY_USAGES: u16 = 0b101;
    let allow_if = |is_fine: bool, flaw| if is_fine { Ok(Hosts::new()) } else { Err(flaw) };
    let usages = Flaw::Usages(purpose.usage());
    match extension {
        ParsedExtension::SubjectAlternativeName(names) => hosts_of(names),
        ParsedExtension::BasicConstraints(constraints) => allow_if(!constraints.ca, Flaw::Authority),
        ParsedExtension::KeyUsage(usage) => allow_if(usage.flags & !KEY_USAGES == 0, usages),
        ParsedExtension::ExtendedKeyUsage(it) => {
            let opposite = if purpose == Purpose::Client { it.server_auth } else { it.client_auth };
            let extras = [opposite, it.any, it.code_signing, it.email_protection, it.time_stamping, it.ocsp_signing];
            allow_if(!extras.contains(&true) && it.other.is_empty(), usages)
        }
        _ => Err(Flaw::Extension),
    }
}

fn hosts_of(names: &SubjectAlternativeName<'_>) -> Result<Hosts, Flaw> {
    let host = |name: &GeneralName<'_>| match *name {
        GeneralName::DNSName(name) => Some(Name::new(name)).filter(Name::is_plain).map(Host::Dns),
        GeneralName::IPAddress(bytes) => {
            let v4 = <[u8; 4]>::try_from(bytes).map(IpAddr::from);
            v4.or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from)).ok().map(Host::ip)
        }
        _ => None,
    };
    names.general_names.iter().map(|name| host(name).ok_or(Flaw::OtherName)).collect()
}
