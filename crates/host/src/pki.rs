//! Certificates and keys in a folder, made or mended on demand.
//!
//! A key is made once and kept; only certificates are reissued. So no crash leaves a pair that cannot be mended, and
//! a reissued authority still vouches for all that it signed.

use std::fs;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair,
    KeyUsagePurpose, SerialNumber,
};
use x509_parser::pem::parse_x509_pem;

use crate::files::{self, FileError};

const AUTHORITY_LIFE: SignedDuration = SignedDuration::from_hours(24 * 3650);
const LEAF_LIFE: SignedDuration = SignedDuration::from_hours(24 * 365);
/// Allows for clocks that are set back a little.
const BACKDATING: SignedDuration = SignedDuration::from_hours(1);

/// A certificate or key cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It cannot be stored.
    #[error(transparent)]
    File(#[from] FileError),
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

/// A certificate and its key, in PEM.
pub struct Pair {
    /// The certificate.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

/// A certificate authority that can sign.
pub struct Authority {
    /// Its certificate, in PEM.
    pub certificate: String,
    issuer: Issuer<'static, KeyPair>,
}

/// A folder of `NAME.crt`, `NAME.key` and `NAME.pub` files.
#[derive(Clone, Debug)]
pub struct Store(pub PathBuf);

impl Store {
    /// Where the certificate of that name is.
    pub fn certificate(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.crt"))
    }

    /// Where the private key of that name is.
    pub fn key(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.key"))
    }

    /// Where the public key of a [signing key](Self::ensure_signing_key) is.
    pub fn public_key(&self, name: &str) -> PathBuf {
        self.0.join(format!("{name}.pub"))
    }

    /// Makes sure of a bare key pair.
    pub fn ensure_signing_key(&self, name: &str) -> Result<(), Error> {
        let key = self.ensure_key(name, files::write_durably)?;
        Ok(files::write(&self.public_key(name), key.public_key_pem().as_bytes())?)
    }

    /// Makes sure of a self-signed authority that is valid at `now`.
    pub fn ensure_authority(&self, name: &str, now: Timestamp) -> Result<Authority, Error> {
        let key = self.ensure_key(name, files::write_durably)?;
        let certificate = self.ensure_certificate(name, &key, None, now, || {
            let mut params =
                params(&Subject { name: format!("garboard-{name}"), ..Subject::default() }, &key, now, AUTHORITY_LIFE)?;
            params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            params.key_usages.push(KeyUsagePurpose::KeyCertSign);
            Ok(params.self_signed(&key)?.pem())
        })?;
        Ok(Authority { issuer: Issuer::from_ca_cert_pem(&certificate, key)?, certificate })
    }

    /// Makes sure of a certificate from `authority` that is valid at `now`.
    pub fn ensure_leaf(
        &self,
        name: &str,
        subject: &Subject,
        authority: &Authority,
        now: Timestamp,
    ) -> Result<Pair, Error> {
        let key = self.ensure_key(name, files::write)?;
        let certificate = self.ensure_certificate(name, &key, Some(&authority.certificate), now, || {
            let mut params = params(subject, &key, now, LEAF_LIFE)?;
            params.is_ca = IsCa::ExplicitNoCa;
            params.use_authority_key_identifier_extension = true;
            params
                .extended_key_usages
                .extend((!subject.hosts.is_empty()).then_some(ExtendedKeyUsagePurpose::ServerAuth));
            params.extended_key_usages.extend(subject.is_client.then_some(ExtendedKeyUsagePurpose::ClientAuth));
            Ok(params.signed_by(&key, &authority.issuer)?.pem())
        })?;
        Ok(Pair { certificate, key: key.serialize_pem() })
    }

    fn ensure_key(&self, name: &str, write: fn(&Path, &[u8]) -> Result<(), FileError>) -> Result<KeyPair, Error> {
        let path = self.key(name);
        // A key that merely cannot be read now must not be replaced.
        let stored = match files::read(&path, 1 << 20) {
            Err(error) if error.is_not_found() => Vec::new(),
            other => other?,
        };
        if let Ok(key) = KeyPair::from_pem(&String::from_utf8_lossy(&stored)) {
            files::write(&path, &stored)?;
            return Ok(key);
        }
        // rcgen's default is P-384, which costs etcd 3.4 three seconds of handshakes at every start.
        let key = KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256)?;
        write(&path, key.serialize_pem().as_bytes())?;
        Ok(key)
    }

    fn ensure_certificate(
        &self,
        name: &str,
        key: &KeyPair,
        authority: Option<&str>,
        now: Timestamp,
        issue: impl FnOnce() -> Result<String, Error>,
    ) -> Result<String, Error> {
        let path = self.certificate(name);
        let stored = fs::read_to_string(&path).unwrap_or_default();
        if is_sound(&stored, key, authority.unwrap_or(&stored), now) == Some(true) {
            return Ok(stored);
        }
        let certificate = issue()?;
        files::write(&path, certificate.as_bytes())?;
        tracing::info!("issued {}", path.display());
        Ok(certificate)
    }
}

/// Whether `certificate` is for `key`, from `authority`, and has a fifth of its life left. Nothing if unreadable.
fn is_sound(certificate: &str, key: &KeyPair, authority: &str, now: Timestamp) -> Option<bool> {
    let [certificate, authority] = [certificate, authority].map(|text| parse_x509_pem(text.as_bytes()).ok());
    let (certificate, authority) = (certificate?.1, authority?.1);
    let (certificate, authority) = (certificate.parse_x509().ok()?, authority.parse_x509().ok()?);
    let (from, until) = (certificate.validity.not_before.timestamp(), certificate.validity.not_after.timestamp());
    Some(
        (from..until - (until - from) / 5).contains(&now.as_second())
            && *certificate.public_key().subject_public_key.data == *key.public_key_raw()
            && certificate.verify_signature(Some(authority.public_key())).is_ok(),
    )
}

fn params(subject: &Subject, key: &KeyPair, now: Timestamp, life: SignedDuration) -> Result<CertificateParams, Error> {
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

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

    fn leaf(store: &Store, days: i64) -> Pair {
        let now = START + SignedDuration::from_hours(24 * days);
        let subject = Subject { name: "me".into(), is_client: true, ..Subject::default() };
        store.ensure_leaf("me", &subject, &store.ensure_authority("ca", now).unwrap(), now).unwrap()
    }

    #[test]
    fn a_certificate_is_kept_while_sound_and_reissued_for_the_same_key_otherwise() {
        for (days, is_kept) in [(0, true), (290, true), (300, false), (9000, false), (-1, false)] {
            let folder = tempfile::tempdir().unwrap();
            let store = Store(folder.path().into());
            let (first, second) = (leaf(&store, 0), leaf(&store, days));
            assert_eq!((first.certificate == second.certificate, first.key), (is_kept, second.key), "day {days}");
        }
    }

    #[test]
    fn any_damaged_file_is_mended() {
        for (file, is_kept) in [("ca.crt", true), ("ca.key", false), ("me.crt", false), ("me.key", false)] {
            let folder = tempfile::tempdir().unwrap();
            let store = Store(folder.path().into());
            let first = leaf(&store, 0);
            fs::write(folder.path().join(file), "").unwrap();
            let second = leaf(&store, 1);
            let authority = fs::read_to_string(store.certificate("ca")).unwrap();
            let key = KeyPair::from_pem(&second.key).unwrap();
            assert_eq!(
                is_sound(&second.certificate, &key, &authority, START + SignedDuration::from_hours(48)),
                Some(true)
            );
            assert_eq!(first.certificate == second.certificate, is_kept, "{file}");
        }
    }
}
