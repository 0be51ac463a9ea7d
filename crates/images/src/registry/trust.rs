//! Certificate authorities to trust beside the system's.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
const END: &str = "-----END CERTIFICATE-----";
/// So many bytes make one line of PEM.
const LINE: usize = 48;

/// Certificates that are known to parse, since one that does not would keep a TLS client from being made.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Trust(pub(super) BTreeSet<Vec<u8>>);

impl Trust {
    /// Adds the certificates of a PEM bundle. Returns whether it has some, and all could be read.
    #[must_use]
    pub fn add(&mut self, bundle: &str) -> bool {
        let read = |(start, _)| {
            let certificate = CertificateDer::from_pem_slice(&bundle.as_bytes()[start..]).ok()?;
            RootCertStore::empty().add(certificate.clone()).ok().map(|()| certificate.to_vec())
        };
        let certificates: Vec<_> = bundle.match_indices(BEGIN).map(read).collect();
        let is_sound = !certificates.is_empty() && certificates.iter().all(Option::is_some);
        self.0.extend(certificates.into_iter().flatten());
        is_sound
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The certificates as one PEM bundle.
    pub fn pem(&self) -> String {
        let block = |der: &Vec<u8>| {
            let lines: Vec<_> = der.chunks(LINE).map(|line| STANDARD.encode(line)).collect();
            format!("{BEGIN}\n{}\n{END}\n", lines.join("\n"))
        };
        self.0.iter().map(block).collect()
    }
}
