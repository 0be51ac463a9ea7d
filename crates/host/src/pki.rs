//! Certificates and keys in a folder, made or mended on demand.
//!
//! Each is a file of its own, and a certificate is checked against its key, so no crash leaves a pair that cannot be
//! mended.

use std::fs;
use std::path::{Path, PathBuf};

use garboard_pki::{Authority, Key};
pub use garboard_pki::{Subject, is_valid};
use jiff::Timestamp;

use crate::files::{self, FileError};

/// A certificate or key cannot be made.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It cannot be stored.
    #[error(transparent)]
    File(#[from] FileError),
    /// It cannot be generated.
    #[error(transparent)]
    Generate(#[from] garboard_pki::Error),
}

/// A certificate and its key, in PEM.
pub struct Pair {
    /// The certificate.
    pub certificate: String,
    /// The private key.
    pub key: String,
}

impl Pair {
    /// A new key and its certificate, which are stored nowhere.
    pub fn issue(subject: &Subject, authority: &Authority, now: Timestamp) -> Result<Self, Error> {
        let key = Key::read_or_generate("")?;
        Ok(Self { certificate: authority.certify(subject, &key, "", now)?, key: key.pem() })
    }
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
        Ok(files::write(&self.public_key(name), key.public_pem().as_bytes())?)
    }

    /// Makes sure of a self-signed authority that is valid at `now`.
    pub fn ensure_authority(&self, name: &str, now: Timestamp) -> Result<Authority, Error> {
        let key = self.ensure_key(name, files::write_durably)?;
        let authority = Authority::new(name, key, &self.stored_certificate(name), now)?;
        files::write(&self.certificate(name), authority.certificate.as_bytes())?;
        Ok(authority)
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
        let certificate = authority.certify(subject, &key, &self.stored_certificate(name), now)?;
        files::write(&self.certificate(name), certificate.as_bytes())?;
        Ok(Pair { certificate, key: key.pem() })
    }

    fn stored_certificate(&self, name: &str) -> String {
        fs::read_to_string(self.certificate(name)).unwrap_or_default()
    }

    fn ensure_key(&self, name: &str, write_new: fn(&Path, &[u8]) -> Result<(), FileError>) -> Result<Key, Error> {
        let path = self.key(name);
        // A key that merely cannot be read now must not be replaced.
        let stored = match files::read(&path, 1 << 20) {
            Err(error) if error.is_not_found() => Vec::new(),
            other => other?,
        };
        let key = Key::read_or_generate(&String::from_utf8_lossy(&stored))?;
        let write = if key.pem().as_bytes() == stored { files::write } else { write_new };
        write(&path, key.pem().as_bytes())?;
        Ok(key)
    }
}

#[cfg(test)]
mod tests {
    use jiff::SignedDuration;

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
            assert_eq!(leaf(&store, 2).certificate, second.certificate, "{file} is sound again");
            assert_eq!(first.certificate == second.certificate, is_kept, "{file}");
        }
    }
}
