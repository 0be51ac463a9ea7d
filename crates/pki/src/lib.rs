//! Makes keys and certificates, in memory.
//!
//! A key is made once and kept; only certificates are reissued. So a reissued authority still vouches for all that it
//! signed, and nothing has to change in step.

mod leaves;
mod peers;

use std::ops::Range;

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, PublicKeyData, SerialNumber,
};
use x509_parser::certificate::X509Certificate;
use x509_parser::pem::parse_x509_pem;

pub use self::leaves::Term;
pub use self::peers::certificates;

const AUTHORITY_LIFE: SignedDuration = SignedDuration::from_hours(24 * 3650);
const LEAF_LIFE: SignedDuration = SignedDuration::from_hours(24 * 365);
/// Allows for clocks that are set back a little.
const BACKDATING: SignedDuration = SignedDuration::from_hours(1);

/// A certificate or key cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It cannot be generated.
    #[error("cannot make a certificate: {0}")]
    Generate(#[from] rcgen::Error),
    /// It cannot be dated.
    #[error("cannot date a certificate; set this machine's clock")]
    Clock,
}

/// Who a certificate says its holder is.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subject {
    /// The user name, to Kubernetes.
    pub name: String,
    /// The group, to Kubernetes.
    pub group: Option<&'static str>,
    /// The names and addresses that it serves under. With none it cannot serve.
    pub hosts: Vec<String>,
    /// Whether it may act as a client.
    pub is_client: bool,
}

/// A P-256 key pair.
pub struct Key(KeyPair);

impl Key {
    /// The key in `pem`, or a new one if that holds none.
    pub fn read_or_generate(pem: &str) -> Result<Self, Error> {
        // rcgen's default is P-384, which costs etcd 3.4 three seconds of handshakes at every start.
        Ok(Self(KeyPair::from_pem(pem).or_else(|_| KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256))?))
    }

    /// The private key, in PEM.
    pub fn pem(&self) -> String {
        self.0.serialize_pem()
    }

    /// The public key, in PEM.
    pub fn public_pem(&self) -> String {
        self.0.public_key_pem()
    }
}

/// A certificate authority that can sign.
pub struct Authority {
    /// Its certificate, in PEM.
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

impl Authority {
    /// The self-signed authority of `key`. Its certificate is `existing` if that is sound at `now`, or else a new one.
    pub fn new(name: &str, Key(key): Key, existing: &str, now: Timestamp) -> Result<Self, Error> {
        let certificate = if is_sound(existing, &key, existing, now) == Some(true) {
            existing.to_owned()
        } else {
            authority_params(name, &key, now)?.self_signed(&key)?.pem()
        };
        Ok(Self { issuer: Issuer::from_ca_cert_pem(&certificate, key)?, certificate })
    }

    /// Vouches for the authority of that `name` and `key`, so that whoever trusts only this one trusts what that signs.
    pub fn endorse(&self, name: &str, Key(key): &Key, now: Timestamp) -> Result<String, Error> {
        let mut params = authority_params(name, key, now)?;
        params.use_authority_key_identifier_extension = true;
        Ok(params.signed_by(key, &self.issuer)?.pem())
    }

    /// A certificate for `key`: `existing` if that is from this authority and sound at `now`, or else a new one.
    pub fn certify(&self, subject: &Subject, key: &Key, existing: &str, now: Timestamp) -> Result<String, Error> {
        if is_sound(existing, &key.0, &self.certificate, now) == Some(true) {
            return Ok(existing.into());
        }
        self.issue(subject, key, LEAF_LIFE, now)
    }

    fn issue(&self, subject: &Subject, Key(key): &Key, life: SignedDuration, now: Timestamp) -> Result<String, Error> {
        let mut params = params(subject, key, now, life)?;
        params.is_ca = IsCa::ExplicitNoCa;
        params.use_authority_key_identifier_extension = true;
        params.extended_key_usages.extend((!subject.hosts.is_empty()).then_some(ExtendedKeyUsagePurpose::ServerAuth));
        params.extended_key_usages.extend(subject.is_client.then_some(ExtendedKeyUsagePurpose::ClientAuth));
        Ok(params.signed_by(key, &self.issuer)?.pem())
    }
}

/// Whether the first certificate in `pem` is from `authority`, and valid at `now`.
pub fn is_valid(pem: &str, authority: &str, now: Timestamp) -> bool {
    examine(pem, authority, |_, life| life.contains(&now.as_second())) == Some(true)
}

/// Whether `certificate` is for `key`, from `authority`, and has a fifth of its life left. Nothing if unreadable.
fn is_sound(certificate: &str, key: &KeyPair, authority: &str, now: Timestamp) -> Option<bool> {
    examine(certificate, authority, |certificate, Range { start, end }| {
        (start..end - (end - start) / 5).contains(&now.as_second())
            && *certificate.public_key().subject_public_key.data == *key.public_key_raw()
    })
}

/// Whether `certificate` is from `authority`, and `holds` is true of it and of the seconds of its life.
fn examine(
    certificate: &str,
    authority: &str,
    holds: impl Fn(&X509Certificate<'_>, Range<i64>) -> bool,
) -> Option<bool> {
    let [certificate, authority] = [certificate, authority].map(|text| parse_x509_pem(text.as_bytes()).ok());
    let (certificate, authority) = (certificate?.1, authority?.1);
    let (certificate, authority) = (certificate.parse_x509().ok()?, authority.parse_x509().ok()?);
    let life = certificate.validity.not_before.timestamp()..certificate.validity.not_after.timestamp();
    Some(holds(&certificate, life) && certificate.verify_signature(Some(authority.public_key())).is_ok())
}

fn authority_params(name: &str, key: &KeyPair, now: Timestamp) -> Result<CertificateParams, Error> {
    let subject = Subject { name: format!("garboard-{name}"), ..Subject::default() };
    let mut params = params(&subject, key, now, AUTHORITY_LIFE)?;
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.key_usages.push(KeyUsagePurpose::KeyCertSign);
    Ok(params)
}

fn params(
    subject: &Subject,
    key: &impl PublicKeyData,
    now: Timestamp,
    life: SignedDuration,
) -> Result<CertificateParams, Error> {
    let date = |offset: SignedDuration| {
        time::OffsetDateTime::from_unix_timestamp(now.as_second() + offset.as_secs()).map_err(|_| Error::Clock)
    };
    let mut params = CertificateParams::new(subject.hosts.clone())?;
    params.distinguished_name = DistinguishedName::new();
    subject.group.into_iter().for_each(|group| params.distinguished_name.push(DnType::OrganizationName, group));
    params.distinguished_name.push(DnType::CommonName, &subject.name);
    (params.not_before, params.not_after) = (date(-BACKDATING)?, date(life)?);
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    // By default the serial number comes from the key alone, and would repeat with every reissue.
    let key_id: Vec<u8> = params.key_identifier(key).into_iter().take(8).collect();
    params.serial_number = Some(SerialNumber::from([&now.as_second().to_be_bytes()[3..], &key_id].concat()));
    Ok(params)
}
